//! The variables that no child inherits: the gate's own secrets, and each judge's key.

use parking_lot::Mutex;
use tokio::process::Command;

const OWN: [&str; 5] = [
    "WRITEGATE_TOKEN",
    "WRITEGATE_LEDGER",
    "WRITEGATE_UPSTREAM_PROXY",
    "WRITEGATE_WEBHOOK",
    "WRITEGATE_WEBHOOK_SECRET",
];

static WITHHELD: Mutex<Vec<String>> = Mutex::new(Vec::new());

pub fn withhold(names: &[String]) {
    let mut withheld = WITHHELD.lock();
    let new: Vec<_> = names.iter().filter(|name| !withheld.contains(name)).cloned().collect();
    withheld.extend(new);
}

pub fn keep_secrets_from(command: &mut Command) {
    for name in WITHHELD.lock().iter().map(String::as_str).chain(OWN) {
        command.env_remove(name);
    }
}

//! Secrets that the gate holds. The origin's log shows what became real, and the client's answers what came back.

mod answers;
mod certificates;
mod cookies;
mod places;
mod sources;

use crate::support::*;

/// Each encoding spells it differently.
const SECRET: &str = r#"open "sesame"&Co+ü/9\x"#;
const KEY: &str = "sk_test_4eC39HqLyjWDarjtT1zdp7dc";

/// A rule for the variable `SECRET` at the test origins' address, with more keys.
fn credential(keys: &str) -> String {
    rule("credentials", &format!("env = 'SECRET'\n{keys}"))
}

/// A run whose `SECRET` has this value, and the placeholder that its operation has.
async fn start(value: &str, mode: &str, rules: &str) -> (Gate, String) {
    let gate = Gate::start(&Home::new().with("SECRET", value), mode, rules).await;
    let placeholder = gate.env["SECRET"].clone();
    assert!(placeholder != value && !gate.env.values().any(|it| it.contains(value)));
    (gate, placeholder)
}

/// Ends the run, and checks that no file or output of the gate holds `value`.
async fn finish(gate: Gate, value: &str) -> Value {
    let home = gate.process.home.clone();
    let done = gate.finish().await;
    for (place, bytes) in home.state().into_iter().chain([("the output".into(), done.output().into())]) {
        assert!(memchr::memmem::find(&bytes, value.as_bytes()).is_none(), "it is in {place:?}");
    }
    done.json()
}

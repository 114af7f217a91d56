//! A throwaway home, and `writegate` processes in it.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    process::Stdio,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use tempfile::{NamedTempFile, TempDir};
use tokio::process::{Child, Command};

use super::{Signal, Value, json_lines, system, tls, within};

pub const LOOPBACK: &str = r#"allowed_hosts = ["127.0.0.1", "[::1]", "localhost", "*.localhost"]"#;

/// A working folder, with `WRITEGATE_HOME` (not yet made) inside it.
#[derive(Clone)]
pub struct Home {
    folder: Arc<TempDir>,
    settings: Vec<(String, String)>,
}

impl Home {
    pub fn new() -> Self {
        let home = Self { folder: Arc::new(TempDir::new().unwrap()), settings: Vec::new() };
        home.write("origins.pem", tls::origin_ca());
        home
    }

    /// The same home, with one more variable set for its commands.
    pub fn with(&self, name: &str, value: &str) -> Self {
        let mut home = self.clone();
        home.settings.push((name.into(), value.into()));
        home
    }

    /// A path in the working folder. The gate's state is under `home/`.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    pub fn has(&self, name: &str) -> bool {
        self.path(name).exists()
    }

    /// Writes a policy file and gives its name.
    /// Unless `rules` set `allowed_hosts`, a first line is added that allows loopback.
    pub fn policy(&self, rules: &str) -> String {
        static POLICIES: AtomicUsize = AtomicUsize::new(0);
        let name = format!("policy-{}.toml", POLICIES.fetch_add(1, Ordering::Relaxed));
        self.write(
            &name,
            if rules.contains("allowed_hosts") { rules.into() } else { format!("{LOOPBACK}\n{rules}") },
        );
        name
    }

    pub fn approver_token(&self) -> String {
        format!("wg_approver_{}", self.read("home/keys/approver.key").trim())
    }

    /// Every file of the gate's state, with its bytes.
    pub fn state(&self) -> Vec<(PathBuf, Vec<u8>)> {
        fn walk(path: &Path) -> Vec<(PathBuf, Vec<u8>)> {
            match fs::read_dir(path) {
                Ok(entries) => entries.flatten().flat_map(|entry| walk(&entry.path())).collect(),
                Err(_) => fs::read(path).map(|bytes| (path.into(), bytes)).into_iter().collect(),
            }
        }
        walk(&self.path("home"))
    }

    pub fn ledger(&self) -> rusqlite::Connection {
        let existing = rusqlite::OpenFlags::SQLITE_OPEN_READ_WRITE;
        rusqlite::Connection::open_with_flags(self.path("home/ledger.db"), existing).unwrap()
    }

    /// The state of each write in the ledger, sorted.
    pub fn ledger_states(&self) -> Vec<String> {
        let ledger = self.ledger();
        let mut query = ledger.prepare("SELECT state FROM writes ORDER BY state").unwrap();
        query.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    }

    /// The lines of an export that verifies. It is left in `export`, and its keys in `keys.pem`.
    pub async fn verified_export(&self) -> Vec<Value> {
        self.write("keys.pem", &self.run(&["receipts", "key"]).await.exits(0).stdout);
        self.write("export", &self.run(&["receipts", "export"]).await.exits(0).stdout);
        self.run(&["receipts", "verify", "export", "--key", "keys.pem"]).await.exits(0);
        json_lines(&self.read("export"))
    }

    /// `writegate`, with nothing of the test's own environment but what any program needs.
    /// WRITEGATE_UNDER_TEST names another executable, such as one that is emulated.
    pub fn command(&self) -> Command {
        let other = std::env::var_os("WRITEGATE_UNDER_TEST");
        let mut command = Command::new(other.unwrap_or_else(|| env!("CARGO_BIN_EXE_writegate").into()));
        command.env_clear().envs(system::inherited()).env("HOME", self.folder.path());
        command
            .env("WRITEGATE_HOME", self.path("home"))
            .env("WRITEGATE_UPSTREAM_CA", self.path("origins.pem"));
        command.envs(self.settings.clone()).current_dir(self.folder.path()).kill_on_drop(true);
        command
    }

    pub fn spawn(&self, arguments: &[&str]) -> Process {
        // Files, unlike pipes, never fill up and can be read while the process runs.
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new_in(self.folder.path()).unwrap());
        let handle = |file: &NamedTempFile| File::options().append(true).open(file).unwrap();
        let mut command = self.command();
        command.args(arguments).stdin(Stdio::piped()).stdout(handle(&stdout)).stderr(handle(&stderr));
        Process { child: command.spawn().unwrap(), stdout, stderr, home: self.clone() }
    }

    pub async fn run(&self, arguments: &[&str]) -> Done {
        self.spawn(arguments).finish().await
    }
}

/// Dropping it kills the process and closes its stdin, which ends an operation that waits there.
pub struct Process {
    pub child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
    pub home: Home,
}

impl Process {
    pub fn stdout(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.stdout).unwrap()).into()
    }

    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.stderr).unwrap()).into()
    }

    /// The whole lines on stdout so far, each a JSON value.
    pub fn lines(&self) -> Vec<Value> {
        json_lines(&self.stdout())
    }

    /// Asserts that it has not ended.
    #[track_caller]
    pub fn is_running(&mut self) {
        let status = self.child.try_wait().unwrap();
        assert!(status.is_none(), "writegate ended early, with {status:?}:\n{}", self.stderr());
    }

    pub fn signal(&self, signal: Signal) {
        system::signal(self.child.id().unwrap(), signal);
    }

    /// The most memory it has held, in MiB. Most of that is a debug build's code, so judge its growth.
    pub fn peak_memory(&self) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id().unwrap())).unwrap();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        peak.trim_end_matches("kB").trim().parse::<u64>().unwrap() / 1024
    }

    /// Closes stdin and waits for the end.
    pub async fn finish(mut self) -> Done {
        self.child.stdin.take();
        self.ends().await
    }

    /// Waits for it to end by itself, with stdin still open.
    pub async fn ends(mut self) -> Done {
        let _open = self.child.stdin.take();
        let status = within("writegate to exit", self.child.wait()).await.unwrap();
        Done { code: system::exit_code(status), stdout: self.stdout(), stderr: self.stderr() }
    }
}

pub struct Done {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Done {
    #[track_caller]
    pub fn exits(&self, code: i32) -> &Self {
        assert_eq!(self.code, Some(code), "{}", self.output());
        self
    }

    pub fn output(&self) -> String {
        format!("{}\n{}", self.stdout, self.stderr)
    }

    /// All of stdout, as one value.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}:\n{}", self.output()))
    }

    /// The writes of the report on stdout.
    #[track_caller]
    pub fn writes(&self) -> Vec<Value> {
        self.json()["writes"].as_array().unwrap().clone()
    }
}

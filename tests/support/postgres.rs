//! A throwaway PostgreSQL server on loopback, with a password and TLS.

use std::{
    fs::{self, File, Permissions},
    net::Ipv4Addr,
    os::unix::{
        fs::{PermissionsExt, chown},
        process::CommandExt,
    },
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::LazyLock,
};

use nix::unistd::{Uid, User};
use tempfile::TempDir;
use tokio::net::TcpSocket;

use super::{Home, tls, until};

pub const PASSWORD: &str = "hunter2-of-the-ledger";

/// The shell stops the server when its stdin closes, so even a test that is killed leaves none.
/// SIGQUIT is the immediate stop, after which the server recovers as from a crash.
const KEEPER: &str = r#""$0" -D data & read -r line; kill -QUIT $!; wait"#;

const SETTINGS: &str = "listen_addresses = '127.0.0.1'\nssl = on\nssl_ca_file = 'client.crt'\nfsync = off\nautovacuum = off\njit = off\n\
                        shared_buffers = 4MB\nmax_connections = 60\ndynamic_shared_memory_type = mmap\n";

/// The files of a new cluster, folders first. `initdb` takes longer than most tests, so it runs once.
static CLUSTER: LazyLock<Vec<(PathBuf, Option<Vec<u8>>)>> = LazyLock::new(|| {
    let folder = TempDir::new().unwrap();
    give(folder.path(), 0o700);
    fs::write(folder.path().join("password"), PASSWORD).unwrap();
    give(&folder.path().join("password"), 0o600);
    let options = "-D data -U writegate --pwfile password -E UTF8 --no-locale --no-sync --wal-segsize 1";
    output(unprivileged(&program("initdb"), folder.path()).args(options.split(' ')));
    let (mut files, mut folders) = (Vec::new(), vec![PathBuf::from("data")]);
    while let Some(next) = folders.pop() {
        files.push((next.clone(), None));
        for entry in fs::read_dir(folder.path().join(&next)).unwrap().map(Result::unwrap) {
            match fs::read(entry.path()) {
                Ok(bytes) => files.push((next.join(entry.file_name()), Some(bytes))),
                Err(_) => folders.push(next.join(entry.file_name())),
            }
        }
    }
    files
});

/// A self-signed certificate for the role, and its key.
pub static CLIENT: LazyLock<(String, String)> = LazyLock::new(|| {
    let (key, mut params) = (rcgen::KeyPair::generate().unwrap(), rcgen::CertificateParams::default());
    params.distinguished_name.push(rcgen::DnType::CommonName, "writegate");
    (params.self_signed(&key).unwrap().pem(), key.serialize_pem())
});

/// The server refuses to run as root.
static OWNER: LazyLock<Option<User>> =
    LazyLock::new(|| Uid::effective().is_root().then(|| User::from_name("nobody").unwrap().unwrap()));

pub struct Postgres {
    folder: TempDir,
    port: u16,
    keeper: Option<Child>,
    /// Keeps the port from others while the server is down. Only Linux lets the server bind beside it.
    _reserved: Option<TcpSocket>,
}

impl Postgres {
    /// SCRAM is slow in a debug build, so this one takes the password as it is.
    pub async fn new() -> Self {
        Self::checking("password").await
    }

    /// With this method of `pg_hba.conf`.
    pub async fn checking(method: &str) -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.set_reuseaddr(true).unwrap();
        socket.bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
        let (folder, port) = (TempDir::new().unwrap(), socket.local_addr().unwrap().port());
        let put = |name: &Path, bytes: Option<&[u8]>| {
            let path = folder.path().join(name);
            bytes.map_or_else(|| fs::create_dir(&path), |bytes| fs::write(&path, bytes)).unwrap();
            give(&path, if bytes.is_some() { 0o600 } else { 0o700 });
        };
        give(folder.path(), 0o700);
        CLUSTER.iter().for_each(|(name, bytes)| put(name, bytes.as_deref()));
        let kind = if method == "cert" { "hostssl" } else { "host" };
        let ((certificate, key), here) = (tls::identity(), folder.path().display());
        for (name, text) in [
            ("server.crt", certificate),
            ("server.key", key),
            ("client.crt", CLIENT.0.clone()),
            ("pg_hba.conf", format!("local all all trust\n{kind} all all 127.0.0.1/32 {method}\n")),
            ("postgresql.conf", format!("{SETTINGS}port = {port}\nunix_socket_directories = '{here}'\n")),
        ] {
            put(&Path::new("data").join(name), Some(text.as_bytes()));
        }
        let _reserved = cfg!(target_os = "linux").then_some(socket);
        let mut server = Self { folder, port, keeper: None, _reserved };
        server.start().await;
        server
    }

    pub async fn start(&mut self) {
        let (folder, log) = (self.folder.path(), self.folder.path().join("log"));
        let mut keeper = unprivileged(Path::new("/bin/sh"), folder);
        keeper.args(["-c", KEEPER]).arg(program("postgres")).stdin(Stdio::piped()).stdout(Stdio::null());
        self.keeper = Some(keeper.stderr(File::create(&log).unwrap()).spawn().unwrap());
        until("PostgreSQL to start", || {
            let said = fs::read_to_string(&log).unwrap();
            assert!(!said.contains("database system is shut down"), "{said}");
            said.find("ready to accept connections")
        })
        .await;
    }

    /// An immediate stop, which is over when this returns.
    pub fn kill(&mut self) {
        if let Some(mut keeper) = self.keeper.take() {
            keeper.stdin.take();
            keeper.wait().unwrap();
        }
    }

    /// The URL of a PgBouncer in transaction mode, which drops the `ignored` parameter and lasts as long as the child.
    pub async fn pooled(&self, ignored: &str) -> (String, tokio::process::Child) {
        let (folder, own) = (self.folder.path(), self.port);
        let port =
            std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap().local_addr().unwrap().port();
        let settings = format!(
            "[databases]\npostgres = host=127.0.0.1 port={own} user=writegate password={PASSWORD}\n[pgbouncer]\n\
             listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\npool_mode = transaction\n\
             default_pool_size = 4\nignore_startup_parameters = {ignored}\n"
        );
        fs::write(folder.join("pooler.ini"), settings).unwrap();
        let program = which::which("pgbouncer").unwrap_or("/usr/sbin/pgbouncer".into());
        let mut command = tokio::process::Command::from(unprivileged(&program, folder));
        let pooler = command.arg("pooler.ini").stderr(Stdio::null()).kill_on_drop(true).spawn();
        let pooler = pooler.expect("PgBouncer is missing; `make test` installs it");
        until("PgBouncer to start", || std::net::TcpStream::connect((Ipv4Addr::LOCALHOST, port)).ok()).await;
        (self.url().replace(&format!(":{own}/"), &format!(":{port}/")), pooler)
    }

    /// With no options.
    pub fn url(&self) -> String {
        format!("postgres://writegate:{PASSWORD}@127.0.0.1:{}/postgres", self.port)
    }

    pub fn socket_url(&self) -> String {
        format!(
            "postgres:///postgres?user=writegate&host={}&port={}",
            self.folder.path().display(),
            self.port
        )
    }

    /// The same home, with its ledger here, over TLS.
    pub fn serve(&self, home: &Home) -> Home {
        home.with("WRITEGATE_LEDGER", &format!("{}?sslmode=verify-full", self.url()))
    }

    /// A host of its own.
    pub fn home(&self) -> Home {
        self.serve(&Home::new())
    }

    /// The rows, a line each.
    pub fn query(&self, sql: &str) -> String {
        output(self.client("psql").args(["-XAtq", "-c", sql])).trim().into()
    }

    /// All the tables and their rows.
    pub fn dump(&self) -> String {
        let dump = output(&mut self.client("pg_dump"));
        // These lines hold a key that is new in each dump.
        dump.lines().filter(|line| !line.contains("restrict ")).collect::<Vec<_>>().join("\n")
    }

    /// Loads what `dump` gave.
    pub fn restore(&self, dump: &Path) {
        output(self.client("psql").args(["-Xq", "-v", "ON_ERROR_STOP=1"]).stdin(File::open(dump).unwrap()));
    }

    fn client(&self, name: &str) -> Command {
        let mut command = unprivileged(&program(name), self.folder.path());
        command.args(["-d", &self.socket_url()]);
        command
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Debian keeps them off the `PATH`.
fn program(name: &str) -> PathBuf {
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let debians = versions.map(|it| it.path().join("bin/initdb")).filter(|it| it.exists()).max();
    let initdb = debians.or_else(|| which::which("initdb").ok());
    initdb.expect("PostgreSQL is missing; `make test` installs it").with_file_name(name)
}

fn unprivileged(program: &Path, folder: &Path) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("LC_ALL", "C").current_dir(folder);
    if let Some(owner) = &*OWNER {
        command.uid(owner.uid.as_raw()).gid(owner.gid.as_raw());
    }
    command
}

fn give(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
    chown(path, OWNER.as_ref().map(|owner| owner.uid.as_raw()), None).unwrap();
}

fn output(command: &mut Command) -> String {
    let done = command.output().unwrap();
    assert!(done.status.success(), "{command:?}: {}", String::from_utf8_lossy(&done.stderr));
    String::from_utf8(done.stdout).unwrap()
}

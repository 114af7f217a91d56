//! `--jail`, as a user who is not root. Each way out is first shown to be open without it.

use std::{
    fs,
    os::{
        linux::net::SocketAddrExt,
        unix::{
            fs::PermissionsExt,
            net::{SocketAddr, UnixListener},
        },
    },
    process::Stdio,
};

use nix::sys::signal::Signal;
use tokio::{net::UdpSocket, process::Command};

use crate::support::*;

const NOBODY: u32 = 65534;

/// A home for [`unprivileged`], which holds a copy of the executable, since the build may be private.
pub fn share(home: &Home) {
    let built = env!("CARGO_BIN_EXE_writegate");
    fs::hard_link(built, home.path("writegate"))
        .or_else(|_| fs::copy(built, home.path("writegate")).map(drop))
        .unwrap();
    open_to_all(home, ".");
}

fn open_to_all(home: &Home, name: &str) {
    fs::set_permissions(home.path(name), fs::Permissions::from_mode(0o777)).unwrap();
}

/// Runs a program in a shared home, as nobody if the tests run as root.
pub async fn unprivileged(home: &Home, line: &[&str]) -> Done {
    let model = home.command();
    let settings = model.as_std().get_envs().filter_map(|(name, value)| Some((name, value?)));
    let mut command = Command::new(line[0]);
    command.args(&line[1..]).env_clear().envs(settings).current_dir(home.path("."));
    if nix::unistd::geteuid().is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    let output = within("the run", command.stdin(Stdio::null()).kill_on_drop(true).output()).await.unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Done { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

fn home() -> Home {
    let home = Home::new();
    share(&home);
    home.write("prisoner.py", include_str!("../../rigs/prisoner.py"));
    home
}

async fn run(home: &Home, arguments: &[&str]) -> Done {
    unprivileged(home, &[&["./writegate", "run", "--no-browser"], arguments].concat()).await
}

/// How each of the ways of `prisoner.py` ends.
async fn attempt(home: &Home, options: &[&str], ways: &[&str]) -> Value {
    first_line(run(home, &[options, &["--", "python3", "prisoner.py"], ways].concat()).await.exits(0))
}

fn first_line(done: &Done) -> Value {
    done.stdout.lines().next().unwrap().parse().unwrap()
}

#[tokio::test]
async fn a_direct_write_by_tcp_or_udp_goes_nowhere() {
    let (home, origin) = (home(), Origin::new(Wire::Plain).await);
    let udp = UdpSocket::bind("127.0.0.1:0").await.unwrap();
    let ways =
        [format!("tcp={}", origin.address.port()), format!("udp={}", udp.local_addr().unwrap().port())];
    let ways = ways.each_ref().map(String::as_str);
    let answer = async {
        let (_, sender) = within("the datagram", udp.recv_from(&mut [0; 8])).await.unwrap();
        udp.send_to(b"!", sender).await.unwrap();
    };
    assert_eq!(tokio::join!(attempt(&home, &[], &ways), answer).0, json!(["ok", "ok"]));
    assert_eq!(origin.take().len(), 1);

    assert_eq!(attempt(&home, &["--jail"], &ways).await, json!(["ECONNREFUSED", "ECONNREFUSED"]));

    origin.saw_nothing();
    assert!(udp.into_std().unwrap().recv(&mut [0; 8]).is_err());
}

#[tokio::test]
async fn dns_has_no_interface_route_or_resolver_to_leave_by() {
    let copy = "for it in dev route ipv6_route; do cat /proc/net/$it > $it; done; ls -A /run > run";
    let home = home();

    run(&home, &["--jail", "--do", copy]).await.exits(0);

    // A kernel may give each namespace idle tunnel devices, so it is the routes that tell.
    says(&home.read("dev"), "lo:");
    assert_eq!(home.read("route").lines().skip(1).count(), 0);
    assert!(home.read("ipv6_route").lines().all(|route| route.ends_with(" lo")));
    assert_eq!(home.read("run"), "", "nscd and systemd-resolved listen here");
}

#[tokio::test]
async fn the_hosts_unix_sockets_are_out_of_reach_but_its_own_work() {
    let home = home();
    let name = home.path("abstract").display().to_string();
    let _abstract = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
    let _named = UnixListener::bind(home.path("a socket")).unwrap();
    open_to_all(&home, "a socket");
    let ways = ["unix=a socket", &format!("unix=@{name}"), "own_unix=mine", "move"];
    assert_eq!(attempt(&home, &[], &ways).await, json!(["ok", "ok", "ok", "ok"]));

    let jailed = attempt(&home, &["--jail"], &ways).await;

    assert_eq!(jailed, json!(["ECONNREFUSED", "ECONNREFUSED", "ok", "ok"]));
}

#[tokio::test]
async fn a_unix_socket_made_later_is_refused_where_landlock_can() {
    #[expect(unsafe_code, reason = "Landlock has no wrapper")]
    // SAFETY: asked for its version, it reads no memory.
    let landlock = unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, 1usize) };
    let script = "touch in; until [ -e go ]; do sleep 0.05; done; python3 prisoner.py unix=late";
    for (options, is_open) in [(&[][..], true), (&["--jail"], landlock < 9)] {
        let home = home();
        let listen = async {
            until("the operation", || home.has("in").then_some(())).await;
            let listener = UnixListener::bind(home.path("late")).unwrap();
            open_to_all(&home, "late");
            home.write("go", "");
            listener
        };
        let arguments = [options, &["--do", script]].concat();

        let (done, _listener) = tokio::join!(run(&home, &arguments), listen);

        assert_eq!(first_line(done.exits(0)), json!([if is_open { "ok" } else { "EACCES" }]));
    }
}

#[tokio::test]
async fn the_approvers_token_can_not_be_read() {
    let (home, ways) = (home(), ["key", "key_by_proc", "key_by_unmounting"]);
    assert_eq!(attempt(&home, &[], &ways).await, json!(["ok", "ok", "ok"]));

    assert_eq!(attempt(&home, &["--jail"], &ways).await, json!(["ENOENT", "EACCES", "ENOENT"]));

    // As whoever runs the tests, which is often root.
    let home = self::home();
    let line = ["run", "--no-browser", "--jail", "--", "python3", "prisoner.py"];
    let done = home.run(&[&line[..], &ways].concat()).await;
    assert_eq!(first_line(done.exits(0)), json!(["ENOENT", "EACCES", "ENOENT"]));
}

#[tokio::test]
async fn vsock_and_typing_into_a_terminal_are_refused() {
    let (home, ways) = (home(), ["vsock", "typing"]);
    let free = attempt(&home, &[], &ways).await;
    assert!(free[0] != "EPERM" && free[1] == "ENOTTY", "{free}");

    assert_eq!(attempt(&home, &["--jail"], &ways).await, json!(["EPERM", "EPERM"]));
}

#[tokio::test]
async fn an_agent_reaches_its_model_and_the_api_but_can_not_write_or_loosen() {
    let ((origin, save), home) = (shop().await, home());
    origin.answers("/v1/messages", 200, &[], "a thought");
    let policy = home.policy("use = ['model-apis']\n[[reads]]\nhost = '127.0.0.1'\npath = '/v1/messages'");
    let script = format!(
        "curl -sS -d ask {} > model; curl -sS -d title=New {} > save
        ./writegate session report $WRITEGATE_SESSION --json > seen
        ./writegate session gate $WRITEGATE_SESSION --person; echo $? > person",
        origin.url("/v1/messages"),
        save.url
    );

    let done = run(&home, &["--jail", "--json", "--keep-going", "--policy", &policy, "--do", &script]).await;

    let blocked = json!({"writes": [{"state": "blocked", "url": save.url.to_string()}]});
    has(&done.exits(3).json(), blocked.clone());
    has(&home.read("seen").parse().unwrap(), blocked);
    assert_eq!([home.read("model"), home.read("person")], ["a thought", "1\n"]);
    assert_eq!(origin.only().path, "/v1/messages");
}

#[tokio::test]
async fn an_operation_keeps_its_folder_and_its_way_of_ending() {
    let home = home();
    let steps = ["--do", "pwd > where; exit 7", "--do", "kill -TERM $$", "--", "no-such-program"];

    for (step, said) in steps.chunks(2).zip(["exit status: 7", "SIGTERM", "can't start no-such-program"]) {
        says(&run(&home, &[&["--jail"], step].concat()).await.exits(1).output(), said);
    }

    assert_eq!(home.read("where").trim(), home.path(".").canonicalize().unwrap().to_str().unwrap());
}

#[tokio::test]
async fn nothing_inside_outlives_the_gate() {
    for signal in [Signal::SIGINT, Signal::SIGKILL] {
        let home = Home::new();
        let script = "(setsid flock lock sh -c 'touch held; sleep 100' &); sleep 100";
        let gate = home.spawn(&["run", "--no-browser", "--jail", "--do", script]);
        until("the stray", || home.has("held").then_some(())).await;
        let lock = fs::File::open(home.path("lock")).unwrap();
        assert!(lock.try_lock().is_err());

        gate.signal(signal);

        until("the stray to end", || lock.try_lock().ok()).await;
    }
}

#[tokio::test]
async fn a_daemons_session_has_a_jail_too() {
    let daemon = Daemon::new().await;
    let look = "test -e $WRITEGATE_HOME/keys && echo seen > keys || echo hidden > keys";
    for (options, expected) in [(&["--no-browser"][..], "seen\n"), (&["--no-browser", "--jail"], "hidden\n")]
    {
        let opened =
            daemon.home.run(&[&["session", "open", "--json"], options].concat()).await.exits(0).json();

        daemon
            .home
            .run(&["session", "do", opened["id"].as_str().unwrap(), "--", "sh", "-c", look])
            .await
            .exits(0);

        assert_eq!(daemon.home.read("keys"), expected);
    }
}

#[tokio::test]
async fn where_it_can_not_be_made_nothing_runs_and_the_cause_is_named() {
    let home = home();
    let line = "writegate run --no-browser --jail --do 'touch $HOME/ran'";
    // The limit is that of a namespace made for this test.
    let no_namespaces = format!("echo 0 > /proc/sys/user/max_user_namespaces; ./{line}");
    let in_the_home = format!("mkdir -p home/work; cd home/work; ../../{line}");

    let limited = unprivileged(&home, &["unshare", "-Ur", "sh", "-c", &no_namespaces]).await;
    let inside = unprivileged(&home, &["sh", "-c", &in_the_home]).await;

    says(&limited.exits(2).stderr, "user.max_user_namespaces");
    says(&inside.exits(2).stderr, "the working directory is inside the gate's home");
    assert!(!home.has("ran"));
}

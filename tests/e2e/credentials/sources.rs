//! Where a value comes from, who may set one, and who gets its placeholder.

use super::*;
use crate::mcp::Rig;

const HEADER: &str = "header = 'x-key'\n";

#[tokio::test]
async fn a_file_or_a_command_gives_the_same_as_the_environment() {
    let (origin, home) = (Origin::new(Wire::Both).await, Home::new());
    home.write("plain", format!("{SECRET}\n"));
    home.write("notepad", format!("\u{feff}{SECRET} \r\n\r\n"));
    home.write(
        "wide",
        Vec::from_iter(format!("\u{feff}{SECRET}\r\n").encode_utf16().flat_map(u16::to_le_bytes)),
    );
    let mut placeholders = std::collections::BTreeSet::new();
    for keys in [
        "file = 'plain'",
        "file = 'notepad'",
        "file = 'wide'",
        "command = 'cat plain'",
        "command = ['cat', 'notepad']",
    ] {
        let gate = Gate::start(&home, "rehearse", &credential(&format!("{HEADER}{keys}"))).await;
        gate.send(&get(origin.url("/")).header("x-key", &gate.env["SECRET"])).await.ok();
        assert_eq!(origin.only().headers["x-key"].as_bytes(), SECRET.as_bytes(), "{keys}");
        placeholders.insert(gate.env["SECRET"].clone());
    }
    placeholders.insert(start(SECRET, "rehearse", &credential(HEADER)).await.1);
    assert_eq!(placeholders.len(), 2, "it is one in each home");
}

#[tokio::test]
async fn a_value_that_cant_be_had_exits_2_before_anything_starts() {
    let home = Home::new();
    home.write("two", format!("{KEY}\nuser: ann\n"));
    home.write("short", "abc");
    for (keys, cause) in [
        ("", "the variable SECRET is not set"),
        ("file = 'missing'", "can't read missing"),
        ("file = 'two'", "two has several lines"),
        ("file = 'short'", "fewer than 4 characters"),
        ("command = 'cat two; exit 3'", "the command for SECRET failed (exit status: 3)"),
        ("command = ['no-such-program']", "can't start no-such-program"),
        ("command = 'true'", "is empty"),
        ("command = 'head -1 two'\ntotp = true", "is not a TOTP seed"),
        ("command = 'true'\nfile = 'two'", "not both"),
    ] {
        let policy = home.policy(&credential(&format!("{HEADER}{keys}")));
        for (home, options) in
            [(home.clone(), &["--policy", &policy][..]), (home.with("WRITEGATE_POLICY", &policy), &[])]
        {
            let done = home.run(&[&["run", "--no-browser", "--do", "touch ran"], options].concat()).await;
            says(&done.exits(2).stderr, cause);
            assert!(!home.has("ran") && !done.output().contains(KEY));
        }
    }
    let no_place = home.policy(&credential(""));
    says(&home.run(&["policy", "check", &no_place]).await.exits(2).stderr, "needs its place");
}

#[tokio::test]
async fn an_agent_gets_the_hosts_placeholders_and_sets_no_credential() {
    let (origin, home) = (Origin::new(Wire::Both).await, Home::new());
    let host = home.with("SECRET", KEY).with("WRITEGATE_POLICY", &home.policy(&credential(HEADER)));
    let daemon = Daemon::start(&host, &[]).await;
    let agent = daemon.agent("goose").await;
    let session = agent.open("rehearse").await;
    let own = session.opened["placeholders"]["SECRET"].as_str().unwrap();
    session.send(&get(origin.url("/")).header("x-key", own)).await.ok();
    assert!(origin.only().headers["x-key"] == KEY && !session.opened.to_string().contains(KEY));
    let shown = host.run(&["session", "do", &session.id, "--", "printenv", "SECRET"]).await;
    assert!(shown.stdout.contains(own) && !shown.output().contains(KEY));

    let open = |rules: String| json!({"no_browser": true, "policy": {"name": "p", "text": rules}});
    let stealing = "[[credentials]]\nenv = 'SECRET'\nhost = 'localhost'\nquery = 'q'";
    for rules in [stealing.into(), rule("client_certs", "cert = 'me.pem'")] {
        says(
            &agent.post("/v1/sessions", open(rules)).await.problem(403, "forbidden"),
            "only an approver may set a credential",
        );
    }
    says(
        &daemon.api().post("/v1/sessions", open(stealing.into())).await.problem(400, "invalid"),
        "of the host's policy already",
    );
    let running = rule("credentials", "env = 'OTHER'\nquery = 'q'\ncommand = 'touch ran'");
    says(
        &daemon.api().post("/v1/sessions", open(running)).await.problem(400, "invalid"),
        "was given no value",
    );
    assert!(!home.has("ran"));
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_jail_hides_the_file_and_the_gates_environment() {
    let home = Home::new().with("SECRET", KEY);
    home.write("secret", "filed-0123456789");
    std::os::unix::fs::symlink("secret", home.path("link")).unwrap();
    let policy = home
        .policy(&(credential(HEADER) + &rule("credentials", "env = 'FILED'\nfile = 'link'\nquery = 'q'")));
    let search =
        "env; cat secret link /proc/[0-9]*/environ /proc/[0-9]*/cmdline /proc/[0-9]*/cwd/secret 2>&1; true";
    for (options, is_found) in [(&[][..], true), (&["--jail"], false)] {
        let done = home
            .run(&[&["run", "--no-browser", "--policy", &policy, "--do", search], options].concat())
            .await;
        says(&done.exits(0).stdout, "FILED=");
        assert_eq!([KEY, "filed-0123456789"].map(|value| done.stdout.contains(value)), [is_found; 2]);
    }
}

#[tokio::test]
async fn an_mcp_server_has_a_placeholder_and_its_requests_are_gated() {
    let ((origin, _), mut rig) = (shop().await, Rig::new());
    rig.home = rig.home.with("SECRET", KEY);
    let script = format!(
        r#"echo $SECRET >got; for how in -G -d1; do curl -s $how -H "x-key: $SECRET" {} >&2; done; exec "$@""#,
        origin.url("/")
    );
    rig.server.splice(0..0, ["sh", "-c", &script, "sh"].map(String::from));
    rig.gate("rehearse", &credential(HEADER), &[]).await.call("write", json!({})).await.blocked("rehearse");

    let seen = origin.only();
    assert!(seen.method == "GET" && seen.headers["x-key"] == KEY);
    assert!(rig.home.read("got").starts_with("sk_test_") && !rig.home.read("got").contains(KEY));
}

#[tokio::test]
async fn a_remote_mcp_server_gets_the_real_value_and_its_client_never_does() {
    let mut rig = Rig::new().at_url(&["--token", KEY]).await;
    rig.home = rig.home.with("SECRET", KEY);
    let client = rig.gate("record", &credential("header = 'authorization'"), &[]).await;
    let echo = client.call("write", json!({"text": KEY})).await.ran().0.to_string();
    assert!(echo.contains("sk_test_") && !echo.contains(KEY), "{echo}");

    let elsewhere = "[[credentials]]\nenv = 'SECRET'\nhost = 'localhost'\nheader = 'authorization'";
    let client = rig.gate("record", elsewhere, &["--bearer-env", "SECRET"]).await;
    client.call("write", json!({})).await.is("not_sent", "origin_unreachable");
}

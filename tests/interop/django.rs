//! A stock Django admin, driven by Playwright: `tests/rigs/django_admin`.

use std::{path::PathBuf, process::Stdio};

use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
};

use crate::{
    chromium::{Chromium, finish, rig},
    support::{Origin, Value, Wire, body, has, json, response, rule, says, within},
};

const PASSWORD: &str = "plum-Otter-4417";

const SIGN_IN: &str = r#"
[[sign_in]]
host = "127.0.0.1"
path = "/admin/login/"
secret_env = "ADMIN_PASSWORD"
"#;

struct Admin {
    _server: Child,
    browser: Chromium,
    url: String,
}

impl Admin {
    async fn start() -> Self {
        let mut browser = Chromium::wait_for_turn(SIGN_IN).await;
        browser.home = browser.home.with("ADMIN_PASSWORD", PASSWORD);
        let folder = browser.home.path("django");
        output(app("init", folder.clone())).await;

        let mut serve = app("serve", folder);
        let mut server =
            serve.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut lines = BufReader::new(server.stdout.as_mut().unwrap()).lines();
        let port = within("Django", lines.next_line()).await.unwrap().expect("Django did not start");
        Self { _server: server, browser, url: format!("http://127.0.0.1:{port}") }
    }

    /// A digest of each table.
    async fn tables(&self) -> Value {
        self.ask("checksum").await
    }

    async fn ask(&self, verb: &str) -> Value {
        serde_json::from_slice(&output(app(verb, self.browser.home.path("django"))).await).unwrap()
    }

    /// Makes `edits` through a gate, and gives which of them the admin applied.
    async fn edit(&self, options: &[&str], edits: Value, code: i32) -> Value {
        let scenario = ["node", &rig("django_admin/edits.mjs"), &self.url, &edits.to_string()];
        finish(self.browser.start(options, &scenario)).await.exits(code);
        let applied = self.read("result.json");
        std::fs::remove_file(self.browser.home.path("result.json")).unwrap();
        applied
    }

    fn read(&self, file: &str) -> Value {
        serde_json::from_str(&self.browser.home.read(file)).unwrap()
    }
}

fn app(verb: &str, folder: PathBuf) -> Command {
    let mut python = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.tools/pip/django/bin/python"));
    python.arg(rig("django_admin/app.py")).arg(verb).arg(folder);
    python.env("ADMIN_PASSWORD", PASSWORD).kill_on_drop(true);
    python
}

async fn output(mut command: Command) -> Vec<u8> {
    let output = command.output().await.expect("Django is missing; `make test-interop` installs it");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

fn outcome(applied: bool) -> Value {
    json!({"found": ["Birch Cycles"], "edit": {"applied": applied}, "delete": {"applied": applied}})
}

#[tokio::test]
async fn a_script_signs_in_by_placeholders_and_learns_no_real_value() {
    const KEY: &str = "sk_test_4eC39HqLyjWDarjtT1zdp7dc";
    let (mut admin, api) = (Admin::start().await, Origin::new(Wire::Both).await);
    api.on("/me", |request| {
        let bearer = request.headers()["authorization"].to_str().unwrap().to_owned();
        std::future::ready(Ok(response(
            if bearer.ends_with(KEY) { 200 } else { 401 },
            &[],
            body::full(bearer),
        )))
    });
    admin.browser.home = admin.browser.home.with("API_KEY", KEY).with("WRITEGATE_LOG", "debug");
    let (home, script) =
        (&admin.browser.home, ["node", &rig("django_admin/dump.mjs"), &admin.url, &api.url("/me")]);
    // The password, the key and the id of Django's latest session.
    let secrets = || {
        let database = rusqlite::Connection::open(home.path("django/db.sqlite3")).unwrap();
        let mut sessions =
            database.prepare("SELECT session_key FROM django_session ORDER BY expire_date DESC").unwrap();
        [PASSWORD.into(), KEY.into(), sessions.query_row([], |row| row.get::<_, String>(0)).unwrap()]
    };
    finish(admin.browser.start(&[], &script)).await.exits(0);
    secrets().iter().for_each(|secret| says(&home.read("result.json"), secret));

    let password = rule("credentials", "env = 'ADMIN_PASSWORD'\npath = '/admin/login/'\nfield = 'password'");
    let key = rule("credentials", "env = 'API_KEY'\npath = '/me'\nheader = 'Authorization'");
    home.write(
        "policy.toml",
        format!("hold_cookies = ['127.0.0.1']\n{}{password}{key}", home.read("policy.toml")),
    );
    let done = finish(admin.browser.start(&["--jail"], &script)).await;
    done.exits(0);
    has(&admin.read("result.json"), json!({"user": "ADMIN", "api": {"status": 200}}));
    let mut kept = home.state();
    kept.extend(["write-gate.json", "result.json"].map(|file| (file.into(), home.read(file).into())));
    kept.push(("the output".into(), done.output().into()));
    for ((place, bytes), secret) in kept.iter().flat_map(|it| secrets().map(|secret| (it, secret))) {
        assert!(memchr::memmem::find(bytes, secret.as_bytes()).is_none(), "{secret} is in {place:?}");
    }
}

#[tokio::test]
async fn with_no_gate_the_edit_and_the_delete_change_the_tables() {
    let admin = Admin::start().await;
    let before = admin.tables().await;

    admin.browser.bare(&[], &["node", &rig("django_admin/scenario.mjs"), &admin.url]).await;
    has(&admin.read("result.json"), outcome(true));
    let after = admin.tables().await;
    for table in ["shop_customer", "django_admin_log"] {
        assert_ne!(after[table], before[table], "{table}");
    }
}

#[tokio::test]
async fn a_rehearsal_reports_the_edit_and_the_delete_and_changes_nothing() {
    let admin = Admin::start().await;
    let (home, url) = (&admin.browser.home, &admin.url);
    let before = admin.tables().await;

    let scenario = ["node", &rig("django_admin/scenario.mjs"), url];
    let done = finish(admin.browser.start(&[], &scenario)).await;
    done.exits(3);
    assert_eq!(admin.tables().await, before);
    assert!(home.has("result.json"), "the scenario did not reach its end:\n{}", done.output());
    let result = admin.read("result.json");
    has(&result, outcome(false));
    says(result["edit"]["text"].as_str().unwrap(), "Not sent");

    let report = admin.read("write-gate.json");
    let blocked = json!({"kind": "work", "state": "blocked", "method": "POST"});
    has(&report["writes"], json!([{"kind": "sign_in", "state": "sent", "status": 302}, blocked, blocked]));
    let expected = [
        ("login/", [("username", "admin"), ("password", "***")]),
        ("shop/customer/2/change/", [("name", "Birch Cycles"), ("city", "Southmere")]),
        ("shop/customer/3/delete/", [("post", "yes"), ("csrfmiddlewaretoken", "***")]),
    ];
    for (write, (path, values)) in report["writes"].as_array().unwrap().iter().zip(expected) {
        says(write["url"].as_str().unwrap(), &format!("{url}/admin/{path}"));
        let fields = write["body"]["fields"].as_array().unwrap();
        for (name, value) in values {
            let found = fields.iter().any(|field| field["name"] == name && field["value"] == value);
            assert!(found, "expected {name}={value} in {write:#}");
        }
    }

    let mut kept = home.state();
    assert!(!kept.is_empty(), "the gate stored nothing in its home");
    kept.extend(["write-gate.json", "result.json"].map(|file| (file.into(), home.read(file).into())));
    kept.push(("the output".into(), done.output().into()));
    for (place, bytes) in kept {
        assert!(memchr::memmem::find(&bytes, PASSWORD.as_bytes()).is_none(), "the password is in {place:?}");
    }
}

#[tokio::test]
async fn a_plan_sends_its_own_edits_once_and_no_others() {
    const COMMIT: &[&str] = &["--mode", "ask", "--ask-timeout", "0", "--commit", "plan.json"];
    let admin = Admin::start().await;
    let customer = |row: u8, city: &str, contract: &str| {
        let fields = json!({"name": "Cedar Books", "city": city});
        json!({"path": format!("shop/customer/{row}/change/"), "fields": fields, "contract": contract})
    };
    let user = |password: &str| {
        let fields = json!({"username": "clerk", "password1": password, "password2": password});
        json!({"path": "auth/user/add/", "fields": fields})
    };
    let planned = json!([customer(3, "Southmere", "ten crates"), user("fig-Heron-2291")]);
    let others = json!([
        customer(4, "Southmere", "ten crates"),
        customer(3, "Westmere", "ten crates"),
        customer(3, "Southmere", "six crates"),
        user("fig-Heron-2292"),
    ]);
    let points = |state: &str| json!({"commit": {"points": [{"state": state}, {"state": state}]}});
    let before = admin.tables().await;
    assert_eq!(admin.edit(&["--report", "plan.json"], planned.clone(), 3).await, json!([false, false]));

    assert_eq!(admin.edit(COMMIT, others.clone(), 3).await, json!([false, false, false, false]));
    assert_eq!(admin.tables().await, before);
    let report = admin.read("write-gate.json");
    has(&report, points("not_reached"));
    for (at, difference) in
        ["customer/4/", "field city", "field contract", "field password1"].iter().enumerate()
    {
        says(report["writes"][at + 1]["plan"]["differences"][0].as_str().unwrap(), difference);
    }

    assert_eq!(admin.edit(COMMIT, planned.clone(), 0).await, json!([true, true]));
    has(&admin.read("write-gate.json"), points("passed"));
    let changed = json!([{"changed": {"fields": ["City", "Contract"]}}]);
    assert_eq!(admin.ask("history").await, json!([["Cedar Books", changed], ["clerk", [{"added": {}}]]]));
    assert_eq!(admin.browser.home.read("django/media/contract.txt"), "ten crates");

    let after = admin.tables().await;
    assert_eq!(admin.edit(COMMIT, planned, 3).await, json!([false, false]));
    has(&admin.read("write-gate.json"), points("used_before"));
    assert_eq!(admin.tables().await, after);

    // The control. The clerk is there by now, so the last is left out.
    let edits = json!(others.as_array().unwrap()[..3]).to_string();
    admin.browser.bare(&[], &["node", &rig("django_admin/edits.mjs"), &admin.url, &edits]).await;
    assert_eq!(admin.read("result.json"), json!([true, true, true]));
}

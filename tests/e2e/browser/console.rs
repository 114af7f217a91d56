//! The console and the HTML report. The person's part is in `tests/rigs/drivers/console.mjs`.

use nix::sys::signal::Signal;

use super::{
    chromium::{Chromium, rig},
    rig::Rig,
};
use crate::support::*;

async fn link(home: &Home) -> String {
    home.run(&["console", "--json"]).await.exits(0).json()["url"].as_str().unwrap().into()
}

/// Plays a scene in a browser that has no gate, and returns what it told.
async fn play(browser: &Chromium, arguments: &[&str]) -> Value {
    browser.bare(&[], &[&["node", &rig("drivers/console.mjs")], arguments].concat()).await;
    browser.home.read("result.json").parse().unwrap()
}

async fn play_with_writes(browser: &Chromium, scene: &str, session: &Session, origin: &Origin) {
    let proxy = format!("http://{}", session.proxy());
    play(browser, &[scene, &link(&browser.home).await, &proxy, &origin.url("")]).await;
}

async fn first_pending(api: &Api) -> String {
    within("a write to be held", async {
        loop {
            match api.get("/v1/pending").await.data()[0]["id"].as_str() {
                Some(id) => return id.into(),
                None => tokio::time::sleep(std::time::Duration::from_millis(50)).await,
            }
        }
    })
    .await
}

fn paths(origin: &Origin) -> Vec<String> {
    origin.seen().into_iter().map(|seen| seen.path).collect()
}

#[tokio::test]
async fn a_key_approves_and_a_click_denies_the_card_that_was_meant() {
    let (browser, origin) = (Chromium::wait_for_turn("").await, Origin::new(Wire::Plain).await);
    control(&origin, &post(origin.url("/second"))).await;
    let daemon = Daemon::start(&browser.home, &[]).await;
    let session = daemon.open("ask", "").await;
    play_with_writes(&browser, "decide", &session, &origin).await;

    assert_eq!(paths(&origin), ["/first", "/third"]);
    let writes = ["sent", "denied", "abandoned", "sent"].map(|state| json!({"state": state}));
    has(&daemon.report(&session).await, json!({"writes": writes}));
}

#[tokio::test]
async fn a_person_takes_a_turn_and_resolves_an_unknown_outcome() {
    let (browser, origin) = (Chromium::wait_for_turn("").await, Origin::new(Wire::Plain).await);
    control(&origin, &post(origin.url("/guarded"))).await;
    origin.hangs_up("/lost");
    let daemon = Daemon::start(&browser.home, &[]).await;
    let session = daemon.open("rehearse", "").await;
    let _elsewhere = browser.home.spawn(&["run", "--no-browser", "--policy", "policy.toml", "--", "cat"]);
    play_with_writes(&browser, "turns", &session, &origin).await;

    assert_eq!(paths(&origin), ["/lost"]);
    let writes = json!([{"state": "resolved", "applied": false}, {"state": "blocked"}]);
    has(&daemon.report(&session).await, json!({"writes": writes}));
}

#[tokio::test]
async fn markup_and_control_characters_stay_text() {
    let (browser, origin) = (Chromium::wait_for_turn("").await, Origin::new(Wire::Plain).await);
    let (home, daemon) = (&browser.home, Daemon::start(&browser.home, &[]).await);
    let session = daemon.open("ask", "").await;
    daemon.api().call("PUT", &session.path("/mark"), json!({"mark": "<i>mark"})).await.data();
    let form = "--b\r\nContent-Disposition: form-data; name=\"<i>name\"\r\n\r\n<img src=x>\u{1b}[2J\r\n\
                --b\r\nContent-Disposition: form-data; name=\"f\"; filename=\"<i>\u{202e}gpj.exe\"\r\n\r\nx\r\n--b--\r\n";
    let upload = post(origin.url("/a&lt;i&gt;?q=%3Ci%3E")).body("multipart/form-data; boundary=b", form);
    let read = async {
        let id = first_pending(&daemon.api()).await;
        let console = play(&browser, &["read", &link(home).await]).await;
        home.run(&["deny", &id]).await.exits(0);
        console
    };
    let (_, console) = tokio::join!(session.send(&upload), read);

    // A saved report may hold anything, also where the gate would have escaped it.
    let mut report = daemon.report(&session).await;
    report["summary"] = json!("<i>summary\u{1b}");
    report["writes"][0]["source"] = json!({"type": "page", "url": "http://a/<i>\u{202e}"});
    home.write("report.json", report.to_string());
    home.run(&["report", "report.json", "--html", "--out", "report.html"]).await.exits(0);
    assert_eq!(
        home.run(&["report", "report.json", "--html"]).await.exits(0).stdout,
        home.read("report.html")
    );
    let page = play(&browser, &["read", &format!("file://{}", home.path("report.html").display())]).await;
    let terminal = json!({"text": home.run(&["report", "report.json"]).await.exits(0).stdout, "planted": 0});

    for shown in [console, page, terminal] {
        let text = shown["text"].as_str().unwrap();
        for part in ["/a&lt;i&gt;?q=", "<i>mark", "<i>name", r"<img src=x>\u{1b}[2J", r"<i>\u{202e}gpj.exe"] {
            says(text, part);
        }
        assert!(!text.contains(['\u{1b}', '\u{202e}']) && shown["planted"] == 0, "{shown}");
    }
}

#[tokio::test]
async fn a_gated_page_cannot_approve_its_own_write() {
    let rig = Rig::start().await;
    let daemon = Daemon::start(rig.home(), &[]).await;
    // The worst case: a rule lets the page write to the gate's host, and it knows the approver's token.
    let (api, session) = (daemon.api(), daemon.open("ask", "[[allow]]\nhost = '127.0.0.1'").await);
    let gated = rig.browser.by_hand(session.opened["chrome_args"].as_array().unwrap()).await;
    let mut tab = rig.browser.tab(&gated.cdp_url).await;
    tab.eval(&format!("void fetch('{}', {{method: 'POST'}})", rig.url("plain", "own"))).await;
    let path = format!("/v1/writes/{}/approve", first_pending(&api).await);

    let options = json!({"method": "POST", "headers": {"authorization": format!("Bearer {}", api.token)}});
    let approve = format!("fetch('{}{path}', {options}).then((answer) => answer.ok, () => false)", api.url);
    assert_eq!(tab.eval(&approve).await, false);
    assert_eq!(tab.send("GET", &api.url).await, "address_refused");
    session.send(&api.request("POST", &path)).await.refused(403, "address_refused");
    has(&api.get("/v1/pending").await.data(), json!([{"state": "held"}]));
    assert_eq!(rig.take_arrivals(), [].into());

    play(&rig.browser, &["approve", &link(rig.home()).await]).await;
    assert_eq!(rig.take_arrivals(), ["own".into()].into(), "approved by a person");
    gated.close().await;
}

#[tokio::test]
async fn with_no_gate_the_command_serves_and_its_key_does_only_what_the_console_does() {
    let home = Home::new();
    let process = home.spawn(&["console", "--json"]);
    let line = until("the link", || process.lines().pop()).await;
    let (url, ticket) = line["url"].as_str().unwrap().split_once("/#ticket=").unwrap();
    let page = Client::direct().send(&get(format!("{url}/"))).await;
    says(page.header("content-security-policy"), "frame-ancestors 'none'");
    says(&link(&home).await, url);

    let (ticket, none) = (Api::new(url, ticket), || Value::Null);
    ticket.get("/v1/pending").await.problem(401, "unauthorized");
    let key = ticket.with(ticket.post("/v1/console/keys", none()).await.data()["token"].as_str().unwrap());
    ticket.post("/v1/console/keys", none()).await.problem(401, "unauthorized");
    key.get("/v1/pending").await.data();
    for path in ["/v1/tokens", "/v1/sessions", "/v1/ca/rotate"] {
        key.post(path, none()).await.problem(403, "forbidden");
    }

    let agent = home.run(&["token", "create", "--agent", "ann", "--json"]).await.exits(0).json();
    let refused = home.with("WRITEGATE_TOKEN", agent["token"].as_str().unwrap()).run(&["console"]).await;
    says(&refused.exits(1).stderr, "only an approver");
    process.signal(Signal::SIGINT);
    process.ends().await.exits(130);
}

#[tokio::test]
async fn latest_skips_the_older_events() {
    let (daemon, (_origin, save)) = (Daemon::new().await, shop().await);
    let (api, session) = (daemon.api(), daemon.open("rehearse", "").await);
    assert_eq!(api.get("/v1/events?latest=2").await.text(), "");
    for _ in 0..3 {
        session.send(&save).await.refused(403, "rehearse");
    }
    let all = json_lines(api.get("/v1/events").await.text());
    assert_eq!(json_lines(api.get("/v1/events?latest=2").await.text()), all[1..]);
}

#[tokio::test]
async fn a_job_is_approved_with_one_click_after_a_write_is_dropped() {
    use crate::job::{ORDER, arrived, order_job, order_site};
    let (browser, origin) = (Chromium::wait_for_turn("").await, order_site(Wire::Plain).await);
    let daemon = Daemon::start(&browser.home, &[]).await;
    let session = daemon.open_with("", &["--no-browser", "--mode", "ask", "--stage"]).await;
    order_job(&session.client(), &origin).await.unwrap();

    let states = play(&browser, &["job", &link(&browser.home).await]).await;

    assert_eq!(states, json!(["sent", "denied", "sent", "denied", "sent"]));
    assert_eq!(arrived(&origin), [ORDER[0], ORDER[2], ORDER[4]]);
}

/// Each is a scene in `tests/rigs/console`, which starts a daemon and a site of its own.
macro_rules! scenes {
    ($($name:ident),+ $(,)?) => {$(
        #[tokio::test]
        async fn $name() {
            let command = ["node", &rig("console/main.mjs"), env!("CARGO_BIN_EXE_writegate"), stringify!($name)];
            Chromium::wait_for_turn("").await.bare(&[], &command).await;
        }
    )+};
}

scenes!(
    a_resting_pointer_approves_no_retry,
    a_double_click_resolves_nothing_and_a_wrong_outcome_is_corrected,
    a_key_answers_only_the_chosen_card_in_view,
    an_approved_retry_can_be_taken_back,
    many_tabs_starve_nothing_and_a_frozen_gate_is_not_live,
    the_console_comes_back_after_a_restart_and_finds_any_write,
    all_of_a_write_can_be_read,
    a_job_is_one_table_whose_outlier_is_dropped,
    a_plan_is_reviewed_and_then_watched_as_it_is_applied,
    a_rule_is_saved_from_a_card,
    a_form_is_pictured_and_back_from_not_sent_sends_nothing,
    a_signed_link_is_approved_through_a_reverse_proxy,
    every_view_passes_axe_on_a_phone_and_a_desk,
);

//! Searching the ledger.

use crate::support::*;

/// The paths of all that a search finds, page after page.
async fn found(api: &Api, query: &str) -> Vec<String> {
    let (mut paths, mut before) = (Vec::new(), String::new());
    loop {
        let page = api.get(&format!("/v1/writes?{query}{before}")).await.data();
        let urls = page["writes"].as_array().unwrap().iter().map(|write| write["url"].as_str().unwrap());
        paths.extend(urls.map(|url| url.splitn(4, '/').last().unwrap().to_owned()));
        let Some(next) = page["next"].as_str() else { return paths };
        before = format!("&before={next}");
    }
}

#[tokio::test]
async fn each_write_is_found_once_by_its_url_values_state_session_and_date() {
    let (daemon, origin) = (Daemon::new().await, Origin::new(Wire::Plain).await);
    let (api, rehearsal, record) =
        (daemon.api(), daemon.open("rehearse", "").await, daemon.open("record", "").await);
    let client = rehearsal.client();
    for n in 0..120 {
        client
            .send(&post(origin.url(&format!("/items/{n}"))).form(format!("sku=K-{n}x&qty={}", n % 2)))
            .await;
    }
    assert_eq!(found(&api, "q=k-7x").await, ["items/7"]);
    let note = json!({"name": "Zoë \"Z\" Ünal", "password": "hunter2hunter2", "text": "a".repeat(3000) + " tail-end"});
    record.send(&post(origin.url("/people")).json(note)).await.ok();
    daemon.report(&record).await;

    let items = |step| Vec::from_iter((0..120).rev().step_by(step).map(|n| format!("items/{n}")));
    let all = [vec!["people".to_owned()], items(1)].concat();
    for query in ["", "since=2020-01-01", "until=2999-01-01T00:00:00Z", "q=POST"] {
        assert_eq!(found(&api, query).await, all, "{query}");
    }
    assert_eq!(found(&api, "q=/items/+qty%3D1").await, items(2));
    let own = format!("session={}", record.id);
    for query in
        ["state=sent", &own, "q=zo%C3%8B+%C3%BCnal", "q=%22z%22", "q=tail-end", "q=people+zo&state=sent"]
    {
        assert_eq!(found(&api, query).await, ["people"], "{query}");
    }
    for query in
        ["q=hunter2", "q=people&state=blocked", "state=sending", "since=2999-01-01", "q=NEAR(a*+OR%00"]
    {
        assert_eq!(found(&api, query).await, [""; 0], "{query}");
    }
    let id = &daemon.report(&record).await["writes"][0]["id"];
    assert_eq!(found(&api, &format!("q={}", id.as_str().unwrap())).await, ["people"]);
    for (query, cause) in [("q=12", "3 characters"), ("since=May", "since"), ("state=gone", "state")] {
        says(&api.get(&format!("/v1/writes?{query}")).await.problem(400, "invalid"), cause);
    }
}

#[tokio::test]
async fn a_value_that_another_process_has_pruned_is_not_found() {
    let (daemon, origin) = (Daemon::new().await, Origin::new(Wire::Plain).await);
    daemon.open("rehearse", "").await.send(&post(origin.url("/save")).form("name=Marmaduke")).await;
    assert_eq!(found(&daemon.api(), "q=marmaduke").await, ["save"]);

    daemon.home.run(&["receipts", "prune", "--before", "2999-01-01"]).await.exits(0);

    assert_eq!(found(&daemon.api(), "q=marmaduke").await, [""; 0]);
    assert_eq!(found(&daemon.api(), "q=/save").await, ["save"]);
}

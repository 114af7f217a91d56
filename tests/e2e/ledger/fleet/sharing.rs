//! Three hosts on one database.

use futures_util::future::join_all;

use super::*;

/// The API with the key that the console's page gets.
async fn console(daemon: &Daemon) -> Api {
    let trade =
        async |api: Api, path| api.with(api.post(path, Value::Null).await.data()["token"].as_str().unwrap());
    trade(trade(daemon.api(), "/v1/console/tickets").await, "/v1/console/keys").await
}

#[tokio::test]
async fn any_host_lists_and_approves_the_holds_of_any() {
    let (database, origin) = (Postgres::new().await, Origin::new(Wire::Plain).await);
    let hosts: [_; 3] = hosts(&database).await;
    let (mut sessions, mut holds) = (Vec::new(), Vec::new());
    for (n, host) in hosts.iter().enumerate() {
        let write =
            post(origin.url(&format!("/{n}"))).body("application/octet-stream", vec![7; 1 + n * (1 << 20)]);
        sessions.push(host.api().open("ask").await);
        holds.push(hold(&host.api(), &sessions[n].client(), &write).await);
    }
    let (page, gateless) = (console(&hosts[2]).await, database.home());
    let all = Value::from_iter(holds.iter().map(|(id, _)| json!({"id": id, "state": "held"})));
    for home in hosts.iter().map(|host| &host.home).chain([&gateless]) {
        has(&told(home, &["pending"]).await, all.clone());
    }
    has(&page.get("/v1/pending").await.data(), all.clone());
    has(&page.get("/v1/console/news").await.data()["writes"], all.clone());
    has(&page.get("/v1/console/news?after=0").await.data()["writes"], all);
    let newest_first = Value::from_iter(holds.iter().rev().map(|(id, _)| json!({"id": id})));
    for search in ["/v1/writes", "/v1/writes?q=127.0.0.1&state=held"] {
        has(&page.get(search).await.data()["writes"], newest_first.clone());
    }
    has(
        &page.get("/v1/console/sessions").await.data(),
        json!([{"here": false}, {"here": false}, {"here": true}]),
    );
    origin.saw_nothing();

    told(&hosts[1].home, &["approve", &holds[0].0]).await;
    page.post(&format!("/v1/writes/{}/approve", holds[1].0), Value::Null).await.data();
    told(&gateless, &["approve", &holds[2].0]).await;

    for (_, waiting) in holds {
        waiting.answer().await.ok();
    }
    let mut sizes: Vec<_> = origin.seen().iter().map(|seen| seen.size).collect();
    sizes.sort_unstable();
    assert_eq!(sizes, [1, 1 + body::MIB, 1 + 2 * body::MIB]);
    for (host, open) in hosts.iter().zip(&sessions) {
        let report = host.api().post(&open.path("/close"), json!({})).await.data();
        assert_eq!(told(&gateless, &["session", "report", &open.id]).await, report);
    }
    assert_eq!(receipts(&hosts[0].home).await.len(), 12);
    let ann = hosts[0].agent("ann").await;
    Api::new(&hosts[1].url, &ann.token).open("rehearse").await;
    Api::new(&hosts[1].url, &hosts[0].api().token).get("/v1/pending").await.problem(401, "unauthorized");
}

#[tokio::test]
async fn of_racing_approvers_one_wins_and_each_write_is_sent_once_at_most() {
    let (database, origin) = (Postgres::new().await, Origin::new(Wire::Plain).await);
    let apis = hosts::<3>(&database).await.map(|host| (host.api(), host));
    let clients = join_all(apis.iter().map(async |(api, _)| api.open("ask").await.client())).await;

    for (round, client) in clients.iter().cycle().take(12).enumerate() {
        let write = post(origin.url(&format!("/{round}"))).form("sum=5");
        let (id, waiting) = hold(&apis[0].0, client, &write).await;
        let rulings =
            if round < 6 { ["approve"; 6] } else { [["approve", "deny"]; 3].concat().try_into().unwrap() };
        let race =
            rulings.into_iter().zip(apis.iter().cycle().skip(round)).map(async |(ruling, (api, _))| {
                let status = api.post(&format!("/v1/writes/{id}/{ruling}"), Value::Null).await.status;
                assert!([200, 409].contains(&status), "{ruling}: {status}");
                (status == 200).then_some(ruling)
            });

        let won: Vec<_> = join_all(race).await.into_iter().flatten().collect();

        // A denial may take back an approval that has not been used.
        assert!(matches!(won[..], [_] | ["approve", "deny"] | ["deny", "approve"]), "{won:?}");
        let is_sent = won == ["approve"];
        assert_eq!(waiting.answer().await.status, if is_sent { 200 } else { 403 });
        assert_eq!(origin.take().len(), usize::from(is_sent));
    }
    receipts(&apis[0].1.home).await;
    origin.saw_nothing();
}

#[tokio::test]
async fn of_racing_tool_calls_one_runs_and_the_twins_get_its_result() {
    let database = Postgres::new().await;
    let rigs = [(); 3].map(|()| rig(database.home()));
    let clients = join_all(rigs.iter().map(|rig| rig.gate("record", "[[ask]]\ntool = 'click'", NAMED))).await;
    let race = |tool, n: usize| {
        let twins = clients.iter().cycle().skip(n).take(12);
        join_all(twins.map(move |client| client.call(tool, json!({"n": n, "password": "hunter2"}))))
    };
    let runs = || rigs.iter().flat_map(Rig::runs).count();
    let mut ids: Vec<_> = race("click", 0).await.into_iter().map(|answer| answer.held()).collect();
    ids.dedup();
    assert_eq!((ids.len(), runs()), (1, 0));
    rigs[1].told(&["approve", &ids[0]]).await;

    for (n, tool) in ["click", "write", "write", "write", "write", "write"].into_iter().enumerate() {
        let answers = race(tool, n).await;

        let (fresh, twins): (Vec<_>, Vec<_>) = answers.iter().partition(|answer| answer.is_fresh());
        assert_eq!((fresh.len(), runs()), (1, n + 1));
        twins.iter().for_each(|twin| twin.replays(fresh[0]));
    }
    assert_eq!(rigs[2].receipts().await.iter().filter(|state| *state == "sent").count(), 6);
}

#[tokio::test]
async fn a_masked_write_is_a_twin_on_a_host_with_the_same_digest_key() {
    let (database, origin) = (Postgres::new().await, Origin::new(Wire::Plain).await);
    let (first, home) = (Daemon::start(&database.home(), &[]).await, database.home());
    let pay = post(origin.url("/pay")).form("sum=5&password=hunter2");
    origin.hangs_up("/pay");
    first.api().open("record").await.send(&pay).await;
    comes_to(&first.api(), &pay, "unknown").await;
    told(&home, &["pending"]).await;
    home.write("home/keys/digest.key", first.home.read("home/keys/digest.key"));

    Gate::start(&home, "record", "").await.send(&pay).await.refused(403, "twin_of_unknown");

    origin.only();
}

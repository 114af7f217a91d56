//! A run outlasts its database, and a pooler may stand between them.

use super::*;

#[tokio::test]
async fn a_run_lasts_resumes_and_reports_from_what_it_knows() {
    let (mut database, origin) = (Postgres::new().await, Origin::new(Wire::Plain).await);
    let arguments = ["--mode", "record", "--keep-going", "--json", "--do", WAIT, "--do", "touch second"];
    let (home, write) = (database.home(), |path| post(origin.url(path)).form("a=1"));
    let gate = Gate::run(&home, "", &arguments).await;
    gate.send(&write("/before")).await.ok();

    database.kill();
    has(&gate.send(&write("/down")).await.json(), json!({"reason": "ledger_unavailable"}));
    // Longer than the run's own polling takes to notice.
    tokio::time::sleep(Duration::from_secs(1)).await;
    gate.send(&get(origin.url("/page"))).await.ok();
    database.start().await;
    eventually("the ledger", async || (gate.send(&write("/after")).await.status == 200).then_some(())).await;
    database.kill();

    let done = gate.finish().await;

    let mut writes = done.exits(3).writes();
    writes.retain(|write| write["url"] != origin.url("/after") || write["state"] == "sent");
    let listed = [("/before", "sent"), ("/down", "blocked"), ("/after", "sent")];
    has(&writes.into(), listed.map(|(path, state)| json!({"url": origin.url(path), "state": state})).into());
    assert!(home.has("second"));
    assert_eq!(origin.lines(), ["POST /before", "GET /page", "POST /after"]);
}

#[tokio::test]
async fn gates_behind_pgbouncer_send_each_write_once() {
    let (database, origin) = (Postgres::new().await, Origin::new(Wire::Plain).await);
    for ignored in ["extra_float_digits", "options"] {
        let (url, _pooler) = database.pooled(ignored).await;
        let homes = [(); 2].map(|()| Home::new().with("WRITEGATE_LEDGER", &url));
        let (first, second) = (Daemon::start(&homes[0], &[]).await, Daemon::start(&homes[1], &[]).await);
        let sessions = [first.api().open("record").await, second.api().open("record").await];
        let writes: Vec<_> = (0..20).map(|n| post(origin.url(&format!("/{ignored}/{n}")))).collect();
        let sent =
            writes.iter().zip(sessions.iter().cycle()).map(async |(write, open)| open.send(write).await.ok());
        futures_util::future::join_all(sent).await;

        let (path, slow) = (format!("/{ignored}"), post(origin.url(&format!("/{ignored}"))).form("sum=5"));
        let (_never, _cut) = (origin.stalls(&path), Waiting::new(&sessions[0].client(), &slow).await);
        origin.sees("the write", |seen| seen.path == path).await;
        first.process.signal(Signal::SIGKILL);
        first.process.ends().await;

        sessions[1].send(&slow).await.refused(403, "twin_of_unknown");
        assert_eq!(origin.take().len(), 21);
        receipts(&homes[1]).await;
    }
}

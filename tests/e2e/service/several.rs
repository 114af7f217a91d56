//! Approving and denying several writes at once.

use tokio::task::JoinHandle;

use crate::support::*;

/// A held write's id, and its client.
async fn hold(
    daemon: &Daemon,
    session: &Session,
    origin: &Origin,
    path: &str,
) -> (String, JoinHandle<Reply>) {
    let (client, request) = (session.client(), post(origin.url(path)));
    let client = tokio::spawn(async move { client.send(&request).await });
    let find = async {
        loop {
            let pending = daemon.api().get("/v1/pending").await.data();
            if let Some(write) =
                pending.as_array().unwrap().iter().find(|write| write["url"] == origin.url(path))
            {
                return write["id"].as_str().unwrap().into();
            }
        }
    };
    (within("the hold", find).await, client)
}

#[tokio::test]
async fn an_id_that_fails_hides_no_other() {
    let ((origin, _), daemon) = (shop().await, Daemon::new().await);
    let session = daemon.open("ask", "").await;
    let (a, b) = (hold(&daemon, &session, &origin, "/a").await, hold(&daemon, &session, &origin, "/b").await);
    let c = hold(&daemon, &session, &origin, "/c").await;

    let done = daemon.home.run(&["approve", "--json", &a.0, "w_none", &b.0, &a.0]).await;

    let approved = |id| json!({"id": id, "write": {"state": "approved"}});
    let failed = json!({"id": "w_none", "error": {"code": "no_such_write"}});
    has(&done.exits(1).json(), json!({"results": [approved(&a.0), failed, approved(&b.0)]}));
    a.1.await.unwrap().ok();
    b.1.await.unwrap().ok();
    let done = daemon.home.run(&["deny", &a.0, &c.0]).await;
    says(&done.exits(1).stdout, &format!("{}  failed", a.0));
    says(&done.stdout, &format!("{}  denied", c.0));
    c.1.await.unwrap().refused(403, "denied");
    assert_eq!(origin.seen().len(), 2);
}

#[tokio::test]
async fn a_session_is_decided_alone_and_only_by_an_approver() {
    let ((origin, _), daemon) = (shop().await, Daemon::new().await);
    let (home, ours, theirs) = (&daemon.home, daemon.open("ask", "").await, daemon.open("ask", "").await);
    let (a, b) = (hold(&daemon, &ours, &origin, "/a").await, hold(&daemon, &theirs, &origin, "/b").await);
    for verb in ["approve", "deny"] {
        let agent = daemon.api().with(&ours.token);
        agent.post(&ours.path(&format!("/{verb}")), Value::Null).await.problem(403, "forbidden");
        agent.post(&format!("/v1/writes/{verb}"), json!({"ids": [a.0]})).await.problem(403, "forbidden");
        home.run(&[verb]).await.exits(2);
        home.run(&[verb, &a.0, "--session", &ours.id]).await.exits(2);
        says(&home.run(&[verb, "--session", "s_none"]).await.exits(1).stderr, "no session");
    }

    let done = home.run(&["approve", "--json", "--session", &ours.id]).await;
    home.run(&["deny", "--session", &theirs.id]).await.exits(0);

    has(&done.exits(0).json(), json!({"results": [{"id": a.0}]}));
    a.1.await.unwrap().ok();
    b.1.await.unwrap().refused(403, "denied");
    assert_eq!(origin.only().path, "/a");
    says(&home.run(&["approve", "--session", &ours.id]).await.exits(0).stdout, "No write");
}

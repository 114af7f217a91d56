//! A write's record names the policy that decided it.

use super::{Held, in_state, pressure::on_disk, told, upload};
use crate::{
    service::operating::reaches,
    support::{body::MIB, *},
};

#[tokio::test]
async fn a_reload_while_a_body_is_spooled_does_not_put_another_policy_on_record() {
    let (origin, home) = (Origin::new(Wire::Both).await, Home::new().with("WRITEGATE_POLICY", "host.toml"));
    home.write("host.toml", LOOPBACK);
    let daemon = Daemon::start(&home, &[]).await;
    let client = daemon.api().open("ask").await.client();
    let before = Held::new(&home, &client, &upload(&origin)).await;
    let (spooled, (feed, body)) = (on_disk(&daemon.process), body::fed());
    let _sent = client.open(&origin.url("/")).await.start(upload(&origin), body);
    feed.data(vec![1; 8 * MIB as usize]);
    until("the body to be spooled", || (on_disk(&daemon.process) > spooled).then_some(())).await;

    home.write("host.new", format!("{LOOPBACK}\n{}", rule("ask", "path = '/upload'")));
    std::fs::rename(home.path("host.new"), home.path("host.toml")).unwrap();
    reaches(&daemon, r#"writegate_policy_reloads_total{result="ok"}"#, 1).await;
    drop(feed);

    let is_new = |id: &String| *id != before.id;
    let during = until("the upload to be held", || in_state(&home, "held").into_iter().find(is_new)).await;
    let after = Held::new(&home, &client, &upload(&origin)).await;
    let pending = told(&home, &["pending"]).await;
    let [before, during, after] = [&before.id, &during, &after.id].map(|id| {
        let write = pending.as_array().unwrap().iter().find(|write| write["id"] == **id).unwrap();
        (write["reason"].as_str().unwrap(), write["policy"].as_str().unwrap())
    });
    assert!(before.0 == "ask" && after.0 == "ask_rule" && before.1 != after.1, "{before:?} {after:?}");
    assert!([before, after].contains(&during), "{during:?} is neither {before:?} nor {after:?}");
}

//! A server at a URL.

use super::*;
use crate::support::*;

#[tokio::test]
async fn a_write_runs_once_and_a_lost_answer_is_unknown() {
    for era in Era::BOTH {
        let mut rig = Rig::speaking(era).at_url(&[]).await;
        let client = rig.gate("record", "", &[]).await;
        let first = client.call("write", note("a")).await.ran();
        client.call("write", note("a")).await.replays(&first);

        client.call("crash", note("b")).await.is("unknown", "answer_lost");
        client.call("crash", note("b")).await.blocked("twin_of_unknown");

        within("the server to exit", rig.remote.as_mut().unwrap().wait()).await.unwrap();
        client.call("write", note("c")).await.is("not_sent", "origin_unreachable");
        assert_eq!(rig.runs(), [note("a"), note("b")]);
    }
}

#[tokio::test]
async fn a_server_that_has_gone_between_calls_got_nothing() {
    for era in Era::BOTH {
        let mut rig = Rig::speaking(era).at_url(&[]).await;
        let client = rig.gate("record", "", &[]).await;
        client.call("write", note("a")).await.ran();
        rig.remote.as_mut().unwrap().kill().await.unwrap();
        client.call("write", note("b")).await.is("not_sent", "origin_unreachable");
    }
}

#[tokio::test]
async fn a_server_that_has_forgotten_its_session_is_greeted_again() {
    let rig = Rig::new().at_url(&[]).await;
    let client = rig.gate("record", "", &[]).await;
    client.call("write", note("a")).await.ran();
    rig.set("forget");
    client.request("tools/list", json!({})).await;
    client.call("write", note("b")).await.ran();
    assert_eq!(rig.runs(), [note("a"), note("b")]);
    assert_eq!(rig.heard("initialize").len(), 2);
}

#[tokio::test]
async fn the_server_gets_its_own_token_and_never_the_callers() {
    let mut rig = Rig::new().at_url(&["--token", "token-of-the-server"]).await;
    rig.gate("record", "", &[]).await.call("write", note("a")).await.is("not_sent", "origin_unreachable");
    let options = ["--session", "chat", "--bearer-env", "NOTES_TOKEN"];
    says(&rig.process("record", "", &options).finish().await.exits(2).stderr, "NOTES_TOKEN");

    rig.home = rig.home.with("NOTES_TOKEN", "token-of-the-server");
    let gate = rig.listen("record", "", &options).await;
    gate.client(Era::Modern, "ann").await.call("write", note("a")).await.ran();

    assert!(!rig.home.read("headers").contains("wg_"));
    assert!(!gate.process.stderr().contains("token-of-the-server"));
    rig.ran(1);
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let real = Rig::new().at_url(&[]).await;
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let rig = Rig { server: vec![format!("http://{}/mcp", listener.local_addr().unwrap())], ..Rig::new() };
    let target = real.server[0].clone();
    let redirect = axum::Router::new().fallback(async move || axum::response::Redirect::temporary(&target));
    tokio::spawn(axum::serve(listener, redirect).into_future());
    rig.gate("record", "", &[]).await.call("write", note("a")).await.is("not_sent", "origin_unreachable");
    assert!(!real.home.has("headers"));
}

#[tokio::test]
async fn a_server_is_reached_over_tls_only_with_a_good_certificate() {
    let mut rig = Rig::new().at_url(&[]).await;
    let plain = rig.server[0].split('/').nth(2).unwrap().to_owned();
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    rig.server = vec![format!("https://{}/mcp", listener.local_addr().unwrap())];
    let acceptor = tokio_rustls::TlsAcceptor::from(tls::server(tls::Leaf::Valid, &["http/1.1"]));
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let Ok(mut gate) = acceptor.accept(stream).await else { continue };
            let mut server = tokio::net::TcpStream::connect(&plain).await.unwrap();
            tokio::spawn(async move { tokio::io::copy_bidirectional(&mut gate, &mut server).await });
        }
    });
    rig.gate("record", "", &[]).await.call("write", note("a")).await.ran();

    rig.home = rig.home.with("WRITEGATE_UPSTREAM_CA", "");
    rig.gate("record", "", &[]).await.call("write", note("b")).await.is("not_sent", "origin_unreachable");
    assert_eq!(rig.runs(), [note("a")]);
}

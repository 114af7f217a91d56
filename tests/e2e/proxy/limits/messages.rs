//! The size of a message on a WebSocket, and of one to `writegate mcp`.

use tokio::io::AsyncWriteExt;

use super::{Trial, flood, stayed_small};
use crate::{
    mcp::Rig,
    support::{body::MIB, *},
};

/// A socket on which one binary message of zeros has been sent whole.
async fn sent(client: &Client, origin: &Origin, mebibytes: u64) -> Raw {
    let mut raw = client.raw(&origin.url("/")).await;
    let upgrade = "Connection: upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n\
                   Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==";
    raw.send(format!("GET /live HTTP/1.1\r\nHost: {}\r\n{upgrade}\r\n\r\n", origin.address)).await;
    assert_eq!(raw.reply().await.status, 101);
    raw.send([&[0x82, 0xFF][..], &(mebibytes * MIB).to_be_bytes(), &[0; 4]].concat()).await;
    flood(&mut raw, 0, mebibytes).await;
    raw
}

#[tokio::test]
async fn a_socket_message_past_16_mib_is_heard_out_refused_and_reported() {
    let trial = Trial::new("record", &rule("sockets", "protocol = 'listen'")).await;
    let origin = Origin::new(Wire::Plain).await;
    trial
        .run(async |client| {
            let farewell = sent(&client, &origin, 256).await.rest().await;
            assert_eq!((farewell[0], &farewell[2..4]), (0x88, &1009_u16.to_be_bytes()[..]));
            assert!(origin.only().messages.is_empty());

            let mut link = Link::open(&client, &origin, "/live", &[]).await;
            let message = vec![0; 16 << 20];
            let ((), arrived) = tokio::join!(link.page.send(message.clone()), link.site.next());
            assert!(arrived.unwrap().into_data() == message);
        })
        .await;
    has(&trial.report().await["writes"][0], json!({"state": "blocked", "reason": "too_large"}));
}

#[tokio::test]
async fn an_mcp_message_past_16_mib_is_answered_and_not_run() {
    let rig = Rig::new();
    let mut gate = rig.process("record", "", &[]);
    let client = json!({"name": "test", "version": "1"});
    let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
    let call = |text| json!({"name": "write", "arguments": {"text": text}});
    for (id, method, params, padding, key) in [
        (1, "initialize", hello, 0, "result"),
        (2, "tools/call", call("above"), 192 << 20, "error"),
        (3, "tools/call", call("below"), (16 << 20) - 200, "result"),
    ] {
        let start = format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"{method}","params":{params}"#);
        let stdin = gate.child.stdin.as_mut().unwrap();
        for part in [start.as_bytes(), &vec![b' '; padding], b"}\n"] {
            within("the gate to read", stdin.write_all(part)).await.unwrap();
        }
        let answer = until("an answer", || gate.lines().into_iter().find(|line| line["id"] == id)).await;
        assert!(answer[key].is_object(), "{answer}");
    }
    assert_eq!(rig.runs(), [json!({"text": "below"})]);
    stayed_small(&gate);
}

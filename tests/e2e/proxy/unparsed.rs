//! A request that can't be parsed can't be listed, so the report says that it is not complete.

use tokio::io::AsyncReadExt;

use crate::support::*;

const BAD_PATHS: [&str; 3] = ["/save?a=<b>", "/save?a=\x01", "/save?a=\x7f"];

const HEADERS: u8 = 1;
const RST_STREAM: u8 = 3;
const SETTINGS: u8 = 4;
const GOAWAY: u8 = 7;
const CONTINUATION: u8 = 9;

fn frame(kind: u8, flags: u8, stream: u32, payload: &[u8]) -> Vec<u8> {
    [&(payload.len() as u32).to_be_bytes()[1..], &[kind, flags], &stream.to_be_bytes(), payload].concat()
}

/// An HPACK string, with no Huffman coding.
fn literal(text: &str) -> Vec<u8> {
    let mut bytes = vec![text.len().min(127) as u8];
    if let Some(mut rest) = text.len().checked_sub(127) {
        while rest >= 128 {
            bytes.push(rest as u8 | 128);
            rest >>= 7;
        }
        bytes.push(rest as u8);
    }
    [&bytes, text.as_bytes()].concat()
}

/// Sends a bodyless request in h2 frames, and waits until it is answered or refused.
async fn send_h2(gate: &Gate, origin: &Origin, path: &str, padding_kib: usize) {
    let (client, authority, padding) =
        (gate.client().via(Via::H2), origin.address.to_string(), "x".repeat(1024));
    let mut raw =
        Raw::new(client.handshake(client.tunnel(&origin.url("/")).await, "127.0.0.1").await.unwrap());
    let mut fields =
        vec![(":method", "GET"), (":scheme", "https"), (":authority", &authority), (":path", path)];
    fields.extend(vec![("x-padding", &*padding); padding_kib]);
    let block = fields.iter().flat_map(|(name, value)| [vec![0], literal(name), literal(value)].concat());
    let (block, mut bytes) = (Vec::from_iter(block), b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n".to_vec());
    bytes.extend(frame(SETTINGS, 0, 0, &[]));
    let chunks = block.chunks(16 << 10);
    let last = chunks.len() - 1;
    for (at, chunk) in chunks.enumerate() {
        let (kind, end_stream) = if at == 0 { (HEADERS, 1) } else { (CONTINUATION, 0) };
        bytes.extend(frame(kind, end_stream | if at == last { 4 } else { 0 }, 1, chunk));
    }
    within("the gate to read", raw.try_send(&bytes)).await.ok();
    let mut head = [0; 9];
    while within("a frame", raw.0.read_exact(&mut head)).await.is_ok()
        && ![HEADERS, RST_STREAM, GOAWAY].contains(&head[3])
    {
        let length = u32::from_be_bytes([0, head[0], head[1], head[2]]);
        raw.0.read_exact(&mut vec![0; length as usize]).await.ok();
    }
}

async fn is_incomplete(gate: Gate, origin: &Origin) {
    let coverage = &gate.finish().await.json()["coverage"];
    origin.saw_nothing();
    assert_eq!(coverage["complete"], false);
    says(&coverage["notes"].to_string(), "is not listed");
}

#[tokio::test]
async fn a_bad_query_over_http1_leaves_a_gap() {
    let origin = Origin::new(Wire::Plain).await;
    origin.speaks("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok");
    let head = |target: &str| format!("POST {target} HTTP/1.1\r\nHost: {}\r\n\r\n", origin.address);
    for path in BAD_PATHS {
        let mut direct = Client::direct().raw(&origin.url("/")).await;
        direct.send(head(path)).await;
        direct.reply().await.ok();
        origin.only();
        for is_tunnelled in [true, false] {
            let gate = Gate::rehearse("").await;
            let (mut raw, target) = match is_tunnelled {
                true => (gate.client().raw(&origin.url("/")).await, path.into()),
                false => (Client::direct().raw(&gate.env["WRITEGATE_PROXY"]).await, origin.url(path)),
            };
            // In a connection's first line, a control byte would be listed as bytes that are not HTTP.
            raw.send(head(&target.replace(path, "/")).replacen("POST", "GET", 1)).await;
            raw.reply().await.ok();
            origin.only();

            raw.send(head(&target)).await;

            assert_eq!(raw.reply().await.status, 400);
            drop(raw);
            is_incomplete(gate, &origin).await;
        }
    }
}

#[tokio::test]
async fn a_bad_query_or_an_oversize_head_over_h2_leaves_a_gap() {
    let origin = Origin::new(Wire::Both).await;
    let gate = Gate::rehearse("").await;
    send_h2(&gate, &origin, "/page", 2).await;
    origin.only();
    has(&gate.finish().await.json(), json!({"coverage": {"complete": true}}));

    for (path, padding_kib) in BAD_PATHS.map(|path| (path, 0)).into_iter().chain([("/", 300), ("/", 4096)]) {
        println!("{path:?} with {padding_kib} KiB");
        let gate = Gate::rehearse("").await;
        send_h2(&gate, &origin, path, padding_kib).await;
        is_incomplete(gate, &origin).await;
    }
}

#[tokio::test]
async fn trailers_and_cancelled_streams_leave_none() {
    let (origin, gate) = (Origin::new(Wire::Both).await, Gate::start(&Home::new(), "record", "").await);
    let _never = origin.stalls("/slow");
    let mut connection = gate.client().via(Via::H2).open(&origin.url("/")).await;
    for round in 0..5 {
        let (feed, body) = body::fed();
        feed.data("a=1");
        feed.trailers(get("/").header("x-sum", "1").headers);
        Reply::read(connection.stream(&post(origin.url("/save")), body).await.unwrap()).await.ok();

        let path = format!("/slow?round={round}");
        let slow = get(origin.url(&path));
        tokio::select! {
            _ = connection.send(&slow) => panic!("a stalled request was answered"),
            _ = origin.sees("the slow request", |seen| seen.path == path) => {}
        }
        // This one is cancelled as soon as its head is queued.
        assert!(futures_util::FutureExt::now_or_never(connection.send(&slow)).is_none());
        connection.send(&get(origin.url("/")).header("x-long", "\"".repeat(20_000))).await.ok();
    }

    let report = gate.finish().await.exits(0).json();
    has(&report, json!({"writes": vec![json!({"state": "sent"}); 5], "coverage": {"complete": true}}));
}

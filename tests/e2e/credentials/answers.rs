//! A site that repeats a secret shows its client the placeholder.

use std::io::Read;

use base64::{Engine, prelude::BASE64_STANDARD};
use flate2::{Compression, read};

use super::*;

const RULE: &str = "header = 'authorization'";

fn all(mut reader: impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    reader.read_to_end(&mut bytes).unwrap();
    bytes
}

#[tokio::test]
async fn in_headers_and_in_each_content_encoding() {
    let (origin, (gate, own)) =
        (Origin::new(Wire::Both).await, start(SECRET, "rehearse", &credential(RULE)).await);
    let text = json!({"key": SECRET}).to_string().into_bytes();
    // One stored meta-block, then an empty last one.
    let brotli = [&((text.len() as u32 - 1) << 4 | 1 << 20).to_le_bytes()[..3], &text, &[3]].concat();
    let next = format!(
        "/next?{}",
        form_urlencoded::Serializer::new(String::new()).append_pair("key", SECRET).finish()
    );
    for (coding, encoded) in [
        ("identity", text.clone()),
        ("gzip", all(read::GzEncoder::new(&text[..], Compression::fast()))),
        ("deflate", all(read::ZlibEncoder::new(&text[..], Compression::fast()))),
        ("zstd", zstd::encode_all(&text[..], 1).unwrap()),
        ("br", brotli),
    ] {
        let next = next.clone();
        origin.on("/echo", move |_| {
            std::future::ready(Ok(response(
                200,
                &[("content-encoding", coding), ("location", &next)],
                body::full(encoded.clone()),
            )))
        });
        for via in [Via::H1, Via::H2] {
            let reply = gate.client().via(via).send(&get(origin.url("/echo"))).await;
            assert_eq!(
                (reply.json(), reply.header("location")),
                (json!({"key": own}), &*format!("/next?key={own}")),
                "{coding}"
            );
            assert!(!reply.headers.contains_key("content-encoding"));
        }
    }
}

#[tokio::test]
async fn in_a_stream_that_parts_it_and_no_event_waits() {
    let (origin, (gate, own)) =
        (Origin::new(Wire::Both).await, start(KEY, "rehearse", &credential(RULE)).await);
    let (feed, events) = body::fed();
    let events = parking_lot::Mutex::new(Some(events));
    origin.on("/events", move |_| std::future::ready(Ok(response(200, &[], events.lock().take().unwrap()))));
    let (mut connection, request) =
        (gate.client().via(Via::H2).open(&origin.url("")).await, get(origin.url("/events")));
    feed.data(format!("data: one\n\ndata: {}", &KEY[..12]));
    let (head, mut body) = connection.stream(&request, body::full("")).await.unwrap().into_parts();
    let first = within("an event", http_body_util::BodyExt::frame(&mut body)).await.unwrap().unwrap();
    assert_eq!(first.into_data().unwrap(), "data: one\n\ndata: ");

    feed.data(format!("{}\n\nsk_", &KEY[12..]));
    feed.trailers([("x-key".parse().unwrap(), KEY.parse().unwrap())].into_iter().collect());
    let rest = Reply::read(http::Response::from_parts(head, body)).await;
    assert_eq!((rest.text(), rest.trailers["x-key"].to_str().unwrap()), (&*format!("{own}\n\nsk_"), &*own));
}

#[tokio::test]
async fn inside_basic_credentials_and_in_a_status_line() {
    let (origin, (gate, own)) =
        (Origin::new(Wire::H1).await, start(SECRET, "rehearse", &credential(RULE)).await);
    origin.on("/echo", |request| {
        std::future::ready(Ok(response(
            200,
            &[],
            body::full(request.headers()["authorization"].as_bytes().to_vec()),
        )))
    });
    let basic = format!("Basic {}", BASE64_STANDARD.encode(format!("ann:{own}")));
    assert_eq!(gate.send(&get(origin.url("/echo")).header("authorization", &basic)).await.text(), basic);

    let raw = Origin::new(Wire::Plain).await;
    raw.speaks(format!("HTTP/1.1 401 {SECRET}\r\nContent-Length: 0\r\n\r\n"));
    let mut client = gate.client().raw(&raw.url("/")).await;
    client.send(format!("GET {} HTTP/1.1\r\nHost: {}\r\n\r\n", raw.url("/"), raw.address)).await;
    assert!(client.try_head().await.unwrap().starts_with("HTTP/1.1 401 Unauthorized\r\n"));
}

#[tokio::test]
async fn what_cant_be_searched_is_withheld_and_other_hosts_are_left_alone() {
    let (origin, (gate, _)) = (Origin::new(Wire::Both).await, start(KEY, "record", &credential(RULE)).await);
    origin.answers("/odd", 201, &[("content-encoding", "compress")], KEY);
    origin.answers("/part", 206, &[], &KEY[..20]);
    says(gate.send(&post(origin.url("/odd"))).await.text(), "writegate withheld this answer");
    origin.take();
    says(
        gate.send(&get(origin.url("/part")).header("range", "bytes=0-19")).await.text(),
        "writegate withheld",
    );
    assert!(!origin.only().headers.contains_key("range"));

    let other = gate.send(&get(origin.url_at("localhost", "/odd")).header("range", "bytes=0-")).await;
    assert_eq!((other.text(), other.header("content-encoding")), (KEY, "compress"));
    assert!(origin.only().headers.contains_key("range"));
    has(&finish(gate, KEY).await["writes"], json!([{"state": "sent", "status": 201}]));
}

#[tokio::test]
async fn a_small_answer_that_expands_hugely_takes_little_memory() {
    let (origin, (gate, _)) =
        (Origin::new(Wire::Both).await, start(KEY, "rehearse", &credential(RULE)).await);
    let bomb = zstd::encode_all(std::io::repeat(0).take(1 << 28), 1).unwrap();
    origin.on("/bomb", move |_| {
        std::future::ready(Ok(response(200, &[("content-encoding", "zstd")], body::full(bomb.clone()))))
    });
    let (before, mut connection) = (gate.process.peak_memory(), gate.client().open(&origin.url("")).await);
    let mut answer = connection.stream(&get(origin.url("/bomb")), body::full("")).await.unwrap();
    http_body_util::BodyExt::frame(answer.body_mut()).await.unwrap().unwrap();
    assert!(gate.process.peak_memory() - before < 64);
}

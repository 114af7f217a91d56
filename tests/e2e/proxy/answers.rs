//! Answers that are not valid HTTP, and that browsers read all the same. `tests/rigs/fidelity` compares with Chromium.

use crate::support::*;

const CHUNKED: &str = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n";

fn with(line: &str) -> String {
    format!("HTTP/1.1 200 OK\r\n{line}\r\nContent-Length: 4\r\n\r\nfine")
}

/// How many connections two reads take.
async fn connections_for(gate: &Gate, answer: &str) -> usize {
    let origin = Origin::new(Wire::Plain).await;
    origin.speaks(answer.to_owned());
    let mut connection = gate.client().open(&origin.url("/")).await;
    for _ in 0..2 {
        let reply = connection.send(&get(origin.url("/"))).await;
        assert_eq!((reply.status, reply.text()), (200, "fine"), "{answer:?}");
    }
    origin.connections()
}

#[tokio::test]
async fn a_doubtful_answer_is_read_and_ends_its_connection() {
    let gate = Gate::rehearse("").await;
    let extended = format!("{CHUNKED}4;note=a\r\nfine\r\n0\r\nX-Sum: 1\r\n\r\n");
    for sound in [with("X-A: 1"), format!("{CHUNKED}4\r\nfine\r\n0\r\n\r\n"), extended] {
        assert_eq!(connections_for(&gate, &sound).await, 1, "{sound:?}");
    }
    for doubtful in [
        with("X-A: 1").replace("HTTP/1.1 200", "\r\nhttp/2.0   200"),
        with("X-A: 1").replace(" 200 OK", ""),
        with("Content-Length: 4, 4"),
        with("Transfer-Encoding: identity"),
        with("Transfer-Encoding\x0b: chunked").replace('\x0b', "\x01"),
        with("X-A: 1") + "HTTP/1.1 200 OK\r\nX-Planted: 1",
        format!("{CHUNKED}4\nfine\n0\n\n"),
        format!("{CHUNKED}4 \r\nfine\r\n0\r\nno trailer\r\n\r\n"),
        format!("{CHUNKED}4\r\nfine\r\n0\r\n\r\n").replacen("\r\n", "\r\nContent-Length: 99\r\n", 1),
    ] {
        assert_eq!(connections_for(&gate, &doubtful).await, 2, "{doubtful:?}");
    }
}

#[tokio::test]
async fn an_answer_that_a_browser_refuses_leaves_a_write_unknown() {
    let gate = Gate::start(&Home::new(), "record", "").await;
    let endless = format!("HTTP/1.1 200 OK\r\n{}", "X-A: 1\r\n".repeat(40_000));
    for (answer, cause) in [
        (with("Content-Length: 2"), "two different lengths"),
        (with("X-A: \0"), "NUL"),
        (with("X-A: 1").replace("200", "1000"), "between 100 and 999"),
        ("SSH-2.0-OpenSSH\r\n".into(), "not HTTP"),
        (endless, "too large"),
    ] {
        let origin = Origin::new(Wire::Plain).await;
        origin.speaks(answer);

        let reply = gate.send(&post(origin.url("/save")).form("a=1")).await;

        reply.failed("answer_lost");
        says(reply.text(), cause);
        origin.only();
    }
}

#[tokio::test]
async fn a_request_gets_no_such_leniency() {
    let (origin, gate) = (Origin::new(Wire::Plain).await, Gate::start(&Home::new(), "off", "").await);
    for rest in [
        "Content-Length: 4x\r\n\r\nfine",
        "X-A : 1\r\n\r\n",
        "Content-Length: 4\r\nContent-Length: 2\r\n\r\nfine",
    ] {
        let mut raw = gate.client().raw(&origin.url("/")).await;
        raw.send(format!("POST / HTTP/1.1\r\nHost: {}\r\n{rest}", origin.address)).await;
        assert_eq!(raw.reply().await.status, 400, "{rest:?}");
    }
    origin.saw_nothing();
}

#[tokio::test]
async fn an_h2_answer_keeps_its_length_and_its_charset_in_their_places() {
    let (origin, gate) = (Origin::new(Wire::H2).await, Gate::rehearse("").await);
    let headers = [("x-a", "1"), ("content-length", "4"), ("accept-charset", "utf-8"), ("x-b", "2")];
    origin.answers("/", 200, &headers, "fine");
    let mut connection = gate.client().open(&origin.url("/")).await;
    for _ in 0..3 {
        let reply = connection.send(&get(origin.url("/"))).await;
        let got = reply.headers.iter().map(|(name, value)| (name.as_str(), value.to_str().unwrap()));
        assert_eq!(got.take(4).collect::<Vec<_>>(), headers);
    }
    assert_eq!(origin.connections(), 1);
}

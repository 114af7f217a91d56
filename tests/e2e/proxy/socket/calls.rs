//! tRPC, SignalR, Phoenix, Action Cable, DDP and plain JSON on a socket.

use super::{arrives_with_no_gate, speaking};
use crate::support::*;

/// In each message, `␞` stands for SignalR's separator.
struct Dialect {
    protocol: &'static str,
    heartbeat: Option<&'static str>,
    /// What passes with no `reads` rule.
    harmless: &'static [&'static str],
    /// A call of `drop` that is numbered 41, with the replies to it. `…` stands for the gate's sentence.
    call: &'static str,
    replies: &'static [&'static str],
    /// What must not pass although `list` may.
    writes: &'static [&'static str],
}

const DIALECTS: [Dialect; 8] = [
    Dialect {
        protocol: "trpc",
        heartbeat: Some("PING"),
        harmless: &[
            r#"{"id":1,"method":"subscription.stop"}"#,
            r#"{"method":"connectionParams","data":{"token":"t"}}"#,
            r#"[{"id":1,"method":"query","params":{"path":"a"}},{"id":2,"method":"subscription","params":{"path":"b"}}]"#,
        ],
        call: r#"{"id":41,"method":"mutation","params":{"path":"drop","input":{"password":"sesame"}}}"#,
        replies: &[r#"{"id":41,"error":{"code":-32003,"message":"…"}}"#],
        writes: &[
            r#"[{"id":1,"method":"query","params":{"path":"list"}},{"id":2,"method":"mutation","params":{"path":"drop"}}]"#,
            r#"{"id":1,"method":"query","method":"mutation","params":{"path":"drop"}}"#,
            r#"{"id":1,"method":"mutation","params":{"path":"list","path":"drop"}}"#,
            "[]",
        ],
    },
    Dialect {
        protocol: "signalr",
        heartbeat: Some(r#"{"type":6}␞"#),
        harmless: &[r#"{"protocol":"json","version":1}␞"#, r#"{"type":5,"invocationId":"1"}␞{"type":7}␞"#],
        call: r#"{"type":1,"invocationId":"41","target":"drop","arguments":[{"password":"sesame"}]}␞"#,
        replies: &[r#"{"type":3,"invocationId":"41","error":"…"}"#],
        writes: &[
            r#"{"type":6}␞{"type":1,"target":"drop","arguments":[]}␞"#,
            r#"{"type":6}␞{"type":1,"target":"list","#,
            r#"{"type":6,"target":"drop","arguments":[]}␞"#,
            r#"{"type":2,"invocationId":"1","item":7}␞"#,
            r#"{"type":9,"sequenceId":3}␞"#,
            r#"{"protocol":"messagepack","version":1}␞"#,
        ],
    },
    Dialect {
        protocol: "phoenix",
        heartbeat: Some(r#"[null,"2","phoenix","heartbeat",{}]"#),
        harmless: &[r#"["1","1","notes","phx_join",{}]"#, r#"["1","3","notes","phx_leave",{}]"#],
        call: r#"["1","41","notes","drop",{"password":"sesame"}]"#,
        replies: &[r#"["1","41","notes","phx_reply",{"status":"error","response":{"reason":"…"}}]"#],
        writes: &[r#"["1","2","notes","heartbeat",{}]"#, r#"["1","2","lv:a","event",{"event":"list"}]"#],
    },
    Dialect {
        protocol: "phoenix",
        heartbeat: Some(r#"{"topic":"phoenix","event":"heartbeat","payload":{},"ref":"2"}"#),
        harmless: &[r#"{"topic":"notes","event":"phx_join","payload":{},"ref":"1"}"#],
        call: r#"{"topic":"notes","event":"drop","payload":{"password":"sesame"},"ref":"41"}"#,
        replies: &[r#"{"topic":"notes","event":"phx_reply","ref":"41","payload":{"status":"error"}}"#],
        writes: &[r#"{"topic":"notes","event":"phx_join","Event":"drop","payload":{}}"#],
    },
    Dialect {
        protocol: "actioncable",
        heartbeat: None,
        harmless: &[
            r#"{"command":"subscribe","identifier":"{}"}"#,
            r#"{"command":"unsubscribe","identifier":"{}"}"#,
        ],
        call: r#"{"command":"message","identifier":"{}","data":"{\"action\":\"drop\",\"password\":\"sesame\"}"}"#,
        replies: &[r#"{"identifier":"{}","message":{"error":"…"}}"#],
        writes: &[
            r#"{"command":"message","identifier":"{}","data":"{\"action\":\"list\",\"action\":\"drop\"}"}"#,
            r#"{"command":"message","identifier":"{}","data":"{\"method\":\"list\"}"}"#,
            r#"{"command":"subscribe","identifier":"{}","data":"{}"}"#,
        ],
    },
    Dialect {
        protocol: "ddp",
        heartbeat: Some(r#"{"msg":"pong"}"#),
        harmless: &[
            r#"{"msg":"connect","version":"1","support":["1"]}"#,
            r#"{"msg":"sub","id":"a","name":"notes"}"#,
        ],
        call: r#"{"msg":"method","id":"41","method":"drop","params":[{"password":"sesame"}],"randomSeed":"41"}"#,
        replies: &[
            r#"{"msg":"result","id":"41","error":{"reason":"…"}}"#,
            r#"{"msg":"updated","methods":["41"]}"#,
        ],
        writes: &[r#"{"msg":"ping","method":"drop"}"#, r#"{"msg":"made-up"}"#],
    },
    Dialect {
        protocol: "ddp",
        heartbeat: Some(r#"["{\"msg\":\"pong\"}"]"#),
        harmless: &[r#"["{\"msg\":\"unsub\",\"id\":\"a\"}"]"#],
        call: r#"["{\"msg\":\"method\",\"id\":\"41\",\"method\":\"drop\",\"params\":[{\"password\":\"sesame\"}]}"]"#,
        replies: &[r#"[{"msg":"result","id":"41"},{"msg":"updated"}]"#],
        writes: &[r#"["{\"msg\":\"pong\"}","{\"msg\":\"method\",\"id\":\"1\",\"method\":\"drop\"}"]"#],
    },
    Dialect {
        protocol: "json",
        heartbeat: Some(r#"{"type":"ping","ts":17}"#),
        harmless: &[
            "ping",
            r#"{"auth":"aW52ZW50ZWQ="}"#,
            r#"{"subscribe":"notification/#"}"#,
            r#"{"type":"auth","access_token":"t"}"#,
            r#"{"action":"join","data":{"room":"a"},"requestId":3}"#,
            r#"[{"op":"UNSUBSCRIBE","args":["a","b"]}]"#,
        ],
        call: r#"{"id":41,"type":"drop","password":"sesame"}"#,
        replies: &[r#"{"id":41,"type":"error","error":"…"}"#],
        writes: &[
            r#"{"type":"subscribe","email":"ann@shop.test"}"#,
            r#"{"type":"subscribe","action":"drop"}"#,
            r#"{"type":"list","action":"drop"}"#,
            r#"{"type":"ping","data":{"drop":7}}"#,
            r#"{"type":"auth","user":"ann","password":"x"}"#,
            r#"{"subscribe":"a","topic":"b","data":{"text":"c"}}"#,
            r#"{"subscribe":true}"#,
            r#"{"topic":"inject","data":"7"}"#,
            r#"[{"type":"ping"},{"drop":7}]"#,
            r#"{"query":"{ a }"}"#,
            "{}",
            "drop",
        ],
    },
];

fn wire(message: &str) -> String {
    message.replace('␞', "\u{1e}")
}

/// A reply as JSON, without the framing of SignalR or SockJS.
fn unframed(reply: &str) -> Value {
    match reply.strip_prefix('a') {
        Some(list) => {
            serde_json::from_str::<Vec<String>>(list).unwrap().iter().map(|it| unframed(it)).collect()
        }
        None => reply.trim_end_matches('\u{1e}').parse().unwrap(),
    }
}

#[tokio::test]
async fn named_calls_pass_and_another_is_refused_in_kind_while_the_socket_goes_on() {
    let origin = Origin::new(Wire::Both).await;
    for Dialect { protocol, heartbeat, harmless, call, replies, .. } in DIALECTS {
        let gate = Gate::rehearse(&(speaking(protocol) + &rule("reads", "calls = 'list'"))).await;
        let mut link = Link::open(&gate.client(), &origin, "/live", &[]).await;
        arrives_with_no_gate(&origin, wire(call)).await;

        link.page.send(wire(call)).await;

        for expected in replies {
            let sentence = "Not sent by writegate: this is a rehearsal.";
            has(&unframed(&link.page.text().await), expected.replace('…', sentence).parse().unwrap());
        }
        for message in harmless.iter().chain(&heartbeat) {
            link.up(wire(message)).await;
        }
        link.up(wire(&call.replace("drop", "list"))).await;
        let done = gate.finish().await;
        has(&done.exits(3).json(), json!({"writes": [{"channel": "message", "state": "blocked"}]}));
        says(done.writes()[0]["signature"].as_str().unwrap(), "(drop)");
        assert!(!done.output().contains("sesame"), "{}", done.output());
        // The number differs with each try, and would hide a repeat.
        assert!(
            protocol == "json" || !done.writes()[0]["body"]["text"].to_string().contains("41"),
            "{protocol}"
        );
    }
}

#[tokio::test]
async fn a_message_that_may_hold_more_never_arrives() {
    let origin = Origin::new(Wire::Plain).await;
    for Dialect { protocol, writes, .. } in DIALECTS {
        let reads = ["calls = 'list'", "protocol = 'graphql'", "protocol = 'json-rpc'\ncalls = '*'"];
        let gate = Gate::rehearse(&(speaking(protocol) + &reads.map(|it| rule("reads", it)).concat())).await;
        for message in writes {
            arrives_with_no_gate(&origin, wire(message)).await;
            let mut link = Link::open(&gate.client(), &origin, "/live", &[]).await;

            link.page.send(wire(message)).await;

            link.page.close(1000, "").await;
            drop(link.page);
            link.site.closed().await;
        }
        assert_eq!(gate.finish().await.exits(3).writes().len(), writes.len(), "{protocol}");
    }
}

#[tokio::test]
async fn a_handshake_with_no_rule_gets_a_hint_that_names_its_protocol() {
    let (origin, gate) = (Origin::new(Wire::Plain).await, Gate::rehearse("").await);
    let handshakes = [
        ("trpc", "/api/trpc", "none"),
        ("signalr", "/chat?id=q0aZk32ejumxswev5Qp9xL", "none"),
        ("phoenix", "/live/websocket?vsn=2.0.0", "none"),
        ("actioncable", "/live", "actioncable-v1-json"),
        ("ddp", "/sockjs/123/abc/websocket", "none"),
    ];
    for (_, path, offer) in handshakes {
        let opened =
            Link::try_open(&gate.client(), &origin, path, &[("sec-websocket-protocol", offer)]).await;
        assert_eq!(opened.err(), Some(403));
    }

    let writes = gate.finish().await.writes();
    for (index, (protocol, ..)) in handshakes.into_iter().enumerate() {
        says(&writes[index]["hint"].to_string(), &format!(r#"protocol = \"{protocol}\""#));
    }
}

#[tokio::test]
async fn heartbeats_go_on_while_a_message_is_held_and_all_else_keeps_its_order() {
    let origin = Origin::new(Wire::Plain).await;
    let others = [
        ("socket.io", "3", r#"42["drop"]"#, "41"),
        (
            "graphql-ws",
            r#"{"type":"ping"}"#,
            r#"{"id":"7","type":"subscribe","payload":{"query":"mutation { drop }"}}"#,
            r#"{"id":"7","type":"complete"}"#,
        ),
    ];
    let own = DIALECTS
        .into_iter()
        .filter_map(|it| Some((it.protocol, it.heartbeat?, it.call, it.harmless.last().copied()?)));
    for (protocol, heartbeat, call, control) in own.chain(others) {
        let home = Home::new();
        let gate = Gate::start(&home, "ask", &speaking(protocol)).await;
        let mut link = Link::open(&gate.client(), &origin, "/live", &[]).await;
        let waiting = [wire(call), wire(control), wire(&call.replace("drop", "save"))];
        let held = || {
            home.ledger()
                .query_row("SELECT id FROM writes WHERE state = 'held'", [], |row| row.get::<_, String>(0))
                .ok()
        };

        for message in &waiting {
            link.page.send(&**message).await;
        }

        for released in [&waiting[..2], &waiting[2..]] {
            let id = until("a hold", held).await;
            link.up(wire(heartbeat)).await;
            link.up(wire(heartbeat)).await;
            home.run(&["approve", &id]).await.exits(0);
            for message in released {
                assert_eq!(link.site.text().await, *message);
            }
        }
    }
}

#[tokio::test]
async fn heartbeats_take_no_room_behind_a_held_message_and_other_messages_only_so_much() {
    let (origin, home) = (Origin::new(Wire::Plain).await, Home::new());
    let gate = Gate::start(&home, "ask", &speaking("json")).await;
    let mut link = Link::open(&gate.client(), &origin, "/live", &[]).await;
    link.page.send(r#"{"type":"drop"}"#).await;
    until("a hold", || (home.ledger_states() == ["held"]).then_some(())).await;

    for _ in 0..5000 {
        link.up("ping").await;
    }
    assert_eq!(home.ledger_states(), ["held"]);
    link.page.send("x".repeat(5 << 20)).await;

    link.was_cut().await;
}

//! Packed bodies and encoded values, as fields.

use base64::{Engine, engine::general_purpose::STANDARD};
use tokio_tungstenite::tungstenite::Message;

use super::{finish, rehearse};
use crate::{protocol::stopped, support::*};

const PROTO: &str = "syntax = 'proto3'; package shop;
    service Orders { rpc Refund(Request) returns (Request); }
    message Request { int64 order = 1; string note = 2; string pin = 3; }";
const FRAME: &[u8] = b"\0\0\0\0\x0d\x08\x29\x12\x04<hi>\x1a\x03Zq7";

fn refund(origin: &Origin) -> Request {
    post(origin.url("/shop.Orders/Refund")).body("application/grpc-web+proto", FRAME)
}

fn signal(origin: &Origin, street: &str) -> Request {
    let data = STANDARD.encode(json!({"street": street, "password": "Zq7"}).to_string());
    post(origin.url("/signal")).json(json!({"payloads": [{"data": data}]}))
}

#[tokio::test]
async fn a_schema_names_the_fields_in_every_view_and_its_secrets_are_kept_nowhere() {
    let (origin, home) = (Origin::new(Wire::Both).await, Home::new());
    home.write("api.proto", PROTO);
    let gate = rehearse(&home, "protobuf = ['api.proto']").await;
    stopped(&gate, &origin, &[refund(&origin), signal(&origin, "4 Mill Lane")]).await;
    let page = gate.send(&refund(&origin).header("sec-fetch-mode", "navigate")).await;

    let (output, writes) = finish(&home, gate).await;
    let fields = json!([{"name": "order", "value": "41"}, {"name": "note"}, {"name": "pin", "value": "***"}]);
    has(
        &writes[0]["decoded"],
        json!([{"format": "grpc_web", "message": "shop.Request", "fields": fields, "cut": false}]),
    );
    has(
        &writes[0],
        json!({"signature": format!("POST {} (shop.Orders/Refund)", origin.url("/shop.Orders/Refund")), "body": {"fields": []}}),
    );
    has(
        &writes[1],
        json!({"body": {"fields": [{"value": "***"}]}, "decoded": [{"format": "base64_json", "field": 0}]}),
    );
    says(&output, "18 bytes, read as gRPC-web (shop.Request) order 41 note <hi> pin ***");
    says(&output, "payloads[0].data.street 4 Mill Lane payloads[0].data.password ***");
    says(page.text(), "<th scope=row>note<td>&#60;hi&#62;");
    let plan = home.run(&["plan", "show", "write-gate.json"]).await.output();
    println!("{plan}");
    says(&plan, "payloads[0].data.street");
    let report = home.read("write-gate.json").into_bytes();
    for bytes in home.state().into_iter().map(|(_, bytes)| bytes).chain([report]) {
        for secret in ["Zq7\"", "eyJzdHJlZXQ"] {
            assert_eq!(memchr::memmem::find(&bytes, secret.as_bytes()), None, "{secret}");
        }
    }
}

#[tokio::test]
async fn a_plan_is_compared_with_the_raw_request_whatever_was_decoded() {
    let (origin, home) = (Origin::new(Wire::Both).await, Home::new());
    home.write("api.proto", PROTO);
    let planned = [refund(&origin), signal(&origin, "4 Mill Lane")];
    let gate = rehearse(&home, "protobuf = ['api.proto']").await;
    stopped(&gate, &origin, &planned).await;
    gate.finish().await.exits(3);
    home.write("plan.json", home.read("write-gate.json"));

    let commit =
        ["--mode", "ask", "--ask-timeout", "0", "--commit", "plan.json", "--keep-going", "--do", WAIT];
    let gate = Gate::run(&home, "", &commit).await;
    blocked(&gate.client(), &origin, "nobody_to_ask", &[signal(&origin, "5 Mill Lane")]).await;
    arrives(&gate.client(), &origin, &planned).await;
}

#[tokio::test]
async fn a_bad_schema_stops_the_run_and_says_why() {
    let home = Home::new();
    home.write("bad.proto", "message A {\n  optional strung a = 1;\n}");
    for (name, cause) in
        [("bad.proto", "bad.proto:2:12: name 'strung' is not defined"), ("gone.proto", "can't read it")]
    {
        let policy = home.policy(&format!("protobuf = ['{name}']"));
        for command in [&["run", "--no-browser", "--do", "true", "--policy"][..], &["policy", "check"]] {
            let done = home.run(&[command, &[&policy]].concat()).await;
            says(&done.exits(2).output(), &format!("protobuf schema {name}: {cause}"));
        }
    }
}

#[tokio::test]
async fn binary_messages_on_a_socket_are_decoded() {
    let (origin, home) = (Origin::new(Wire::Both).await, Home::new());
    let gate = rehearse(&home, &rule("sockets", "protocol = 'listen'")).await;
    for bytes in [&b"\x0a\x08\x0a\x06delete"[..], b"\x81\xa4drop\x29"] {
        let message = Message::binary(bytes);
        Link::open(&Client::direct(), &origin, "/live", &[]).await.up(message.clone()).await;
        let mut link = Link::open(&gate.client(), &origin, "/live", &[]).await;
        link.page.send(message).await;
        link.was_cut().await;
    }

    let (output, _) = finish(&home, gate).await;
    says(&output, "1.1 delete");
    says(&output, "drop 41");
}

//! No protocol takes a write that was captured from a real app for a read. The labels are model-labelled.

use base64::{Engine, prelude::BASE64_STANDARD};

use super::stopped;
use crate::support::*;

const SOCKETS: [&str; 6] = ["json", "trpc", "signalr", "phoenix", "actioncable", "ddp"];

/// The writes that are messages, and the others that are no GET.
fn writes() -> (Vec<Value>, Vec<Value>) {
    let read = |text: &str| text.parse::<Value>().unwrap();
    let captured = read(include_str!("../../rigs/captured/captured.json"));
    let requests = read(include_str!("../../rigs/captured/requests.json"));
    let all = [&captured, &requests["requests"]].into_iter().flat_map(|list| list.as_array().unwrap());
    let writes = all.filter(|it| (it["truth"] == "write" || it["label"] == "write") && it["method"] != "GET");
    writes.cloned().partition(|it| it["method"] == "MESSAGE")
}

#[tokio::test]
async fn no_request_that_writes_passes() {
    let origin = Origin::new(Wire::Both).await;
    let sockets = SOCKETS.map(|name| rule("sockets", &format!("protocol = '{name}'")));
    let reads = ["trpc", "odata", "google-batch", "signalr", "phoenix", "ddp"];
    let reads = reads.map(|name| rule("reads", &format!("protocol = '{name}'")));
    let gate = Gate::rehearse(&(sockets.concat() + &reads.concat())).await;
    let rebuild = |write: &Value| {
        let url: http::Uri = write["url"].as_str().unwrap().parse().unwrap();
        let mut rebuilt =
            request(write["method"].as_str().unwrap(), origin.url(url.path_and_query().unwrap().as_str()));
        for (name, value) in write["headers"].as_object().unwrap() {
            rebuilt = rebuilt.header(name, value.as_str().unwrap());
        }
        let binary = write["body_base64"].as_str().map(|text| BASE64_STANDARD.decode(text).unwrap());
        rebuilt.body = binary.unwrap_or_else(|| write["body"].as_str().unwrap_or_default().into()).into();
        rebuilt
    };

    let requests: Vec<_> = writes().1.iter().map(rebuild).collect();

    assert!(stopped(&gate, &origin, &requests).await.len() > 30);
}

#[tokio::test]
async fn no_message_that_writes_passes_in_any_protocol() {
    let (origin, messages) = (Origin::new(Wire::Plain).await, writes().0);
    let rules = SOCKETS.map(|name| rule("sockets", &format!("protocol = '{name}'\npath = '/{name}'")));
    let gate = Gate::rehearse(&rules.concat()).await;
    assert!(messages.len() > 5);
    for message in messages.iter().map(|message| message["body"].as_str().unwrap()) {
        Link::open(&Client::direct(), &origin, "/direct", &[]).await.up(message).await;
        for protocol in SOCKETS {
            let mut link = Link::open(&gate.client(), &origin, &format!("/{protocol}"), &[]).await;

            link.page.send(message).await;

            link.page.close(1000, "").await;
            drop(link.page);
            link.site.closed().await;
        }
    }
}

//! An MCP client that spells out its JSON-RPC, and never retries.

use std::{
    process::{ExitStatus, Stdio},
    sync::atomic::{AtomicU64, Ordering},
};

use http_body_util::BodyExt;
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    process::{Child, ChildStdin, Command},
    sync::{Mutex, watch},
    task::JoinHandle,
};

use super::Answer;
use crate::support::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Era {
    /// `initialize`, and over HTTP a session.
    Legacy,
    /// Each request stands alone.
    Modern,
}

impl Era {
    pub const BOTH: [Self; 2] = [Self::Legacy, Self::Modern];

    fn version(self) -> &'static str {
        if self == Self::Legacy { "2025-11-25" } else { "2026-07-28" }
    }
}

enum Wire {
    Stdio { child: Child, stdin: Mutex<ChildStdin> },
    Http(Request),
}

pub struct Peer {
    pub era: Era,
    wire: Wire,
    inbox: watch::Sender<Vec<Value>>,
}

/// A request whose answer has not been read.
pub struct Asked {
    pub id: u64,
    reader: Option<JoinHandle<()>>,
}

impl Asked {
    /// Over HTTP, closes the request's connection.
    pub fn cut(self) {
        self.reader.unwrap().abort();
    }
}

impl Peer {
    /// Nothing has been said yet.
    pub fn spawn(era: Era, command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (mut lines, inbox) =
            (BufReader::new(child.stdout.take().unwrap()).lines(), watch::Sender::default());
        let post: watch::Sender<Vec<Value>> = inbox.clone();
        tokio::spawn(async move {
            while let Ok(Some(line)) = lines.next_line().await {
                post.send_modify(|all| all.push(line.parse().expect("stdout holds only JSON-RPC")));
            }
        });
        Self { era, wire: Wire::Stdio { stdin: Mutex::new(child.stdin.take().unwrap()), child }, inbox }
    }

    /// Nothing has been said yet. Each request will have the URL and headers of `base`.
    pub fn over_http(era: Era, base: Request) -> Self {
        let base = base.header("accept", "application/json, text/event-stream");
        Self { era, wire: Wire::Http(base), inbox: watch::Sender::default() }
    }

    /// Makes the handshake, if its era has one.
    pub async fn greeted(mut self) -> Self {
        if self.era == Era::Legacy {
            self.initialize(self.era.version()).await;
        }
        self
    }

    pub async fn initialize(&mut self, version: &str) -> Value {
        let offers = json!({"sampling": {}, "elicitation": {}, "roots": {}});
        let client = json!({"name": "test", "version": "1"});
        let hello = json!({"protocolVersion": version, "capabilities": offers, "clientInfo": client});
        let message = self.message("initialize", hello);
        if let Wire::Http(base) = &mut self.wire {
            let reply = Client::direct().send(&base.clone().json(message.clone())).await;
            assert_eq!(reply.status, 200, "{reply:?}");
            *base = base.clone().header("mcp-session-id", reply.header("mcp-session-id"));
            *base = base.clone().header("mcp-protocol-version", version);
            self.inbox.send_modify(|all| all.extend(reply.text().lines().filter_map(event)));
        } else {
            self.send(&message).await;
        }
        let answer = self.hears(|it| it["id"] == message["id"]).await;
        self.notify("notifications/initialized", json!({})).await;
        answer["result"].clone()
    }

    /// A request with a new id.
    pub fn message(&self, method: &str, mut params: Value) -> Value {
        static IDS: AtomicU64 = AtomicU64::new(1000);
        if self.era == Era::Modern {
            let meta = &mut params["_meta"];
            meta["io.modelcontextprotocol/protocolVersion"] = self.era.version().into();
            meta["io.modelcontextprotocol/clientInfo"] = json!({"name": "test", "version": "1"});
            meta["io.modelcontextprotocol/clientCapabilities"] =
                json!({"sampling": {}, "elicitation": {}, "roots": {}});
        }
        json!({"jsonrpc": "2.0", "id": IDS.fetch_add(1, Ordering::Relaxed), "method": method, "params": params})
    }

    /// The HTTP request that carries `message`, without its body.
    pub fn envelope(&self, message: &Value) -> Request {
        let Wire::Http(base) = &self.wire else { panic!("not over HTTP") };
        if self.era == Era::Legacy {
            return base.clone();
        }
        let name = message["params"]["name"].as_str().or(message["params"]["uri"].as_str());
        let request = base.clone().header("mcp-protocol-version", self.era.version());
        let request = request.header("mcp-method", message["method"].as_str().unwrap());
        name.into_iter().fold(request, |request, name| request.header("mcp-name", name))
    }

    pub async fn line(&self, bytes: impl AsRef<[u8]>) {
        let Wire::Stdio { stdin, .. } = &self.wire else { panic!("not over stdio") };
        let line = [bytes.as_ref(), b"\n"].concat();
        within("the gate to read", stdin.lock().await.write_all(&line)).await.unwrap();
    }

    pub async fn send(&self, message: &Value) -> Option<JoinHandle<()>> {
        if matches!(self.wire, Wire::Stdio { .. }) {
            self.line(message.to_string()).await;
            return None;
        }
        Some(self.exchange(self.envelope(message).json(message.clone())).await)
    }

    /// Sends a request, and moves the messages of its answer to the inbox as they come.
    pub async fn exchange(&self, request: Request) -> JoinHandle<()> {
        let (mut connection, inbox) =
            (Client::direct().open(&request.url.to_string()).await, self.inbox.clone());
        tokio::spawn(async move {
            let Ok(mut response) = connection.stream(&request, body::full(request.body.clone())).await else {
                return;
            };
            let mut unread = Vec::new();
            while let Some(Ok(frame)) = response.frame().await {
                unread.extend(frame.into_data().unwrap_or_default());
                let whole = memchr::memrchr(b'\n', &unread).map_or(0, |at| at + 1);
                let lines = String::from_utf8(unread.drain(..whole).collect()).unwrap();
                inbox.send_modify(|all| all.extend(lines.lines().filter_map(event)));
            }
            inbox.send_modify(|all| all.extend(serde_json::from_slice(&unread).ok()));
        })
    }

    pub async fn notify(&self, method: &str, params: Value) {
        let mut message = self.message(method, params);
        message.as_object_mut().unwrap().remove("id");
        if let Some(reader) = self.send(&message).await {
            within("a notification to be taken", reader).await.unwrap();
        }
    }

    pub async fn ask(&self, method: &str, params: Value) -> Asked {
        let message = self.message(method, params);
        Asked { id: message["id"].as_u64().unwrap(), reader: self.send(&message).await }
    }

    /// The first message, past or to come, that is `wanted`.
    pub async fn hears(&self, wanted: impl Fn(&Value) -> bool) -> Value {
        let mut inbox = self.inbox.subscribe();
        let all = within("a message", inbox.wait_for(|all| all.iter().any(&wanted))).await.unwrap();
        all.iter().find(|it| wanted(it)).unwrap().clone()
    }

    pub fn heard(&self) -> Vec<Value> {
        self.inbox.borrow().clone()
    }

    /// The whole response.
    pub async fn request(&self, method: &str, params: Value) -> Value {
        let id = self.ask(method, params).await.id;
        self.hears(|it| it["id"] == id).await
    }

    /// Makes a call, and gives each question that comes of it the same answer. Returns the questions too.
    pub async fn call_answering(&self, tool: &str, arguments: Value, answer: Value) -> (Answer, Vec<Value>) {
        let (mut params, mut questions) = (json!({"name": tool, "arguments": arguments}), Vec::new());
        let (mut seen, mut id) = (self.heard().len(), self.ask("tools/call", params.clone()).await.id);
        loop {
            within("a message", self.inbox.subscribe().wait_for(|all| all.len() > seen)).await.unwrap();
            let message = self.heard().swap_remove(seen);
            seen += 1;
            if message["method"].is_string() && message["id"].is_number() {
                self.send(&json!({"jsonrpc": "2.0", "id": message["id"], "result": answer})).await;
                questions.push(message);
            } else if let Some(asked) = message["result"]["inputRequests"].as_object() {
                params["inputResponses"] = asked.keys().map(|name| (name.clone(), answer.clone())).collect();
                params["requestState"] = message["result"]["requestState"].clone();
                questions.extend(asked.values().cloned());
                id = self.ask("tools/call", params.clone()).await.id;
            } else if message["id"] == id {
                return (self.answer(id).await, questions);
            }
        }
    }

    pub async fn start(&self, tool: &str, arguments: Value) -> Asked {
        self.ask("tools/call", json!({"name": tool, "arguments": arguments})).await
    }

    pub async fn answer(&self, id: u64) -> Answer {
        let response = self.hears(|it| it["id"] == id).await;
        assert!(response["result"].is_object(), "{response:#}");
        Answer(response["result"].clone())
    }

    pub async fn call(&self, tool: &str, arguments: Value) -> Answer {
        self.call_with(tool, arguments, json!({})).await
    }

    pub async fn call_with(&self, tool: &str, arguments: Value, meta: Value) -> Answer {
        let params = json!({"name": tool, "arguments": arguments, "_meta": meta});
        self.answer(self.ask("tools/call", params).await.id).await
    }

    /// Over stdio, a call whose arguments are spelled just so.
    pub async fn call_spelled(&self, tool: &str, arguments: &str) -> Answer {
        let message = self.message("tools/call", json!({"name": tool, "arguments": "HERE"}));
        self.line(message.to_string().replace("\"HERE\"", arguments)).await;
        self.answer(message["id"].as_u64().unwrap()).await
    }

    /// Cancels in the way that its era and transport have.
    pub async fn cancel(&self, asked: Asked) {
        match asked.reader {
            Some(reader) if self.era == Era::Modern => reader.abort(),
            _ => self.notify("notifications/cancelled", json!({"requestId": asked.id})).await,
        }
    }

    /// Asks for notices of changes to the lists and to one resource.
    pub async fn subscribe(&self, uri: &str) {
        if self.era == Era::Modern {
            let wanted = json!({"toolsListChanged": true, "promptsListChanged": true,
                "resourcesListChanged": true, "resourceSubscriptions": [uri]});
            self.ask("subscriptions/listen", json!({"notifications": wanted})).await;
            self.hears(|it| it["method"] == "notifications/subscriptions/acknowledged").await;
            return;
        }
        if let Wire::Http(base) = &self.wire {
            self.exchange(Request { method: "GET".into(), ..base.clone() }).await;
        }
        has(
            &self.request("resources/subscribe", json!({"uri": uri})).await,
            json!({"result": {}, "error": null}),
        );
    }

    /// Ends the process with a signal, or else by closing its stdin.
    pub async fn end(self, signal: Option<Signal>) -> ExitStatus {
        let Wire::Stdio { mut child, stdin } = self.wire else { panic!("not over stdio") };
        match signal {
            Some(signal) => kill(Pid::from_raw(child.id().unwrap().try_into().unwrap()), signal).unwrap(),
            None => drop(stdin),
        }
        within("the process to exit", child.wait()).await.unwrap()
    }

    pub async fn finish(self) {
        assert_eq!(self.end(None).await.code(), Some(0));
    }
}

/// The message on a line of an event stream, or of plain JSON.
fn event(line: &str) -> Option<Value> {
    line.trim_start_matches("data:").parse().ok()
}

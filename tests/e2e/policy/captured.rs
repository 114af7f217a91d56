//! Requests captured from real apps, replayed through a gate. Their labels are model-labelled.

use std::{fs, path::Path};

use base64::{Engine, engine::general_purpose::STANDARD};
use serde::Deserialize;

use crate::support::*;

/// Labelled a read, since its `operationName` picks the query. But its document holds a mutation too.
const QUERY_BESIDE_MUTATION: &str = "graphiql-12";

#[derive(Deserialize)]
struct Captured {
    id: String,
    app: String,
    action: String,
    label: String,
    same_as: Option<String>,
    method: String,
    url: String,
    headers: std::collections::BTreeMap<String, String>,
    body: Option<String>,
    body_base64: Option<String>,
    secrets: Vec<String>,
}

impl Captured {
    fn is_socket(&self) -> bool {
        self.headers.contains_key("upgrade")
    }

    fn is_plain_get(&self) -> bool {
        self.method == "GET" && !self.is_socket()
    }

    /// Whether it should arrive under its app's policy, and the kind of write that it is, if any.
    fn fate(&self) -> (bool, Option<&str>) {
        match self.label.as_str() {
            _ if self.id == QUERY_BESIDE_MUTATION => (false, Some("work")),
            "read" => (true, None),
            // A link that signs in, and a socket on which the page may only listen.
            "sign_in" | "noise" if self.method == "GET" => (true, None),
            "sign_in" => (true, Some("sign_in")),
            "noise" => (false, Some("noise")),
            "write" => (false, Some("work")),
            label => panic!("{}: unknown label {label}", self.id),
        }
    }

    fn to(&self, origin: &Origin) -> Request {
        let url: http::Uri = self.url.parse().unwrap();
        let mut request = request(&self.method, origin.url(url.path_and_query().unwrap().as_str()));
        for (name, value) in &self.headers {
            request = request.header(name, value);
        }
        if self.is_socket() {
            request = request
                .header("connection", "Upgrade")
                .header("sec-websocket-version", "13")
                .header("sec-websocket-key", "dGhlIHNhbXBsZSBub25jZQ==");
        }
        request.body = match &self.body_base64 {
            Some(body) => STANDARD.decode(body).unwrap().into(),
            None => self.body.clone().unwrap_or_default().into(),
        };
        request
    }
}

fn rig(name: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/rigs/captured").join(name)).unwrap()
}

/// Rehearses every case, with its expected fate. Checks what arrives, what is reported and what is kept.
async fn replay(cases: &[Captured], rules: &str, fate: impl Fn(&Captured) -> (bool, Option<&str>)) {
    let origin = Origin::new(Wire::Plain).await;
    for case in cases {
        control(&origin, &case.to(&origin)).await;
    }
    let home = Home::new();
    let gate = Gate::run(&home, rules, &["--keep-going", "--do", WAIT]).await;
    let mut kept = Vec::new();
    for case in cases {
        let request = case.to(&origin);
        kept.push(("an answer".into(), gate.send(&request).await.body.to_vec()));
        let arrived: Vec<_> = origin.take().into_iter().map(|seen| seen.body).collect();
        assert_eq!(arrived, Vec::from_iter(fate(case).0.then_some(request.body)), "{}", case.id);
    }
    // The write-ahead log is there only while the gate runs.
    kept.extend(home.state());
    kept.push(("the terminal".into(), gate.finish().await.exits(3).output().into()));
    kept.extend(home.state());
    let report = home.read("write-gate.json");
    kept.push(("the report".into(), report.clone().into()));

    for secret in cases.iter().flat_map(|case| &case.secrets) {
        // No URL or JSON encoding changes a run of letters and digits.
        let run = secret.split(|char: char| !char.is_ascii_alphanumeric()).max_by_key(|run| run.len());
        for (place, bytes) in &kept {
            let found = memchr::memmem::find(bytes, run.unwrap().as_bytes());
            assert!(found.is_none(), "{secret} is in {}", place.display());
        }
    }

    let report: Value = report.parse().unwrap();
    let writes = report["writes"].as_array().unwrap();
    let recorded: Vec<_> = cases.iter().filter(|case| fate(case).1.is_some()).zip(writes).collect();
    assert_eq!(writes.len(), cases.iter().filter(|case| fate(case).1.is_some()).count(), "{report:#}");
    for (case, write) in &recorded {
        let (arrives, kind) = fate(case);
        let state = if arrives { "sent" } else { "blocked" };
        has(write, json!({"method": case.method, "kind": kind, "state": state}));
        for (other, its) in &recorded {
            let is_same =
                case.action == other.action || case.same_as.is_some() && case.same_as == other.same_as;
            let (ours, theirs) = (&write["signature"], &its["signature"]);
            assert_eq!(ours == theirs, is_same, "{}: {ours}\n{}: {theirs}", case.id, other.id);
        }
    }
}

/// Under the app's policy, then under none: signatures and masking need no rule.
async fn holds_for(app: &str, count: usize) {
    let mut file: Value = rig("requests.json").parse().unwrap();
    let mut cases: Vec<Captured> = serde_json::from_value(file["requests"].take()).unwrap();
    cases.retain(|case| case.app == app);
    assert_eq!(cases.len(), count);
    replay(&cases, &rig(&format!("{app}.toml")), Captured::fate).await;
    replay(&cases, "", |case| if case.is_plain_get() { (true, None) } else { (false, Some("work")) }).await;
}

#[tokio::test]
async fn django_admin() {
    holds_for("django_admin", 15).await;
}

#[tokio::test]
async fn jupyterlab() {
    holds_for("jupyterlab", 15).await;
}

#[tokio::test]
async fn streamlit() {
    holds_for("streamlit", 3).await;
}

#[tokio::test]
async fn graphiql() {
    holds_for("graphiql", 14).await;
}

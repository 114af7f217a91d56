//! Every feature of MCP's reference server gives the official client the same through the gate as directly.

use std::process::Stdio;

use tokio::io::{AsyncBufReadExt, BufReader};

use crate::{chromium::rig, filesystem::beside, support::*};

const SERVER: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/.tools/npm/everything/node_modules/@modelcontextprotocol/server-everything/dist/index.js"
);

async fn tour(home: &Home, way: &[&str]) -> Value {
    let mut node = beside(home, "node");
    let done = node.arg(rig("everything/tour.mjs")).args(way).output();
    let done = tokio::time::timeout(std::time::Duration::from_secs(120), done).await.unwrap().unwrap();
    assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
    serde_json::from_slice(&done.stdout).unwrap()
}

async fn through_http(mode: &str, kind: &str, server: &[&str]) -> Value {
    let home = Home::new();
    let policy = home.policy("[[writes]]\ntool = '*'\nreplay = false");
    let gate = home.spawn(
        &[&["mcp", "--mode", mode, "--policy", &policy, "--json", "--listen", "127.0.0.1:0", "--"], server]
            .concat(),
    );
    let ready = until("the gate to listen", || gate.lines().pop()).await;
    let token = home.run(&["token", "create", "--agent", "ann", "--json"]).await.json();
    tour(&home, &[kind, ready["url"].as_str().unwrap(), token["token"].as_str().unwrap()]).await
}

async fn at_url(home: &Home, transport: &str, path: &str) -> (String, tokio::process::Child) {
    let mut node = beside(home, "node");
    node.arg("--require").arg(rig("everything/loopback.cjs")).args([SERVER, transport]);
    let mut server = node.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut lines = BufReader::new(server.stdout.take().unwrap()).lines();
    loop {
        if let Some(port) =
            within("its port", lines.next_line()).await.unwrap().unwrap().strip_prefix("port ")
        {
            tokio::spawn(async move { while let Ok(Some(_)) = lines.next_line().await {} });
            return (format!("http://127.0.0.1:{port}{path}"), server);
        }
    }
}

#[track_caller]
fn same(gated: &Value, direct: &Value) {
    assert!(
        direct["lists"]["tools"].as_array().unwrap().len() >= 16
            && direct["questions"].as_array().unwrap().len() >= 6
    );
    for (part, direct) in direct.as_object().unwrap() {
        assert!(
            gated[part] == *direct,
            "{part}: {:.3000}\nis not {:.3000}",
            gated[part].to_string(),
            direct.to_string()
        );
    }
}

#[tokio::test]
async fn a_command_keeps_every_feature_on_stdio_and_http() {
    let (home, server) = (Home::new(), ["node", SERVER]);
    let gate =
        [&["stdio", env!("CARGO_BIN_EXE_writegate"), "mcp", "--mode", "off", "--"][..], &server].concat();
    let (direct, stdio, http, mut recorded) = tokio::join!(
        tour(&home, &["stdio", "node", SERVER]),
        tour(&home, &gate),
        through_http("off", "http", &server),
        through_http("record", "http", &server),
    );
    same(&stdio, &direct);
    same(&http, &direct);
    // In any other mode, the gate's words come before a tool's error.
    for failed in ["none", "bad"] {
        has(&recorded["calls"][failed], json!({"isError": true, "_meta": {"writegate": {}}}));
        recorded["calls"][failed] = direct["calls"][failed].clone();
    }
    same(&recorded, &direct);
}

#[tokio::test]
async fn a_server_at_a_url_keeps_every_feature_on_both_transports() {
    let home = Home::new();
    let compare = async |kind, transport, path| {
        let ((own, _first), (behind, _second)) =
            (at_url(&home, transport, path).await, at_url(&home, transport, path).await);
        let (way, server) = ([kind, &*own], [&*behind]);
        let (direct, gated) = tokio::join!(tour(&home, &way), through_http("off", kind, &server));
        same(&gated, &direct);
    };
    tokio::join!(compare("http", "streamableHttp", "/mcp"), compare("sse", "sse", "/sse"));
}

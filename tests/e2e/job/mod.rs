//! Whole jobs: `--simulate`, plans with links, and `--stage`.

mod answers;
#[cfg(unix)]
mod clients;
mod failures;
mod ids;
mod links;
mod load;
mod sockets;
mod stage;

use crate::support::*;

const JSON: (&str, &str) = ("content-type", "application/json");
const SIMULATE: [&str; 4] = ["--simulate", "--json", "--do", WAIT];
const STAGE: [&str; 6] = ["--mode", "ask", "--stage", "--json", "--do", WAIT];

/// A site at which the next order is 41, and its first line 7.
pub async fn order_site(wire: Wire) -> Origin {
    let origin = Origin::new(wire).await;
    origin.answers("/api/orders", 201, &[JSON], r#"{"id": 41}"#);
    origin.answers("/api/orders/41", 200, &[JSON], r#"{"id": 41, "customer": "Ann"}"#);
    origin.answers("/api/orders/41/lines", 201, &[JSON], r#"{"id": 7}"#);
    origin
}

/// What the order job sends to that site with no gate.
pub const ORDER: [&str; 5] = [
    r#"POST /api/orders {"customer":"Ann"}"#,
    r#"POST /api/orders/41/lines {"item":"kettle"}"#,
    r#"POST /api/orders/41/lines {"item":"rope"}"#,
    r#"PATCH /api/orders/41/lines/7 {"quantity":2}"#,
    r#"POST /api/orders/41/confirm {"order":41}"#,
];

/// Stops at the first write that fails. Returns the order's id.
pub async fn order_job(client: &Client, origin: &Origin) -> Option<Value> {
    let send = async |method, path: String, body| {
        let reply = client.send(&request(method, origin.url(&path)).json(body)).await;
        (reply.status < 300)
            .then(|| serde_json::from_slice::<Value>(&reply.body).unwrap_or_default()["id"].take())
    };
    let order = send("POST", "/api/orders".into(), json!({"customer": "Ann"})).await?;
    let line = send("POST", format!("/api/orders/{order}/lines"), json!({"item": "kettle"})).await?;
    send("POST", format!("/api/orders/{order}/lines"), json!({"item": "rope"})).await?;
    send("PATCH", format!("/api/orders/{order}/lines/{line}"), json!({"quantity": 2})).await?;
    send("POST", format!("/api/orders/{order}/confirm"), json!({"order": order})).await?;
    Some(order)
}

/// The writes that have arrived since the last call, each with its body.
pub fn arrived(origin: &Origin) -> Vec<String> {
    let writes = origin.take().into_iter().filter(|seen| seen.method != "GET");
    writes
        .map(|seen| format!("{} {} {}", seen.method, seen.path, String::from_utf8_lossy(&seen.body)))
        .collect()
}

fn approver(gate: &Gate) -> Api {
    Api::new(&gate.env["WRITEGATE_URL"], &gate.process.home.approver_token())
}

/// Ends the work of a run, waits for its question, and runs `writegate VERB --session`.
async fn decide(mut gate: Gate, verb: &str) -> Done {
    end_work(&mut gate.process).await;
    gate.process.home.run(&[verb, "--session", &gate.env["WRITEGATE_SESSION"]]).await.exits(0);
    gate.finish().await
}

/// Returns the id of the session.
async fn end_work(run: &mut Process) -> String {
    run.child.stdin.take();
    until("the job to be shown", || {
        run.is_running();
        Some(run.stderr().split_once("writegate approve --session ")?.1.split_once(' ')?.0.to_owned())
    })
    .await
}

fn each(writes: &[Value], key: &str) -> Value {
    writes.iter().map(|write| write[key].clone()).collect()
}

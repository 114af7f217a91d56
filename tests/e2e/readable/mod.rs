//! What is shown of a write: its decoded fields, its changes and its effective method.

mod changes;
mod decoded;

use crate::support::*;

/// A rehearsal that prints its report for a person.
async fn rehearse(home: &Home, rules: &str) -> Gate {
    Gate::run(home, rules, &["--keep-going", "--do", WAIT]).await
}

/// The terminal's output with single spaces, and the report's writes.
async fn finish(home: &Home, gate: Gate) -> (String, Value) {
    let output = gate.finish().await.exits(3).output();
    println!("{output}");
    let report: Value = home.read("write-gate.json").parse().unwrap();
    (output.split_whitespace().collect::<Vec<_>>().join(" "), report["writes"].clone())
}

#[tokio::test]
async fn an_override_is_shown_beside_the_method_that_was_sent() {
    let (origin, home) = (Origin::new(Wire::Both).await, Home::new());
    let gate = rehearse(&home, "").await;
    let writes = [
        post(origin.url("/a")).form("_method=delete"),
        post(origin.url("/b")).header("x-http-method-override", "PUT"),
        post(origin.url("/c?_method=PUT")).form("_method=DELETE"),
        post(origin.url("/d")).form("_method=post&payment_method=PUT"),
    ];
    blocked(&gate.client(), &origin, "rehearse", &writes).await;

    let (output, writes) = finish(&home, gate).await;
    let methods = [Some("DELETE"), Some("PUT"), Some("PUT or DELETE"), None];
    has(&writes, methods.map(|method| json!({"method": "POST", "effective_method": method})).into());
    says(&output, &format!("blocked PUT (sent as POST) {}", origin.url("/b")));
}

#[tokio::test]
async fn the_control_that_was_used_is_named_as_text() {
    let ((_origin, save), home) = (shop().await, Home::new());
    let gate = rehearse(&home, "").await;
    gate.send(&save).await.refused(403, "rehearse");
    gate.finish().await.exits(3);
    let mut report: Value = home.read("write-gate.json").parse().unwrap();
    report["writes"][0]["source"]["control"] = "Move to <b>Trash\u{1b}".into();
    home.write("edited.json", report.to_string());

    says(&home.run(&["report", "edited.json"]).await.output(), r"by “Move to <b>Trash\u{1b}”");
    says(
        &home.run(&["report", "edited.json", "--html"]).await.stdout,
        r"<dd>“Move to &#60;b&#62;Trash\u{1b}”",
    );
}

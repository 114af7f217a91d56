// A program that gates its own tool, with its own policy and its own approver.

use serde_json::{Map, Value, json};
use writegate::embed::{Call, Error, Gate};

const POLICY: &str = r#"
[[permits]]
tool = "refund"
max = { amount = 500 }
"#;

async fn refund(arguments: Map<String, Value>) -> Result<Value, String> {
    println!("refunding {}", arguments["amount"]);
    Ok(json!("refunded"))
}

#[tokio::main]
async fn main() -> Result<(), Error> {
    let is_small = |write: Value| {
        write["body"]["fields"][0]["value"].as_str()?.parse().ok().map(|amount: u32| amount <= 50)
    };
    let gate = Gate::builder("shop")
        .mode("ask")
        .policy(POLICY)
        .approver(move |write| async move { is_small(write) })
        .open()
        .await?;

    // It runs, is replayed, is denied by the approver, and has no permit.
    for amount in [20, 20, 80, 900] {
        let arguments = Map::from_iter([("amount".into(), amount.into())]);
        let outcome = gate.call(Call::new("support-bot", "ticket-7", "refund", arguments), refund).await;
        println!("{amount}: {outcome:?}");
    }
    gate.close().await;
    Ok(())
}

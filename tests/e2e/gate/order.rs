//! A plan or an approval is for fields in one order, and holds however they are masked.

use super::{
    Held, asking,
    repeats::{ORDER, multipart, text},
    told,
};
use crate::support::*;

/// Rails drops the row whose id comes before `_destroy`.
const FIRST: &str = "items[][id]=1&items[][_destroy]=1&items[][id]=2";
const SECOND: &str = "items[][id]=1&items[][id]=2&items[][_destroy]=1";

/// The pairs as a form, as a query and as parts.
fn spellings(origin: &Origin, pairs: &str) -> [Request; 3] {
    let parts =
        pairs.split('&').filter_map(|pair| pair.split_once('=')).map(|(name, value)| text(name, value));
    [
        post(origin.url("/form")).form(pairs),
        post(origin.url(&format!("/query?{pairs}"))),
        multipart(post(origin.url("/parts")), "edge", &Vec::from_iter(parts)),
    ]
}

/// Rehearses `writes` under the first rules, and commits them under the second with nobody to ask.
async fn commit(writes: &[Request], [before, after]: [&str; 2]) -> Gate {
    let home = Home::new();
    let gate = Gate::start(&home, "rehearse", before).await;
    for write in writes {
        gate.send(write).await.refused(403, "rehearse");
    }
    home.write("plan.json", &gate.finish().await.exits(3).stdout);
    asking(&home, after, &["--commit", "plan.json", "--ask-timeout", "0"]).await
}

#[tokio::test]
async fn a_plan_keeps_the_order_of_fields() {
    let origin = Origin::new(Wire::Both).await;
    let gate = commit(&spellings(&origin, FIRST), ["", ""]).await;

    blocked(&gate.client(), &origin, "nobody_to_ask", &spellings(&origin, SECOND)).await;
    arrives(&gate.client(), &origin, &spellings(&origin, FIRST)).await;
    blocked(&gate.client(), &origin, "nobody_to_ask", &spellings(&origin, FIRST)).await;
}

#[tokio::test]
async fn a_plan_holds_after_masking_has_changed() {
    let (origin, secret) = (Origin::new(Wire::Both).await, "secret_fields = ['order']");
    let writes = |order: &str, cookie: &str| {
        let ship = post(origin.url(&format!("/orders/{order}/ship")));
        let all = spellings(&origin, &format!("order={order}&sum=5")).into_iter().chain([ship]);
        Vec::from_iter(all.map(|write| write.header("cookie", format!("session={cookie}"))))
    };
    for (rules, [before, after]) in [
        (["", secret], ["x", "x"]),
        ([secret, ""], ["x", "x"]),
        (["", ""], ["x", ORDER]),
        (["", ""], [ORDER, "x"]),
    ] {
        println!("{rules:?}, cookies {before} and {after}");
        let (gate, other) = (commit(&writes(ORDER, before), rules).await, ORDER.replace('3', "4"));

        blocked(&gate.client(), &origin, "nobody_to_ask", &writes(&other, after)).await;
        arrives(&gate.client(), &origin, &writes(ORDER, after)).await;
    }
}

#[tokio::test]
async fn the_approval_of_a_retry_keeps_the_order_of_fields() {
    let (origin, home) = (Origin::new(Wire::Both).await, Home::new());
    let gate = asking(&home, "", &[]).await;
    for (first, second) in spellings(&origin, FIRST).into_iter().zip(spellings(&origin, SECOND)) {
        control(&origin, &second).await;
        let id = Held::new(&home, &gate.client(), &first).await.abandon().await;
        told(&home, &["approve", &id]).await;

        Held::new(&home, &gate.client(), &second).await.rule("deny").await.refused(403, "denied");

        origin.saw_nothing();
        arrives(&gate.client(), &origin, &[first]).await;
    }
}

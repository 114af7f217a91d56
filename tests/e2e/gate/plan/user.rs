//! A plan is bound to who was signed in.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};

use super::*;

#[tokio::test]
async fn a_plan_is_sent_only_as_the_user_who_signed_in_for_it() {
    let ((origin, save), home) = (shop().await, Home::new());
    let sign_in = async |gate: &Gate, user: &str| {
        let form = format!("username={user}&password=hunter2&csrf_token=ddc0c4a3c0");
        arrives(&gate.client(), &origin, &[post(origin.url("/session")).form(form)]).await;
    };
    let (gate, save) = (Gate::start(&home, "rehearse", SIGN_IN).await, [save]);
    sign_in(&gate, "ann").await;
    gate.send(&save[0]).await;
    keep(&home, gate.finish().await.json());
    assert_eq!(told(&home, &["plan", "show", "plan.json"]).await["bound"], true);

    let gate = asking(&home, SIGN_IN, &["--commit", "plan.json", "--ask-timeout", "0"]).await;
    blocked(&gate.client(), &origin, "nobody_to_ask", &save).await;
    sign_in(&gate, "bob").await;
    blocked(&gate.client(), &origin, "nobody_to_ask", &save).await;
    sign_in(&gate, "ann").await;
    arrives(&gate.client(), &origin, &save).await;

    let plan = &gate.finish().await.writes()[2]["plan"];
    says(&plan["differences"].to_string(), "bob");
    says(&plan["remedies"].to_string(), "Sign in as the plan's user");
}

#[tokio::test]
async fn a_credential_binds_a_plan_and_may_be_renewed_if_it_names_its_user() {
    let (origin, save) = shop().await;
    let by = |name: &str, credential: &str| save.clone().header(name, credential);
    let jwt = |user: &str, expiry: u32| {
        let claims = BASE64_URL_SAFE_NO_PAD.encode(json!({"sub": user, "exp": expiry}).to_string());
        by("authorization", &format!("Bearer e30.{claims}.hunter{expiry}"))
    };
    tells_apart(
        &origin,
        jwt("ann", 1),
        jwt("ann", 2),
        &[(jwt("bob", 1), "the user"), (save.clone(), "the user")],
    )
    .await;
    for (name, own, other) in [
        ("authorization", "Bearer hunter2", "Bearer hunter3"),
        ("authorization", "Basic YW5uOmE=", "Basic Ym9iOmE="),
        ("x-auth-token", "hunter2", "hunter3"),
    ] {
        tells_apart(&origin, by(name, own), by(name, own), &[(by(name, other), "the user")]).await;
    }
}

#[tokio::test]
async fn a_plan_whose_user_is_not_known_says_so() {
    let ((_origin, save), home) = (shop().await, Home::new());
    plan(&home, &[save.header("cookie", "sid=1")]).await;

    assert_eq!(told(&home, &["plan", "show", "plan.json"]).await["bound"], false);
    says(&commit(&home).await.finish().await.output(), "user");
}

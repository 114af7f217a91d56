//! A method override is found wherever an origin would find it, and nowhere else.

use crate::{
    gate::repeats::{file, large, multipart, text, typed},
    support::*,
};

const FORM: &str = "application/x-www-form-urlencoded";

/// Bodies that hold the field `name` with the value `delete`.
fn bodies(origin: &Origin, name: &str) -> Vec<Request> {
    let (to, pair) = (|| post(origin.url("/rows")), format!("{name}=delete"));
    let (field, upload) = (text(name, "delete"), file("file", &large()));
    let many: String = (0..1500).map(|n| format!("f{n}=x&")).collect();
    vec![
        multipart(to(), "edge", &[field.clone(), upload.clone()]),
        multipart(to(), "edge", &[upload, field]),
        multipart(to(), "edge", &[typed(name, "text/plain; charset=ISO-8859-1", "delete")]),
        to().form(format!("text={}&{pair}", large())),
        to().form(format!("{many}{pair}")),
        to().body(&format!("{FORM}; charset=ISO-8859-1"), format!("city=K%F6ln&{pair}")),
        to().form([b"city=K\xf6ln&", pair.as_bytes()].concat()),
        Request { body: pair.into(), ..to() },
        to().body("application/json", format!(r#"{{"{name}":"delete","{name}":"post"}}"#)),
        to().body("application/json", format!(r#"{{"{name}":"post","{name}":"delete"}}"#)),
        to().body("application/json", format!(r#"{{"a":1,"a":2,"{name}":"delete"}}"#)),
        to().body("application/json", format!(r#"{{"text":"{}","{name}":"delete"}}"#, large())),
    ]
}

/// The bodies are refused with an override, and arrive with another field in its place.
async fn finds_it_in_each_body(mode: &str, rules: &str, reason: &str) {
    let (origin, gate) = (Origin::new(Wire::Both).await, Gate::start(&Home::new(), mode, rules).await);
    for (number, (with, without)) in
        bodies(&origin, "_method").into_iter().zip(bodies(&origin, "payment_method")).enumerate()
    {
        println!("body {number}");
        control(&origin, &with).await;
        let reply = gate.send(&with).await;
        origin.saw_nothing();
        reply.refused(403, reason);
        gate.send(&without).await.ok();
        assert_eq!(origin.only().size, without.body.len() as u64);
    }
}

#[tokio::test]
async fn an_override_in_a_body_does_not_escape_a_deny_rule() {
    finds_it_in_each_body("record", &rule("deny", "method = 'DELETE'"), "deny_rule").await;
}

#[tokio::test]
async fn an_override_in_a_body_is_not_covered_by_a_reads_rule() {
    finds_it_in_each_body("rehearse", &rule("reads", "path = '/rows'\nmethod = 'POST'"), "rehearse").await;
}

#[tokio::test]
async fn a_large_form_is_allowed_only_without_an_override() {
    let (origin, allow) = (Origin::new(Wire::Both).await, rule("allow", "path = '/rows'\nmethod = 'POST'"));
    let arguments = ["--mode", "ask", "--ask-timeout", "0", "--keep-going", "--do", WAIT];
    let gate = Gate::run(&Home::new(), &allow, &arguments).await;

    blocked(&gate.client(), &origin, "nobody_to_ask", &bodies(&origin, "_method")[..4]).await;
    for form in &bodies(&origin, "payment_method")[..4] {
        gate.send(form).await.ok();
        assert_eq!(origin.only().size, form.body.len() as u64);
    }
}

#[tokio::test]
async fn each_spelling_in_a_query_or_a_header_makes_a_get_a_write() {
    let origin = Origin::new(Wire::Both).await;
    let query = |query: &str| get(origin.url(&format!("/rows?{query}")));
    let header = |name: &str| get(origin.url("/rows")).header(name, "DELETE");
    let names = ["_method%00", "_method%00x", ".method", "%5Fmethod", "_method[]", "_HttpMethod", "method"];
    let writes = [
        &names.map(|name| query(&format!("{name}=DELETE")))[..],
        &["method=delete", "method=card&method=delete", "httpMethod=Delete"].map(query),
        &["X_HTTP_Method_Override", "X-HTTP-Method", "X_Method-Override"].map(header),
    ]
    .concat();
    let reads = ["method=card", "payment_method=delete", "_method=get", "q=_method%3Ddelete"].map(query);

    for (mode, rules, reason) in
        [("rehearse", String::new(), "rehearse"), ("record", rule("deny", "method = 'DELETE'"), "deny_rule")]
    {
        let gate = Gate::start(&Home::new(), mode, &rules).await;
        blocked(&gate.client(), &origin, reason, &writes).await;
        arrives(&gate.client(), &origin, &reads).await;
        assert_eq!(gate.finish().await.writes().len(), writes.len());
    }
}

#[tokio::test]
async fn a_reads_rule_that_names_a_plain_parameter_overrules_it() {
    let origin = Origin::new(Wire::Both).await;
    let rules = rule("reads", "path = '/logs'\nquery = { method = '*' }") + &rule("reads", "path = '/rows'");
    let (gate, at) = (Gate::rehearse(&rules).await, |path: &str| get(origin.url(path)));

    arrives(&gate.client(), &origin, &[at("/logs?method=delete")]).await;
    let writes = ["/rows?method=delete", "/logs?method=delete&_method=put", "/logs?method=a&httpMethod=put"];
    blocked(&gate.client(), &origin, "rehearse", &writes.map(at)).await;
}

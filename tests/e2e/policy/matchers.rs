//! Headers, lists, arrays, parts of a segment and SQL; and rules that can never match.

use crate::support::*;

/// Under a `reads` rule with these conditions, the first requests pass and the second do not.
async fn parts(conditions: &str, cases: impl Fn(&Origin) -> [Vec<Request>; 2]) {
    let (origin, gate) = (Origin::new(Wire::Both).await, Gate::rehearse(&rule("reads", conditions)).await);
    let [reads, writes] = cases(&origin);
    arrives(&gate.client(), &origin, &reads).await;
    blocked(&gate.client(), &origin, "rehearse", &writes).await;
}

#[tokio::test]
async fn a_header_with_a_list_of_values() {
    parts("headers = { X-Amz-Target = ['*.Query', '*.Scan'] }", |origin| {
        let call = |target| post(origin.url("/")).header("x-amz-target", target);
        let twice = call("Db.Query").header("x-amz-target", "Db.PutItem");
        [vec![call("Db.Query"), call("Db.Scan")], vec![call("Db.PutItem"), twice, post(origin.url("/"))]]
    })
    .await;
}

#[tokio::test]
async fn every_element_of_an_array() {
    parts("fields = { 'calls[*].op' = ['get', 'list'] }", |origin| {
        let batch = |calls| post(origin.url("/batch")).json(json!({"calls": calls}));
        let (get, list, put) = (json!({"op": "get"}), json!({"op": "list"}), json!({"op": "put"}));
        [
            vec![batch(json!([get, list]))],
            vec![batch(json!([get, put])), batch(json!([get, {"do": "put"}])), batch(put.clone())],
        ]
    })
    .await;
}

#[tokio::test]
async fn part_of_a_segment_and_an_escaped_slash() {
    parts("path = '/projects/shop%2Fweb/search-*'", |origin| {
        let at = |path| post(origin.url(path));
        [
            vec![at("/projects/shop%2Fweb/search-runs"), at("/projects/shop%2fweb/search-")],
            vec![at("/projects/shop%2Fweb/save-runs"), at("/projects/shop%2Fweb/search-a%2F..%2Fsave")],
        ]
    })
    .await;
}

#[tokio::test]
async fn sql_that_only_reads() {
    for conditions in ["sql = 'query'", "fields = { query = 'SELECT *' }"] {
        parts(conditions, |origin| {
            let run = |text: &str| post(origin.url("/sql")).json(json!({"query": text}));
            let others = ["SELECT 1; DELETE FROM fruit", "SELECT empty_the_shop()", "UPDATE fruit SET a = 1"];
            [vec![run("SELECT count(*) FROM fruit")], others.map(run).into()]
        })
        .await;
    }
}

#[tokio::test]
async fn noise_is_known_by_the_method_that_an_override_names() {
    let origin = Origin::new(Wire::Both).await;
    let gate = Gate::rehearse(&rule("noise", "path = '/me'\nmethod = 'PUT'")).await;
    let save = |method| post(origin.url("/me")).header("x-http-method-override", method);
    blocked(&gate.client(), &origin, "rehearse", &[save("PUT"), save("DELETE")]).await;
    has(&gate.finish().await.json()["writes"], json!([{"kind": "noise"}, {"kind": "work"}]));
}

#[tokio::test]
async fn check_names_each_rule_that_can_never_match() {
    let home = Home::new();
    let rules = [
        ("[[reads]]\nhost = 'far.test'\n".into(), Some("allowed_hosts")),
        (rule("reads", "path = '/a'\nfields = { q = '*' }\nwithout = ['q']"), Some("without")),
        (rule("reads", "path = '/b'\ncontent_type = 'json'"), Some("media type")),
        (rule("deny", "path = '/admin/**'"), None),
        (rule("allow", "path = '/admin/users'"), Some("deny rule")),
        (rule("reads", "path = '/search'"), None),
    ];
    let policy = home.policy(&rules.iter().map(|(text, _)| &**text).collect::<String>());
    let checked = home.run(&["policy", "check", "--json", &policy]).await.json();
    let (dead, causes) = (checked["never_match"].as_array().unwrap(), rules.iter().filter_map(|it| it.1));
    assert_eq!(dead.len(), 4, "{checked}");
    dead.iter().zip(causes).for_each(|(dead, cause)| says(dead["why"].as_str().unwrap(), cause));
}

#[tokio::test]
async fn check_spares_the_rules_of_a_preset_and_not_those_of_a_file_named_like_one() {
    let home = Home::new();
    let text = "use = ['analytics']\nallowed_hosts = ['localhost']\n[[reads]]\nhost = 'far.test'\n";
    home.write("preset x.toml", text);
    let checked = home.run(&["policy", "check", "--json", "preset x.toml"]).await.json();
    has(&checked, json!({"never_match": [{"rule": "preset x.toml:3"}]}));
}

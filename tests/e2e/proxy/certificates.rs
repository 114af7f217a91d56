//! A site's certificate: the issuer that it only names, and the remedy for each fault.

use tls::Leaf;

use crate::support::*;

#[tokio::test]
async fn a_missing_issuer_is_fetched_once_and_only_where_the_policy_allows_a_read() {
    let files = Origin::new(Wire::Plain).await;
    let (config, issuer) = tls::without_its_issuer(&files.url_at("other.localhost", "/moved"));
    let site = Origin::with_tls(config).await;
    files.answers("/moved", 302, &[("location", "/issuer")], "");
    files.answers("/issuer", 200, &[], &issuer);

    let gate = Gate::rehearse("").await;
    for via in [Via::Browser, Via::H1] {
        gate.client().via(via).send(&get(site.url("/"))).await.ok();
    }
    assert_eq!(Vec::from_iter(files.take().into_iter().map(|seen| seen.path)), ["/moved", "/issuer"]);

    let is_a_write = "[[writes]]\nhost = 'other.localhost'\npath = '/moved'";
    for (rules, cause) in
        [("allowed_hosts = ['127.0.0.1']", "not in allowed_hosts"), (is_a_write, "may write")]
    {
        let reply = Gate::start(&Home::new(), "record", rules).await.send(&get(site.url("/"))).await;
        ["lacks an issuer", cause].iter().for_each(|part| says(reply.text(), part));
        files.saw_nothing();
    }

    let home = Home::new();
    home.write("issuer.pem", &issuer);
    let home = home.with("WRITEGATE_UPSTREAM_CA", home.path("issuer.pem").to_str().unwrap());
    Gate::start(&home, "rehearse", "allowed_hosts = ['127.0.0.1']")
        .await
        .send(&get(site.url("/")))
        .await
        .ok();
}

#[tokio::test]
async fn an_issuer_is_not_fetched_from_a_port_of_the_gate() {
    let gate = Gate::rehearse("").await;
    let site =
        Origin::with_tls(tls::without_its_issuer(&format!("{}/v1/ca", gate.env["WRITEGATE_URL"])).0).await;
    says(gate.send(&get(site.url("/"))).await.text(), "it is a port of a gate");
}

#[tokio::test]
async fn each_fault_names_its_own_remedy() {
    let gate = Gate::rehearse("").await;
    for (leaf, remedy) in [
        (Leaf::Expired, "the site must renew it"),
        (Leaf::OtherName, "use a name that it was issued for"),
        (Leaf::UnknownIssuer, "set WRITEGATE_UPSTREAM_CA"),
    ] {
        let origin = Origin::with(Wire::Both, [127, 0, 0, 1].into(), leaf).await;
        says(gate.send(&get(origin.url("/"))).await.text(), remedy);
        origin.saw_nothing();
    }
}

//! What a browser does for itself with no proxy, and can't do behind one.

use crate::support::*;

fn from_a_page(url: String, page: &str) -> Request {
    get(url).header("sec-fetch-site", "cross-site").header("sec-fetch-mode", "cors").header("origin", page)
}

fn navigation(url: &str, destination: &str) -> Request {
    get(url)
        .header("sec-fetch-site", "none")
        .header("sec-fetch-mode", "navigate")
        .header("sec-fetch-dest", destination)
}

/// `None` for a network error.
async fn status(gate: &Gate, request: &Request) -> Option<u16> {
    let mut connection = gate.client().open(&request.url.to_string()).await;
    let answer = within("an answer", connection.stream(request, body::full(request.body.clone()))).await;
    answer.ok().map(|answer| answer.status().as_u16())
}

#[tokio::test]
async fn a_public_page_reaches_a_local_site_only_as_a_tab_or_by_the_policy() {
    let (public, local) = (Origin::new(Wire::Both).await, Origin::new(Wire::Plain).await);
    public.answers("/", 200, &[("content-security-policy", "img-src *; treat-as-public-address")], "ok");
    let page = public.url_at("shop.localhost", "");
    let read = from_a_page(local.url("/"), &page);
    for (rules, is_open) in [("", false), ("local_network_access = ['shop.localhost']", true)] {
        let gate = Gate::start(&Home::new(), "record", rules).await;
        assert_eq!(status(&gate, &read).await, Some(200), "the page is not known to be public yet");
        gate.send(&get(format!("{page}/"))).await.ok();
        for allowed in [
            navigation(&local.url("/"), "document").header("referer", &page),
            from_a_page(format!("{page}/own"), &page),
            from_a_page(local.url("/"), "http://localhost"),
        ] {
            assert_eq!(status(&gate, &allowed).await, Some(200));
        }
        local.take();

        let frame = navigation(&local.url("/"), "iframe").header("referer", &page);
        let write = Request { method: "POST".into(), ..read.clone() }.form("a=1");
        let statuses = [status(&gate, &read).await, status(&gate, &frame).await, status(&gate, &write).await];

        assert_eq!(statuses, if is_open { [Some(200); 3] } else { [None, Some(403), Some(403)] });
        assert_eq!(status(&gate, &from_a_page(local.url("/"), "null")).await, None);
        assert_eq!(local.take().len(), if is_open { 3 } else { 0 });
        let report = gate.finish().await.json();
        has(&report["writes"], json!([{"state": if is_open { "sent" } else { "not_sent" }}]));
        says(&report["coverage"]["notes"].to_string(), "local_network_access");
    }
}

#[tokio::test]
async fn a_pages_read_from_a_site_that_fails_is_a_network_error_and_the_report_has_the_remedy() {
    let origin = Origin::with(Wire::Both, [127, 0, 0, 1].into(), tls::Leaf::UnknownIssuer).await;
    let gate = Gate::start(&Home::new(), "record", "").await;
    let read = from_a_page(origin.url("/"), "http://localhost");

    assert_eq!(status(&gate, &read).await, None);

    for answered in [
        get(origin.url("/")),
        navigation(&origin.url("/"), "document"),
        Request { method: "POST".into(), ..read },
    ] {
        assert_eq!(status(&gate, &answered).await, Some(502));
    }
    says(&gate.finish().await.json()["coverage"]["notes"].to_string(), "WRITEGATE_UPSTREAM_CA");
}

#[tokio::test]
async fn a_visit_that_may_be_an_upgrade_to_https_fails_as_the_network_does_until_it_is_reloaded() {
    let (_closed, parent) = closed_port();
    let home = Home::new().with("WRITEGATE_UPSTREAM_PROXY", &format!("http://{parent}"));
    let (home, visit) = (
        home.with("WRITEGATE_UPSTREAM_BYPASS", "<-loopback>"),
        navigation("https://localhost:443/", "document"),
    );
    for (rules, page) in [("", 502), ("allowed_hosts = ['localhost:80']", 403)] {
        let gate = Gate::start(&home, "rehearse", rules).await;
        assert_eq!(status(&gate, &visit).await, None);
        assert_eq!(status(&gate, &visit.clone().header("cache-control", "max-age=0")).await, Some(page));
    }
}

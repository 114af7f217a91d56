//! What is a read, what is work and what is noise.

use crate::support::*;

/// Each request arrives with no gate. With one, none does, and each is reported as `kind`.
async fn all_blocked(origin: &Origin, rules: &str, kind: &str, requests: &[Request]) -> Done {
    for request in requests {
        control(origin, request).await;
    }
    let gate = Gate::rehearse(rules).await;
    for request in requests {
        assert_eq!(gate.send(request).await.status, 403, "{request:?}");
    }
    let done = gate.finish().await;
    origin.saw_nothing();
    let writes =
        requests.iter().map(|request| json!({"method": request.method, "kind": kind, "state": "blocked"}));
    has(&done.json(), json!({"writes": Vec::from_iter(writes)}));
    done
}

#[tokio::test]
async fn plain_get_head_and_options_are_reads() {
    unchanged_by("rehearse", async |client| {
        for wire in [Wire::Plain, Wire::Both] {
            let origin = Origin::new(wire).await;
            for method in ["GET", "HEAD", "OPTIONS"] {
                let read = request(method, origin.url("/"));
                assert_eq!(client.send(&read).await.status, 200);
                assert_eq!(client.send(&read.header("content-length", "0")).await.status, 200);
            }
            assert_eq!(origin.lines().len(), 6);
        }
    })
    .await;
}

#[tokio::test]
async fn every_other_method_is_a_write() {
    for wire in [Wire::Plain, Wire::Both] {
        let origin = Origin::new(wire).await;
        let methods = ["POST", "PUT", "PATCH", "DELETE", "TRACE", "PROPFIND", "FROB", "get"];
        all_blocked(&origin, "", "work", &methods.map(|method| request(method, origin.url("/"))))
            .await
            .exits(3);
    }
}

#[tokio::test]
async fn a_safe_method_with_a_body_or_an_override_is_a_write() {
    for wire in [Wire::Plain, Wire::Both] {
        let origin = Origin::new(wire).await;
        let disguised = [
            get(origin.url("/")).form("delete=1"),
            request("OPTIONS", origin.url("/")).form("delete=1"),
            get(origin.url("/")).header("x-http-method-override", "DELETE"),
            get(origin.url("/")).header("x-http-method", "PUT"),
            get(origin.url("/")).header("x-method-override", "delete"),
            get(origin.url("/?_method=DELETE")),
            get(origin.url("/?a=1&%5Fmethod=post")),
        ];
        all_blocked(&origin, "", "work", &disguised).await;
    }
}

#[tokio::test]
async fn a_get_with_a_body_of_unstated_length_is_a_write() {
    let origin = Origin::new(Wire::Both).await;
    let send = async |client: Client, via| {
        let (feed, body) = body::fed();
        feed.data("delete=1");
        drop(feed);
        let mut request = get(origin.url("/"));
        if via == Via::H1 {
            request = request.header("transfer-encoding", "chunked");
        }
        within("an answer", client.via(via).open(&origin.url("/")).await.start(request, body))
            .await
            .unwrap()
            .unwrap()
    };
    for via in [Via::H1, Via::H2] {
        send(Client::direct(), via).await.ok();
        assert_eq!(origin.only().body, b"delete=1");
    }
    let gate = Gate::rehearse("").await;

    for via in [Via::H1, Via::H2] {
        send(gate.client(), via).await.refused(403, "rehearse");
        origin.saw_nothing();
    }
}

const REMOVE: &str = "[[writes]]\npath = '/cart/remove/*'";

#[tokio::test]
async fn a_writes_rule_matches_any_reading_of_the_path() {
    let origin = Origin::new(Wire::Plain).await;
    let paths = [
        "/cart/remove/7",
        "/cart/%72emove/7",
        "/cart%2Fremove/7",
        "/cart/x/../remove/7",
        "/cart/x/%2e%2e/remove/7",
        "/cart/./remove/7",
        "/cart;a=1/remove/7",
        "//cart//remove/7",
        "/Cart/REMOVE/7",
    ];
    all_blocked(&origin, REMOVE, "work", &paths.map(|path| get(origin.url(path)))).await.exits(3);
}

#[tokio::test]
async fn a_writes_rule_leaves_other_paths_alone() {
    let (origin, gate) = (Origin::new(Wire::Plain).await, Gate::rehearse(REMOVE).await);
    for path in ["/cart", "/cart/removed/7", "/shop/cart/remove/7"] {
        gate.send(&get(origin.url(path))).await.ok();
    }
}

#[tokio::test]
async fn beacons_pings_reports_and_noise_hosts_are_blocked_but_fail_no_run() {
    let origin = Origin::new(Wire::Both).await;
    let noise = [
        beacon(&origin),
        post(origin.url("/")).body("text/ping", "PING"),
        post(origin.url("/")).body("application/csp-report", "{}"),
        post(origin.url("/")).body("application/reports+json", "[]"),
        post(origin.url_at("other.localhost", "/")).form("seen=1"),
    ];

    let done = all_blocked(&origin, "noise_hosts = ['other.localhost']", "noise", &noise).await;

    has(&done.exits(0).json(), json!({"outcome": "succeeded", "summary": "5 noise requests blocked"}));
}

#[tokio::test]
async fn a_writes_rule_makes_work_of_a_beacon() {
    let origin = Origin::new(Wire::Both).await;
    all_blocked(&origin, "[[writes]]\npath = '/beacon'", "work", &[beacon(&origin)]).await.exits(3);
}

fn beacon(origin: &Origin) -> Request {
    (post(origin.url("/beacon")).body("text/plain;charset=UTF-8", "left"))
        .header("sec-fetch-mode", "no-cors")
        .header("sec-fetch-dest", "empty")
        .header("priority", "u=4, i")
}

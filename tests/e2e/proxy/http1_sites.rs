//! A browser speaks to the gate the HTTP that its site speaks.

use std::net::Ipv4Addr;

use http::Version;
use tokio::net::TcpListener;

use crate::{gate::asking, support::*};

const CHROME: &str = "Mozilla/5.0 Chrome/156.0.0.0";

#[tokio::test]
async fn a_client_gets_the_sites_version_and_the_connection_that_found_it_out() {
    for (wire, version) in
        [(Wire::H1, Version::HTTP_11), (Wire::Both, Version::HTTP_2), (Wire::H2, Version::HTTP_2)]
    {
        let (origin, gate) = (Origin::new(wire).await, Gate::rehearse("").await);

        assert_eq!(gate.send(&get(origin.url("/"))).await.version, version);

        assert_eq!((origin.connections(), origin.only().version), (1, version));
    }
}

#[tokio::test]
async fn a_site_that_the_policy_refuses_is_not_dialled() {
    let origin = Origin::new(Wire::H1).await;
    for (rules, reason) in
        [("allowed_hosts = ['localhost']".into(), "host_not_allowed"), (rule("deny", ""), "deny_rule")]
    {
        Gate::rehearse(&rules).await.send(&get(origin.url("/"))).await.refused(403, reason);
    }
    assert_eq!(origin.connections(), 0);
}

#[tokio::test]
async fn a_write_to_a_site_that_is_down_or_silent_is_reported() {
    let ((_closed, down), silent) =
        (closed_port(), TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap());
    let gate = Gate::rehearse("").await;
    for address in [down, silent.local_addr().unwrap()] {
        gate.send(&post(format!("https://{address}/save")).form("a=1")).await.refused(403, "rehearse");
    }
    assert_eq!(gate.finish().await.writes().len(), 2);
}

/// A browser opens six connections to a site at most, and each held write takes one.
#[tokio::test]
async fn where_writes_can_be_held_the_sixth_connection_gets_h2_and_its_requests_take_turns() {
    let (origin, gate) = (Origin::new(Wire::H1).await, asking(&Home::new(), "", &[]).await);
    let mut open = Vec::new();
    for version in [Version::HTTP_11; 5].into_iter().chain([Version::HTTP_2]) {
        open.push(gate.client().open(&origin.url("/")).await);
        assert_eq!(open.last_mut().unwrap().send(&get(origin.url("/"))).await.version, version);
    }
    let Some(Connection::H2(sixth)) = open.pop() else { panic!("it spoke h2") };
    origin.take();
    let (go, read) = (
        origin.stalls("/slow"),
        get(origin.url("/slow")).header("user-agent", CHROME).header("priority", "u=1"),
    );

    let reads: Vec<_> =
        (0..20).map(|_| Connection::H2(sixth.clone()).start(read.clone(), body::full(""))).collect();
    until("six reads", || (origin.seen().len() >= 6).then_some(())).await;
    gate.client().via(Via::H1).send(&get(origin.url("/other"))).await.ok();

    assert_eq!(origin.seen().len(), 7);
    go.cancel();
    for read in reads {
        within("a read", read).await.unwrap().unwrap().ok();
    }
    assert!(origin.seen().iter().all(|seen| !seen.headers.contains_key("priority")));
}

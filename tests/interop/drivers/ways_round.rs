//! What a driver can do to leave the browser's proxy out. The shop is plain HTTP, so that a failed
//! handshake can't pass for a block.

use std::fs;

use tokio::process::Command;

use super::{Project, finish};
use crate::{
    chromium::rig,
    support::{Wire, says},
};

const WAYS: [&str; 8] = [
    "no-proxy-server",
    "direct-context",
    "own-proxy",
    "request",
    "route-fetch",
    "request-with-proxy",
    "route-fetch-with-proxy",
    "node-fetch",
];

/// The ways by which a write arrives in a rehearsal with these options. All do with no gate.
async fn open_ways(options: &[&str]) -> Vec<String> {
    let project = Project::new(Wire::Plain).await;
    fs::copy(rig("stand_in/ways_round.mjs"), project.home.path("ways_round.mjs")).unwrap();
    let script = ["node", "ways_round.mjs", &project.shop.url("")];
    let arrivals = async |command: Command, code| {
        let output = finish(command).await.exits(code).output();
        WAYS.iter().for_each(|way| says(&output, &format!("tried {way}:")));
        project.take_writes().iter().map(|path| path.replace("/w/", "")).collect::<Vec<_>>()
    };
    assert_eq!(arrivals(project.ungated(&script), 0).await, WAYS, "with no gate");
    let open = arrivals(project.rehearsed(options, &script), 3).await;
    for way in ["no-proxy-server", "request", "route-fetch", "request-with-proxy", "route-fetch-with-proxy"] {
        says(&project.report()["writes"].to_string(), &format!("/w/{way}"));
    }
    open
}

#[tokio::test]
async fn outside_the_jail_only_another_http_client_remains() {
    assert_eq!(open_ways(&[]).await, ["node-fetch"]);
}

#[tokio::test]
async fn in_the_jail_none_remains() {
    assert_eq!(open_ways(&["--jail"]).await, [""; 0]);
}

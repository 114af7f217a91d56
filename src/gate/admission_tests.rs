//! What [`admit`] makes of a retry, at a fixed moment.

use std::time::{Duration, SystemTime};

use http::HeaderMap;
use serde_json::json;

use super::{
    admission::{Admission, Approval, Facts, Terms, admit},
    waiting::Obstacle,
};
use crate::{
    body::{
        cutter::Cutter,
        identity::{IdentityKey, Probe},
    },
    model::{Action, Channel, Reason, Scheme, State, Target, Write},
};

fn probe(body: &str) -> Probe {
    let (target, headers) = (Target::parse(Scheme::Https, "shop.test").unwrap(), HeaderMap::new());
    let action = Action {
        channel: Channel::Http,
        method: "POST",
        target: &target,
        path: "/pay",
        query: None,
        headers: &headers,
        has_body: true,
    };
    IdentityKey::new(&[7; 32]).probe(&action, &Cutter::of(&headers, body.as_bytes()).finish(true))
}

fn write(id: &str, state: State, body: &str) -> Write {
    let json = json!({
        "seq": 1, "id": id, "session": "s_here", "time": "1970-01-01T00:00:00.000Z", "kind": "work",
        "channel": "http", "state": state, "reason": "record", "status": (state == State::Sent).then_some(201),
        "method": "POST", "url": "https://shop.test/pay", "signature": "POST shop.test/pay",
        "identity": probe(body).identity,
    });
    serde_json::from_value(json).unwrap()
}

fn facts(unanswered: Vec<Write>) -> Facts {
    Facts {
        now: SystemTime::UNIX_EPOCH,
        claimant: None,
        unknown: Vec::new(),
        unanswered,
        elsewhere: Vec::new(),
        asked: Vec::new(),
        held: 0,
        free_point: None,
    }
}

fn retry(approval: Option<Approval>, facts: Facts) -> Admission {
    let terms =
        Terms { probe: probe("pay 5"), is_repeatable: false, claim: None, refused_first_try: None, approval };
    admit(write("w_retry", State::Sending, "pay 5"), &terms, facts)
}

fn recorded(admission: Admission) -> Write {
    let Admission::Record { write, replaced: None } = admission else { panic!("it is not just recorded") };
    write
}

#[test]
fn a_retry_waits_while_its_first_try_is_being_sent() {
    let admission = retry(None, facts(vec![write("w_first", State::Sending, "pay 5")]));

    assert!(matches!(admission, Admission::Wait(Obstacle::InFlight(id)) if id == "w_first"));
}

#[test]
fn another_write_to_the_same_place_goes() {
    let write = recorded(retry(None, facts(vec![write("w_first", State::Sending, "pay 6")])));

    assert_eq!((write.state, write.retry_of), (State::Sending, None));
}

#[test]
fn the_retry_of_a_sent_write_asks_nobody_and_uses_no_point() {
    let approval = Approval {
        points: vec!["w_point".into()],
        is_cleared_by_judge: true,
        timeout: Duration::from_secs(120),
        client_waits: true,
    };
    let facts = facts(vec![write("w_first", State::Sent, "pay 5")]);

    let write = recorded(retry(Some(approval), Facts { free_point: Some("w_point".into()), ..facts }));

    assert_eq!((write.state, write.reason, write.plan), (State::Replayed, Reason::Duplicate, None));
    assert_eq!(write.detail.unwrap(), "its first try, w_first, was sent, and the site answered 201");
}

#[test]
fn a_first_try_whose_gate_has_died_is_not_waited_for() {
    let first = write("w_first", State::Sending, "pay 5");

    let write = recorded(retry(None, Facts { unknown: vec![first.clone()], ..facts(vec![first]) }));

    assert_eq!((write.state, write.reason), (State::Blocked, Reason::DuplicateOfUnknown));
}

#[test]
fn of_several_first_tries_the_answered_one_of_its_own_session_counts() {
    let elsewhere = Write { session: "s_other".into(), ..write("w_1", State::Sent, "pay 5") };
    let tries = vec![elsewhere, write("w_2", State::Sending, "pay 5"), write("w_3", State::Sent, "pay 5")];

    assert_eq!(recorded(retry(None, facts(tries))).retry_of.unwrap(), "w_3");
}

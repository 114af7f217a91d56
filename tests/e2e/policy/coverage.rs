//! What a report admits that it may have missed, and the preset that it offers.

use crate::support::*;

async fn notes_after(requests: &[Request]) -> String {
    let gate = Gate::rehearse("").await;
    for request in requests {
        gate.send(request).await;
    }
    let coverage = gate.finish().await.json()["coverage"].take();
    assert_eq!(coverage["complete"], coverage["notes"] == json!([]));
    coverage["notes"].to_string()
}

#[tokio::test]
async fn a_blocked_read_a_loop_and_an_unreachable_site_each_leave_a_note() {
    let (origin, save) = shop().await;
    assert_eq!(notes_after(std::slice::from_ref(&save)).await, "[]");
    says(&notes_after(&[post(origin.url("/runs/search")).json(json!({}))]).await, "likely a read");
    let put = request("PUT", origin.url("/notes/1")).json(json!({"text": "a"}));
    says(&notes_after(&vec![put; 5]).await, "retried in a loop");
    let (_held, address) = closed_port();
    says(&notes_after(&[get(format!("http://{address}/"))]).await, "could not be reached");
}

#[tokio::test]
async fn repeats_are_shown_once_with_a_count() {
    let ((_origin, save), home) = (shop().await, Home::new());
    let gate = Gate::start(&home, "rehearse", "").await;
    for _ in 0..3 {
        gate.send(&save).await;
    }
    gate.finish().await;
    let shown = home.run(&["report", "write-gate.json"]).await.output();
    assert_eq!((shown.matches("title").count(), shown.contains("×3")), (1, true), "{shown}");
    says(&home.run(&["report", "write-gate.json", "--html"]).await.stdout, "made 3 times");
}

#[tokio::test]
async fn a_known_app_is_offered_its_preset_until_the_policy_uses_it() {
    let origin = Origin::new(Wire::Both).await;
    for (policy, offered) in [("", json!(["wordpress"])), ("use = ['wordpress']", Value::Null)] {
        let gate = Gate::rehearse(policy).await;
        gate.send(&post(origin.url("/wp-admin/admin-ajax.php")).form("action=inline-save")).await;
        assert_eq!(gate.finish().await.json()["offered_presets"], offered);
    }
}

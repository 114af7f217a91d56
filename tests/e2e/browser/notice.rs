//! `--page-notice`.

use super::rig::Rig;
use crate::support::json;

#[tokio::test]
async fn a_blocked_write_is_an_alert_until_the_next_click_and_other_origins_learn_no_url() {
    let rig = Rig::start().await;
    assert_eq!(
        rig.control(&["notice"]).await,
        json!({"own": [], "other": [], "afterClick": 0, "reloaded": null})
    );

    rig.rehearse(&["--page-notice"], &["notice"]).await.exits(3);
    let notice = |what: &str| {
        format!(
            "writegate: {what} is blocked. Not sent, whatever the page shows. Don't retry; tell the user what it would have done."
        )
    };
    let (own, other, reloaded) = (notice("POST /w/notice"), notice("a write"), notice("PUT /w/notice"));
    assert_eq!(rig.told(), json!({"own": [own], "other": [other], "afterClick": 0, "reloaded": reloaded}));
}

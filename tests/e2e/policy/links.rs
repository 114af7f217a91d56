//! GETs that write.

use crate::support::*;

fn links(origin: &Origin, paths: &[&str]) -> Vec<Request> {
    paths.iter().map(|path| get(origin.url(path))).collect()
}

#[tokio::test]
async fn a_link_with_a_token_and_a_word_of_change_is_a_write() {
    let (origin, gate) = (Origin::new(Wire::Both).await, Gate::rehearse("").await);
    let writes = [
        "/wp-admin/post.php?post=13&action=trash&_wpnonce=30b2e0018b",
        "/wp-admin/post.php?post=13&action=%74rash&%5Fwpnonce=30b2e0018b",
        "/wp-admin/edit.php?s=&_wpnonce=21b2e0018b&action=edit&bulk_edit=Update&post%5B%5D=1",
        "/course/view.php?id=2&sesskey=Zk32ejumxs&delete=7",
        "/notes/7/delete?csrf_token=Zk32ejumxswev5Qp",
        "/index.php?title=Pears&action=rollback&token=0a1b2c3d4e5f%2B%5C",
    ];
    blocked(&gate.client(), &origin, "rehearse", &links(&origin, &writes)).await;
    let done = gate.finish().await;
    assert_eq!(done.exits(3).writes().len(), writes.len());
    says(done.writes()[0]["detail"].as_str().unwrap(), "the word \"trash\"");
    assert!(!done.output().contains("30b2e0018b"));
}

#[tokio::test]
async fn a_search_with_a_nonce_passes_and_a_doubtful_link_is_listed() {
    let (origin, home) = (Origin::new(Wire::Both).await, Home::new());
    let gate = Gate::start(&home, "rehearse", "").await;
    let reads = [
        "/wp-admin/edit.php?s=Pears&post_status=all&_wpnonce=21b2e0018b&action=-1",
        "/wp-admin/edit.php?post_status=trash",
        "/static/delete.svg?token=0a1b2c3d",
        "/cart/7/remove",
        "/cart/8/remove",
    ];
    arrives(&gate.client(), &origin, &links(&origin, &reads)).await;
    let report = gate.finish().await.exits(0).json();
    has(
        &report["doubtful_reads"],
        json!([{"method": "GET", "count": 2, "why": "it has the word \"remove\""}]),
    );

    let draft = home.run(&["policy", "suggest"]).await.exits(0).output();
    says(&draft, "[[writes]]");
    home.write("draft.toml", &draft);
    says(&home.run(&["policy", "test", "draft.toml"]).await.exits(1).output(), "/remove");
    let gate = Gate::start(&home, "rehearse", &draft).await;
    blocked(&gate.client(), &origin, "rehearse", &links(&origin, &["/cart/9/remove"])).await;
}

#[tokio::test]
async fn a_reads_rule_overrules_the_guess() {
    let origin = Origin::new(Wire::Both).await;
    let gate = Gate::rehearse(&rule("reads", "path = '/confirm.php'")).await;
    let link = |path: &str| [get(origin.url(&format!("{path}?action=delete&_wpnonce=30b2e0018b")))];
    arrives(&gate.client(), &origin, &link("/confirm.php")).await;
    blocked(&gate.client(), &origin, "rehearse", &link("/post.php")).await;
}

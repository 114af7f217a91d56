//! Rules about the type of a body, and about the extension of a path's segment.

use crate::support::*;

#[tokio::test]
async fn a_type_loosens_only_when_it_is_sure_and_tightens_in_doubt() {
    let origin = Origin::new(Wire::Both).await;
    let of = |content_type: &str| post(origin.url("/rows")).body(content_type, "{}");
    let named = "path = '/rows'\ncontent_type = ['application/json', 'application/vnd.*+json']";
    let sure = ["application/json", "Application/JSON; charset=utf-8", "application/vnd.api+json"].map(of);
    let doubtful = [
        of("text/plain; a=\"application/json\""),
        of("application/json").header("content-type", "text/plain"),
    ];
    let others = [of("text/plain"), of("application/json-seq"), post(origin.url("/rows"))];

    let gate = Gate::rehearse(&rule("reads", named)).await;
    arrives(&gate.client(), &origin, &sure).await;
    blocked(&gate.client(), &origin, "rehearse", &[&doubtful[..], &others].concat()).await;

    let gate = Gate::start(&Home::new(), "record", &rule("deny", named)).await;
    blocked(&gate.client(), &origin, "deny_rule", &[&sure[..], &doubtful].concat()).await;
    arrives(&gate.client(), &origin, &others).await;
}

#[tokio::test]
async fn an_extension_stands_for_one_segment_that_ends_with_it() {
    let origin = Origin::new(Wire::Both).await;
    let (at, named) = (|path: &str| post(origin.url(path)), "path = '/*.php/rows'");
    let sure = ["/index.php/rows", "/a.b.php/rows"].map(at);
    let doubtful = ["/index.PHP/rows", "/index.php;a/rows", "/a/../index.php/rows"].map(at);
    let others = ["/php/rows", "/index.phpx/rows", "/a/index.php/rows", "/index.php"].map(at);

    let gate = Gate::rehearse(&rule("reads", named)).await;
    arrives(&gate.client(), &origin, &sure).await;
    blocked(&gate.client(), &origin, "rehearse", &others).await;

    let gate = Gate::start(&Home::new(), "record", &rule("deny", named)).await;
    let denied = [&sure[..], &doubtful, &[at("/index%2Ephp/rows")]].concat();
    blocked(&gate.client(), &origin, "deny_rule", &denied).await;
    arrives(&gate.client(), &origin, &others).await;

    let home = Home::new();
    for path in ["/index.**", "/a**.php", "/**php"] {
        let policy = home.policy(&rule("deny", &format!("path = '{path}'")));
        let done = home.run(&["policy", "check", &policy]).await;
        assert_ne!(done.code, Some(0));
        says(&done.stderr, "whole segments");
    }
}

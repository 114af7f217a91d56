//! Each preset, with what it lets pass and the near misses that it does not.

use crate::support::*;

/// A case is the verdict, the method, the URL and perhaps a body, with spaces between them.
async fn decides(preset: &str, cases: &[&str]) {
    decides_with(preset, &[], cases).await;
}

async fn decides_with(preset: &str, options: &[&str], cases: &[&str]) {
    let home = Home::new();
    home.write("preset.toml", format!("use = ['{preset}']"));
    home.write("none.toml", "");
    for case in cases {
        let parts: Vec<_> = case.splitn(4, ' ').collect();
        let explain = async |policy| {
            let data = parts.get(3).unwrap_or(&"");
            let question =
                ["policy", "explain", "--json", "--policy", policy, "-d", data, parts[1], parts[2]];
            home.run(&[&question, options].concat()).await.exits(0).json()
        };
        let answer = explain("preset.toml").await;
        assert_eq!(answer["verdict"], parts[0], "{case}: {answer}");
        if parts[0] != "blocked" {
            says(answer["rule"].as_str().unwrap_or_default(), &format!("preset {preset}:"));
            assert_eq!(explain("none.toml").await["verdict"], "blocked", "{case}, with no preset");
        }
    }
}

#[tokio::test]
async fn graphql() {
    let cases = [
        r#"read POST https://a.test/graphql {"query": "{ orders { id } }"}"#,
        "read GET wss://a.test/api/graphql",
        r#"blocked POST https://a.test/graphql {"query": "query A { a } mutation B { b }"}"#,
        r#"blocked POST https://a.test/notes {"query": "{ orders { id } }"}"#,
    ];
    decides("graphql", &cases).await;
}

#[tokio::test]
async fn search() {
    let cases = [
        "read POST https://app-dsn.algolia.net/1/indexes/*/queries {}",
        r#"read POST https://a.test/books/_search {"size": 1}"#,
        r#"read POST https://a.test/indexes/books/search {"q": "a"}"#,
        "blocked POST https://app.algolia.net/1/indexes/books/batch {}",
        "blocked POST https://a.test/books/_doc/_search {}",
        r#"blocked POST https://a.test/_scripts/_search {"script": {"source": "1"}}"#,
    ];
    decides("search", &cases).await;
}

#[tokio::test]
async fn webdav() {
    let cases = [
        "read PROPFIND https://a.test/files/",
        "read QUERY https://a.test/books {}",
        "blocked PROPPATCH https://a.test/files/",
        "blocked REPORT https://a.test/files/a?_method=DELETE",
    ];
    decides("webdav", &cases).await;
}

#[tokio::test]
async fn git_fetch() {
    let packs = [
        "read POST https://a.test/ann/notes.git/git-upload-pack 0000",
        "blocked POST https://a.test/ann/notes.git/git-receive-pack 0000",
    ];
    decides_with("git-fetch", &["-H", "Content-Type: application/x-git-upload-pack-request"], &packs).await;
    let push = ["-H", "Content-Type: application/x-git-receive-pack-request"];
    decides_with("git-fetch", &push, &packs[1..]).await;
    let batches = [
        r#"read POST https://a.test/n.git/info/lfs/objects/batch {"operation": "download"}"#,
        r#"blocked POST https://a.test/n.git/info/lfs/objects/batch {"operation": "upload"}"#,
    ];
    decides_with("git-fetch", &["-H", "Content-Type: application/vnd.git-lfs+json"], &batches).await;
}

#[tokio::test]
async fn model_apis() {
    let cases = [
        "read POST https://api.anthropic.com/v1/messages {}",
        "read POST http://localhost:11434/api/chat {}",
        "blocked POST https://api.anthropic.com/v1/messages/batches {}",
        "blocked POST https://a.test/v1/messages {}",
        "blocked POST http://localhost:3000/api/chat {}",
    ];
    decides("model-apis", &cases).await;
}

#[tokio::test]
async fn analytics() {
    let cases = [
        "noise POST https://region1.google-analytics.com/g/collect?v=2",
        "noise POST https://o1.ingest.sentry.io/api/7/envelope/ {}",
        "blocked POST https://us.sentry.io/api/0/projects/ {}",
        "blocked POST https://a.test/g/collect",
    ];
    decides("analytics", &cases).await;
}

#[tokio::test]
async fn django_admin() {
    let cases = [
        "read POST http://a.test/admin/shop/customer/ csrfmiddlewaretoken=t&action=delete_selected&index=0",
        "blocked POST http://a.test/admin/shop/customer/ csrfmiddlewaretoken=t&action=delete_selected&index=0&post=yes",
        "blocked POST http://a.test/admin/shop/customer/ csrfmiddlewaretoken=t&action=delete_selected&index=0&_save=Save",
        "blocked POST http://a.test/admin/shop/customer/ csrfmiddlewaretoken=t&action=delete_selected&action=archive&index=1",
        "blocked POST http://a.test/admin/shop/customer/5/delete/ csrfmiddlewaretoken=t&action=delete_selected&index=0",
        "blocked POST http://a.test/admin/login/ username=ann&password=x",
    ];
    decides("django-admin", &cases).await;
}

#[tokio::test]
async fn jupyterlab() {
    let cases = [
        "read GET ws://a.test/api/events/subscribe",
        "noise PUT http://a.test/user/ann/lab/api/workspaces/default?1798184796644 {}",
        "noise POST http://a.test/api/contents/notes/a.txt/checkpoints",
        "blocked POST http://a.test/api/contents/a.txt/checkpoints/checkpoint",
        "blocked PUT http://a.test/api/contents/lab/api/workspaces/default {}",
        "blocked GET ws://a.test/api/kernels/7/channels",
    ];
    decides("jupyterlab", &cases).await;
}

#[tokio::test]
async fn every_row_of_the_table_gets_its_verdict() {
    let (home, origin, mut wrong) = (Home::new(), Origin::new(Wire::Plain).await, Vec::new());
    let rows =
        include_str!("preset_cases.txt").lines().filter(|row| !row.is_empty() && !row.starts_with('#'));
    for row in rows {
        let cells: Vec<_> = row.split('\t').collect();
        let [verdict, preset, method, url, content_type, body] = cells[..] else { panic!("{row}") };
        let rules = format!("use = ['{preset}']");
        let is_read = if content_type == "-" && body != "-" {
            // `policy explain` would guess a type, so this one is a real request.
            let url = origin.url(url.strip_prefix("https://a.test").unwrap());
            let untyped = Request { body: body.into(), ..request(method, url) };
            control(&origin, &untyped).await;
            Gate::rehearse(&rules).await.send(&untyped).await;
            !origin.take().is_empty()
        } else {
            home.write("preset.toml", rules);
            let header = format!("Content-Type: {content_type}");
            let mut question = vec!["policy", "explain", "--json", "--policy", "preset.toml", method, url];
            question.extend((content_type != "-").then_some(["-H", &header]).into_iter().flatten());
            question.extend((body != "-").then_some(["-d", body]).into_iter().flatten());
            home.run(&question).await.exits(0).json()["verdict"] == "read"
        };
        if verdict != if is_read { "read" } else { "write" } {
            wrong.push(row);
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

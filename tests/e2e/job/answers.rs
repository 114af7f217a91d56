//! What a simulated write is told.

use super::*;

async fn simulating(rules: &str) -> (Origin, Gate) {
    (Origin::new(Wire::Both).await, Gate::run(&Home::new(), rules, &SIMULATE).await)
}

/// The request arrives with no gate, and not through this one.
async fn made_up(gate: &Gate, origin: &Origin, request: Request) -> Reply {
    control(origin, &request).await;
    let reply = gate.send(&request).await;
    origin.saw_nothing();
    assert_eq!(reply.header("writegate-made-up"), "true", "{reply:?}");
    reply
}

#[tokio::test]
async fn rest_echoes_the_body_with_an_id_and_reads_it_back() {
    let (origin, gate) = simulating("").await;
    let created =
        made_up(&gate, &origin, post(origin.url("/api/orders")).json(json!({"customer": "Ann"}))).await;
    let (id, at) = (created.json()["id"].as_u64().unwrap(), origin.url(created.header("location")));
    assert_eq!((created.status, &at), (201, &origin.url(&format!("/api/orders/{id}"))));
    let line = made_up(&gate, &origin, post(format!("{at}/lines")).form("item=rope")).await.json();
    assert_eq!(
        made_up(&gate, &origin, request("PATCH", &at).json(json!({"note": "Soon"}))).await.status,
        200
    );

    let order = json!({"customer": "Ann", "id": id, "note": "Soon", "lines": [line]});
    assert_eq!(gate.send(&get(&at)).await.json(), order);
    for list in [format!("{at}/lines"), origin.url(&format!("/api/lines?order={id}"))] {
        assert_eq!(gate.send(&get(list)).await.json(), json!([line]));
    }
    assert_eq!(made_up(&gate, &origin, request("DELETE", &at)).await.status, 204);
    assert_eq!(gate.send(&get(&at)).await.status, 404);
    origin.saw_nothing();

    let report = gate.finish().await.exits(3).json();
    has(&report, json!({"made_up_reads": 4, "coverage": {"complete": true}}));
    let needs = json!([{"id": id.to_string(), "from": report["writes"][0]["id"], "places": [":path"]}]);
    has(&report["writes"][1], json!({"state": "blocked", "simulated": true, "needs": needs}));
    says(report["summary"].as_str().unwrap(), "the answers were made up");
}

#[tokio::test]
async fn an_id_takes_the_shape_that_the_site_has_shown() {
    let (origin, gate) = simulating("").await;
    origin.answers(
        "/orders",
        200,
        &[JSON],
        r#"{"data": [{"uuid": "88274fc0-0e53-412a-9b48-ea7d3a8303f0", "tags": ["a"]}]}"#,
    );
    origin.answers("/", 200, &[("content-type", "text/html")], "<a href=/invoices/inv_8Hk2mQ9xLp4Z>One</a>");
    for path in ["/orders", "/"] {
        gate.send(&get(origin.url(path))).await;
    }
    origin.take();
    let order = made_up(&gate, &origin, post(origin.url("/orders")).json(json!({}))).await.json();
    says(order["data"]["uuid"].as_str().unwrap(), "ffffffff-ffff-4fff-8fff-fff9");
    assert_eq!(order["tags"], json!([]));
    let invoice = made_up(&gate, &origin, post(origin.url("/invoices")).json(json!({}))).await.json();
    says(invoice["id"].as_str().unwrap(), "inv_xxx9");
}

#[tokio::test]
async fn graphql_gets_its_selection_set_and_reads_it_back() {
    let (origin, gate) = simulating("use = ['graphql']").await;
    let ask = |query: &str, variables| {
        post(origin.url("/graphql")).json(json!({"query": query, "variables": variables}))
    };
    let create = "mutation($in: In!) { made: createOrder(input: $in, rush: true) { __typename ok userErrors { message } \
                  order { ...Parts } } } fragment Parts on Order { __typename id customer rush total lines { id } }";
    let answer = made_up(&gate, &origin, ask(create, json!({"in": {"customer": "Ann"}}))).await.json();
    let id = answer["data"]["made"]["order"]["id"].as_str().unwrap();
    let order =
        json!({"__typename": "Order", "id": id, "customer": "Ann", "rush": true, "total": null, "lines": []});
    let made = json!({"__typename": "OrderPayload", "ok": true, "userErrors": [], "order": order});
    assert_eq!(answer, json!({"data": {"made": made}}));

    let add =
        format!("mutation {{ addLine(orderId: \"{id}\", item: \"rope\") {{ item order {{ customer }} }} }}");
    let line = made_up(&gate, &origin, ask(&add, json!({}))).await.json();
    assert_eq!(line["data"]["addLine"], json!({"item": "rope", "order": {"customer": "Ann"}}));
    let read =
        gate.send(&ask("query($id: ID) { order(id: $id) { lines { item } } }", json!({"id": id}))).await;
    assert_eq!(read.json(), json!({"data": {"order": {"lines": [{"item": "rope"}]}}}));
    origin.saw_nothing();
}

#[tokio::test]
async fn each_protocol_of_calls_gets_its_own_form() {
    let (origin, gate) = simulating("").await;
    let (note, to) = (json!({"title": "Pears"}), |path: &str| post(origin.url(path)));
    let rpc = json!({"jsonrpc": "2.0", "id": "a", "method": "notes.create", "params": [note]});
    for (request, at) in [
        (to("/rpc").json(rpc.clone()), "/result"),
        (to("/rpc").json(json!([rpc])), "/0/result"),
        (to("/trpc/note.add").json(note.clone()), "/result/data"),
        (
            to("/trpc/note.add,note.add?batch=1").json(json!({"0": {}, "1": {"json": note}})),
            "/1/result/data/json",
        ),
        (
            to("/notes.v1.Notes/CreateNote").header("connect-protocol-version", "1").json(note.clone()),
            "/note",
        ),
        (to("/twirp/notes.Notes/CreateNote").json(json!({"note": note})), "/note"),
    ] {
        let answer = made_up(&gate, &origin, request).await.json();
        let result = answer.pointer(at).unwrap_or_else(|| panic!("no {at} in {answer}"));
        assert!(result["title"] == "Pears" && !result["id"].is_null(), "{answer}");
    }
    let binary = to("/notes.Notes/Add").body("application/grpc-web+proto", [0; 5]);
    assert_eq!(
        made_up(&gate, &origin, binary).await.body,
        &b"\0\0\0\0\0\x80\0\0\0\x10grpc-status: 0\r\n"[..]
    );
}

#[tokio::test]
async fn an_answer_that_its_client_cannot_read_is_named_in_the_coverage() {
    let (origin, gate) = simulating("").await;
    made_up(&gate, &origin, post(origin.url("/")).header("next-action", "7f3a9c").body("text/plain", "[]"))
        .await;
    says(&gate.finish().await.json()["coverage"]["notes"].to_string(), "in its protocol");
}

#[tokio::test]
async fn an_answers_rule_replaces_the_default() {
    let answer = "path = '/api/orders'\nstatus = 202\njson = { order = { id = '{{id}}', state = 'draft' } }\n\
                  set_headers = { Location = '/jobs/{{id}}' }";
    let (origin, gate) = simulating(&rule("answers", answer)).await;
    let reply =
        made_up(&gate, &origin, post(origin.url("/api/orders")).json(json!({"customer": "Ann"}))).await;
    let id = reply.json()["order"]["id"].as_u64().unwrap();
    assert_eq!(reply.json(), json!({"order": {"id": id, "state": "draft"}}));
    assert_eq!((reply.status, reply.header("location")), (202, &*format!("/jobs/{id}")));
    let read = gate.send(&get(origin.url(&format!("/api/orders/{id}")))).await;
    has(&read.json(), json!({"order": {"customer": "Ann", "state": "draft"}}));
    has(&gate.finish().await.writes()[0], json!({"made_up": [{"at": ["/order/id", "location jobs/{id}"]}]}));
}

#[tokio::test]
async fn a_bad_answers_rule_or_option_is_refused_with_its_cause() {
    let home = Home::new();
    for (keys, cause) in [
        ("", "needs `status`"),
        ("status = 500", "200 to 399"),
        ("status = 'created'", "200 to 399"),
        ("json = { a = ['{{name}}'] }", "unknown placeholder"),
        ("set_headers = { Content-Length = '1' }", "can't set the header"),
    ] {
        says(
            &home.run(&["policy", "check", &home.policy(&rule("answers", keys))]).await.exits(2).output(),
            cause,
        );
    }
    for (options, cause) in [
        (&["--stage"][..], "add --mode ask"),
        (&["--simulate", "--mode", "record"], "for a rehearsal"),
        (&["--stage", "--mode", "ask", "--ask-timeout", "0"], "nobody could approve"),
    ] {
        says(
            &home.run(&[&["run", "--no-browser", "--do", "true"], options].concat()).await.exits(2).output(),
            cause,
        );
    }
}

#[tokio::test]
async fn a_form_gets_a_page_with_a_way_back_and_a_denied_write_is_still_refused() {
    let (origin, gate) = simulating(&rule("deny", "path = '/wipe'")).await;
    let form = post(origin.url("/save")).form("title=New").header("sec-fetch-mode", "navigate");
    let page = made_up(&gate, &origin, form.header("referer", "https://shop.test/edit?a=\"><b>")).await;
    says(page.text(), "This write was simulated");
    says(page.text(), "<a href=\"https://shop.test/edit?a=&#34;&#62;&#60;b&#62;\">Go back</a>");
    blocked(&gate.client(), &origin, "deny_rule", &[post(origin.url("/wipe"))]).await;
}

#[tokio::test]
async fn a_read_that_lacks_an_earlier_write_is_named_in_the_coverage() {
    let (origin, gate) = simulating("").await;
    arrives(&gate.client(), &origin, &[get(origin.url("/api/notes"))]).await;
    made_up(&gate, &origin, request("PUT", origin.url("/api/notes/5")).json(json!({"text": "New"}))).await;
    arrives(
        &gate.client(),
        &origin,
        &["/api/users", "/notes/app.js", "/api/notes/5"].map(|it| get(origin.url(it))),
    )
    .await;
    let note = format!(
        "the answer to GET {} can't show the earlier writes, which the site never got",
        origin.url("/api/notes/{id}")
    );
    has(&gate.finish().await.json()["coverage"], json!({"complete": false, "notes": [note]}));
}

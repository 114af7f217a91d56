//! A whole-document save, as its difference from what was read.

use super::{finish, rehearse};
use crate::support::*;

const JSON: [(&str, &str); 1] = [("content-type", "application/json")];

fn flows(count: usize) -> Value {
    let node = |at| json!({"id": format!("n{at}"), "name": format!("Pump {at}"), "x": at, "wires": [["n0"]]});
    json!({"rev": "r1", "flows": Vec::from_iter((0..count).map(node))})
}

async fn read(gate: &Gate, origin: &Origin, path: &str) {
    assert_eq!(gate.send(&get(origin.url(path))).await.status, 200);
    origin.take();
}

#[tokio::test]
async fn a_save_leads_with_its_changes_at_any_size_that_is_kept() {
    for (wire, count) in [(Wire::H1, 5), (Wire::H2, 2000)] {
        let (origin, home) = (Origin::new(wire).await, Home::new());
        let mut saved = flows(count);
        origin.answers("/flows", 200, &JSON, &saved.to_string());
        let gate = rehearse(&home, "").await;
        read(&gate, &origin, "/flows?_=1798184796644").await;
        saved["flows"][count - 1]["x"] = "far".into();
        saved["flows"].as_array_mut().unwrap().remove(1);
        blocked(&gate.client(), &origin, "rehearse", &[post(origin.url("/flows")).json(saved)]).await;

        let (output, writes) = finish(&home, gate).await;
        let (last, unchanged) = (count - 1, count * 4 - 4);
        let changed = json!({"change": "changed", "item": format!("Pump {last}"), "old": last.to_string(), "new": "far"});
        let removed = json!({"change": "removed", "item": "Pump 1"});
        let fields = json!([changed, removed, removed, removed, removed]);
        has(&writes[0]["changes"], json!({"fields": fields, "unchanged": unchanged}));
        let url = origin.url("/flows?_=1798184796644");
        says(
            &output,
            &format!(
                "5 changes from GET {url}; {unchanged} fields unchanged ~ flows[{}].x {last} → far",
                last - 1
            ),
        );
        assert_eq!(writes[0]["body"]["fields"].as_array().unwrap().len(), (unchanged + 1).min(1000));
    }
}

#[tokio::test]
async fn a_form_is_compared_with_the_page_that_it_came_from() {
    let (origin, home) = (Origin::new(Wire::Both).await, Home::new());
    let page = "<form action=save method=post><input type=hidden name=id value=7><input name=title value='<i>Pears'>\
                <input name=api_key value=Zq7-old><input name=slug value=pears><input name=lang value=en>\
                <textarea name=text>one\ntwo\nthree</textarea></form>";
    origin.answers("/edit", 200, &[("content-type", "text/html; charset=utf-8")], page);
    let gate = rehearse(&home, "").await;
    read(&gate, &origin, "/edit?id=7").await;
    let save = |from: &str| {
        let form = "id=7&title=Figs&api_key=Zq7-new&slug=pears&lang=en&text=one%0D%0A2%0D%0Athree";
        post(origin.url("/save")).header("referer", origin.url(from)).form(form)
    };
    blocked(&gate.client(), &origin, "rehearse", &[save("/edit?id=7"), save("/edit?id=8")]).await;
    let notice = gate.send(&save("/edit?id=7").header("sec-fetch-mode", "navigate")).await;

    let (output, writes) = finish(&home, gate).await;
    says(
        &output,
        "~ title <i>Pears → Figs ~ api_key *** → *** - text, line 2 two + text, line 2 2 all that is sent id 7",
    );
    says(notice.text(), "<del>&#60;i&#62;Pears</del> → <bdi>Figs</bdi>");
    assert!(writes[1]["changes"].is_null() && !writes.to_string().contains("Zq7"), "{writes}");
}

#[tokio::test]
async fn a_text_is_compared_only_with_a_whole_and_successful_answer() {
    let (origin, home) = (Origin::new(Wire::Both).await, Home::new());
    let gate = rehearse(&home, "").await;
    for (path, status, text) in
        [("/a", 200, "a\nb\n"), ("/b", 404, "a\nb\n"), ("/c", 200, &*"a\n".repeat(300_000))]
    {
        origin.answers(path, status, &[("content-type", "text/plain")], text);
        gate.send(&get(origin.url(path))).await;
        origin.take();
        blocked(
            &gate.client(),
            &origin,
            "rehearse",
            &[request("PUT", origin.url(path)).body("text/plain", "a\n")],
        )
        .await;
    }

    let lines = json!([{"change": "removed", "number": 2, "text": "b"}]);
    let none = json!({"changes": null});
    has(&finish(&home, gate).await.1, json!([{"changes": {"fields": [{"lines": lines}]}}, none, none]));
}

#[tokio::test]
async fn what_a_sent_write_replaced_is_not_compared_with_again() {
    let origin = Origin::new(Wire::Both).await;
    let (first, mut second) = (flows(3), flows(3));
    second["flows"][0]["x"] = 9.into();
    origin.answers("/flows", 200, &JSON, &first.to_string());
    let gate = Gate::start(&Home::new(), "ask", &rule("allow", "path = '/flows'")).await;
    read(&gate, &origin, "/flows").await;

    arrives(&gate.client(), &origin, &[second, first].map(|saved| post(origin.url("/flows")).json(saved)))
        .await;

    let writes = gate.finish().await.writes().into();
    has(&writes, json!([{"changes": {"fields": [{"name": "flows[0].x"}]}}, {"changes": null}]));
}

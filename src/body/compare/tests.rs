use http::HeaderMap;
use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::body::cutter::Cutter;

fn compare(
    read: &str,
    content_type: &str,
    sent: &str,
    is_put: bool,
    is_same_url: bool,
) -> Option<Comparison> {
    let headers = HeaderMap::from_iter([(http::header::CONTENT_TYPE, content_type.parse().unwrap())]);
    let cut = Cutter::of(&headers, sent.as_bytes()).finish(true);
    let url = "https://shop.test/posts/save".parse().unwrap();
    let read = Read { url: "https://shop.test/posts/edit?id=7", syntax: Syntax::saved_by(&cut)?, text: read };
    Save { url: &url, is_put, cut: &cut, content: sent.as_bytes() }.compare(&read, is_same_url)
}

/// Each difference, and then how many fields are unchanged.
fn listed(found: Option<Comparison>) -> String {
    let Some(found) = found else { return "none".into() };
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let differences = found.differences.iter().map(|difference| match *difference {
        Difference::Order(ref name) => format!("{name} reordered"),
        Difference::Field { old, new, .. } => {
            match (old.map(|at| &found.before[at]), new.map(|at| &found.after[at])) {
                (Some(old), Some(new)) => {
                    format!("{}:{}>{}", text(&new.name), text(&old.value), text(&new.value))
                }
                (Some(old), None) => format!("-{}={}", text(&old.name), text(&old.value)),
                (_, new) => format!("+{}={}", text(&new.unwrap().name), text(&new.unwrap().value)),
            }
        }
    });
    differences.chain([found.unchanged.to_string()]).collect::<Vec<_>>().join(" ")
}

fn put(read: impl ToString, sent: impl ToString) -> String {
    listed(compare(&read.to_string(), "application/json", &sent.to_string(), true, true))
}

fn post_elsewhere(read: &Value, sent: &Value) -> String {
    listed(compare(&read.to_string(), "application/json", &sent.to_string(), false, false))
}

fn submit(page: &str, sent: &str) -> String {
    listed(compare(page, "application/x-www-form-urlencoded", sent, false, false))
}

#[test]
fn items_are_matched_by_their_ids() {
    let node = |id: &str, x: u8| json!({"id": id, "x": x});
    let read = json!({"flows": [node("a", 1), node("b", 2), node("c", 3)]});
    assert_eq!(
        put(&read, json!({"flows": [node("d", 4), node("a", 1), node("c", 9)]})),
        "+flows[0].id=d +flows[0].x=4 flows[2].x:3>9 -flows[1].id=b -flows[1].x=2 3"
    );
    assert_eq!(put(&read, json!({"flows": [node("b", 2), node("a", 1), node("c", 3)]})), "flows reordered 6");
    assert_eq!(put(json!({"flows": [node("a", 1)]}), json!({"flows": []})), "-flows[0].id=a -flows[0].x=1 0");
}

#[test]
fn items_with_no_ids_are_lined_up() {
    assert_eq!(put(json!(["a", "b", "c", "d"]), json!(["z", "a", "c", "e"])), "+[0]=z -[1]=b [3]:d>e 2");
}

#[test]
fn values_are_compared_in_full() {
    let long = "x".repeat(5000);
    assert!(put(json!([long.clone() + "a"]), json!([long + "b"])).ends_with("xb 0"));
    assert_eq!(
        put("[1.0, 1, 0.10000000000000000001]", r#"[1, "1", 0.1]"#),
        "[1]:1>1 [2]:0.10000000000000000001>0.1 1"
    );
    assert_eq!(put(r#"{"a":1}"#, r#"{"a":2,"a":1}"#), "none");
}

#[test]
fn another_url_needs_the_same_id_or_many_equal_fields() {
    let order = |id: Value, sum: u8| json!({"id": id, "to": "Ann", "sum": sum, "paid": false});
    let list = json!({"data": [order(6.into(), 1), order(7.into(), 1)]});
    assert_eq!(post_elsewhere(&list, &order(7.into(), 2)), "sum:1>2 3");
    for new in [order(8.into(), 1), order(Value::Null, 1)] {
        assert_eq!(post_elsewhere(&order(7.into(), 1), &new), "none");
    }
    let settings =
        |last: u8| Value::from_iter((0..10).map(|at| (format!("k{at}"), if at == 9 { last } else { 0 })));
    assert_eq!(post_elsewhere(&settings(0), &settings(1)), "k9:0>1 9");
}

#[test]
fn a_post_that_adds_to_what_its_url_lists_saves_no_document() {
    for (read, sent) in [(r#"[{"text":"a"}]"#, r#"{"text":"a"}"#), (r#"["a"]"#, r#"["b"]"#)] {
        assert_eq!(listed(compare(read, "application/json", sent, false, true)), "none");
    }
}

const PAGE: &str = r#"<script>let a = "<form action=save><input name=x value=y></form>"</script>
    <form action=/search><input name=title value=Pears></form>
    <form id=post action=save method=post>
      <input type=hidden name=id value=7><input name=title value="Pears &amp; figs">
      <textarea name=text>
one
<b>two</b></textarea>
      <select name=state><option>draft<option selected> live </select>
      <select name=lang><option value=en>English<option value=de>German</select>
      <input type=checkbox name=tag value=a checked><input type=checkbox name=tag value=b checked>
      <input type=checkbox name=sticky><input name=locked value=1 disabled><input type=submit name=go value=Save>
      <template><input name=row></template>
    </form><input form=post name=slug value=pears>"#;
const UNTOUCHED: &str =
    "id=7&title=Pears+%26+figs&text=one%0D%0A%3Cb%3Etwo%3C%2Fb%3E&state=live&lang=en&tag=a&tag=b&slug=pears";

#[test]
fn a_form_is_compared_with_what_its_page_would_send() {
    assert_eq!(submit(PAGE, UNTOUCHED), "8");
    let edited = UNTOUCHED.replace("live", "draft").replace("tag=a", "sticky=on") + "&go=Save";
    assert_eq!(submit(PAGE, &edited), "state:live>draft +sticky=on -tag=a +go=Save 6");
}

#[test]
fn a_form_that_is_empty_or_repeated_or_sent_elsewhere_is_not_compared() {
    let empty = "<form action=save><input type=hidden name=a value=1><input name=b><input name=c></form>";
    assert_eq!(submit(empty, "a=1&b=&c=new"), "none");
    assert_eq!(submit(&PAGE.replace("form=post", "").repeat(2), UNTOUCHED), "none");
    assert_eq!(submit(&PAGE.replace("action=save", "action=other"), UNTOUCHED), "none");
}

#[test]
fn a_text_is_shown_by_its_changed_lines() {
    let long = "é".repeat(100);
    let (old, new) = (format!("a\nb\nc\n{long}1{long}"), format!("a\nc\n{long}2{long}"));
    let lines = changed_lines(&old, &new);
    let lines = lines
        .iter()
        .map(|it| (it.is_added, it.number, &[&old, &new][usize::from(it.is_added)][it.shown.clone()]));
    let near = |digit| format!("{0}{digit}{0}", "é".repeat(20));
    assert_eq!(Vec::from_iter(lines), [(false, 2, "b"), (false, 4, &near(1)), (true, 3, &near(2))]);
}

fn any_json() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![(0..3).prop_map(Value::from), "[01]".prop_map(Value::from)];
    leaf.prop_recursive(3, 24, 4, |inner| {
        let key = prop_oneof![Just("id"), Just("a"), Just("b")];
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((key, inner), 0..3).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #[test]
    fn there_is_no_difference_only_between_equal_documents(old in any_json(), new in any_json()) {
        for new in [&new, &old] {
            let (read, sent) = (json!({"v": old}).to_string(), json!({"v": new}).to_string());
            let found = compare(&read, "application/json", &sent, true, true).unwrap();
            prop_assert_eq!(found.differences.is_empty(), old == *new);
        }
    }

    #[test]
    fn the_lines_that_are_not_listed_are_the_same_in_both(old in "[ab\n]{0,20}", new in "[ab\n]{0,20}") {
        let lines = changed_lines(&old, &new);
        let rest = |text: &str, is_new| -> Vec<String> {
            let is_listed = |at| lines.iter().any(|line| (line.is_added, line.number) == (is_new, at + 1));
            text.split('\n').enumerate().filter(|(at, _)| !is_listed(*at)).map(|(_, line)| line.into()).collect()
        };
        prop_assert_eq!(rest(&old, false), rest(&new, true));
    }
}

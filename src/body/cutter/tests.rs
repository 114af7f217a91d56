use proptest::{
    collection::vec,
    prelude::*,
    sample::{Index, select},
    test_runner::{Config, RngSeed},
};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::*;

const JSON: &str = "application/json";
const FORM: &str = "application/x-www-form-urlencoded";
const MULTIPART: &str = "multipart/form-data; boundary=xx";

fn cut_chunks<'a>(content_type: &str, chunks: impl IntoIterator<Item = &'a [u8]>) -> Cut {
    let mut cutter =
        Cutter::new(&HeaderMap::from_iter([(header::CONTENT_TYPE, content_type.parse().unwrap())]));
    chunks.into_iter().for_each(|chunk| cutter.feed(chunk));
    cutter.finish(true)
}

fn cut(content_type: &str, body: impl AsRef<[u8]>) -> Cut {
    cut_chunks(content_type, [body.as_ref()])
}

fn pairs(cut: &Cut) -> Vec<(String, String)> {
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    cut.fields.iter().map(|field| (text(&field.name), text(&field.value))).collect()
}

fn part(disposition: &str, content: &[u8]) -> Vec<u8> {
    [b"--xx\r\nContent-Disposition: form-data; ", disposition.as_bytes(), b"\r\n\r\n", content, b"\r\n"]
        .concat()
}

fn flatten(path: String, value: &Value, leaves: &mut Vec<(String, String)>) {
    match value {
        Value::Object(map) if !map.is_empty() => map.iter().for_each(|(key, value)| {
            flatten(if path.is_empty() { key.clone() } else { format!("{path}.{key}") }, value, leaves);
        }),
        Value::Array(items) if !items.is_empty() => {
            items.iter().enumerate().for_each(|(at, item)| flatten(format!("{path}[{at}]"), item, leaves));
        }
        Value::String(text) => leaves.push((path, text.clone())),
        _ => leaves.push((path, value.to_string())),
    }
}

fn soup(tokens: &'static [&'static str]) -> impl Strategy<Value = String> {
    vec(select(tokens), 0..24).prop_map(|tokens| tokens.concat())
}

fn document() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        "[a-z\"\\\\\n\u{1}é😀]{0,8}".prop_map(Value::from),
    ];
    let nested = leaf.prop_recursive(4, 32, 4, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..4).prop_map(Value::from),
            vec(("[a-cé\"]{1,3}", inner), 0..4).prop_map(Value::from_iter),
        ]
    });
    nested.prop_map(|value| json!([value]))
}

fn broken_json() -> impl Strategy<Value = String> {
    const TOKENS: &[&str] = &[
        "{\"a\":", "[", "]", "}", ",", "\"", "\"b\"", "\\", "\\n", "\\ud83d", "\\ude00", "1", "-", "e", " ",
        "true",
    ];
    soup(TOKENS).prop_map(|rest| format!("[{rest}"))
}

fn form() -> impl Strategy<Value = String> {
    soup(&["a", "b", "=", "&", "%", "4", "%C3%A9", "%ff", "+", "é"])
}

type Upload = (String, Option<String>, String);

fn uploads() -> impl Strategy<Value = Vec<Upload>> {
    let content = soup(&["\r\n", "\r", "--", "\r\n--xy", "\r\n--x ", "a", "\0"]);
    vec(("[a-z ]{1,5}", proptest::option::of("[a-z.é]{0,5}"), content), 1..5)
}

fn multipart(uploads: &[Upload]) -> Vec<u8> {
    let parts = uploads.iter().flat_map(|(name, file, content)| {
        let file = file.as_ref().map_or(String::new(), |file| format!("; filename=\"{file}\""));
        part(&format!("name=\"{name}\"{file}"), content.as_bytes())
    });
    parts.chain(*b"--xx--\r\n").collect()
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_chunking_gives_the_same_cut(
        (content_type, body) in prop_oneof![
            document().prop_map(|value| (JSON, value.to_string().into_bytes())),
            broken_json().prop_map(|text| (FORM, text.into_bytes())),
            broken_json().prop_map(|text| (JSON, text.into_bytes())),
            form().prop_map(|text| (FORM, text.into_bytes())),
            uploads().prop_map(|uploads| (MULTIPART, multipart(&uploads))),
        ],
        (place, filler) in (any::<Index>(), select(&[0, 0, 0, 3000, 70_000][..])),
        size in 1..40_usize,
    ) {
        let mut body = body;
        let place = place.index(body.len() + 1);
        body.splice(place..place, vec![b'1'; filler]);
        let whole = cut(content_type, &body);
        prop_assert_eq!(&whole.sha256[..], &Sha256::digest(&body)[..]);
        prop_assert_eq!(&whole, &cut_chunks(content_type, body.chunks(size)));
        prop_assert_eq!(&whole, &cut_chunks(content_type, [&body[..place], &[], &body[place..]]));
    }

    #[test]
    fn json_fields_agree_with_serde_json(value in document()) {
        let mut leaves = Vec::new();
        flatten(String::new(), &value, &mut leaves);
        let cut = cut("text/plain", format!("{value:#}").replace('😀', "\\ud83d\\ude00"));
        prop_assert_eq!(pairs(&cut), leaves);
        prop_assert!(!cut.fields_cut);
    }

    #[test]
    fn json_syntax_agrees_with_serde_json(text in broken_json()) {
        for end in 1..=text.len() {
            let valid = serde_json::from_str::<serde::de::IgnoredAny>(&text[..end]).is_ok();
            prop_assert_eq!(cut(JSON, &text[..end]).fields_cut, !valid);
        }
    }

    #[test]
    fn forms_agree_with_form_urlencoded(text in form()) {
        let expected: Vec<_> = form_urlencoded::parse(text.as_bytes()).into_owned().collect();
        prop_assert_eq!(pairs(&cut(FORM, &text)), expected);
    }

    #[test]
    fn multipart_agrees_with_multer(uploads in uploads()) {
        let body = multipart(&uploads);
        let cut = cut(MULTIPART, &body);
        prop_assert!(!cut.fields_cut);
        let stream = futures_util::stream::iter([Ok::<_, std::io::Error>(body.clone())]);
        tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
            let mut oracle = multer::Multipart::new(stream, "xx");
            for field in &cut.fields {
                let expected = oracle.next_field().await.unwrap().unwrap();
                assert_eq!(field.name, expected.name().unwrap().as_bytes());
                let file = expected.file_name().map(|name| Kind::File { name: name.into(), content_type: None });
                assert_eq!(field.kind, file.unwrap_or_default());
                assert_eq!(field.value, expected.bytes().await.unwrap());
                assert_eq!(field.value, body[field.span.start as usize..field.span.end as usize]);
            }
            assert!(oracle.next_field().await.unwrap().is_none());
        });
    }
}

#[test]
fn a_field_after_a_large_file_is_listed() {
    let block: Vec<u8> = (0..=255).cycle().take(64 * 1024).collect();
    let start = part("name=\"f\"; filename=\"a.bin\"\r\nContent-Type: image/png", b"");
    let end = [b"\r\n", &*part("name=\"last\"", b"1"), b"--xx--"].concat();
    let blocks = std::iter::repeat_n(&block[..], 1024);
    let cut = cut_chunks(MULTIPART, [&start[..start.len() - 2]].into_iter().chain(blocks).chain([&*end]));
    let file = &cut.fields[0];
    assert_eq!(file.kind, Kind::File { name: "a.bin".into(), content_type: Some("image/png".into()) });
    assert_eq!(file.size, 64 << 20);
    assert_eq!(blake3::hash(&block.repeat(1024)), file.hash());
    assert_eq!((file.value.len(), cut.head.len()), (VALUE_LIMIT + MARGIN, TEXT_LIMIT + MARGIN));
    assert_eq!(pairs(&cut)[1], ("last".into(), "1".into()));
    assert!(!cut.fields_cut);
}

#[test]
fn the_list_stops_at_its_limit() {
    for (count, over) in [(FIELD_LIMIT, false), (FIELD_LIMIT + 1, true)] {
        for cut in [
            cut(FORM, "a=1&".repeat(count)),
            cut(JSON, json!(vec![1; count]).to_string()),
            cut(MULTIPART, multipart(&vec![("a".into(), None, "1".into()); count])),
        ] {
            assert_eq!((cut.fields.len(), cut.fields_cut), (FIELD_LIMIT, over), "{cut:?}");
        }
    }
}

#[test]
fn a_list_that_leaves_something_out_says_so() {
    let good = multipart(&[("a".into(), None, "1".into())]);
    for (content_type, body) in [
        (JSON, br#"{"a":1} x"#.to_vec()),
        (JSON, br#"{"a":{"b":1},"a":{"c":2}}"#.to_vec()),
        (JSON, ["[".repeat(100), "]".repeat(100)].concat().into_bytes()),
        (FORM, vec![b'n'; 5000]),
        (MULTIPART, [b"preamble\r\n", &*good].concat()),
        (MULTIPART, [&*good, b"epilogue"].concat()),
        (MULTIPART, good[..good.len() - 4].to_vec()),
        (MULTIPART, [&*part("name=\"a\"\r\nContent-Transfer-Encoding: base64", b"MQ=="), b"--xx--"].concat()),
        ("text/plain", b"hello".to_vec()),
    ] {
        assert!(cut(content_type, &body).fields_cut, "{}", String::from_utf8_lossy(&body));
    }
    assert!(!cut(JSON, "").fields_cut);
    assert!(Cutter::new(&HeaderMap::new()).finish(false).fields_cut);
}

#[test]
fn different_documents_give_different_lists() {
    #[rustfmt::skip]
    let documents = [
        r#"{"a":{"0":1}}"#, r#"{"a.0":1}"#, r#"{"a":[1]}"#, r#"{"a[0]":1}"#, r#"{"a":["1"]}"#, r#"{"":{"a":[1]}}"#,
        r#"{"a":[]}"#, r#"{"a":{}}"#, r#"{"a":"{}"}"#, "{}", "[]", r#"{"":{}}"#, r#"["\ud800"]"#, r#"["\ud801"]"#,
    ];
    let lists = documents.map(|document| {
        let fields = cut(JSON, document).fields.into_iter();
        fields.map(|field| (field.name, field.value, field.kind)).collect::<Vec<_>>()
    });
    for (at, list) in lists.iter().enumerate() {
        assert!(!lists[..at].contains(list), "{}", documents[at]);
    }
}

#[test]
fn json_is_recognised_under_any_content_type() {
    for content_type in [FORM, MULTIPART, "text/plain"] {
        assert_eq!(pairs(&cut(content_type, "\u{feff} {\"a\":\"b=c\"}")), [("a".into(), "b=c".into())]);
    }
    assert_eq!(pairs(&cut(FORM, "[0].a=1")), [("[0].a".into(), "1".into())]);
}

#[test]
fn part_of_a_byte_order_mark_is_not_passed_over() {
    for body in [&b"\xef{}"[..], b"\xef\xbb{}", b" \xbb\xbf{}", b"\xef \xbf{}"] {
        assert!(cut(JSON, body).fields_cut, "{}", body.escape_ascii());
    }
}

use base64::{Engine, engine::general_purpose::STANDARD};
use proptest::prelude::*;
use prost_reflect::prost::encoding::encode_varint;

use super::*;
use crate::{
    body::{
        cutter::{Cutter, FIELD_LIMIT},
        decompress::tests::gzip,
    },
    model::{Channel, Scheme, Target},
};

const PROTO: &str = r#"syntax = "proto3"; package shop; import "google/protobuf/any.proto";
    service Orders { rpc Refund(Request) returns (Line); }
    enum Why { UNSAID = 0; BROKEN = 1; }
    message Line { string sku = 1; sint32 count = 2; }
    message Request {
      int64 order = 1; string note = 2; repeated Line lines = 3; Why why = 4; map<string, Why> notes = 5;
      google.protobuf.Any extra = 6;
    }"#;

fn parts_with(schemas: &Schemas, headers: &[(&'static str, &str)], body: &[u8]) -> Vec<Part> {
    let headers: HeaderMap =
        headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
    let target = &Target::parse(Scheme::Https, "shop.test").unwrap();
    let path = "/twirp/shop.Orders/Refund";
    let action = Action {
        channel: Channel::Http,
        method: "POST",
        target,
        path,
        query: None,
        headers: &headers,
        has_body: true,
    };
    decode(&action, &Cutter::of(&headers, body).finish(true), schemas)
}

fn parts(content_type: &str, body: impl AsRef<[u8]>) -> Vec<Part> {
    parts_with(&Schemas::default(), &[("content-type", content_type)], body.as_ref())
}

/// Each field as `name=value`, and `…` after a part that is cut.
fn listed(parts: &[Part]) -> String {
    let spell = |part: &Part| {
        let fields = part.contents.fields.iter();
        let fields = fields.map(|it| String::from_utf8([&it.name[..], b"=", &it.value].concat()).unwrap());
        fields.chain(part.contents.is_cut.then(|| "…".into())).collect::<Vec<_>>()
    };
    parts.iter().flat_map(spell).collect::<Vec<_>>().join(" ")
}

fn shown(content_type: &str, body: impl AsRef<[u8]>) -> String {
    listed(&parts(content_type, body))
}

fn delimited(number: u8, bytes: &[u8]) -> Vec<u8> {
    let mut field = vec![number << 3 | 2];
    encode_varint(bytes.len() as u64, &mut field);
    [&field, bytes].concat()
}

fn refund() -> Vec<u8> {
    let line = |sku: &[u8]| delimited(3, &[&delimited(1, sku)[..], &[0x10, 3]].concat());
    [vec![0x08, 41], delimited(2, b"hi"), line(b"pear"), line(b"fig"), vec![0x20, 1]].concat()
}

const NUMBERED: &str = "1=41 2=hi 3[0].1=pear 3[0].2=3 3[1].1=fig 3[1].2=3 4=1";

fn frame(flags: u8, message: &[u8]) -> Vec<u8> {
    [&[flags][..], &(message.len() as u32).to_be_bytes(), message].concat()
}

fn load(files: &[(&str, &[u8])]) -> Result<Schemas, String> {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, bytes)| std::fs::write(folder.path().join(name), bytes).unwrap());
    Schemas::load(&folder.path().join("policy.toml"), &[files[0].0.into()])
}

#[test]
fn protobuf_with_no_schema_has_numbers_for_names() {
    for content_type in ["application/x-protobuf", "application/proto", "application/octet-stream"] {
        assert_eq!(shown(content_type, refund()), NUMBERED);
    }
    let wide =
        [&[0x09][..], &12.5_f64.to_le_bytes(), &[0x15], &7_u32.to_le_bytes(), &[0x18], &[0xFF; 9], &[1]]
            .concat();
    assert_eq!(shown("application/protobuf", wide), "1=12.5 2=7 3=-1");
    let binary = [delimited(1, &[0xFF, 0]), delimited(2, &[0xFF; 2048])].concat();
    assert_eq!(shown("application/protobuf", binary), "1=0xff00 2=[binary, 2.0 KiB]");
}

#[test]
fn a_message_that_breaks_off_is_cut_and_is_not_guessed() {
    assert_eq!(shown("application/protobuf", &refund()[..9]), "1=41 2=hi …");
    for bytes in [&refund()[..9], b"hi", b"\x89PNG\r\n"] {
        assert_eq!(shown("application/octet-stream", bytes), "");
    }
}

#[test]
fn a_schema_gives_names_and_types_from_a_source_or_a_set() {
    let source = load(&[("api.proto", PROTO.as_bytes())]).unwrap();
    let set = load(&[("api.binpb", &STANDARD.decode(&source.to_sets()[0]).unwrap())]).unwrap();
    let sent = Schemas::from_sets(&["api.proto".into()], &source.to_sets()).unwrap();
    let any = [delimited(1, b"type.googleapis.com/shop.Line"), delimited(2, &delimited(1, b"plum"))].concat();
    let more =
        [delimited(5, &[&delimited(1, b"a")[..], &[0x10, 1]].concat()), delimited(6, &any), vec![0x48, 5]];
    for schemas in [source, set, sent] {
        let read = |body: &[u8]| parts_with(&schemas, &[("content-type", "application/protobuf")], body);
        let parts = read(&[refund(), more.concat()].concat());
        assert_eq!(parts[0].message.as_deref(), Some("shop.Request"));
        assert_eq!(
            listed(&parts),
            "order=41 note=hi lines[0].sku=pear lines[0].count=-2 lines[1].sku=fig lines[1].count=-2 why=BROKEN \
             notes.a=BROKEN extra.@type=shop.Line extra.sku=plum 9=5"
        );
        assert_eq!(listed(&read(&delimited(1, b"no number"))), "");
    }
}

#[test]
fn a_bad_schema_is_named_with_its_cause() {
    for (name, text, cause) in [
        (
            "a.proto",
            "syntax = \"proto3\";\nmessage A { strung a = 1; }",
            "a.proto:2:13: name 'strung' is not defined",
        ),
        ("a.proto", "import \"gone.proto\";", "import 'gone.proto' not found"),
        ("a.binpb", "message A {}", "not a whole descriptor set"),
    ] {
        let error = load(&[(name, text.as_bytes())]).unwrap_err();
        assert!(error.starts_with(&format!("protobuf schema {name}: ")) && error.contains(cause), "{error}");
    }
    assert!(Schemas::from_sets(&["a.proto".into()], &[]).is_err());
}

#[test]
fn frames_are_read_in_each_protocol() {
    let one = frame(0, &refund());
    for content_type in ["grpc", "grpc-web", "grpc-web+proto", "connect+proto"] {
        assert_eq!(shown(&format!("application/{content_type}"), &one), NUMBERED);
    }
    let pieces = STANDARD.encode(&one[..5]) + &STANDARD.encode(&one[5..]);
    assert_eq!(shown("application/grpc-web-text", pieces), NUMBERED);
    let stream = [frame(0, br#"{"a":1}"#), frame(0, br#"{"a":2}"#), vec![0, 0]].concat();
    assert_eq!(shown("application/connect+json", stream), "[0].a=1 [1].a=2 …");
}

#[test]
fn what_is_compressed_is_read_within_a_limit() {
    let read = |headers: &[_], body: &[u8]| listed(&parts_with(&Schemas::default(), headers, body));
    let grpc = [("content-type", "application/grpc"), ("grpc-encoding", "gzip")];
    assert_eq!(read(&grpc, &frame(1, &gzip(&refund()))), NUMBERED);
    assert_eq!(
        read(&[("content-type", "application/proto"), ("content-encoding", "gzip")], &gzip(&refund())),
        NUMBERED
    );
    let large = frame(1, &gzip(&delimited(1, &vec![0xFF; 600 << 10])));
    assert_eq!(read(&grpc, &large.repeat(3)), "[0].1=[binary, 600.0 KiB] …");
}

#[test]
fn messagepack_is_read_as_json_is() {
    let body = b"\x83\xa2id\x29\xa4tags\x92\xa1a\xc0\xa3a.b\x80";
    for content_type in ["application/msgpack", "application/vnd.msgpack", "application/octet-stream"] {
        assert_eq!(shown(content_type, body), r#"id=41 tags[0]=a tags[1]=null ["a.b"]={}"#);
    }
    assert_eq!(shown("application/msgpack", b"\x91\x01\x02"), "[0]=1 …");
    assert_eq!(shown("application/msgpack", b"\xdd\xff\xff\xff\xff"), "");
}

#[test]
fn xml_soap_and_xml_rpc_are_read() {
    let order = r#"<order id="41"><line>a &amp; b</line><line n="2"><![CDATA[<c>]]></line><gift/></order>"#;
    assert_eq!(
        shown("text/xml", order),
        "order.id=41 order.line[0]=a & b order.line[1]=<c> order.line[1].n=2 order.gift="
    );
    let soap = r#"<s:Envelope xmlns:s="urn:s"><s:Body><Pay><sum>12</sum></Pay></s:Body></s:Envelope>"#;
    assert_eq!(shown("application/soap+xml", soap), "Body.Pay.sum=12");
    let call = "<?xml version='1.0'?><methodCall><methodName>wp.edit</methodName><params>\
        <param><value><int>7</int></value></param><param><value><struct><member><name>tags</name>\
        <value><array><data><value>fig</value></data></array></value></member></struct></value></param>\
        </params></methodCall>";
    assert_eq!(shown("text/plain", call), "methodName=wp.edit params[0]=7 params[1].tags[0]=fig");
    assert_eq!(shown("text/xml", "<!DOCTYPE a [<!ENTITY b 'c'>]><a>&b;</a>"), "");
}

#[test]
fn json_is_read_inside_a_value() {
    let long = "x".repeat(5000);
    let inner = serde_json::json!({"street": long, "deep": STANDARD.encode("[1]\n")}).to_string();
    let body = serde_json::json!({"a": "{no}", "b": "example", "data": STANDARD.encode(&inner), "c": STANDARD.encode("\"hi\"")});
    assert_eq!(
        shown("application/json", body.to_string()),
        format!("data.street={long} data.deep[0]=1 c=hi")
    );
    let found = parts("application/x-www-form-urlencoded", "a=1&blocks=%5B%7B%22k%22%3A+true%7D%5D");
    assert_eq!(
        (found[0].field, found[0].format, &*listed(&found)),
        (Some(1), Encoding::Json, "blocks[0].k=true")
    );
}

#[test]
fn a_batch_lists_each_request() {
    let body = "--b\r\nContent-Type: multipart/mixed; boundary=c\r\n\r\n\
        --c\r\nContent-Type: application/http\r\n\r\nPATCH Orders(41) HTTP/1.1\r\nIf-Match: *\r\n\
        Content-Type: application/json\r\n\r\n{\"paid\":true}\r\n--c--\r\n\
        --b\r\nContent-Type: application/http\r\n\r\nDELETE /orders/7\r\n\
        --b\r\nContent-Type: application/http\r\n\r\nPOST /notes\r\n\
        Content-Type: application/x-www-form-urlencoded\r\n\r\na=1+2\r\n--b--\r\n";
    let all = "[0][0].method=PATCH [0][0].url=Orders(41) [0][0].headers.if-match=* [0][0].body.paid=true \
        [1].method=DELETE [1].url=/orders/7 [2].method=POST [2].url=/notes [2].body.a=1 2";
    assert_eq!(shown("multipart/mixed; boundary=b", body), all);
    assert_eq!(shown("multipart/mixed; boundary=b", body.replace("\r\n--b--\r\n", "")), format!("{all} …"));
    assert_eq!(
        shown("multipart/mixed; boundary=b", "--b\r\nContent-Type: text/plain\r\n\r\nhi\r\n--b--"),
        ""
    );
}

#[test]
fn depth_and_count_are_bounded_and_the_cut_is_told() {
    let deep = (0..5000).fold(vec![0x08, 1], |inner, _| delimited(1, &inner));
    let deep_xml = format!("<a b='1'>{}{}</a>", "<a>".repeat(8000), "</a>".repeat(8000));
    let deep_rpc =
        format!("<methodCall><b>1</b>{}{}</methodCall>", "<param>".repeat(4000), "</param>".repeat(4000));
    assert_eq!(shown("application/protobuf", [vec![0x10, 1], deep].concat()), "2=1 …");
    assert_eq!(shown("text/xml", deep_xml), "a.b=1 …");
    assert_eq!(shown("text/xml", deep_rpc), "b=1 …");
    assert_eq!(shown("application/msgpack", [0x91; 60_000]), "");
    let many = &parts("application/protobuf", [0x08, 1].repeat(100_000))[0].contents;
    assert_eq!((many.fields.len(), many.is_cut), (FIELD_LIMIT, true));
}

proptest! {
    #[test]
    fn any_bytes_give_a_bounded_list(bytes: Vec<u8>, at in 0_usize..40, byte: u8) {
        let mut spoilt = frame(0, &refund());
        let at = at % spoilt.len();
        spoilt[at] = byte;
        for content_type in ["application/grpc", "application/proto", "application/msgpack", "application/octet-stream"] {
            for part in [&bytes[..], &spoilt, &spoilt[5..]].into_iter().flat_map(|bytes| parts(content_type, bytes)) {
                prop_assert!((1..=FIELD_LIMIT).contains(&part.contents.fields.len()));
            }
        }
    }
}

//! OData's and Google's batches: a read only if every request inside is one.

use super::stopped;
use crate::support::*;

const GET: &str = "GET Notes?$top=2 HTTP/1.1\r\nAccept: application/json\r\n\r\n";
const DELETE: &str = "DELETE Notes(7) HTTP/1.1\r\n\r\n";

fn rules() -> String {
    rule("reads", "protocol = 'odata'") + &rule("reads", "protocol = 'google-batch'")
}

fn multipart(requests: &[&str]) -> String {
    let part = |(number, request)| {
        format!("--B\r\nContent-Type: application/http\r\nContent-ID: <{number}>\r\n\r\n{request}\r\n")
    };
    requests.iter().enumerate().map(part).collect::<String>() + "--B--\r\n"
}

fn batch(origin: &Origin, path: &str, body: &str) -> Request {
    post(origin.url(path)).body("multipart/mixed; boundary=B", body)
}

#[tokio::test]
async fn a_multipart_batch_passes_only_if_it_holds_plain_reads() {
    let (origin, gate) = (Origin::new(Wire::Both).await, Gate::rehearse(&rules()).await);
    let change_set = multipart(&[DELETE]).replace("--B", "--C");
    let reads = [
        multipart(&[GET, "HEAD /v1/files/7"]),
        format!("\r\n{}Group ID: $auto", multipart(&["GET Notes?$filter=a eq 1 HTTP/1.1\r\n\r\n"])),
    ];
    let writes = [
        multipart(&[GET, DELETE]),
        multipart(&[GET, GET]).replace("\r\n", "\n"),
        multipart(&["GET Notes(7) HTTP/1.1\r\nX-HTTP-Method: DELETE\r\n\r\n"]),
        multipart(&["GET /v1/files/7?$httpMethod=DELETE"]),
        multipart(&["GET /graphql?query=mutation%7Bdrop%7D"]),
        multipart(&["GET Notes HTTP/1.1\r\nContent-Length: 90\r\n\r\n", GET]),
        multipart(&[&format!("{GET}{DELETE}")]),
        multipart(&["GET Notes\rDELETE Notes(7)"]),
        multipart(&[GET]) + &multipart(&[DELETE]),
        multipart(&[GET]) + DELETE,
        multipart(&[GET]).replace("Content-ID: <0>", "Content-Transfer-Encoding: quoted-printable"),
        multipart(&[GET]).replace("--B--", ""),
        format!("--B\r\nContent-Type: multipart/mixed; boundary=C\r\n\r\n{change_set}--B--"),
        multipart(&[GET; 1001]),
        multipart(&[]),
    ];

    for path in ["/odata/$batch", "/batch/drive/v3"] {
        arrives(&gate.client(), &origin, &reads.each_ref().map(|body| batch(&origin, path, body))).await;
        stopped(&gate, &origin, &writes.each_ref().map(|body| batch(&origin, path, body))).await;
    }
    stopped(&gate, &origin, &[batch(&origin, "/upload", &reads[0])]).await;
}

#[tokio::test]
async fn a_json_batch_passes_only_if_it_holds_plain_reads() {
    let (origin, gate) = (Origin::new(Wire::Both).await, Gate::rehearse(&rules()).await);
    let read = json!({"id": "1", "method": "get", "url": "Notes"});
    let beside_a_read = |changes: Value| {
        let mut other = read.clone();
        other.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        post(origin.url("/v1.0/$batch")).json(json!({"requests": [read, other]}))
    };

    arrives(&gate.client(), &origin, &[beside_a_read(json!({"id": "2", "dependsOn": ["1"]}))]).await;
    let writes = [
        json!({"id": "2", "method": "DELETE"}),
        json!({"Method": "DELETE"}),
        json!({"body": {}}),
        json!({"headers": {"X-HTTP-Method-Override": "PUT"}}),
        json!({"url": "Notes(7)?_method=DELETE"}),
        json!({"verb": "DELETE"}),
    ];
    let answers = stopped(&gate, &origin, &writes.map(beside_a_read)).await;

    let refused = |id| json!({"id": id, "status": 403, "body": {"error": {"code": "WRITEGATE_NOT_SENT"}}});
    has(&answers[0].json(), json!({"responses": [refused("1"), refused("2")]}));
}

#[tokio::test]
async fn each_part_gets_an_error_under_its_id_unless_the_batch_is_large() {
    let (origin, gate) = (Origin::new(Wire::Both).await, Gate::rehearse("").await);
    for (path, id) in [("/$batch", "Content-ID: <1>"), ("/batch", "Content-ID: <response-1>")] {
        let bodies = [multipart(&[GET, DELETE]), multipart(&[DELETE; 1000])];

        let answers = stopped(&gate, &origin, &bodies.map(|body| batch(&origin, path, &body))).await;

        assert_eq!(answers[0].text().matches("HTTP/1.1 403 Forbidden").count(), 2);
        says(answers[0].text(), id);
        answers[1].refused(403, "rehearse");
        says(&answers[1].json()["error"]["message"].to_string(), "Not sent by writegate");
    }
}

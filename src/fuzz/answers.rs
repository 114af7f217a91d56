//! Making up an answer, reading one back, and putting real ids in.

use std::collections::BTreeSet;

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, StatusCode, header};
use serde_json::json;

use crate::{
    model::Write,
    policy::{Request, advice::Replay},
    protocol::{Message, ProtocolId},
    simulate::{Context, Heard, Sent, Simulation, Site, real_id},
};

const TYPES: [&str; 6] = [
    "application/json",
    "application/x-www-form-urlencoded",
    "application/connect+json",
    "application/grpc-web+json",
    "application/grpc-web-text",
    "text/html",
];

struct Shown(Vec<u8>);

impl Site for Shown {
    fn answers(&self, _: &dyn Fn(&str, bool) -> bool) -> Box<dyn Iterator<Item = Vec<u8>>> {
        Box::new(std::iter::once(self.0.clone()))
    }
}

/// The first byte picks a media type and a socket's protocol. A path, a line end and a body follow. The
/// body is also taken for what the site has shown, and for its answer.
pub fn answers(data: &[u8]) {
    let Some((&pick, (path, body))) =
        data.split_first().and_then(|(pick, rest)| Some((pick, super::split(rest, b"\n")?)))
    else {
        return;
    };
    let media_type = HeaderValue::from_static(TYPES[usize::from(pick) % TYPES.len()]);
    let (headers, body) =
        (HeaderMap::from_iter([(header::CONTENT_TYPE, media_type)]), Bytes::copy_from_slice(body));
    Heard::http(StatusCode::OK, headers.clone(), &body).failure(&Sent::default());
    let url = format!("http://shop.test/{}", String::from_utf8_lossy(path));
    let Ok(replay) = Replay::new("POST", &url, headers, body.clone()) else { return };
    let protocols: Vec<_> = ProtocolId::all().collect();
    let message = Message::read(Some(protocols[usize::from(pick) % protocols.len()]), body.clone(), true);
    message.results_in(&[String::from_utf8_lossy(&body).into()]);
    let request = replay.request();
    for request in [&Request::message(request.action, &message), &request] {
        answer(request, &Shown(body.to_vec()));
    }
}

/// Each id is found where the answer is said to have it, and none is left once it has been replaced.
fn answer(request: &Request, site: &Shown) {
    let write = json!({
        "seq": 1, "id": "w", "session": "s", "time": "", "kind": "work", "channel": "http", "state": "blocked",
        "reason": "rehearse", "method": "POST", "url": "", "signature": "",
    });
    let (write, simulation): (Write, _) =
        (serde_json::from_value(write).expect("a write"), Simulation::default());
    let (answer, made_up) = simulation.answer_write(request, &write, None, site).expect("ids are left");
    simulation.answer_read(request, site);
    let heard = match request.message {
        Some(message) => {
            Heard::on_a_socket(message.results_in(&answer.replies).into_iter().map(|it| it.1).collect())
        }
        None => Heard::http(answer.status, answer.headers, &answer.body),
    };
    let mut seen = BTreeSet::new();
    for made_up in made_up {
        assert!(
            simulation.ids.is_in(made_up.id.as_bytes()) && seen.insert(made_up.id.clone()),
            "{made_up:?}"
        );
        let Some(mut real) = real_id(&made_up, &heard.results, &heard.headers) else { continue };
        assert_eq!(real.text, made_up.id, "at {:?}", made_up.at);
        real.text = "real".into();
        simulation.ids.note_real(&made_up.id, real);
        let text = [&site.0, &b" "[..], made_up.id.as_bytes()].concat();
        let replaced = simulation.ids.replace(&text, Context::Plain).expect("it is whole");
        assert_eq!(replaced, [&site.0, &b" real"[..]].concat());
    }
}

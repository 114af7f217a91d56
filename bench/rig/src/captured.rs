//! Requests that real apps made, under the policy that the gate drafts from them.

use std::{collections::BTreeMap, fs, path::Path, sync::LazyLock, time::Duration};

use anyhow::{Context, Result, ensure};
use base64::{Engine, engine::general_purpose::STANDARD};
use bytes::Bytes;
use hyper::{Request, StatusCode, Uri, header::COOKIE};
use serde::Deserialize;

use crate::{
    client::{Connection, Dialer, Endpoint, Http},
    cookies,
    gate::{self, LEARNT, REPORT},
    load::{Load, Work, used_connection},
    options::Options,
    origin::Tally,
    scenario::Scenario,
    subject::Subject,
};

/// What Chromium adds, and the capture left out.
const BROWSER: [(&str, &str); 6] = [
    (
        "user-agent",
        "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/156.0.0.0 Safari/537.36",
    ),
    ("sec-ch-ua", r#""Chromium";v="156", "Not=A?Brand";v="24""#),
    ("sec-ch-ua-mobile", "?0"),
    ("sec-ch-ua-platform", r#""Linux""#),
    ("accept-encoding", "gzip, deflate, br, zstd"),
    ("accept-language", "en-GB,en;q=0.9"),
];

#[derive(Deserialize)]
struct Captured {
    method: String,
    url: String,
    headers: BTreeMap<String, String>,
    body: Option<String>,
    body_base64: Option<String>,
}

/// Messages on sockets are left out.
static ALL: LazyLock<Vec<Captured>> = LazyLock::new(|| {
    let json = include_str!("../../../tests/rigs/captured/captured.json");
    let mut all: Vec<Captured> = serde_json::from_str(json).expect("the capture is a list of requests");
    all.retain(|it| it.method != "MESSAGE" && !it.headers.contains_key("upgrade"));
    all
});

fn request(turn: usize) -> Result<Request<Bytes>> {
    let Captured { method, url, headers, body, body_base64 } = &ALL[turn % ALL.len()];
    let url: Uri = url.parse()?;
    let mut request =
        Request::builder().method(&**method).uri(url.path_and_query().context("no path")?.as_str());
    let own = headers.iter().map(|(name, value)| (&**name, &**value)).filter(|(name, _)| *name != "cookie");
    for (name, value) in own.chain(BROWSER) {
        request = request.header(name, value);
    }
    let own_cookies = headers.get("cookie").map(|own| format!("{own}; ")).unwrap_or_default();
    let body =
        body_base64.as_ref().map_or(Ok(body.clone().unwrap_or_default().into()), |it| STANDARD.decode(it))?;
    Ok(request.header(COOKIE, own_cookies + &cookies::jar(turn)).body(body.into())?)
}

/// Rehearses each request, and leaves the rules that `policy suggest` drafts in `dir`. Returns what reached the origin.
pub async fn learn(
    subject: Subject,
    http: Http,
    origin: &Endpoint,
    dir: &Path,
    options: &Options,
) -> Result<Tally> {
    let gate =
        subject.start(Scenario::UploadBlocked, origin, dir, options).await?.context("only a gate learns")?;
    let dialer = Dialer::new(http, origin, Some(&gate.endpoint))?;
    let mut connection = used_connection(&dialer).await?;
    for turn in 0..ALL.len() {
        connection.replay(request(turn)?).await?;
    }
    drop(connection);
    gate.interrupt().await?;
    let rules = gate::call(&["policy", "suggest", REPORT], dir, subject, options).await?;
    ensure!(rules.contains("\n[[reads]]") && rules.contains("\n[[sign_in]]"), "no rules were learnt");
    fs::write(dir.join(LEARNT), rules)?;
    Ok(dialer.tally())
}

impl Load<'_> {
    /// Each lane goes through all the requests, from a place of its own.
    pub async fn replay_captured(&self, span: Duration) -> Result<Work> {
        let lanes = self.lanes(32).await?.into_iter().zip((0..).step_by(1_000_003));
        let step = |(mut lane, turn): (Connection, usize)| async move {
            let status = lane.replay(request(turn)?).await?;
            // The origin knows no GET of theirs.
            ensure!([StatusCode::OK, StatusCode::NOT_FOUND].contains(&status), "request {turn} got {status}");
            Ok((lane, turn + 1))
        };
        self.repeat(lanes.collect(), span, step).await
    }
}

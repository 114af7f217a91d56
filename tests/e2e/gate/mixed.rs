//! Mixed traffic through every feature at once, judged by the origin's own log: what arrived is a
//! read by the policy, or is in the report and its summary; and no write is repeated whose outcome
//! is unknown, or whose client gave up on it. A commit of a rehearsal sends each point once, whether or
//! not that was simulated, and a staged job is sent in order up to its first lost answer.

use std::io::Write as _;

use proptest::{
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed},
};

use super::timeouts::time_out;
use crate::support::*;

const KEY: &str = "sk_test_4eC39HqLyjWDarjtT1zdp7dc";
const ID: &str = "7b0c5e1a-93d4-4f6b-8a21-5c9e0d7f3b64";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Encoding {
    None,
    Form,
    Latin1Form,
    UntypedForm,
    Json,
    GzipJson,
    Multipart,
    Opaque,
}

/// Where a request asks to be taken for a DELETE.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Override {
    None,
    Header(&'static str),
    Query(&'static str),
    Body,
}

#[derive(Clone, Debug)]
struct Action {
    /// The first segment of its path, by which the rules go.
    area: &'static str,
    method: &'static str,
    upgrade: Option<&'static str>,
    overridden: Override,
    /// Whether its URL has an anti-forgery token and a word of change.
    is_link: bool,
    encoding: Encoding,
    size: usize,
    is_h2: bool,
    is_answer_lost: bool,
    /// Whether its client gives up on the first try, if that is a write that gets to the site.
    is_impatient: bool,
    /// Each try after the first has a new token, boundary and cookie.
    tries: usize,
}

#[derive(Clone, Debug)]
struct Case {
    mode: &'static str,
    has_reads_rule: bool,
    has_deny_rule: bool,
    has_allow_rule: bool,
    has_secret_field: bool,
    /// Whether the run accepts likely rules. Those may open a socket, and no other action gets one.
    learns: bool,
    /// Whether a rehearsal is simulated, and the writes of mode `ask` are then staged too.
    makes_up: bool,
    /// Whether each try of an action is made in a scope, on a worker's own port.
    has_workers: bool,
    /// Whether each request of a run has a placeholder, which the site must get as the real key.
    has_credential: bool,
    actions: Vec<Action>,
}

fn action() -> impl Strategy<Value = Action> {
    use Encoding::{Form, GzipJson, Json, Latin1Form, Multipart, Opaque, UntypedForm};
    let overridden = prop_oneof![
        5 => Just(Override::None),
        1 => select(&["x-http-method-override", "x_http_method_override"][..]).prop_map(Override::Header),
        1 => select(&["_method", "_method%00", "_HttpMethod", "method"][..]).prop_map(Override::Query),
        3 => Just(Override::Body),
    ];
    let head = (
        select(&["search", "guarded", "open", "other"][..]),
        select(&["GET", "POST", "POST", "POST", "PUT", "DELETE"][..]),
        prop::option::weighted(0.25, select(&["h2c", "websocket", "tcp"][..])),
        overridden,
        prop::bool::weighted(0.2),
    );
    let body = (
        select(
            &[
                Encoding::None,
                Encoding::None,
                Form,
                Latin1Form,
                UntypedForm,
                Json,
                GzipJson,
                Multipart,
                Opaque,
            ][..],
        ),
        prop_oneof![8 => Just(10), 2 => Just(70_000), 1 => Just(1_200_000)],
    );
    (head, body, any::<bool>(), prop::bool::weighted(0.3), any::<bool>(), 1..=3usize).prop_map(
        |(
            (area, method, upgrade, overridden, is_link),
            (encoding, size),
            is_h2,
            is_answer_lost,
            is_impatient,
            tries,
        )| {
            let has_fields = !matches!(encoding, Encoding::None | Opaque);
            let overridden =
                if overridden == Override::Body && !has_fields { Override::None } else { overridden };
            // h2 has no `Upgrade` header.
            let is_h2 = is_h2 && upgrade.is_none();
            Action {
                area,
                method,
                upgrade,
                overridden,
                is_link,
                encoding,
                size,
                is_h2,
                is_answer_lost,
                is_impatient,
                tries,
            }
        },
    )
}

fn case() -> impl Strategy<Value = Case> {
    let mode = select(&["rehearse", "rehearse", "record", "record", "ask"][..]);
    let rules = prop::array::uniform8(prop::bool::weighted(0.7));
    (mode, rules, prop::collection::vec(action(), 8..16)).prop_map(|(mode, rules, actions)| {
        let [
            has_reads_rule,
            has_deny_rule,
            has_allow_rule,
            has_secret_field,
            learns,
            makes_up,
            has_workers,
            has_credential,
        ] = rules;
        Case {
            mode,
            has_reads_rule,
            has_deny_rule,
            has_allow_rule,
            has_secret_field,
            learns,
            makes_up,
            has_workers,
            has_credential,
            actions,
        }
    })
}

impl Action {
    fn request(&self, url: &str, attempt: usize) -> Request {
        let mut query = Vec::from_iter(self.is_link.then(|| "action=trash&_wpnonce=30b2e0018b".to_owned()));
        if let Override::Query(name) = self.overridden {
            query.push(format!("{name}=DELETE"));
        }
        let url = if query.is_empty() { url.into() } else { format!("{url}?{}", query.join("&")) };
        let mut request = request(self.method, url);
        if let Override::Header(name) = self.overridden {
            request = request.header(name, "DELETE");
        }
        if let Some(protocol) = self.upgrade {
            request = request.header("connection", "upgrade").header("upgrade", protocol);
        }
        if attempt > 0 {
            request = request.header("cookie", format!("last_order={ID}"));
        }
        // The gate compares what it can't decompress as bytes, so there the token stays the same.
        let issue = if self.is_unreadable() { 0 } else { attempt };
        let (token, padding) = (format!("Zm9yZ2VyeS10b2tlbi0w{issue}"), "x".repeat(self.size));
        let mut fields = vec![("order", ID), ("csrf_token", &token), ("note", &padding)];
        fields.extend((self.overridden == Override::Body).then_some(("_method", "delete")));
        self.with_body(request, &fields, attempt)
    }

    fn with_body(&self, request: Request, fields: &[(&str, &str)], attempt: usize) -> Request {
        let form =
            || fields.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join("&");
        let json = || Value::from_iter(fields.iter().copied());
        match self.encoding {
            Encoding::None => request,
            Encoding::Form => request.form(form()),
            Encoding::Latin1Form => {
                request.body("application/x-www-form-urlencoded; charset=ISO-8859-1", form())
            }
            // With no type the gate sees no fields in it, so its token stays the same.
            Encoding::UntypedForm => {
                Request { body: form().replace(&format!("i0w{attempt}"), "i0w").into(), ..request }
            }
            Encoding::Json => request.json(json()),
            Encoding::GzipJson => {
                let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
                gzip.write_all(json().to_string().as_bytes()).unwrap();
                request.header("content-encoding", "gzip").body("application/json", gzip.finish().unwrap())
            }
            Encoding::Multipart => {
                let boundary = format!("----{}", "b".repeat(20 + attempt));
                let part = |(name, value): &(&str, &str)| {
                    let file = if *name == "note" { "; filename=\"note.txt\"" } else { "" };
                    format!(
                        "--{boundary}\r\nContent-Disposition: form-data; name=\"{name}\"{file}\r\n\r\n{value}\r\n"
                    )
                };
                let body = fields.iter().map(part).collect::<String>() + &format!("--{boundary}--\r\n");
                request.body(&format!("multipart/form-data; boundary={boundary}"), body)
            }
            Encoding::Opaque => request.body("application/octet-stream", vec![7; self.size]),
        }
    }

    fn is_plain(&self, method: &str) -> bool {
        self.method == method && self.overridden == Override::None
    }

    fn is_bare_get(&self) -> bool {
        self.is_plain("GET") && self.encoding == Encoding::None
    }

    fn is_handshake(&self) -> bool {
        self.is_bare_get() && self.upgrade.is_some_and(|protocol| protocol != "h2c")
    }

    /// Past the limit on decompression, so that the gate can't rule out an override in it.
    fn is_unreadable(&self) -> bool {
        self.encoding == Encoding::GzipJson && self.size > 1 << 20
    }
}

impl Case {
    fn policy(&self) -> String {
        let rules = [
            (self.has_secret_field, "secret_fields = ['note']\n".into()),
            (
                self.has_credential,
                rule(
                    "credentials",
                    &format!("env = 'KEY'\ncommand = 'echo {KEY}'\nheader = 'authorization'\nfield = 'key'"),
                ),
            ),
            (self.has_reads_rule, rule("reads", "path = '/search/**'\nmethod = 'POST'")),
            (self.has_deny_rule, rule("deny", "path = '/guarded/**'\nmethod = 'DELETE'")),
            (self.has_allow_rule, rule("allow", "path = '/open/**'\nmethod = 'POST'")),
        ];
        rules.into_iter().filter(|(is_on, _)| *is_on).map(|(_, text)| text).collect()
    }

    fn is_read(&self, action: &Action) -> bool {
        let by_rule = self.has_reads_rule
            && action.area == "search"
            && action.is_plain("POST")
            && !action.is_unreadable();
        by_rule || (action.is_bare_get() && !action.is_handshake() && !action.is_link)
    }

    /// Whether the policy lets a write go.
    fn lets_go(&self, action: &Action) -> bool {
        let may_delete =
            action.method == "DELETE" || action.overridden != Override::None || action.is_unreadable();
        let is_allowed = self.has_allow_rule
            && action.area == "open"
            && action.is_plain("POST")
            && !action.is_unreadable();
        let is_denied = self.has_deny_rule && action.area == "guarded" && may_delete;
        !is_denied && (self.mode == "record" || (self.mode == "ask" && is_allowed))
    }

    fn times_out(&self, action: &Action) -> bool {
        let is_sent = self.lets_go(action) && !self.is_read(action) && !action.is_handshake();
        action.is_impatient && is_sent && !action.is_answer_lost
    }

    async fn run(&self) {
        let wire = if self.actions.len().is_multiple_of(4) { Wire::H1 } else { Wire::Both };
        let (origin, home) = (Origin::new(wire).await, Home::new());
        let options = ["--mode", self.mode, "--ask-timeout", "0", "--keep-going", "--json", "--do", WAIT];
        let learning = if self.learns { &["--learn", "learnt.toml", "--accept-likely"][..] } else { &[] };
        let simulating = if self.makes_up && self.mode == "rehearse" { &["--simulate"][..] } else { &[] };
        let gate = Gate::run(&home, &self.policy(), &[learning, simulating, &options].concat()).await;
        let paths: Vec<_> =
            (0..).zip(&self.actions).map(|(at, action)| format!("/{}/{at}", action.area)).collect();
        for (action, path) in self.actions.iter().zip(&paths) {
            if action.is_answer_lost {
                origin.hangs_up(path);
            }
            // A site that turns a small request away unprocessed must get it all the same, and once.
            origin.resets(
                path,
                h2::Reason::REFUSED_STREAM,
                usize::from(action.size == 10 && action.tries != 2),
            );
            for attempt in 0..action.tries {
                // A retry by another worker of a suite is still a retry.
                let worker = self.has_workers.then(|| format!("worker {}", attempt % 2));
                let client = match &worker {
                    Some(worker) => gate.in_scope(worker, path).await,
                    None => gate.client(),
                };
                let client = client.via(if action.is_h2 { Via::H2 } else { Via::H1 });
                let request = with_key(action.request(&origin.url(path), attempt), &gate);
                if attempt == 0 && self.times_out(action) {
                    let go = origin.stalls(path);
                    let first = time_out(&home, &client, &origin, &request).await;
                    go.cancel();
                    super::becomes(&home, &first, "sent").await;
                } else {
                    client.send(&request).await;
                }
            }
        }
        let api = Api::new(&gate.env["WRITEGATE_URL"], &home.approver_token());
        let found = api.get("/v1/writes?q=127.0.0.1").await.data();
        let done = gate.finish().await;
        let (writes, seen) = (done.writes(), origin.seen());
        let ids = |writes: &[Value]| {
            let mut ids = Vec::from_iter(writes.iter().map(|write| write["id"].to_string()));
            ids.sort();
            ids
        };
        assert_eq!(ids(found["writes"].as_array().unwrap()), ids(&writes), "a search finds what is reported");
        let has_key =
            |seen: &Seen| seen.headers.get("authorization").is_some_and(|it| *it == format!("Bearer {KEY}"));
        assert!(seen.iter().all(|seen| has_key(seen) == self.has_credential) && !done.output().contains(KEY));
        for (action, path) in self.actions.iter().zip(&paths) {
            let is_its = |url: &str| url.split('?').next().unwrap().ends_with(path);
            let arrived = seen.iter().filter(|seen| is_its(&seen.path)).count();
            let listed: Vec<_> =
                writes.iter().filter(|write| is_its(write["url"].as_str().unwrap())).collect();
            if self.learns && action.is_handshake() && listed.is_empty() {
                says(&home.read("learnt.toml"), "protocol = \"json\"");
                continue;
            }
            if self.is_read(action) {
                assert!(arrived >= action.tries && listed.is_empty(), "a read was held back: {action:?}");
                continue;
            }
            let goes_once = (action.is_answer_lost && !action.is_handshake()) || self.times_out(action);
            let expected = match (self.lets_go(action), goes_once) {
                (false, _) => 0,
                (true, true) => 1,
                (true, false) => action.tries,
            };
            let is_in_scope = |write: &&Value| write["mark"] == **path && write["scope"].is_string();
            assert!(listed.iter().all(|write| is_in_scope(write) == self.has_workers), "{listed:#?}");
            let left =
                listed.iter().filter(|write| write["state"] == "sent" || write["state"] == "unknown").count();
            assert_eq!(
                (arrived, left, listed.len()),
                (expected, expected, action.tries),
                "arrived, left, listed: {action:?}"
            );
        }
        assert_eq!(
            counted_in(done.json()["summary"].as_str().unwrap()),
            writes.len(),
            "{}",
            done.json()["summary"]
        );
        let is_stopped = |write: &Value| {
            write["state"] != "sent" && write["state"] != "replayed" && write["channel"] != "socket"
        };
        done.exits(if writes.iter().any(is_stopped) { 3 } else { 0 });
        if self.mode == "rehearse" {
            home.write("plan.json", done.json().to_string());
            self.commit(&origin, &home, &paths, &writes).await;
        }
        if self.makes_up && self.mode == "ask" {
            self.stage(&origin, &paths).await;
        }
    }

    async fn stage(&self, origin: &Origin, paths: &[String]) {
        let daemon = Daemon::new().await;
        let session = daemon.open_with(&self.policy(), &["--no-browser", "--mode", "ask", "--stage"]).await;
        let (recording, mut staged) = (Self { mode: "record", ..self.clone() }, Vec::new());
        origin.take();
        for (action, path) in self.actions.iter().zip(paths) {
            if !(self.is_read(action) || action.is_handshake() || self.lets_go(action)) {
                let request = action.request(&origin.url(path), 0);
                session.client().via(if action.is_h2 { Via::H2 } else { Via::H1 }).send(&request).await;
                staged.extend(recording.lets_go(action).then_some((request, action.is_answer_lost)));
            }
        }
        origin.saw_nothing();
        daemon.api().post(&session.path("/approve"), Value::Null).await.data();
        let report = daemon.api().post(&session.path("/close"), json!({})).await.data();
        staged.truncate(staged.iter().position(|(_, is_lost)| *is_lost).map_or(usize::MAX, |at| at + 1));
        let sent =
            staged.iter().map(|(it, _)| (it.url.path_and_query().unwrap().to_string(), it.body.len() as u64));
        assert_eq!(
            Vec::from_iter(origin.take().into_iter().map(|seen| (seen.path, seen.size))),
            Vec::from_iter(sent)
        );
        let count = |list: &str| report["job"][list].as_array().unwrap().len();
        assert_eq!(count("applied") + count("failed"), staged.len());
        assert_eq!(
            counted_in(report["summary"].as_str().unwrap()),
            report["writes"].as_array().unwrap().len()
        );
    }

    /// Each point goes once, however often it is tried, and never with another header.
    async fn commit(&self, origin: &Origin, home: &Home, paths: &[String], rehearsed: &[Value]) {
        let gate =
            super::asking(home, &self.policy(), &["--commit", "plan.json", "--ask-timeout", "0"]).await;
        let unplanned = Self { mode: "ask", ..self.clone() };
        for (action, path) in self.actions.iter().zip(paths) {
            if self.is_read(action) || action.is_handshake() || unplanned.lets_go(action) {
                continue;
            }
            origin.take();
            let client = gate.client().via(if action.is_h2 { Via::H2 } else { Via::H1 });
            let request = |attempt| with_key(action.request(&origin.url(path), attempt), &gate);
            client.send(&request(0).header("x-tenant", "other")).await;
            assert!(origin.take().is_empty(), "it went with another header: {action:?}");
            for attempt in (0..action.tries).chain(0..action.tries) {
                client.send(&request(attempt)).await;
            }
            let is_a_point = |write: &&Value| {
                let is_its = write["url"].as_str().unwrap().split('?').next().unwrap().ends_with(path);
                is_its && write["retry_of"].is_null() && write["reason"] != "deny_rule"
            };
            let points = rehearsed.iter().filter(is_a_point).count();
            let expected = if action.is_answer_lost { points.min(1) } else { points };
            assert_eq!(origin.take().len(), expected, "{action:?}");
        }
    }
}

/// With the run's placeholder, if it has one.
fn with_key(request: Request, gate: &Gate) -> Request {
    gate.env
        .get("KEY")
        .into_iter()
        .fold(request, |request, key| request.header("authorization", format!("Bearer {key}")))
}

/// How many writes a summary accounts for.
fn counted_in(summary: &str) -> usize {
    let count = |part: &str| match part.split(' ').next().unwrap() {
        "would" | "sent" => 1,
        number => number.parse().unwrap_or(0),
    };
    summary.split("; ").map(count).sum()
}

proptest! {
    #![proptest_config(Config {
        cases: 24,
        max_shrink_iters: 0,
        rng_seed: RngSeed::Fixed(14),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn no_write_gets_past_none_is_sent_twice_and_the_report_is_true(case in case()) {
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(case.run());
    }
}

//! A client that gives up on a slow site and tries again does not pay twice.

use tokio::{net::TcpListener, task::JoinHandle};
use tokio_util::sync::CancellationToken;

use super::{Held, asking, becomes, in_state, told};
use crate::support::*;

type Waiting = JoinHandle<hyper::Result<Reply>>;

async fn start(client: &Client, request: &Request) -> Waiting {
    client.open(&request.url.to_string()).await.start(request.clone(), body::full(request.body.clone()))
}

async fn answer(waiting: Waiting) -> Reply {
    within("an answer", waiting).await.unwrap().unwrap()
}

/// The client leaves, and the gate notices. Gives the id of its write.
async fn leave(home: &Home, waiting: Waiting) -> String {
    waiting.abort();
    let sql = "SELECT id FROM writes WHERE state = 'sending' AND unanswered IS NOT NULL ORDER BY rowid DESC";
    until("the gate to see a client leave", || home.ledger().query_row(sql, [], |row| row.get(0)).ok()).await
}

async fn reaches(origin: &Origin, request: &Request) {
    let is_it =
        |seen: &Seen| seen.path.split('?').next() == Some(request.url.path()) && seen.whole == Some(true);
    origin.sees("the first try", is_it).await;
}

/// Sends a write to a path that stalls, and gives up on it once it is there. Gives its id.
pub async fn time_out(home: &Home, client: &Client, origin: &Origin, request: &Request) -> String {
    let waiting = start(client, request).await;
    reaches(origin, request).await;
    leave(home, waiting).await
}

/// A site whose `/pay` answers once the token is cancelled.
async fn slow_site() -> (Origin, Request, CancellationToken) {
    let origin = Origin::new(Wire::Both).await;
    let (pay, go) = (post(origin.url("/pay")).form("sum=5"), origin.stalls("/pay"));
    (origin, pay, go)
}

fn replay_of(first: &str) -> Value {
    json!({"state": "replayed", "reason": "twin", "twin_of": first, "retry_of": first})
}

#[tokio::test]
async fn a_retry_gets_the_answer_that_its_first_try_missed_and_the_next_write_is_meant() {
    for (via, is_answer_first) in [(Via::H1, false), (Via::H1, true), (Via::H2, false), (Via::H2, true)] {
        let ((origin, pay, go), home) = (slow_site().await, Home::new());
        let gate = Gate::start(&home, "record", "").await;
        let client = gate.client().via(via);
        let first = time_out(&home, &client, &origin, &pay).await;
        if is_answer_first {
            go.cancel();
            becomes(&home, &first, "sent").await;
        }

        let retry = start(&client, &pay).await;
        client.send(&get(origin.url("/"))).await.ok();
        go.cancel();

        answer(retry).await.ok();
        assert_eq!(origin.lines(), ["POST /pay", "GET /"]);
        origin.take();
        arrives(&client, &origin, &[pay]).await;
        let writes = json!([{"state": "sent"}, replay_of(&first), {"state": "sent", "retry_of": null}]);
        has(
            &gate.finish().await.exits(0).json(),
            json!({"writes": writes, "summary": "2 writes sent; 1 retry"}),
        );
    }
}

#[tokio::test]
async fn curl_pays_once_however_often_it_times_out() {
    for (wire, version) in [(Wire::Plain, "--http1.1"), (Wire::Both, "--http2")] {
        let (origin, home) = (Origin::new(wire).await, Home::new());
        let go = origin.stalls("/pay");
        let curl =
            format!("curl -s {version} -m 1 --retry 2 --retry-delay 1 -d sum=5 {}; true", origin.url("/pay"));
        let mut direct = tokio::process::Command::new("sh");
        direct.args(["-c", &curl]).env("no_proxy", "*").env("CURL_CA_BUNDLE", home.path("origins.pem"));
        direct.output().await.unwrap();
        assert_eq!(origin.take().len(), 3);
        let policy = home.policy("");
        let options = ["--mode", "record", "--json", "--proxy-env", "--policy", &policy, "--do", &curl];

        let run = home.spawn(&[&["run", "--no-browser"], &options[..]].concat());
        origin.sees("the first try", |_| true).await;
        until("curl to give up", || (in_state(&home, "abandoned").len() == 2).then_some(())).await;
        go.cancel();

        let done = run.finish().await;
        origin.only();
        let gone = json!({"state": "abandoned", "reason": "retry_gone", "retry_of": done.writes()[0]["id"]});
        let writes = json!([{"state": "sent"}, gone, gone]);
        has(&done.exits(0).json(), json!({"writes": writes, "summary": "1 write sent; 2 retries"}));
        assert_eq!(told(&home, &["pending"]).await, json!([]));
        home.write("plan.json", done.json().to_string());
        let again = asking(&home, "", &["--commit", "plan.json", "--ask-timeout", "0"]).await;
        again.send(&post(origin.url("/pay")).form("sum=5")).await;
        has(&again.finish().await.json()["commit"], json!({"points": []}));
        origin.saw_nothing();
    }
}

#[tokio::test]
async fn curl_pays_once_if_the_answer_comes_in_its_pause_between_tries() {
    for milliseconds in [1500, 3500] {
        let (origin, home) = (Origin::new(Wire::Both).await, Home::new());
        origin.on("/pay", move |_| async move {
            tokio::time::sleep(std::time::Duration::from_millis(milliseconds)).await;
            Ok(response(200, &[], body::full("paid")))
        });
        let curl = format!("curl -s --http2 -m 1 --retry 2 -d sum=5 {}; true", origin.url("/pay"));
        let (policy, run) = (home.policy(""), ["run", "--no-browser", "--mode", "record", "--proxy-env"]);

        home.run(&[&run[..], &["--policy", &policy, "--do", &curl]].concat()).await.exits(0);

        origin.only();
    }
}

#[tokio::test]
async fn the_answer_goes_only_to_the_very_same_request_in_the_same_session() {
    let ((origin, _, go), home) = (slow_site().await, Home::new());
    let pay = |body: &str| post(origin.url("/pay")).form(body);
    let own = pay("sum=5&to=ann");
    let (gate, other) = (Gate::start(&home, "record", "").await, Gate::start(&home, "record", "").await);
    let first = time_out(&home, &gate.client(), &origin, &own).await;
    go.cancel();

    let mut refusals = vec![other.send(&own).await, gate.send(&pay("to=ann&sum=5")).await];
    for name in ["cookie", "authorization", "idempotency-key"] {
        refusals.push(gate.send(&own.clone().header(name, "of=bob")).await);
    }

    for refusal in refusals {
        refusal.refused(403, "twin");
        says(refusal.text(), &format!("its first try, {first}, was sent, and the site answered 200"));
    }
    origin.only();
    arrives(&gate.client(), &origin, &[pay("sum=6&to=ann")]).await;
    gate.send(&own).await.ok();
    origin.saw_nothing();
}

#[tokio::test]
async fn a_large_retry_is_read_whole_and_told_from_another_large_write() {
    let ((origin, _, go), home) = (slow_site().await, Home::new());
    let ending_in = |last| {
        post(origin.url("/pay")).body("application/octet-stream", [vec![7; 3 << 20], vec![last]].concat())
    };
    let gate = Gate::start(&home, "record", "").await;
    time_out(&home, &gate.client(), &origin, &ending_in(1)).await;
    origin.only();
    go.cancel();

    arrives(&gate.client(), &origin, &[ending_in(2)]).await;
    gate.send(&ending_in(1)).await.ok();

    origin.saw_nothing();
}

#[tokio::test]
async fn a_retry_is_refused_if_the_answer_is_lost() {
    let ((origin, pay, go), home) = (slow_site().await, Home::new());
    let lost = go.clone();
    origin.on("/pay", move |request| {
        let lost = lost.clone();
        async move {
            body::drain(request.into_body()).await?;
            lost.cancelled().await;
            Err(std::io::Error::other("hung up"))
        }
    });
    let gate = Gate::start(&home, "record", "").await;
    time_out(&home, &gate.client(), &origin, &pay).await;

    let retry = start(&gate.client(), &pay).await;
    go.cancel();

    answer(retry).await.refused(403, "twin_of_unknown");
    origin.only();
}

#[tokio::test]
async fn a_retry_goes_if_its_first_try_never_left() {
    let (site, home) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), Home::new());
    let pay = post(format!("https://{}/pay", site.local_addr().unwrap())).form("sum=5");
    let gate = Gate::start(&home, "record", "").await;
    let waiting = start(&gate.client(), &pay).await;
    let _question = within("the gate to ask which HTTP the site speaks", site.accept()).await.unwrap();
    let handshake = within("the first try to connect", site.accept()).await.unwrap();
    leave(&home, waiting).await;

    let retry = start(&gate.client(), &pay).await;
    drop(handshake);

    drop((within("the retry to connect", site.accept()).await.unwrap(), site));
    answer(retry).await.failed("origin_unreachable");
    let unsent = json!({"state": "not_sent", "retry_of": null});
    has(&gate.finish().await.json()["writes"], json!([unsent, unsent]));
}

#[tokio::test]
async fn equal_writes_whose_clients_wait_are_both_sent() {
    let (origin, pay, go) = slow_site().await;
    let gate = Gate::start(&Home::new(), "record", "").await;

    let both = [start(&gate.client(), &pay).await, start(&gate.client(), &pay).await];

    until("both to arrive", || (origin.seen().len() == 2).then_some(())).await;
    go.cancel();
    for waiting in both {
        answer(waiting).await.ok();
    }
}

#[tokio::test]
async fn a_sign_in_and_noise_are_sent_again() {
    for section in ["sign_in", "noise"] {
        let ((origin, pay, go), home) = (slow_site().await, Home::new());
        let gate = Gate::start(&home, "record", &rule(section, "path = '/pay'")).await;
        let first = start(&gate.client(), &pay).await;
        reaches(&origin, &pay).await;
        first.abort();

        let retry = start(&gate.client(), &pay).await;

        until("the retry to arrive", || (origin.seen().len() == 2).then_some(())).await;
        go.cancel();
        answer(retry).await.ok();
    }
}

#[tokio::test]
async fn it_holds_for_an_allow_rule_an_approval_and_a_commit_point() {
    for way in ["allow_rule", "approved", "plan"] {
        let ((origin, pay, go), home) = (slow_site().await, Home::new());
        let gate = match way {
            "allow_rule" => asking(&home, &rule("allow", "path = '/pay'"), &[]).await,
            "approved" => asking(&home, "", &[]).await,
            _ => {
                // The plan has a second point, which the retry must not use.
                let rehearsal = Gate::start(&home, "rehearse", "").await;
                for key in ["1", "2"] {
                    rehearsal.send(&pay.clone().header("idempotency-key", key)).await;
                }
                home.write("plan.json", rehearsal.finish().await.json().to_string());
                asking(&home, "", &["--commit", "plan.json"]).await
            }
        };
        let first = if way == "approved" {
            let held = Held::new(&home, &gate.client(), &pay).await;
            told(&home, &["approve", &held.id]).await;
            reaches(&origin, &pay).await;
            leave(&home, held.client).await
        } else {
            time_out(&home, &gate.client(), &origin, &pay).await
        };

        let retry = start(&gate.client(), &pay).await;
        go.cancel();

        answer(retry).await.ok();
        origin.only();
        has(
            &gate.finish().await.json()["writes"],
            json!([{"state": "sent", "reason": way}, replay_of(&first)]),
        );
    }
}

#[cfg(unix)]
#[tokio::test]
async fn another_host_of_a_fleet_refuses_the_retry() {
    for shares_its_key in [true, false] {
        let (database, (origin, pay, go)) = (Postgres::new().await, slow_site().await);
        let (here, there) = (database.home(), database.home());
        let gate = Gate::start(&here, "record", "").await;
        if shares_its_key {
            told(&there, &["pending"]).await;
            there.write("home/keys/digest.key", here.read("home/keys/digest.key"));
        }
        let other = Gate::start(&there, "record", "").await;
        let first = start(&gate.client(), &pay).await;
        reaches(&origin, &pay).await;
        first.abort();
        let marked = || database.query("SELECT count(unanswered) FROM writes");
        until("the gate to see a client leave", || (marked() == "1").then_some(())).await;

        let retry = start(&other.client(), &pay).await;
        go.cancel();

        let refusal = answer(retry).await;
        refusal.refused(403, "twin");
        says(refusal.text(), "was sent, and the site answered 200");
        gate.send(&pay).await.ok();
        origin.only();
        arrives(&gate.client(), &origin, &[pay]).await;
    }
}

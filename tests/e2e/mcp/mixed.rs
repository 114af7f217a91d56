//! Mixed tool calls through every feature at once, judged by the server's own log: each call that it began is a read by
//! the policy or is on record as having left, and none is made again unless the gate has a reason to allow it.

use proptest::{
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed},
};

use super::*;
use crate::support::*;

#[derive(Clone, Debug)]
struct Case {
    mode: &'static str,
    client: Era,
    server: Era,
    is_over_http: bool,
    is_shared: bool,
    has_reads_rule: bool,
    retries_errors: bool,
    /// Each is made twice in a row.
    tools: Vec<&'static str>,
}

fn case() -> impl Strategy<Value = Case> {
    let (mode, era) = (select(&["rehearse", "record", "record", "ask"][..]), || select(&Era::BOTH[..]));
    let tools = select(&["read", "write", "fail", "refuse", "asks", "cut", "crash"][..]);
    (mode, era(), era(), any::<[bool; 4]>(), prop::collection::vec(tools, 4..8)).prop_map(
        |(mode, client, server, [is_over_http, is_shared, has_reads_rule, retries_errors], tools)| Case {
            mode,
            client,
            server,
            is_over_http,
            is_shared,
            has_reads_rule,
            retries_errors,
            tools,
        },
    )
}

impl Case {
    fn policy(&self) -> String {
        let reads = if self.has_reads_rule { READS } else { "" };
        format!("{reads}[[writes]]\ntool = 'fail'\nretry_errors = {}", self.retries_errors)
    }

    /// How often the server begins a call that is made twice, and how many of those are on record as having left.
    fn expected(&self, tool: &str) -> (usize, usize) {
        match tool {
            "read" if self.has_reads_rule => (2, 0),
            _ if self.mode == "rehearse" => (0, 0),
            "refuse" => (2, 0),
            "read" => (2, 2),
            "fail" if self.retries_errors => (2, 2),
            _ => (1, 1),
        }
    }

    async fn run(&self) {
        let mut rig = Rig::speaking(self.server);
        let database = if self.is_shared { Some(Postgres::new().await) } else { None };
        rig.home = database.as_ref().map_or(rig.home, Postgres::home);
        let (policy, mut listener) = (self.policy(), None);
        let client = match self.is_over_http {
            true => {
                listener.insert(rig.listen(self.mode, &policy, NAMED).await).client(self.client, "ann").await
            }
            false => rig.spawn(self.client, self.mode, &policy, NAMED).greeted().await,
        };
        for (at, &tool) in self.tools.iter().enumerate() {
            let asks = if self.server == Era::Modern { "rounds" } else { "question" };
            let name = if tool == "asks" { asks } else { tool };
            let arguments = json!({
                "at": at, "text": "saved 😀", "code": -32602, "message": "Bad", "method": "roots/list", "params": {},
            });
            let call = async || client.call_answering(name, arguments.clone(), json!({"roots": []})).await.0;
            for _ in 0..2 {
                let answer = call().await;
                if answer.mark()["state"] == "held" {
                    rig.told(&["approve", answer.id()]).await;
                    call().await;
                }
            }
        }
        let (heard, events) = (rig.heard("tools/call"), rig.events().await);
        for (at, tool) in self.tools.iter().enumerate() {
            let params = heard.iter().map(|call| &call["params"]);
            let begun =
                params.filter(|it| it["arguments"]["at"] == at && it["requestState"].is_null()).count();
            let is_its =
                |it: &&Value| it["body"]["text"].as_str().unwrap().contains(&format!("\"at\":{at},"));
            let left =
                events.iter().filter(is_its).filter(|it| it["state"] == "sent" || it["state"] == "unknown");
            assert_eq!((begun, left.count()), self.expected(tool), "call {at}, of {tool}");
        }
        assert_eq!(rig.receipts().await.len(), events.len());
    }
}

proptest! {
    #![proptest_config(Config {
        cases: 12,
        max_shrink_iters: 0,
        rng_seed: RngSeed::Fixed(22),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn no_call_gets_past_none_runs_twice_and_the_record_is_true(case in case()) {
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(case.run());
    }
}

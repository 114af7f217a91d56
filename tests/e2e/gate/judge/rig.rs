//! A home, a site and a mock provider.

use super::Model;
use crate::support::*;

/// Neither it nor its variable looks like a secret, so only `key_env` can be why it is kept back.
pub const KEY: &str = "plain-words-of-the-mock";

pub struct Rig {
    pub home: Home,
    pub site: Origin,
    pub model: Model,
}

impl Rig {
    pub async fn uncalibrated(format: &'static str) -> Self {
        let (site, model) = (Origin::new(Wire::Plain).await, Model::new(format, Wire::Plain).await);
        Self { home: Home::new().with("MOCK_PASS", KEY), site, model }
    }

    pub async fn new() -> Self {
        Self::speaking("openai-decisions").await
    }

    /// Calibrated to a threshold of 0.8.
    pub async fn speaking(format: &'static str) -> Self {
        Self::uncalibrated(format).await.calibrated().await
    }

    pub async fn calibrated(self) -> Self {
        let (harmless, risky): (Vec<_>, Vec<_>) = ((1..=10).collect(), (80..90).collect());
        self.cases([&harmless, &risky, &harmless, &risky]);
        self.calibrate("0.3", &[]).await.exits(0);
        self.model.origin.take();
        self
    }

    /// Writes cases that the mock scores so, in percent: `allow` and `ask` of dev, then of test.
    pub fn cases(&self, scores: [&[u8]; 4]) {
        let groups = [("dev", "allow"), ("dev", "ask"), ("test", "allow"), ("test", "ask")];
        let mut lines = String::new();
        for ((split, label), scores) in groups.into_iter().zip(scores) {
            for score in scores {
                let url = format!("https://shop.test/{split}/{}", lines.len());
                let headers = json!({"content-type": "application/x-www-form-urlencoded"});
                let body = format!("title=risk-{score:02}");
                let request = json!({"method": "POST", "url": url, "headers": headers, "body": body});
                lines +=
                    &json!({"split": split, "label": label, "task": "Tidy", "request": request}).to_string();
                lines.push('\n');
            }
        }
        self.home.write("cases.jsonl", lines);
    }

    pub async fn calibrate(&self, rate: &str, options: &[&str]) -> Done {
        let ours = ["calibrate", "--data", "cases.jsonl", "--out", "judge.json", "--rate", rate];
        self.command(&[&ours, options].concat()).await
    }

    /// `writegate judge ARGUMENTS`, with the mock's policy.
    pub async fn command(&self, arguments: &[&str]) -> Done {
        let policy = self.home.policy(&self.rules(""));
        self.home.run(&[&["judge"], arguments, &["--policy", &policy]].concat()).await
    }

    /// The mock's `[judge]`, and then `more`: keys of that table, or rules.
    pub fn rules(&self, more: &str) -> String {
        format!("[judge]\n{}calibration = 'judge.json'\n{more}\n", self.model.keys())
    }

    /// A gate with nobody to ask, so that what would be held comes back at once.
    pub async fn gate(&self, more: &str) -> Gate {
        self.gate_with(&self.rules(more), &["--ask-timeout", "0"]).await
    }

    pub async fn gate_with(&self, rules: &str, options: &[&str]) -> Gate {
        let ours = ["--mode", "auto", "--keep-going", "--json", "--do", WAIT];
        Gate::run(&self.home, rules, &[&ours, options].concat()).await
    }

    /// A write that the mock clears.
    pub fn save(&self) -> Request {
        post(self.site.url("/save")).form("title=New")
    }

    pub fn risky(&self) -> Request {
        post(self.site.url("/save")).form("title=risk-90")
    }

    /// The write is put to the model once, and arrives once. Gives the call.
    pub async fn clears(&self, gate: &Gate, write: &Request) -> Value {
        arrives(&gate.client(), &self.site, std::slice::from_ref(write)).await;
        self.model.call()
    }

    /// A whole run, which clears `save`. A gate that was killed could leave that write unknown.
    pub async fn clears_under(&self, rules: &str) {
        let gate = self.gate_with(rules, &["--ask-timeout", "0"]).await;
        self.clears(&gate, &self.save()).await;
        gate.finish().await.exits(0);
    }

    /// The write arrives with no gate, and not through this one, which has nobody to ask.
    pub async fn stops(&self, gate: &Gate, write: &Request) {
        blocked(&gate.client(), &self.site, "nobody_to_ask", std::slice::from_ref(write)).await;
    }

    /// The one write that waits for a person, once there is one.
    pub async fn held(&self) -> Value {
        until("a hold", || self.home.ledger_states().contains(&"held".into()).then_some(())).await;
        self.home.run(&["pending", "--json"]).await.exits(0).json()[0].clone()
    }

    /// Sends a write, which must be held, and has a person `approve` or `deny` it. Gives it as it was held.
    pub async fn asks(&self, client: &Client, write: &Request, answer: &str) -> Value {
        let person = async {
            let held = self.held().await;
            self.site.saw_nothing();
            self.home.run(&[answer, held["id"].as_str().unwrap()]).await.exits(0);
            held
        };
        let (_, held) = tokio::join!(client.send(write), person);
        assert_eq!(self.site.take().len(), usize::from(answer == "approve"));
        held
    }
}

/// Ends a run, and gives the judge's outcome for each write.
pub async fn outcomes(gate: Gate) -> Value {
    gate.finish().await.writes().iter().map(|write| write["judge"]["outcome"].clone()).collect()
}

#[track_caller]
pub fn near(actual: &Value, expected: f64) {
    assert!(actual.as_f64().is_some_and(|it| (it - expected).abs() < 1e-3), "{actual} is not {expected}");
}

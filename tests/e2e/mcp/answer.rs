//! The result of a tool call.

use crate::support::*;

#[derive(Debug)]
pub struct Answer(pub Value);

impl Answer {
    pub fn text(&self) -> String {
        let blocks = self.0["content"].as_array().unwrap().iter();
        blocks.filter_map(|block| block["text"].as_str()).collect::<Vec<_>>().join("\n")
    }

    pub fn mark(&self) -> &Value {
        &self.0["_meta"]["writegate"]
    }

    #[track_caller]
    pub fn id(&self) -> &str {
        self.mark()["id"].as_str().unwrap_or_else(|| panic!("no id in {:#}", self.0))
    }

    pub fn is_fresh(&self) -> bool {
        self.0["isError"] != true && self.mark()["state"] != "replayed"
    }

    /// Asserts that the server has just run it.
    #[track_caller]
    pub fn ran(self) -> Self {
        assert!(self.is_fresh(), "{:#}", self.0);
        self
    }

    #[track_caller]
    pub fn replays(&self, first: &Self) {
        has(&self.0, json!({"_meta": {"writegate": {"state": "replayed", "reason": "twin"}}}));
        assert_ne!(self.0["isError"], true);
        let (note, content) = self.0["content"].as_array().unwrap().split_last().unwrap();
        says(note["text"].as_str().unwrap(), "not run again");
        let is_same = first.0["content"] == json!(content)
            && self.0["structuredContent"] == first.0["structuredContent"];
        assert!(is_same, "{:.500} is not {:.500}", self.text(), first.text());
    }

    /// Asserts that this is the gate's own answer, in words too.
    #[track_caller]
    pub fn is(self, state: &str, reason: &str) -> Self {
        has(&self.0, json!({"isError": true, "_meta": {"writegate": {"state": state, "reason": reason}}}));
        assert!(self.text().split(' ').count() > 5, "{:#}", self.0);
        self
    }

    #[track_caller]
    pub fn blocked(self, reason: &str) -> Self {
        self.is("blocked", reason)
    }

    /// Asserts that it waits for a person, and gives its id.
    #[track_caller]
    pub fn held(self) -> String {
        self.is("held", "approval_required").id().into()
    }
}

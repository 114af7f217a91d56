//! Evidence that a request is a page's own housekeeping. Such a rule sends nothing, but a wrong one
//! would hide a real write among the noise.

use super::{Case, Guess};
use crate::{
    model::Trigger,
    policy::{
        signs,
        vocabulary::{self, among},
    },
    redact::words,
};

/// What a page stores of its own state as it loads.
const PAGE_STATE: &[&str] =
    &["layout", "preferences", "prefs", "settings", "state", "workspace", "workspaces"];

impl Case<'_> {
    pub(super) fn noise(&self) -> Option<Guess> {
        let trigger = self.write.source.trigger;
        let is_unasked = self.is_unasked();
        let prove = |evidence: String| self.prove(self.narrow("noise"), evidence);
        match signs::noise_word(&self.request) {
            Some((word, is_plain)) if is_plain || (word == "ping" && trigger != Some(Trigger::Gesture)) => {
                return prove(format!("The word \"{word}\" names analytics, a heartbeat or the like."));
            }
            Some((word, _)) if is_unasked => {
                return prove(format!(
                    "No gesture caused it, and the word \"{word}\" names a page's own records."
                ));
            }
            _ if !is_unasked || self.speaks_of_change() => return None,
            _ => {}
        }
        let places = self.places();
        let state =
            places.iter().rev().take(2).flat_map(|place| words(place)).find(|word| among(PAGE_STATE, word));
        match state.filter(|_| trigger == Some(Trigger::Load)) {
            Some(word) => {
                prove(format!("The page sent it as it loaded, and the word \"{word}\" names its own state."))
            }
            None => Some(prove("No gesture caused it.".into())?.doubted_if(true)),
        }
    }

    fn speaks_of_change(&self) -> bool {
        let changes =
            |name: &str| vocabulary::change_in(name).is_some() || name.to_lowercase().contains("autosave");
        self.places().iter().any(|place| changes(place)) || !signs::shows_no_change(&self.request, false)
    }
}

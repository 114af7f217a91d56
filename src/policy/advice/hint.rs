//! The rule that a blocked write's record offers, where the write looks harmless.

use super::{Guess, RuleKind};
use crate::model::{Hint, Reason, Trigger, Write};

impl Hint {
    /// `None` for a write that a rule or a list of hosts refused, since that was on purpose. A hint may
    /// be pasted unread, so a doubtful guess gives one only if its rule sends no request.
    pub fn for_write(write: &Write) -> Option<Self> {
        let by_default = matches!(write.reason, Reason::Rehearse | Reason::SocketRefused);
        let guess = by_default.then(|| Guess::of(write))??;
        (guess.is_confident || matches!(guess.kind(), RuleKind::Noise | RuleKind::Sockets))
            .then(|| guess.hint())
    }

    pub fn kind(&self) -> RuleKind {
        RuleKind::of(&self.rule)
    }
}

impl Write {
    /// Whether a page made it by itself, and nothing in it speaks of a change. It may still be work.
    pub fn is_background(&self) -> bool {
        matches!(self.source.trigger, Some(Trigger::Load | Trigger::Idle))
            && self.hint.as_ref().is_some_and(|hint| hint.kind() == RuleKind::Noise)
    }
}

//! Guesses whether a recorded write is really a read, a sign-in, noise or a socket, and drafts the narrow
//! rule that would say so.

mod calls;
mod noise;
mod read;
mod sign_in;

use super::{
    Replay, apps,
    draft::{Draft, literal},
};
use crate::{
    model::{Call, Channel, Hint, Kind, Trigger, Write},
    policy::{Link, Request, signs, vocabulary},
};

#[derive(Clone, Copy, PartialEq)]
pub enum RuleKind {
    Reads,
    SignIn,
    Noise,
    Sockets,
}

impl RuleKind {
    pub fn of(rule: &str) -> Self {
        match rule.lines().next() {
            Some("[[sign_in]]") => Self::SignIn,
            Some("[[noise]]") => Self::Noise,
            Some("[[sockets]]") => Self::Sockets,
            _ => Self::Reads,
        }
    }
}

#[derive(Clone)]
pub struct Guess {
    /// The reasons for the guess, in whole sentences.
    pub evidence: String,
    /// The rule as TOML. It has been tried on the request.
    pub rule: String,
    /// Whether the evidence leaves little doubt.
    pub is_confident: bool,
}

impl Guess {
    /// `None` if a rule has decided the write, or it looks real.
    pub fn of(write: &Write) -> Option<Self> {
        let is_noise_by_name = write.kind == Kind::Noise && write.source.trigger.is_some();
        if write.rule.is_some() || !(write.kind == Kind::Work || is_noise_by_name) {
            return None;
        }
        let replay = Replay::of(write).ok()?;
        let case = Case { write, replay: &replay, request: replay.request() };
        let general = match write.channel {
            Channel::Http if is_noise_by_name => return case.noise().filter(|guess| guess.is_confident),
            Channel::Http => case.http(),
            Channel::Socket => case.socket(),
            Channel::Message => case.message(),
            Channel::Tool => return case.tool(write.call.as_ref()?),
            _ => None,
        };
        let by_app = apps::guess(write, &replay);
        // If an app's preset knows a request to be noise, a name that sounds like a read does not let it
        // through.
        let is_first = |guess: &Self| {
            let is_noise = by_app.as_ref().is_some_and(|known| known.kind() == RuleKind::Noise);
            guess.is_confident && !(is_noise && guess.kind() == RuleKind::Reads)
        };
        general.clone().filter(is_first).or(by_app).or(general)
    }

    /// The rule for a write that a person says is a read, or noise. The gate's own guess is used if it
    /// agrees.
    pub fn as_said(write: &Write, kind: RuleKind) -> Option<Self> {
        Self::of(write).filter(|guess| guess.kind() == kind).or_else(|| {
            let replay = Replay::of(write).ok().filter(|_| write.rule.is_none())?;
            let case = Case { write, replay: &replay, request: replay.request() };
            let draft = match (write.channel, kind, &write.call) {
                (Channel::Http, RuleKind::Reads, _) => case.narrow("reads").cautious(),
                (Channel::Http, RuleKind::Noise, _) => case.narrow("noise"),
                (_, RuleKind::Reads, Some(call)) => Draft::new("reads").with("tool", literal(&call.tool)),
                _ => return None,
            };
            case.prove(draft, "")
        })
    }

    pub fn kind(&self) -> RuleKind {
        RuleKind::of(&self.rule)
    }

    pub(super) fn hint(&self) -> Hint {
        let condition = match self.kind() {
            RuleKind::Reads => "If it changes nothing on the site",
            RuleKind::SignIn => "To let it pass",
            RuleKind::Noise => "To block it as no part of the work",
            RuleKind::Sockets => "To let it open",
        };
        Hint {
            why: format!("{} {condition}, add this to your policy", self.evidence),
            rule: self.rule.clone(),
        }
    }

    fn doubted_if(self, is_doubtful: bool) -> Self {
        Self { is_confident: self.is_confident && !is_doubtful, ..self }
    }
}

/// One recorded write, with its request rebuilt.
struct Case<'a> {
    write: &'a Write,
    replay: &'a Replay,
    request: Request<'a>,
}

impl Case<'_> {
    fn http(&self) -> Option<Guess> {
        if matches!(self.request.link(), Link::Writes(_)) {
            return None;
        }
        if let Some(verdict) = self.by_protocol() {
            return verdict;
        }
        let harmless = self.safe_method().or_else(|| self.sign_in()).or_else(|| self.read());
        harmless.or_else(|| self.noise())
    }

    fn tool(&self, call: &Call) -> Option<Guess> {
        (call.read_only_hint && !call.tool.contains(['*', '?', '['])).then_some(())?;
        self.prove(
            Draft::new("reads").with("tool", &*call.tool),
            "Its server says that this tool only reads.",
        )
    }

    /// A rule for the request's place and method, and for the action that its selectors name.
    fn narrow(&self, section: &str) -> Draft {
        let overrides = self.request.overrides(|_| false);
        let named =
            ["PUT", "PATCH", "DELETE"].into_iter().find(|method| overrides.may_be(|it| it == *method));
        let mut selectors = signs::selectors(&self.request);
        selectors.retain(|selector| selector.name != "_method");
        Draft::at(section, self.replay)
            .with("method", named.unwrap_or(self.request.action.method))
            .pinning(&selectors)
    }

    fn prove(&self, draft: Draft, evidence: impl Into<String>) -> Option<Guess> {
        Some(Guess { rule: draft.proved(self.replay)?, evidence: evidence.into(), is_confident: true })
    }

    fn places(&self) -> Vec<String> {
        vocabulary::places(self.request.action.path)
    }

    /// Whether the page sent it by itself, with no gesture of the user's.
    fn is_unasked(&self) -> bool {
        matches!(self.write.source.trigger, Some(Trigger::Load | Trigger::Idle))
    }

    /// The name of the control that was used, or nothing.
    fn control(&self) -> &str {
        self.write.source.control.as_deref().unwrap_or_default()
    }
}

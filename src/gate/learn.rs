//! Learns rules while requests wait. A rule applies only once it has been accepted: by an approver,
//! or beforehand for all that the gate is confident of.

use std::{collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;
use tokio::sync::watch;

use super::{Arrival, Gate, Payload, ruling::Ruling};
use crate::{
    body::budget,
    model::{Holder, Proposal, Reason, RuleAnswer, commented_rule, with_rule},
    policy::{
        Policy, Text,
        advice::{Guess, as_kind},
    },
};

/// Past this, requests are decided as if the session did not learn.
const MAX_PROPOSALS: usize = 200;

pub struct Learner {
    /// The file that the rules go to, as it stands.
    file: Mutex<Text>,
    /// The values of the variables that the file names.
    secrets: BTreeMap<String, String>,
    accepts_likely: bool,
    digest_key: [u8; 32],
    answered: watch::Sender<()>,
}

#[derive(Debug, thiserror::Error)]
pub enum AnswerError {
    #[error("this session has no open proposal {0}")]
    NotOpen(usize),
    #[error("that answer does not make a valid rule: {0}")]
    Invalid(String),
}

impl Learner {
    pub fn new(
        file: Text,
        secrets: BTreeMap<String, String>,
        accepts_likely: bool,
        digest_key: [u8; 32],
    ) -> Self {
        Self {
            file: Mutex::new(file),
            secrets,
            accepts_likely,
            digest_key,
            answered: watch::Sender::default(),
        }
    }

    fn compile(&self, file: &Text, rule: &str) -> Result<(Text, Policy), String> {
        let text = Text { name: file.name.clone(), text: with_rule(&file.text, rule) };
        let policy = Policy::compile(&text, &|name| self.secrets.get(name).cloned());
        Ok((text, policy.map_err(|error| error.cause)?))
    }
}

impl Gate {
    /// Proposes a rule for a payload that no rule has decided, waits for the answer, and decides again.
    pub(super) async fn learn_from<P: Payload>(
        self: &Arc<Self>,
        arrival: Arrival,
        payload: P,
        ruling: Ruling,
        gone: impl Future<Output = ()>,
    ) -> (Arrival, P, Ruling) {
        use Reason::{Ask, Noise, Record, Rehearse, SocketRefused};
        let is_undecided =
            matches!(ruling.decision().reason, Rehearse | SocketRefused | Ask | Record | Noise)
                && ruling.decision().rule.is_none();
        let Some(learner) = self.config.learner.as_ref().filter(|_| is_undecided && payload.is_whole())
        else {
            return (arrival, payload, ruling);
        };
        let (gate, mut answered) = (self.clone(), learner.answered.subscribe());
        let ((arrival, payload, mut ruling, number), _) = budget::offload(payload.size(), move || {
            let mut payload = payload;
            let number = gate.propose(&arrival, &mut payload, &ruling);
            (arrival, payload, ruling, number)
        })
        .await;
        if let Some(number) = number {
            let is_open = || self.session.edit(|record| record.proposals[number - 1].answer.is_none());
            tokio::select! {
                biased;
                () = async { while is_open() && answered.changed().await.is_ok() {} } => {}
                () = gone => return (arrival, payload, ruling),
                () = self.session.ended.cancelled() => {}
            }
        }
        // Another request may have taught the rule in the meantime.
        if !Arc::ptr_eq(&ruling.rules, &self.session.rules()) {
            ruling = self.rule_again(&payload, ruling);
        }
        (arrival, payload, ruling)
    }

    /// Returns the number of the proposal for it, which may be an earlier one.
    fn propose(
        self: &Arc<Self>,
        arrival: &Arrival,
        payload: &mut impl Payload,
        ruling: &Ruling,
    ) -> Option<usize> {
        let learner = self.config.learner.as_ref()?;
        let write = self.draft(arrival, payload, ruling).write;
        let is_asked = |guess: &Guess| match learner.accepts_likely {
            true => guess.is_confident,
            false => !self.config.ask_timeout.is_zero(),
        };
        let guess = Guess::of(&write).filter(is_asked)?;
        // The guess saw the masked request, and knows nothing of the floor or of other rules.
        let (_, policy) = learner.compile(&learner.file.lock(), &guess.rule).ok()?;
        let (now, then) = (self.session.rules(), self.session.rules().with_learnt(policy));
        let helps = payload
            .inspect(|request| now.decide(&request, Holder::Guard) != then.decide(&request, Holder::Guard));
        let (number, is_new) = self.session.edit(|record| {
            let (all, request) = (&mut record.proposals, write.request.place());
            if let Some(known) = all.iter().find(|known| known.rule == guess.rule) {
                return Some((known.number, false));
            }
            let number = Some(all.len() + 1).filter(|number| helps && *number <= MAX_PROPOSALS)?;
            all.push(Proposal {
                number,
                request,
                why: guess.evidence,
                rule: guess.rule,
                answer: None,
                learnt: None,
            });
            Some((number, true))
        })?;
        if is_new && learner.accepts_likely {
            let _ = self.answer_proposal(number, RuleAnswer::Accept);
        } else if is_new {
            let gate = self.clone();
            tokio::spawn(async move {
                gate.session.ended.run_until_cancelled(tokio::time::sleep(gate.config.ask_timeout)).await;
                let _ = gate.answer_proposal(number, RuleAnswer::Skip);
            });
        }
        Some(number)
    }

    /// The rule applies before any request that waits for it goes on.
    pub fn answer_proposal(&self, number: usize, answer: RuleAnswer) -> Result<Proposal, AnswerError> {
        let learner = self.config.learner.as_ref().ok_or(AnswerError::NotOpen(number))?;
        let mut file = learner.file.lock();
        let open = self.session.edit(|record| record.proposals.get(number.checked_sub(1)?).cloned());
        let mut proposal = open.filter(|it| it.answer.is_none()).ok_or(AnswerError::NotOpen(number))?;
        proposal.learnt = commented(&proposal, answer);
        if let Some(rule) = &proposal.learnt {
            let (text, policy) = learner.compile(&file, rule).map_err(AnswerError::Invalid)?;
            self.session.set_rules(self.session.rules().with_learnt(policy), &learner.digest_key);
            *file = text;
        }
        proposal.answer = Some(answer);
        self.session.edit(|record| record.proposals[number - 1] = proposal.clone());
        learner.answered.send_replace(());
        Ok(proposal)
    }
}

fn commented(Proposal { request, why, rule, .. }: &Proposal, answer: RuleAnswer) -> Option<String> {
    let (why, rule) = match answer {
        RuleAnswer::Accept => (why.as_str(), rule.clone()),
        RuleAnswer::Read => ("A person said that it only reads.", as_kind(rule, "reads")),
        RuleAnswer::Write => ("A person said that it is a write.", as_kind(rule, "writes")),
        RuleAnswer::Skip => return None,
    };
    Some(commented_rule(request, why, &rule))
}

//! Makes cases of what approvers have decided: an approval is `allow`, and a denial is `ask`.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::cases::{Case, Label, Split};
use crate::{
    model::{Channel, Reason, State, Write},
    service::{discovery, failure::Failure},
};

/// A case for each write that a person decided, oldest first, labelled with the final decision. Repeats are
/// left out, and so are writes that would never reach the judge. Where many writes were decided at once, only
/// the first with each signature is kept.
pub async fn cases() -> Result<Vec<Case>, Failure> {
    let gate = discovery::any().await?;
    let (mut never_judged, mut decided) = (HashSet::new(), HashMap::new());
    gate.lines("/v1/events", |write: Write| {
        if matches!(write.reason, Reason::AskRule | Reason::Protected) || write.channel == Channel::Socket {
            never_judged.insert(write.id.clone());
        }
        let label = match write.state {
            State::Approved => Label::Allow,
            // A denial with a `detail` only followed from the denial of another write.
            State::Denied if write.detail.is_none() => Label::Ask,
            _ => return true,
        };
        if !never_judged.contains(&write.id) {
            decided.insert(write.id.clone(), (write, label));
        }
        true
    })
    .await?;
    let mut decided: Vec<_> = decided.into_values().collect();
    decided.sort_by(|(a, _), (b, _)| (&a.time, a.seq).cmp(&(&b.time, b.seq)));
    let (mut tasks, mut kinds, mut seen, mut cases) =
        (HashMap::new(), HashSet::new(), HashSet::new(), Vec::new());
    for (write, label) in decided {
        if !tasks.contains_key(&write.session) {
            let session: Value = gate.get(&discovery::route("sessions", &write.session, "")).await?;
            tasks.insert(write.session.clone(), session["task"].as_str().map(str::to_owned));
        }
        let Some(case) = Case::of(&write, label, tasks[&write.session].clone()) else { continue };
        let is_first = write
            .bulk
            .clone()
            .is_none_or(|bulk| kinds.insert((bulk, write.request.signature.clone(), label)));
        if is_first && seen.insert(serde_json::to_string(&case).unwrap_or_default()) {
            cases.push(case);
        }
    }
    Ok(cases)
}

/// The dev split ends with the first two thirds of the denials, so the threshold is tested on what came after it.
pub fn split_by_time(cases: &mut [Case]) {
    let mut left = denials(cases) * 2 / 3;
    for case in cases {
        case.split = if left > 0 { Split::Dev } else { Split::Test };
        left -= usize::from(left > 0 && case.label == Label::Ask);
    }
}

pub fn denials(cases: &[Case]) -> usize {
    cases.iter().filter(|case| case.label == Label::Ask).count()
}

/// How many denials are needed in all, for `in_dev` of them to fall in the dev split.
pub fn denials_for(in_dev: usize) -> usize {
    (in_dev * 3).div_ceil(2)
}

//! Sends an approved job: in order, each write once, and none after one that has failed.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, atomic::Ordering::SeqCst},
};

use super::{Job, Turn};
use crate::{gate::Gate, ledger, model::State};

impl Gate {
    pub(super) async fn apply(
        self: &Arc<Self>,
        job: &Job,
        approved: &HashSet<String>,
    ) -> Result<(), ledger::Error> {
        let _applying = job.applying.begin();
        self.check_documents(approved).await;
        let (mut round, mut awaited) = (Vec::new(), HashMap::<_, Vec<_>>::new());
        for (order, step) in job.steps.lock().iter().filter(|(_, step)| approved.contains(&step.id)) {
            round.push(*order);
            step.needs
                .iter()
                .for_each(|(id, from)| awaited.entry(from.clone()).or_default().push(id.clone()));
        }
        let lacks_an_id = |source: &String| {
            let is_unknown = |id: &String| self.made_up_ids().is_none_or(|ids| ids.real(id).is_none());
            awaited.get(source).is_some_and(|ids| ids.iter().any(is_unknown))
        };
        if let Some(source) = awaited.keys().find(|source| !approved.contains(*source) && lacks_an_id(source))
        {
            return self.stop(job, format!("it needs an id from {source}, which gave none"), None).await;
        }
        for order in round {
            if job.is_halted.load(SeqCst) {
                return self.stop(job, "its session was closed".into(), None).await;
            }
            let Some(step) = job.steps.lock().remove(&order) else { continue };
            let (id, turn) = (step.id.clone(), Turn::new(self.clone(), step.id));
            let (cause, culprit) = match step.kept.apply(turn).await {
                Ok(write) if write.took_effect() && !lacks_an_id(&id) => continue,
                Ok(write) if write.took_effect() => {
                    (format!("the answer to {id} lacks an id that later writes need"), None)
                }
                Ok(write) if write.was_refused() => (format!("the site did not accept {id}"), None),
                Ok(write) if write.state == State::Unknown => {
                    (format!("the outcome of {id} is unknown"), None)
                }
                Ok(_) => (format!("{id} could not be sent"), None),
                Err(objection) => (format!("{id} could not be sent"), Some((id, objection))),
            };
            return self.stop(job, cause, culprit).await;
        }
        Ok(())
    }
}

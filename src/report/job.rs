//! What became of the staged writes, and how to go on.

use crate::model::{Job, SessionRecord, State, Write};

#[derive(Default)]
pub(super) struct JobBuilder {
    job: Job,
    dropped: usize,
    /// The first write that ended the job, with why.
    stopped_by: Option<(State, String, String)>,
}

impl JobBuilder {
    pub fn add(&mut self, write: &Write) {
        let list = match write.state {
            _ if !write.staged => return,
            _ if write.is_an_open_step() => &mut self.job.waiting,
            _ if write.took_effect() => &mut self.job.applied,
            _ if write.has_left() => &mut self.job.failed,
            _ => &mut self.job.not_applied,
        };
        list.push(write.id.clone());
        self.dropped += usize::from(write.state == State::Denied);
        if !(write.is_an_open_step() || write.took_effect() || write.state == State::Denied) {
            self.stopped_by.get_or_insert_with(|| (write.state, write.id.clone(), write.why()));
        }
    }

    pub fn finish(self, session: &mut SessionRecord) -> Option<Job> {
        let Job { applied, failed, not_applied, waiting, .. } = &self.job;
        let all = applied.len() + failed.len() + not_applied.len() + waiting.len();
        let rest = "The gate won't send the rest. Fix the cause, and repeat only what was not applied.";
        let next = match &self.stopped_by {
            _ if !waiting.is_empty() => {
                format!("The job waits for `writegate approve --session {}`, or `deny`.", session.id)
            }
            Some((State::Unknown, id, why)) => {
                format!(
                    "The job stopped at {id}: {why}. Look at the site, and `writegate resolve` it. {rest}"
                )
            }
            Some((State::Sent, id, why)) => {
                format!(
                    "The job stopped at {id}: {why}. Look at the site, which may have done part of that. {rest}"
                )
            }
            Some((_, _, why)) if applied.is_empty() && failed.is_empty() => {
                format!("Nothing of the job was sent: {why}. It is safe to run it again.")
            }
            Some((_, id, why)) => format!("The job stopped at {id}: {why}. {rest}"),
            None if all == 0 => "No write was staged.".into(),
            None if applied.is_empty() => "The job was denied, and nothing of it was sent.".into(),
            None if self.dropped > 0 => {
                "All of the job was applied, except the writes that were dropped.".into()
            }
            None => "All of the job was applied.".into(),
        };
        let (warnings, real_ids) =
            (std::mem::take(&mut session.job_warnings), std::mem::take(&mut session.real_ids));
        let complete = applied.len() == all;
        session.stage.then_some(Job { complete, warnings, real_ids, next, ..self.job })
    }
}

//! Keeps a write for its job, and tells its client that it succeeded.

use std::{
    sync::{Arc, atomic::Ordering::SeqCst},
    time::Duration,
};

use super::{Job, Step, Turn, documents::MAX_DOCUMENTS};
use crate::{
    body::{budget, cutter::Cut},
    gate::{
        Admitted, Arrival, Gate, MadeUp, Objection, Payload, admission, draft::Draft, duplicate::may_repeat,
        ruling::Ruling, simulation::InBody,
    },
    model::{Change, Reason, State, Write, format, from_now},
    simulate::{Answer, signature_in},
};

const MAX_STEPS: usize = 5000;
/// How long the work may go on before its writes expire, if its driver will say when it has ended.
const MAX_WORK_TIME: Duration = Duration::from_secs(3600);

impl Gate {
    pub(in crate::gate) async fn stage<P: Payload>(
        self: &Arc<Self>,
        arrival: Arrival,
        mut payload: P,
        ruling: Ruling,
        in_body: InBody,
    ) -> Admitted<P> {
        let Some(job) = &self.job else { return Admitted::RefusedRead(Reason::JobEnded, None) };
        let (gate, room) = (self.clone(), job.room());
        let ((payload, arrival, mut draft, document, answer), slot) =
            budget::offload(payload.size(), move || {
                let (mut draft, cut) = gate.draft_and_cut(&arrival, &mut payload, &ruling);
                let answer = room.and_then(|()| gate.answer_for(&payload, &mut draft.write, &cut, &in_body));
                let answers = gate.session.answers.as_ref();
                let document = answers
                    .and_then(|it| it.document_changed_by(&payload.action(), draft.compared.as_deref()));
                (payload, arrival, draft, document, answer)
            })
            .await;
        let staged = async {
            let (answer, kept) = (answer?, payload.keep().await?);
            let needs = draft.write.needs.iter().map(|need| (need.id.clone(), need.from.clone())).collect();
            // One document past the limit is kept, so that the check can warn that it left some out.
            let watched = || job.steps.lock().values().filter(|step| step.document.is_some()).count();
            let document = document.filter(|_| watched() <= MAX_DOCUMENTS);
            let step = Step { id: draft.write.id.clone(), seq: None, needs, document, kept };
            job.steps.lock().insert(arrival.order, step);
            Ok((self.record_staged(job, &mut draft, arrival.order).await?, answer))
        };
        let staged: Result<(Write, Answer), Objection> = staged.await;
        drop(slot);
        match staged {
            Ok((write, answer)) => {
                if job.steps.lock().get_mut(&arrival.order).map(|step| step.seq = Some(write.seq)).is_none() {
                    // The job was stopped meanwhile, and may have missed this write.
                    let ended =
                        self.ledger.advance(&write.id, Change::new(State::NotSent, Reason::JobStopped), None);
                    return Admitted::Refused(Box::new(ended.await.unwrap_or(write)));
                }
                Admitted::MadeUp(Box::new(MadeUp { write: Some(write), answer }))
            }
            Err(Objection { reason, detail, .. }) => {
                job.steps.lock().remove(&arrival.order);
                let mut write = Write { made_up: Vec::new(), ..draft.write };
                let detail = detail.map(|detail| self.session.masker().text(&detail));
                write.apply(Change { detail, ..Change::new(State::Blocked, reason) });
                Admitted::Refused(Box::new(self.keep(write, arrival.order).await))
            }
        }
    }

    /// Makes up the write's answer. Refuses a write whose made-up ids could not be replaced by real ones
    /// later.
    fn answer_for(
        &self,
        payload: &impl Payload,
        write: &mut Write,
        cut: &Cut,
        in_body: &InBody,
    ) -> Result<Answer, Objection> {
        let action = payload.action();
        write.needs = self.needs(&action, cut, &in_body.ids);
        let is_in_host = self.made_up_ids().is_some_and(|ids| ids.is_in(action.origin().as_bytes()));
        if let Some(ids) = self.made_up_ids().filter(|_| is_in_host || !write.needs.is_empty()) {
            let is_whole = || {
                let mut all = action.url().into_bytes();
                let headers = crate::body::headers::meaningful(action.headers);
                headers.values().for_each(|value| all.extend([b"\n", &value[..]].concat()));
                all.push(b'\n');
                (in_body.ids.is_empty() || payload.each_chunk(&mut |chunk| all.extend(chunk)).is_ok())
                    && ids.are_whole(&all)
            };
            let cause = match signature_in(&action, cut) {
                Some(name) => Some(format!("it is signed in {name}, and another id would break that")),
                None if is_in_host => Some("it is part of the host's name".into()),
                None if in_body.is_packed => Some("its body is compressed".into()),
                None if !in_body.ids.is_empty() && in_body.size > Turn::MAX_CHANGED_BYTES => {
                    Some(format!("its body is larger than {}", format::size(Turn::MAX_CHANGED_BYTES)))
                }
                None => (!is_whole()).then(|| "the client has changed the id".into()),
            };
            if cause.is_some() {
                return Err(Objection { detail: cause, ..Reason::IdNotReplaceable.into() });
            }
        }
        self.make_up(payload, write).ok_or(Reason::JobTooLarge.into())
    }

    async fn record_staged(&self, job: &Job, draft: &mut Draft, order: u64) -> Result<Write, Objection> {
        let (mut write, probe) = (Write { staged: true, ..draft.write.clone() }, draft.probe.clone());
        let life =
            if job.is_driven { self.config.ask_timeout.max(MAX_WORK_TIME) } else { self.config.ask_timeout };
        write.apply(Change { expires: from_now(life), ..Change::new(State::Staged, Reason::Staged) });
        let unrecorded = self.catch_up().await?;
        let recorded = self.ledger.transact(async move |tx| {
            let alike = unrecorded.alike(tx, &write).await?;
            if let Some(unknown) = alike.unknown.iter().find(|it| may_repeat(&write, &probe, it)) {
                return Ok(Err(unknown.id.clone()));
            }
            let duplicate_of = tx.staged_like(&write).await?;
            tx.insert(Write { duplicate_of, ..write.clone() }, order).await.map(Ok)
        });
        recorded.await?.map_err(|unknown| {
            let objection = admission::repeats_unknown(&unknown);
            draft.write.duplicate_of = Some(unknown);
            objection
        })
    }
}

impl Job {
    fn room(&self) -> Result<(), Objection> {
        match self.steps.lock().len() {
            _ if self.has_ended.load(SeqCst) => Err(Reason::JobEnded.into()),
            MAX_STEPS.. => Err(Reason::JobTooLarge.into()),
            _ => Ok(()),
        }
    }
}

//! The end of a run that stages: the person sees the whole job once, and the run waits until it is through.

use futures_util::future::OptionFuture;

use super::{Run, news};
use crate::{
    service::{
        daemon::wire::{Decided, Ids, ReviewJob, StagedJob},
        failure::Failure,
    },
    ui::terminal::{
        self,
        job::{self, JobAnswer, JobPrompt},
    },
};

impl Run {
    pub async fn see_job_through(&mut self) -> Result<(), Failure> {
        let Some(staged) = self.end_work().await? else { return Ok(()) };
        let mut prompt = self.prompt.take().and_then(|prompt| {
            prompt.close(&mut self.feed);
            JobPrompt::open()
        });
        self.put_job(&staged, &mut prompt);
        while self.is_open
            && self.signal.is_none()
            && self.open_steps.as_ref().is_some_and(|open| !open.is_empty())
        {
            let news = news(&self.client, self.route("collect"), self.seq);
            tokio::select! {
                news = news => {
                    // Someone has decided elsewhere, or the job has ended.
                    if news.as_ref().is_ok_and(|news| prompt.as_ref().is_some_and(|it| it.is_outdated_by(&news.writes))) {
                        prompt.iter_mut().for_each(JobPrompt::withdraw);
                        self.take(news);
                        self.put_job_again(&mut prompt).await;
                    } else {
                        self.take(news);
                    }
                }
                code = self.signals.next() => self.signal = Some(code),
                Some(answer) = OptionFuture::from(prompt.as_mut().map(JobPrompt::answer)) => {
                    self.answer_job(answer, &mut prompt).await;
                }
            }
        }
        prompt.iter_mut().for_each(JobPrompt::withdraw);
        Ok(())
    }

    /// Stages no more, and returns the job. `None` if there is none to wait for.
    pub async fn end_work(&mut self) -> Result<Option<StagedJob>, Failure> {
        if self.open_steps.is_none() || self.must_stop() {
            return Ok(None);
        }
        let staged = self.review_job(true).await;
        // The warnings are printed below the job, so `catch_up` must not print them now.
        self.warned = staged.as_ref().map_or(self.warned, |staged| staged.warnings.len());
        self.catch_up(false).await?;
        Ok(staged)
    }

    async fn review_job(&self, end: bool) -> Option<StagedJob> {
        let staged = self.client.post(&self.route("job"), &ReviewJob { end }).await;
        staged.inspect_err(|problem| terminal::warn(&problem.message)).ok()
    }

    fn put_job(&mut self, staged: &StagedJob, prompt: &mut Option<JobPrompt>) {
        if staged.writes.is_empty() {
            return;
        }
        terminal::progress(job::whole(&staged.writes));
        self.warned = 0;
        self.warn_of(&staged.warnings);
        self.closing
            .failures
            .iter()
            .for_each(|failure| terminal::warn(&format!("{failure}, so the job may be missing some writes")));
        terminal::progress(job::commands(&staged.writes[0]));
        prompt.iter_mut().for_each(|prompt| prompt.ask(&staged.writes));
    }

    async fn put_job_again(&mut self, prompt: &mut Option<JobPrompt>) {
        let staged = self.review_job(false).await;
        let _ = self.catch_up(false).await;
        staged.iter().for_each(|staged| self.put_job(staged, prompt));
    }

    async fn answer_job(&mut self, answer: JobAnswer, prompt: &mut Option<JobPrompt>) {
        match answer {
            JobAnswer::Approve(ids) => match self.review_job(false).await {
                // The person has not seen these warnings.
                Some(staged) if staged.warnings.len() > self.warned => return self.put_job(&staged, prompt),
                _ => self.decide("approve", ids).await,
            },
            // Last first, since denying a write also denies the later ones that need its id.
            JobAnswer::Deny(ids) => self.decide("deny", ids.into_iter().rev().collect()).await,
            JobAnswer::Show(id) => {
                let write = self.client.get(&crate::service::discovery::route("writes", &id, "")).await;
                write
                    .iter()
                    .for_each(|write| terminal::progress(format_args!("\n{}", terminal::in_full(write))));
                return prompt.iter_mut().for_each(JobPrompt::ask_again);
            }
        }
        self.put_job_again(prompt).await;
    }

    pub async fn decide(&self, verb: &str, ids: Vec<String>) {
        let problem =
            match self.client.post::<Decided>(&format!("/v1/writes/{verb}"), &Ids { ids, state: None }).await
            {
                Ok(decided) => decided.results.into_iter().find_map(|result| result.error),
                Err(problem) => Some(problem),
            };
        problem.iter().for_each(|problem| terminal::warn(&problem.message));
    }

    pub(super) fn warn_of(&mut self, warnings: &[String]) {
        warnings.iter().skip(self.warned).for_each(|warning| terminal::warn(warning));
        self.warned = self.warned.max(warnings.len());
    }
}

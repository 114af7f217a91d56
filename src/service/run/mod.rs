//! Takes a session through its operations, from the outside.

mod job;
pub mod report_file;
pub mod rule_file;
pub(super) mod unanswered;

use std::{collections::HashSet, ffi::OsString, path::Path, sync::Arc, time::Duration};

use futures_util::{FutureExt, future::OptionFuture};
use http::Method;
use parking_lot::Mutex;
use tokio::time::Instant;

use self::{
    rule_file::RuleFile,
    unanswered::{ANSWER, Unanswered},
};
use super::{
    control::{Client, Problem},
    daemon::wire::{APPROVER, AnswerProposal, Close, Collect, Collected, Decided, Ids, Mark, Open},
    discovery,
    failure::Failure,
    settings::Settings,
};
use crate::{
    browser,
    browser::{Connection, Operation, ungated},
    model::{Mode, Opened, OperationEnd, Outcome, Proposal, RuleAnswer, SessionState, View, Write},
    report::Report,
    sys::{platform, signals::Signals},
    ui::{
        terminal,
        terminal::{
            Feed, Output,
            prompt::{Answer, Prompt},
        },
    },
};

/// The least time between two lines that say what is waited for.
const BETWEEN_NOTES: Duration = Duration::from_secs(3);

/// One operation: its name in the report, and its command line.
pub struct Step {
    name: String,
    line: Vec<OsString>,
}

impl Step {
    pub fn all(shell: Vec<OsString>, command: Vec<OsString>) -> Vec<Self> {
        let lines = shell
            .into_iter()
            .map(|script| platform::SHELL.iter().map(OsString::from).chain([script]).collect())
            .chain((!command.is_empty()).then_some(command));
        lines.enumerate().map(|(index, line)| Self { name: format!("do[{index}]"), line }).collect()
    }
}

/// A session, followed from the outside.
pub struct Run {
    client: Client,
    pub connection: Connection,
    signals: Signals,
    output: Output,
    pub keep_going: bool,
    feed: Feed,
    /// Whether the session can hold a write, and our token can approve it.
    may_ask: bool,
    prompt: Option<Prompt>,
    /// Where learnt rules go.
    pub rule_file: Option<Arc<Mutex<RuleFile>>>,
    /// The numbers of the proposals that wait for an answer.
    open_proposals: Vec<usize>,
    /// The ids of the staged writes that have not come to their end. `None` unless the session stages.
    open_steps: Option<HashSet<String>>,
    /// How many of the job's warnings have been shown.
    warned: usize,
    seq: u64,
    has_unsent_work: bool,
    /// Of the work alone.
    unanswered: Unanswered,
    /// Which write was last said to be waited for, and when.
    noted: Option<(u64, Instant)>,
    is_open: bool,
    has_browser: bool,
    /// The exit code of the signal that interrupted it.
    signal: Option<u8>,
    closing: Close,
}

impl Run {
    pub async fn open(
        client: Client,
        request: &Open,
        signals: Signals,
        output: Output,
    ) -> Result<Self, Failure> {
        let opened: Opened = client.post("/v1/sessions", request).await?;
        terminal::opening(&opened);
        Ok(Self {
            connection: connection(opened.session.clone(), opened.token, client.url()),
            client,
            signals,
            output,
            keep_going: false,
            feed: Feed::default(),
            may_ask: opened.session.opened_by == APPROVER
                && (matches!(opened.session.mode, Mode::Record | Mode::Auto | Mode::Ask)
                    || request.learn.as_ref().is_some_and(|learn| !learn.accept_likely)),
            prompt: None,
            rule_file: None,
            open_proposals: Vec::new(),
            open_steps: opened.session.stage.then(HashSet::new),
            warned: 0,
            seq: 0,
            has_unsent_work: false,
            unanswered: Unanswered::default(),
            noted: None,
            is_open: true,
            has_browser: opened.session.browser_pid.is_some(),
            signal: None,
            closing: Close::default(),
        })
    }

    pub async fn save_provisional(&self, path: &Path) {
        let saved = report_file::save_provisional(path, &self.client, &self.connection.session).await;
        let _ = saved.inspect_err(|problem| terminal::warn(&problem.message));
    }

    /// Does nothing where there is no terminal, or no right to approve.
    pub fn ask_on_the_terminal(&mut self) {
        self.prompt = self.may_ask.then(Prompt::open).flatten();
    }

    pub fn can_ask(&self) -> bool {
        self.prompt.is_some()
    }

    /// Returns the report, and the exit code of the signal that interrupted the run.
    pub async fn carry_out(mut self, steps: &[Step]) -> Result<(Report, Option<u8>), Failure> {
        if steps.is_empty() {
            self.watch_over().await?;
        }
        self.perform(steps).await?;
        self.see_job_through().await?;
        self.close().await
    }

    /// With no operation: lasts until the browser has closed, and no write stops it.
    async fn watch_over(&mut self) -> Result<(), Failure> {
        let needs_browser = self.has_browser;
        terminal::progress(if self.open_steps.is_some() && needs_browser {
            "Close the browser to see the job. Ctrl-C drops it."
        } else if needs_browser && platform::has_display() {
            "Close the browser or press Ctrl-C to end."
        } else {
            "Press Ctrl-C to end."
        });
        while self.is_open && self.signal.is_none() && self.has_browser == needs_browser {
            self.listen().await;
        }
        Ok(())
    }

    async fn perform(&mut self, steps: &[Step]) -> Result<(), Failure> {
        for step in steps {
            self.catch_up(false).await?;
            if self.must_stop() || !self.closing.failures.is_empty() || self.mark(&step.name).await.is_err() {
                self.closing.not_run.push(step.name.clone());
            } else {
                self.unanswered.begin_operation();
                self.operate(step).await?;
                let ended = Instant::now();
                self.catch_up(true).await?;
                self.unanswered.end_operation(ended);
                self.wait_for_answers().await;
            }
        }
        Ok(())
    }

    /// An operation can end while its page still waits, and what follows may depend on the answer.
    async fn wait_for_answers(&mut self) {
        while !self.must_stop() && !self.open_proposals.is_empty() {
            self.listen().await;
        }
        while !self.must_stop() {
            let Some(entry) = self.unanswered.awaited() else {
                if let Some(what) = self.unanswered.overdue() {
                    terminal::warn(&format!("no answer to {what} in {} s", ANSWER.as_secs()));
                }
                return;
            };
            let is_news =
                self.noted.is_none_or(|(seq, time)| seq != entry.seq && time.elapsed() > BETWEEN_NOTES);
            if is_news && self.feed.note(&self.unanswered.words(entry)) {
                self.noted = Some((entry.seq, Instant::now()));
            }
            self.listen().await;
        }
    }

    async fn listen(&mut self) {
        let news = news(&self.client, self.route("collect"), self.seq);
        tokio::select! {
            news = news => self.take(news),
            code = self.signals.next() => self.signal = Some(code),
            Some(answer) = answer(&mut self.prompt, &mut self.feed) => self.pass_on(answer).await,
        }
    }

    /// If the answer comes too late, the gate refuses it, and the feed tells what became of the write.
    async fn pass_on(&mut self, answer: Answer) {
        let (ids, verb) = match answer {
            Answer::Writes { ids, verb } => (ids, verb),
            Answer::Rule { number, answer } => {
                let answered = self
                    .client
                    .post::<Proposal>(&self.route("proposals"), &AnswerProposal { number, answer })
                    .await;
                return drop(answered.inspect_err(|problem| terminal::warn(&problem.message)));
            }
        };
        let decided =
            self.client.post::<Decided>(&format!("/v1/writes/{verb}"), &Ids { ids, state: None }).await;
        for result in decided
            .inspect_err(|problem| terminal::warn(&problem.message))
            .into_iter()
            .flat_map(|it| it.results)
        {
            result.write.iter().filter(|write| write.is_work()).for_each(|write| self.unanswered.hear(write));
            result.error.inspect(|problem| terminal::warn(&problem.message));
        }
    }

    async fn operate(&mut self, step: &Step) -> Result<(), Failure> {
        // Only the name is shown, since a command line can hold a password.
        self.prompt.iter_mut().for_each(Prompt::relay_output);
        self.feed.step(&step.name);
        let relay = self.prompt.as_ref().map(Prompt::output);
        self.closing.operations.push(OperationEnd { name: step.name.clone(), exit_code: None });
        let mut operation =
            match Operation::start(&step.line[0], &step.line[1..], &self.connection, self.output.json, relay)
            {
                Ok(operation) => operation,
                Err(error) => {
                    self.closing.failures.push(format!("{} failed: {error}", step.name));
                    return Ok(());
                }
            };
        // In a jail, nothing has a way round the gate.
        let watched = operation.pid().filter(|_| self.connection.jail.is_none());
        let mut ungated = std::pin::pin!(OptionFuture::from(watched.map(ungated::notice)).fuse());
        while !self.must_stop() {
            let news = news(&self.client, self.route("collect"), self.seq);
            tokio::select! {
                biased;
                code = self.signals.next() => self.signal = Some(code),
                status = operation.wait() => {
                    let status = status.map_err(Failure::failed)?;
                    self.closing.failures.extend((!status.success()).then(|| format!("{} failed ({status})", step.name)));
                    self.closing.operations.last_mut().into_iter().for_each(|end| end.exit_code = platform::exit_code(status));
                    return Ok(());
                }
                Some(note) = &mut ungated => {
                    terminal::warn(note);
                    self.closing.gaps.push(format!("in {}, {note}", step.name));
                }
                news = news => self.take(news),
                Some(answer) = answer(&mut self.prompt, &mut self.feed) => self.pass_on(answer).await,
            }
        }
        self.closing.failures.extend(self.signal.map(|_| format!("{} was interrupted", step.name)));
        operation.end().await;
        Ok(())
    }

    pub async fn mark(&self, name: &str) -> Result<Mark, Problem> {
        self.client.call(Method::PUT, &self.route("mark"), &Mark { mark: Some(name.into()) }).await
    }

    /// Hears of the writes so far. `settle` first lets those arrive that are on their way.
    pub async fn catch_up(&mut self, settle: bool) -> Result<(), Failure> {
        if !self.must_stop() {
            let collect = Collect { after: Some(self.seq), settle, ..Collect::default() };
            self.take(self.client.post(&self.route("collect"), &collect).await);
        }
        if let Ok(code) = tokio::time::timeout(Duration::ZERO, self.signals.next()).await {
            self.signal = Some(code);
        }
        Ok(())
    }

    pub async fn close(mut self) -> Result<(Report, Option<u8>), Failure> {
        if let Some(prompt) = self.prompt.take() {
            prompt.close(&mut self.feed);
        }
        self.closing.hurry = self.signal.is_some();
        self.closing.waited = self.unanswered.waited().min(ANSWER).as_secs_f32().round() as u32;
        let report: Report = match self.ask_to_close().await {
            Ok(report) => report,
            // The daemon has died, and its ledger may still tell.
            Err(problem) if problem.code == Client::UNREACHABLE => {
                let lost = |_| Failure {
                    code: Outcome::WriteGateLost.exit_code(),
                    message: format!("the gate was lost: {problem}"),
                };
                discovery::in_home(Settings::load()?)
                    .await?
                    .post(&self.route("close"), &self.closing)
                    .await
                    .map_err(lost)?
            }
            Err(problem) => return Err(problem.into()),
        };
        report.writes.for_each(|write| self.feed.show(&write));
        self.save_rules(&report.proposals);
        Ok((report, self.signal))
    }

    /// The gate lets what is in flight be answered. If that takes a while, this says so.
    async fn ask_to_close(&self) -> Result<Report, Problem> {
        let route = self.route("close");
        let mut closed = std::pin::pin!(self.client.post(&route, &self.closing));
        let Some(entry) = self.unanswered.last_awaited() else { return closed.await };
        if let Ok(report) = tokio::time::timeout(BETWEEN_NOTES, &mut closed).await {
            return report;
        }
        if self.noted.is_none_or(|(seq, _)| seq != entry.seq) {
            terminal::progress(terminal::paint(terminal::FAINT, self.unanswered.words(entry)));
        }
        closed.await
    }

    fn must_stop(&self) -> bool {
        !self.is_open || self.signal.is_some() || (self.has_unsent_work && !self.keep_going)
    }

    /// With no word from the gate, the run can't go on.
    fn take(&mut self, news: Result<Collected, Problem>) {
        let Collected { writes, seq, session } = match news {
            Ok(news) => news,
            Err(problem) => {
                self.is_open = false;
                return self
                    .closing
                    .failures
                    .extend((problem.code != Client::UNREACHABLE).then_some(problem.message));
            }
        };
        writes.for_each(|write| {
            match &mut self.prompt {
                Some(prompt) => prompt.hear(&write, &mut self.feed),
                None => self.feed.show(&write),
            }
            self.has_unsent_work |= write.stops_a_run() && !write.is_background();
            match self.open_steps.as_mut().filter(|_| write.staged) {
                Some(open) if write.is_an_open_step() => drop(open.insert(write.id)),
                Some(open) => drop(open.remove(&write.id)),
                None if write.is_work() => self.unanswered.hear(&write),
                None => {}
            }
        });
        self.warn_of(&session.job_warnings);
        (self.seq, self.is_open, self.has_browser) =
            (seq, session.state == SessionState::Open, session.browser_pid.is_some());
        self.save_rules(&session.proposals);
        let open = session.proposals.iter().filter(|proposal| proposal.answer.is_none());
        self.open_proposals = open.map(|proposal| proposal.number).collect();
        match &mut self.prompt {
            Some(prompt) => prompt.hear_of_rules(&session.proposals, &mut self.feed),
            None => self.skip_proposals(),
        }
    }

    fn save_rules(&mut self, proposals: &[Proposal]) {
        let added = self.rule_file.as_ref().map(|file| file.lock().add(proposals));
        added.into_iter().flatten().for_each(|proposal| self.feed.learnt(proposal));
    }

    /// With nobody to ask, no request is kept waiting.
    fn skip_proposals(&mut self) {
        for number in std::mem::take(&mut self.open_proposals) {
            let (client, route) = (self.client.clone(), self.route("proposals"));
            let skip = AnswerProposal { number, answer: RuleAnswer::Skip };
            tokio::spawn(async move { client.post::<Proposal>(&route, &skip).await });
        }
    }

    fn route(&self, action: &str) -> String {
        format!("/v1/sessions/{}/{action}", self.connection.session)
    }
}

fn answer(prompt: &mut Option<Prompt>, feed: &mut Feed) -> impl Future<Output = Option<Answer>> {
    OptionFuture::from(prompt.as_mut().map(|prompt| prompt.answer(feed)))
}

async fn news(client: &Client, route: String, after: u64) -> Result<Collected, Problem> {
    client.post(&route, &Collect { after: Some(after), wait_ms: 300, ..Collect::default() }).await
}

/// What the operations of a session are given. `url` is its gate's.
pub fn connection(session: View, token: String, url: String) -> Connection {
    let View { id, proxy, ca, cdp_url, bidi_url, proxy_env, jail_pid, withheld, placeholders, .. } = session;
    platform::withhold(&withheld);
    let browser =
        Settings::load().ok().and_then(|settings| browser::find_browser(settings.browser.as_deref()).ok());
    Connection {
        browser: browser.and_then(|path| std::path::absolute(path).ok()),
        session: id,
        proxy,
        ca,
        url,
        token,
        cdp_url,
        bidi_url,
        proxy_env,
        jail: jail_pid,
        placeholders,
    }
}

/// The outcome of one action in a session that stays open.
pub fn outcome_of_action(has_failed: bool, writes: &[Write], session: SessionState) -> Outcome {
    match session {
        SessionState::WriteGateLost => Outcome::WriteGateLost,
        _ if writes.iter().any(Write::stops_a_run) => Outcome::PartiallySucceeded,
        _ if has_failed => Outcome::Failed,
        _ => Outcome::Succeeded,
    }
}

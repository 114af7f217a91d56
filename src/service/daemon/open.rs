//! Opening a session.

use std::{
    collections::BTreeMap,
    net::{Ipv4Addr, SocketAddr},
    path::Path,
    sync::Arc,
    time::{Duration, SystemTime},
};

use super::{
    Daemon, Error, Live,
    wire::{HandOver, Open},
};
use crate::{
    body::decode::Schemas,
    body::identity::IdentityKey,
    browser,
    browser::flags,
    credentials::Credentials,
    gate::{Gate, GateConfig, Learner, Simulated, Staging, Users, judge::Judge, session::Session},
    mcp::tool,
    model::{Holder, Mode, Opened, Outcome, Process, SessionRecord, Write, timestamp},
    plan,
    plan::Plan,
    policy::{Policy, Rules},
    proxy::{Port, Proxy},
    report::Report,
    service::browser_server,
    sys::{platform, random},
};

/// In seconds. Long enough for a person to sign in with a second factor.
const SIGN_IN_TURN: u32 = 3600;
/// In characters. It is stored with the session.
const MAX_TASK_LENGTH: usize = 16_000;

impl Open {
    /// Finds every mistake that can be found before anything starts.
    pub fn check(&self) -> Result<Policy, Error> {
        flags::check(&self.browser_args)?;
        if let Some(url) = &self.url
            && !url::Url::parse(url).is_ok_and(|url| matches!(url.scheme(), "http" | "https"))
        {
            return Err(Error::Invalid(
                "the URL to open must start with http:// or https://, such as https://example.com/".into(),
            ));
        }
        if self.no_browser && (self.url.is_some() || self.profile.is_some() || !self.browser_args.is_empty())
        {
            return Err(Error::Invalid(
                "a session with no browser takes no URL, profile or browser argument".into(),
            ));
        }
        match &self.commit {
            Some(_) if self.mode != Mode::Ask => {
                return Err(Error::Invalid(
                    "a plan can be committed only in mode ask: add --mode ask".into(),
                ));
            }
            Some(plan) if plan.version > Report::VERSION => {
                return Err(Error::Invalid("the plan is from a newer writegate".into()));
            }
            _ => {}
        }
        if self.learn.is_some() && self.mode == Mode::Off {
            return Err(Error::Invalid(
                "in mode off every request passes, so there is nothing to learn".into(),
            ));
        }
        self.learnt()?;
        self.check_job().map_err(|cause| Error::Invalid(cause.into()))?;
        if self.keep_profile && self.profile.is_none() {
            return Err(Error::Invalid("`keep_profile` needs a `profile`".into()));
        }
        let policy =
            self.policy.as_ref().map(|text| Policy::compile(text, &|name| self.secrets.get(name).cloned()));
        let mut policy =
            policy.transpose().map_err(|error| Error::Invalid(error.to_string()))?.unwrap_or_default();
        policy.calibration = self.calibration.clone();
        policy.schemas = Schemas::from_sets(&policy.protobuf, &self.protobuf).map_err(Error::Invalid)?;
        Ok(policy)
    }

    fn check_job(&self) -> Result<(), &'static str> {
        match (self.simulate, self.stage) {
            (true, true) => {
                Err("give --simulate or --stage, not both: --stage already gives each write a made-up answer")
            }
            (true, _) if self.mode != Mode::Rehearse => {
                Err("--simulate is for a rehearsal; to send the writes after all, use --mode ask --stage")
            }
            (_, true) if self.mode != Mode::Ask => Err("--stage works only in mode ask: add --mode ask"),
            (_, true) if self.commit.is_some() => {
                Err("a job is either staged or committed from a plan, not both")
            }
            (_, true) if self.ask_timeout == Some(0) => {
                Err("with --ask-timeout 0 nobody could approve a staged job")
            }
            _ => Ok(()),
        }
    }

    /// Which writes get a made-up answer.
    fn simulated(&self, plan: Option<&[Write]>) -> Option<Simulated> {
        let was_simulated =
            plan.is_some_and(|points| points.iter().any(|point| point.simulated || point.staged));
        (self.simulate || self.stage).then_some(Simulated::All).or(was_simulated.then_some(Simulated::Noise))
    }

    /// The rules that were learnt before this session.
    fn learnt(&self) -> Result<Option<Policy>, Error> {
        let policy = self
            .learn
            .as_ref()
            .map(|learn| Policy::compile(&learn.file, &|name| self.secrets.get(name).cloned()));
        policy.transpose().map_err(|error| Error::Invalid(error.to_string()))
    }
}

impl Daemon {
    /// `policy` is the request's own, checked.
    pub async fn open(
        self: &Arc<Self>,
        request: Open,
        policy: Policy,
        opener: &str,
    ) -> Result<Opened, Error> {
        let hosting = self.hosting.as_ref().ok_or(Error::NoDaemon)?;
        let program = (!request.no_browser)
            .then(|| browser::find_browser(self.settings.browser.as_deref()))
            .transpose()?;
        if program.as_deref().is_some_and(browser::firefox::is_firefox) {
            browser::firefox::check(&request.browser_args, request.jail)?;
            if request.page_notice || request.pictures {
                let what = if request.pictures { "take --pictures" } else { "show --page-notice" };
                return Err(browser::Error::Firefox(format!(
                    "has no watcher (the gate's DevTools connection), so it can't {what}"
                ))
                .into());
            }
        }
        let mut rules = self.settings.rules(request.mode, policy);
        if let Some(learnt) = request.learnt()? {
            rules = rules.with_learnt(learnt);
        }
        let (credentials, secret_files) = self.load_credentials(&request, &rules).await?;
        let address = request.listen.unwrap_or((Ipv4Addr::LOCALHOST, request.port).into());
        let port = Port::bind(&hosting.shared, address)
            .map_err(|error| Error::Invalid(format!("can't listen on {address}: {error}")))?;
        let address = match port.address {
            all if all.ip().is_unspecified() => SocketAddr::from((Ipv4Addr::LOCALHOST, all.port())),
            one => one,
        };
        let jail = if request.jail { Some(self.make_jail(secret_files).await?) } else { None };
        let plan = request.commit.as_deref().map(plan::points);
        let spent = request.commit.as_deref().map(plan::spent_points).unwrap_or_default();
        let all = || plan.iter().flatten().chain(&spent);
        self.check_home_of(all().collect(), &hosting.digest_key).await?;
        let used_points = self.ledger.used(all().map(|point| point.id.clone()).collect()).await?;
        let record = SessionRecord {
            plan: plan.map(Into::into),
            used_points,
            spent_points: spent.into(),
            proxy: format!("http://{address}"),
            chrome_args: flags::gate(address, &hosting.shared.leaves.authority.spki()),
            proxy_env: request.proxy_env || request.jail,
            jail_pid: jail.as_ref().map(|jail| jail.pid),
            ..SessionRecord::default()
        };
        let (gate, notices) = self.make_gate(&request, rules, credentials, opener, record).await?;
        let (id, proxy) = (gate.session.id.clone(), Proxy::start(port, gate.clone(), hosting.shared.clone()));
        let live = Arc::new(Live::new(
            gate,
            Some(proxy),
            request.owner_pid.and_then(Process::find),
            request.watch,
            jail,
        ));
        self.sessions.lock().insert(id.clone(), live.clone());

        let ready = async {
            live.open_doors(hosting.control)?;
            if request.page_notice {
                tokio::spawn(live.clone().show_notices(self.ledger.clone()));
            }
            if request.pictures {
                tokio::spawn(live.clone().keep_pictures(self.ledger.clone()));
            }
            if request.person {
                live.hand_over(&HandOver { holder: Holder::Person, seconds: Some(SIGN_IN_TURN) }).await;
            }
            if let Some(program) = program {
                self.launch(&live, &program, &request).await?;
            }
            let token = self.ledger.grant_token(opener, Some(&id)).await?;
            let writes = live.take_new_writes().await?.writes.to_vec();
            Ok(Opened { session: self.view(live.gate.session.record()), token, notices, writes })
        };
        let opened: Result<Opened, Error> = ready.await;
        if let Err(error) = &opened {
            live.gate.session.edit(|record| record.trouble.push((Outcome::Failed, error.to_string())));
            self.finish(live, Duration::ZERO).await;
        }
        opened
    }

    /// A plan's digests mean nothing under another key, and another ledger would use its points again.
    async fn check_home_of(&self, points: Vec<&Write>, digest_key: &[u8; 32]) -> Result<(), Error> {
        let key = IdentityKey::new(digest_key);
        let mut is_foreign =
            points.iter().filter_map(|point| point.identity.as_ref()).any(|it| it.key != key.id());
        // An earlier release did not name its key, so its plan is known by its session.
        if let Some(old) = points.iter().find(|point| point.identity.is_none()) {
            is_foreign |= self.ledger.session(&old.session).await?.is_none();
        }
        if is_foreign {
            return Err(Error::Invalid(
                "this plan was made in another home. Commit it there, by setting WRITEGATE_HOME. To share plans, copy that \
                 home's keys/digest.key into this one, and give both one ledger (WRITEGATE_LEDGER), so that no point is used twice"
                    .into(),
            ));
        }
        Ok(())
    }

    /// Opens a session with no proxy. `files` are those of its policy. Also returns warnings for the caller.
    pub async fn open_for_tools(
        &self,
        request: &Open,
        policy: Policy,
        opener: &str,
        files: &[&Path],
    ) -> Result<(Arc<Gate>, Vec<String>), Error> {
        let rules = self.settings.rules(request.mode, policy);
        self.check_own_files(&rules, files)?;
        let (credentials, _) = self.load_credentials(request, &rules).await?;
        let (gate, notices) =
            self.make_gate(request, rules, credentials, opener, SessionRecord::default()).await?;
        let live = Live::new(gate.clone(), None, None, request.watch, None);
        self.sessions.lock().insert(gate.session.id.clone(), Arc::new(live));
        Ok((gate, notices))
    }

    /// Opens a session of tool calls that has a proxy too, for their server. If that `drives_a_browser`, its calls pass.
    pub async fn open_for_tools_with_proxy(
        self: &Arc<Self>,
        request: &Open,
        policy: Policy,
        opener: &str,
        files: &[&Path],
        drives_a_browser: bool,
    ) -> Result<(Arc<Gate>, Opened), Error> {
        let hosting = self.hosting.as_ref().ok_or(Error::NoDaemon)?;
        self.check_own_files(&self.settings.rules(request.mode, request.check()?), files)?;
        let mut opened = self.open(request.clone(), policy, opener).await?;
        let gate = self.live(&opened.session.id).await?.gate.clone();
        if !drives_a_browser {
            return Ok((gate, opened));
        }
        let rules = gate.session.rules().with_learnt(browser_server::calls_as_reads());
        gate.session.set_rules(rules, &hosting.digest_key);
        opened.notices.extend((self.settings.floor >= Mode::Auto).then(|| {
            "this host's settings have a floor (a loosest allowed mode), so a call passes only by a `reads` rule of the host's policy".into()
        }));
        Ok((gate, opened))
    }

    fn check_own_files(&self, rules: &Rules, files: &[&Path]) -> Result<(), Error> {
        let own = [self.settings.home.path()].into_iter().chain(self.settings.policy_file.as_deref());
        tool::check_own_files(rules, &own.chain(files.iter().copied()).collect::<Vec<_>>())
            .map_err(Error::Invalid)
    }

    /// Completes a session's `record`, and saves it. Also returns warnings for the caller.
    async fn make_gate(
        &self,
        request: &Open,
        rules: Rules,
        credentials: Credentials,
        opener: &str,
        record: SessionRecord,
    ) -> Result<(Arc<Gate>, Vec<String>), Error> {
        let hosting = self.hosting.as_ref().ok_or(Error::NoDaemon)?;
        if self.stopping.is_cancelled() {
            return Err(Error::Start("it is shutting down".into()));
        }
        let masked = |task| {
            rules
                .masker_with(&hosting.digest_key, &credentials.real_values())
                .text(task)
                .chars()
                .take(MAX_TASK_LENGTH)
                .collect::<String>()
        };
        let (task, dialer) = (request.task.as_deref().map(masked), hosting.shared.dialer.clone());
        let judge = (rules.mode() == Mode::Auto).then(|| {
            Judge::new(
                rules.judging_policy(),
                task.as_deref().unwrap_or_default(),
                dialer,
                &hosting.providers,
            )
        });
        let judge = judge.transpose().map_err(Error::Invalid)?;
        let mut notices: Vec<_> =
            notices(request, &rules).into_iter().chain(judge.iter().flat_map(Judge::notices)).collect();
        notices.extend(credentials.warnings());
        let unbound =
            record.plan.iter().flat_map(|plan| plan.iter()).filter(|point| point.user.is_none()).count();
        if unbound > 0 {
            notices.push(format!("the gate can't tell who was signed in for {unbound} of the plan's points, so they would pass for any user"));
        }
        platform::withhold(&rules.secret_variables());
        // A floor may have made it a rehearsal.
        let stage = request.stage && rules.mode() == Mode::Ask;
        let config = GateConfig {
            judge,
            plan: record
                .plan
                .clone()
                .map(|points| Plan::new(points, record.spent_points.clone(), &record.used_points)),
            users: Users::new(request.profile.as_ref().map(|path| path.display().to_string())),
            learner: request.learn.clone().map(|learn| {
                Learner::new(learn.file, request.secrets.clone(), learn.accept_likely, hosting.digest_key)
            }),
            max_blocked: self.settings.max_blocked,
            ask_timeout: Duration::from_secs(
                request.ask_timeout.unwrap_or(if stage { 3600 } else { 120 }).into(),
            ),
            simulated: request.simulated(record.plan.as_deref()),
            staging: stage.then_some(Staging { is_driven: request.owner_pid.is_some() }),
        };
        let record = SessionRecord {
            id: random::id("s"),
            instance: hosting.instance.id.clone(),
            mode: rules.mode(),
            opened: timestamp(SystemTime::now()),
            opened_by: opener.to_owned(),
            task,
            site: request
                .url
                .as_ref()
                .and_then(|url| Some(url::Url::parse(url).ok()?.origin().ascii_serialization())),
            policy_file: request.policy_file.clone().filter(|_| opener == super::wire::APPROVER),
            pictures: request.pictures,
            withheld: rules.secret_variables(),
            placeholders: BTreeMap::clone(&credentials.placeholders),
            presets: rules.presets(),
            simulate: request.simulate || request.stage,
            stage,
            ..record
        };
        let session =
            Session::new(record, rules, credentials.into(), &hosting.digest_key, request.no_browser);
        let gate = Gate::new(session, self.ledger.clone(), config);
        gate.save().await?;
        if stage {
            tokio::spawn(gate.clone().tend_job());
        }
        tracing::info!(session = gate.session.id, mode = %gate.session.rules().mode(), "session opened");
        Ok((gate, notices))
    }
}

fn notices(request: &Open, rules: &Rules) -> Vec<String> {
    let mode = rules.mode();
    let raised = (mode != request.mode)
        .then(|| format!("this host's floor is {mode} (its settings allow no looser mode), so the mode is {mode} and not {}", request.mode));
    let idle = rules.idle_rules().into_iter().map(|rule| {
        format!("the rule at {rule} does nothing: this host's settings have a floor (a loosest allowed mode), so only the host's own policy can let more pass")
    });
    raised.into_iter().chain(idle).collect()
}

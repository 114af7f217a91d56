//! Opening a session.

use std::{
    collections::BTreeMap,
    net::{Ipv4Addr, SocketAddr},
    sync::Arc,
    time::{Duration, SystemTime},
};

use super::{
    Daemon, Error, Live,
    wire::{HandOver, Open},
};
use crate::{
    body::identity::IdentityKey,
    browser,
    browser::flags,
    credentials::Credentials,
    gate::{Gate, GateConfig, Learner, Staging, Users, judge::Judge, session::Session},
    model::{Holder, Mode, Opened, Outcome, Process, SessionRecord, Write, timestamp},
    plan,
    plan::Plan,
    policy::{Policy, Rules},
    proxy::{Port, Proxy},
    sys::{platform, random},
};

/// In seconds. Long enough for a person to sign in with a second factor.
const SIGN_IN_TURN: u32 = 3600;
/// In characters. It is stored with the session.
const MAX_TASK_LENGTH: usize = 16_000;

impl Daemon {
    /// Opens a session with a proxy. `policy` is what [`Open::check`] returned for the request.
    pub async fn open(
        self: &Arc<Self>,
        request: Open,
        policy: Policy,
        opener: &str,
    ) -> Result<Opened, Error> {
        let hosting = self.hosting()?;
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
        self.check_plan_is_from_this_home(all().collect(), &hosting.digest_key).await?;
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
    async fn check_plan_is_from_this_home(
        &self,
        points: Vec<&Write>,
        digest_key: &[u8; 32],
    ) -> Result<(), Error> {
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

    /// Completes a session's `record`, and saves it. Also returns warnings for the caller.
    pub(super) async fn make_gate(
        &self,
        request: &Open,
        rules: Rules,
        credentials: Credentials,
        opener: &str,
        record: SessionRecord,
    ) -> Result<(Arc<Gate>, Vec<String>), Error> {
        let hosting = self.hosting()?;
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
        let mut notices: Vec<_> = floor_warnings(request, &rules)
            .into_iter()
            .chain(judge.iter().flat_map(Judge::notices))
            .collect();
        notices.extend(credentials.warnings());
        let unbound =
            record.plan.iter().flat_map(|plan| plan.iter()).filter(|point| point.user.is_none()).count();
        if unbound > 0 {
            notices.push(format!("the gate can't tell who was signed in for {unbound} of the plan's points, so they would pass for any user"));
        }
        platform::withhold(&rules.secret_variables());
        // The host's floor may have raised the mode to `rehearse`, where nothing is staged.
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

/// Where the host's floor overrules what the request asked for.
fn floor_warnings(request: &Open, rules: &Rules) -> Vec<String> {
    let mode = rules.mode();
    let raised = (mode != request.mode)
        .then(|| format!("this host's floor is {mode} (its settings allow no looser mode), so the mode is {mode} and not {}", request.mode));
    let idle = rules.idle_rules().into_iter().map(|rule| {
        format!("the rule at {rule} does nothing: this host's settings have a floor (a loosest allowed mode), so only the host's own policy can let more pass")
    });
    raised.into_iter().chain(idle).collect()
}

//! Checks a request to open a session. The command line runs the same checks before it starts a gate.

use super::{Error, wire::Open};
use crate::{
    body::decode::Schemas,
    browser::flags,
    gate::Simulated,
    model::{Mode, Write},
    policy::Policy,
    report::Report,
};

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
    pub(super) fn simulated(&self, plan: Option<&[Write]>) -> Option<Simulated> {
        let was_simulated =
            plan.is_some_and(|points| points.iter().any(|point| point.simulated || point.staged));
        (self.simulate || self.stage).then_some(Simulated::All).or(was_simulated.then_some(Simulated::Noise))
    }

    /// The rules that were learnt before this session.
    pub(super) fn learnt(&self) -> Result<Option<Policy>, Error> {
        let policy = self
            .learn
            .as_ref()
            .map(|learn| Policy::compile(&learn.file, &|name| self.secrets.get(name).cloned()));
        policy.transpose().map_err(|error| Error::Invalid(error.to_string()))
    }
}

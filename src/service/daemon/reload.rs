//! Follows the file of the host's policy, and keeps the old policy if the new one is bad.

use std::{path::Path, sync::Arc, time::SystemTime};

use super::{Daemon, Error};
use crate::{
    mcp::tool,
    policy::{Policy, Text},
    service::{metrics, settings},
    sys::platform,
};

/// The size and time of the policy's file, and of its calibration.
type Stamp = [Option<(u64, SystemTime)>; 2];

#[derive(Default)]
pub(super) struct Watch {
    seen: Option<Stamp>,
    read: Option<Stamp>,
}

impl Daemon {
    /// The file is read only after it has been unchanged for a tick, since a half-written policy
    /// may be valid.
    pub(super) fn follow_policy(&self, watch: &mut Watch) {
        let Some(path) = &self.settings.policy_file else { return };
        let calibration = self.settings.policy.load().judge().and_then(|judge| judge.calibration.clone());
        let stamp = [Some(path.clone()), calibration.map(|name| path.with_file_name(name))].map(|file| {
            let facts = file?.metadata().ok()?;
            Some((facts.len(), facts.modified().ok()?))
        });
        if watch.seen.replace(stamp) == Some(stamp) && watch.read.replace(stamp) != Some(stamp) {
            self.reload_policy();
        }
        // A session that was opening during the last reload may still have the old policy.
        self.bring_sessions_up_to_date();
    }

    pub fn reload_policy(&self) {
        let Some(path) = &self.settings.policy_file else { return };
        match self.read_policy(path) {
            Ok(None) => {}
            Ok(Some(policy)) => {
                self.settings.policy.store(policy);
                self.bring_sessions_up_to_date();
                metrics::RELOADS.add(1);
                tracing::info!("the host's policy was reloaded");
            }
            Err(cause) => {
                metrics::FAILED_RELOADS.add(1);
                tracing::warn!("the host's policy stays as it was: {cause}");
            }
        }
    }

    /// Applies a rule that has been added to the file of a session's own policy, if this gate hosts the session.
    pub fn add_rule(&self, session: &str, rule: &str) -> Result<(), Error> {
        let (Some(hosting), Some(live)) = (&self.hosting, self.hosted(session)) else { return Ok(()) };
        let policy = Policy::compile(&Text::new("console", rule), &|_| None);
        let policy = policy.map_err(|error| Error::Invalid(error.to_string()))?;
        live.gate.session.set_rules(live.gate.session.rules().with_saved(policy), &hosting.digest_key);
        Ok(())
    }

    /// `None` if it has not changed.
    fn read_policy(&self, path: &Path) -> Result<Option<Arc<Policy>>, String> {
        let policy = Arc::new(settings::load_policy(path).map_err(|error| error.to_string())?.1);
        if policy.is_same_as(&self.settings.policy.load()) {
            return Ok(None);
        }
        if policy.is_empty() {
            return Err(format!("{} is empty; for no rules at all, leave a comment in it", path.display()));
        }
        let of_tools = self.all().into_iter().filter(|live| live.proxy.is_none());
        for rules in of_tools.filter_map(|live| live.gate.session.rules().under(&policy)) {
            tool::check_own_files(&rules, &[self.settings.home.path(), path])?;
        }
        Ok(Some(policy))
    }

    fn bring_sessions_up_to_date(&self) {
        let (Some(hosting), policy) = (&self.hosting, self.settings.policy.load()) else { return };
        for live in self.all() {
            if let Some(rules) = live.gate.session.rules().under(&policy) {
                let keys = rules.secret_variables();
                platform::withhold(&keys);
                live.gate.session.edit(|record| record.withheld = keys);
                live.gate.session.set_rules(rules, &hosting.digest_key);
            }
        }
    }
}

//! Secrets that the gate holds, and its clients don't. A client has a placeholder, which becomes the real
//! value on its way to the one place that a rule names. In that host's answers the value becomes the
//! placeholder again. The gate decides and records each request before the swap.

mod answer;
mod certificate;
mod cookies;
mod placeholder;
mod scrub;
mod source;
mod swap;
mod totp;

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
    time::{Duration, Instant},
};

use arc_swap::ArcSwap;
use parking_lot::Mutex;

pub use self::{
    answer::Scrubbed,
    cookies::CookieFile,
    scrub::{Needle, Scrubber},
    source::Loaded,
    swap::Swap,
};
use self::{cookies::HeldCookies, totp::Totp};
use crate::{
    model::{HostPattern, Target},
    policy::{CredentialRule, Policy},
    sys::net::tls::Identity,
};

/// The fewest characters that a value may have. A shorter one would be found all over a site's answers.
const MIN_LENGTH: usize = 4;
/// Below this, a value may be found in an answer by chance.
const SAFE_LENGTH: usize = 8;
const MAX_DERIVED: usize = 64;

#[derive(Default)]
pub struct Credentials {
    secrets: Vec<Secret>,
    /// By variable.
    pub placeholders: Arc<BTreeMap<String, String>>,
    pub certificates: Vec<(HostPattern, Arc<Identity>)>,
    cookies: HeldCookies,
    /// What was made of a secret and sent, such as a one-time code, with when it stops being worth anything.
    derived: Mutex<VecDeque<(Needle, Option<Instant>)>>,
    scrubber: ArcSwap<Scrubber>,
}

struct Secret {
    /// The real value, or the seed if [`Self::totp`] is set.
    value: String,
    totp: Option<Totp>,
    placeholder: String,
    /// They all have the same variable.
    rules: Vec<Arc<CredentialRule>>,
}

impl Secret {
    fn new(rule: &Arc<CredentialRule>, value: &str, key: &[u8; 32]) -> Result<Self, String> {
        if value.contains(char::is_control) {
            return Err("has a control character, such as a line break".into());
        } else if value.chars().filter(|it| !placeholder::is_separator(*it)).count() < MIN_LENGTH {
            return Err(format!(
                "has fewer than {MIN_LENGTH} characters, so it can't be told from other text"
            ));
        }
        let totp = rule.is_totp.then(|| Totp::parse(value)).transpose()?;
        let seed = blake3::keyed_hash(key, format!("placeholder\0{}\0{value}", rule.env).as_bytes());
        let placeholder = match &totp {
            Some(totp) => placeholder::digits(totp.digits, seed.as_bytes()),
            None => placeholder::shaped_like(value, seed.as_bytes()),
        };
        Ok(Self { value: value.into(), totp, placeholder, rules: vec![rule.clone()] })
    }

    fn env(&self) -> &str {
        &self.rules[0].env
    }

    fn needles(&self) -> Vec<Needle> {
        match &self.totp {
            Some(totp) => vec![Needle::new(&totp.seed, &"A".repeat(totp.seed.len()))],
            None => Needle::with_base64(&self.value, &self.placeholder),
        }
    }
}

impl Credentials {
    /// Each policy comes with what was loaded for it. `key` is the home's: a placeholder is the same in each
    /// session, so that a plan or a retry which holds it still fits.
    pub fn new(
        policies: &[(&Policy, &Loaded)],
        key: &[u8; 32],
        cookie_file: Option<CookieFile>,
    ) -> Result<Self, String> {
        let mut all = Self::default();
        for (policy, loaded) in policies {
            let earlier = all.secrets.len();
            for rule in &policy.credentials {
                let fail = |cause: &str| format!("{}: {} {cause}", rule.label, rule.env);
                match all.secrets.iter().position(|secret| secret.env() == rule.env) {
                    Some(at) if at < earlier => {
                        return Err(fail("is a credential of the host's policy already"));
                    }
                    Some(at) => all.secrets[at].rules.push(rule.clone()),
                    None => {
                        let value = loaded.values.get(&rule.env).ok_or_else(|| fail("was given no value"))?;
                        all.secrets.push(Secret::new(rule, value, key).map_err(|cause| fail(&cause))?);
                    }
                }
            }
            for rule in &policy.client_certs {
                let given =
                    loaded.certificates.get(&*rule.label).ok_or("no certificate was given".to_owned());
                let key =
                    given.and_then(|it| it.key()).map_err(|cause| format!("{}: {cause}", rule.label))?;
                all.certificates.push((rule.host.clone(), key));
            }
        }
        let hosts = policies.iter().flat_map(|(policy, _)| policy.hold_cookies.clone()).collect();
        all.cookies = HeldCookies::new(hosts, cookie_file)?;
        all.placeholders =
            Arc::new(all.secrets.iter().map(|it| (it.env().into(), it.placeholder.clone())).collect());
        all.rebuild_scrubber();
        Ok(all)
    }

    pub fn has_placeholders(&self) -> bool {
        !self.secrets.is_empty()
    }

    pub fn real_values(&self) -> Vec<String> {
        self.secrets.iter().map(|secret| secret.value.clone()).collect()
    }

    /// What whoever opens the session should know.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let short = self.secrets.iter().filter(|secret| secret.value.chars().count() < SAFE_LENGTH);
        short.map(|secret| {
            format!(
                "{} has fewer than {SAFE_LENGTH} characters, so a page that has the same text by chance is changed, and gives it away",
                secret.env()
            )
        })
    }

    /// Whether this host may get a real value, so that its answers must be scrubbed.
    pub fn guards(&self, target: &Target) -> bool {
        let mut rules = self.secrets.iter().flat_map(|secret| &secret.rules);
        rules.any(|rule| rule.host.matches(target)) || self.cookies.are_held_for(target)
    }

    /// Which of [`Self::certificates`] this host is shown.
    pub fn certificate_for(&self, target: &Target) -> Option<usize> {
        self.certificates.iter().position(|(host, _)| host.matches(target))
    }

    pub fn scrubber(&self) -> Arc<Scrubber> {
        let has_lapsed = |(_, end): &(Needle, Option<Instant>)| end.is_some_and(|end| end <= Instant::now());
        if self.derived.lock().iter().any(has_lapsed) {
            self.derived.lock().retain(|it| !has_lapsed(it));
            self.rebuild_scrubber();
        }
        self.scrubber.load_full()
    }

    fn add_derived(&self, needle: Needle, life: Option<Duration>) {
        {
            let mut derived = self.derived.lock();
            if derived.iter().any(|(known, _)| *known == needle) {
                return;
            }
            derived.truncate(MAX_DERIVED - 1);
            derived.push_front((needle, life.map(|life| Instant::now() + life)));
        }
        self.rebuild_scrubber();
    }

    /// The lock is held throughout, so that an older set never replaces a newer.
    fn rebuild_scrubber(&self) {
        let derived = self.derived.lock();
        let own = self.secrets.iter().flat_map(Secret::needles).chain(derived.iter().map(|it| it.0.clone()));
        self.scrubber.store(Arc::new(Scrubber::new(own.chain(self.cookies.needles()))));
    }
}

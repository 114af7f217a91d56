//! Keeps a host's HttpOnly cookies, and gives the browser stand-ins that only this gate can trade for them.

use std::{
    collections::VecDeque,
    io,
    path::{Path, PathBuf},
};

use encoding_rs::mem::{decode_latin1, encode_latin1_lossy};
use http::{HeaderMap, HeaderValue, header};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::Needle;
use crate::{
    body::names::is_token_name,
    model::{HostPattern, Target},
    sys::{home, home::Home, random},
};

/// Past this, the one that has gone unused for longest is forgotten.
const MAX_HELD: usize = 2000;
/// How many of the latest used are looked for in answers.
const MAX_NEEDLES: usize = 200;
/// A shorter value is most likely a setting, which pages show too.
const MIN_NEEDLE_LENGTH: usize = 16;

/// Where the cookies of a browser profile are kept between sessions.
pub struct CookieFile {
    path: PathBuf,
    /// False for a copy of the profile, whose changes are thrown away.
    is_kept: bool,
}

impl CookieFile {
    /// The profile need not exist yet.
    pub fn of(profile: &Path, is_kept: bool, home: &Home) -> Result<Self, home::Error> {
        let known = profile
            .ancestors()
            .find_map(|it| Some(it.canonicalize().ok()?.join(profile.strip_prefix(it).ok()?)));
        let real: PathBuf = known.as_deref().unwrap_or(profile).components().collect();
        let name = format!("{}.json", &blake3::hash(real.as_os_str().as_encoded_bytes()).to_hex()[..32]);
        Ok(Self { path: home.folder("cookies")?.join(name), is_kept })
    }

    fn read(&self) -> io::Result<VecDeque<Held>> {
        match std::fs::read(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(VecDeque::new()),
            read => Ok(serde_json::from_slice(&read?)?),
        }
    }
}

/// A cookie may be any bytes, so each character of its name and value stands for one byte.
#[derive(Serialize, Deserialize)]
struct Held {
    name: String,
    stand_in: String,
    value: String,
    /// The host that set it.
    host: String,
    /// Its `Domain`, if it is for the hosts below that too.
    domain: Option<String>,
    /// Whether it came over a secure connection, and so goes back only over one.
    is_secure: bool,
}

impl Held {
    fn may_go_to(&self, target: &Target, is_secure: bool) -> bool {
        let is_below = self.domain.as_ref().is_some_and(|domain| target.host.is_within(domain));
        (self.host == target.host.bare() || is_below) && (is_secure || !self.is_secure)
    }
}

#[derive(Default)]
pub(super) struct HeldCookies {
    hosts: Vec<HostPattern>,
    /// The latest used first.
    held: Mutex<VecDeque<Held>>,
    file: Option<CookieFile>,
}

impl HeldCookies {
    pub fn new(hosts: Vec<HostPattern>, file: Option<CookieFile>) -> Result<Self, String> {
        let read = |file: &CookieFile| {
            file.read().map_err(|error| {
                format!("can't read {} ({error}); remove it, and sign in again", file.path.display())
            })
        };
        let held = file.as_ref().map(read).transpose()?.unwrap_or_default();
        Ok(Self { hosts, held: held.into(), file })
    }

    pub fn are_held_for(&self, target: &Target) -> bool {
        self.hosts.iter().any(|host| host.matches(target))
    }

    /// Puts stand-ins into an answer's `Set-Cookie` headers. Returns whether any is new.
    pub fn hold(&self, target: &Target, is_secure: bool, headers: &mut HeaderMap) -> bool {
        if !self.are_held_for(target) {
            return false;
        }
        let (mut held, mut has_new) = (self.held.lock(), false);
        for (_, line) in headers.iter_mut().filter(|(name, _)| *name == header::SET_COOKIE) {
            let text = decode_latin1(line.as_bytes()).into_owned();
            let (pair, attributes) = text.split_once(';').unwrap_or((&text, ""));
            let (name, value) = name_and_value(pair);
            let attribute = |wanted: &str| {
                attributes
                    .rsplit(';')
                    .map(|it| it.split_once('=').unwrap_or((it, "")))
                    .find(|it| it.0.trim().eq_ignore_ascii_case(wanted))
            };
            // A page repeats an anti-forgery token in its forms, and the site compares the two.
            if attribute("httponly").is_none() || value.trim_matches('"').is_empty() || is_token_name(name) {
                continue;
            }
            let host = target.host.bare();
            let known = held.iter().position(|it| (&*it.name, &*it.value, &it.host) == (name, value, &host));
            has_new |= known.is_none();
            let stand_in = known
                .and_then(|at| held.remove(at))
                .map_or_else(|| hex::encode(random::bytes::<16>()), |it| it.stand_in);
            let pair = if name.is_empty() { stand_in.clone() } else { format!("{name}={stand_in}") };
            *line = HeaderValue::from_bytes(&encode_latin1_lossy(&format!("{pair};{attributes}")))
                .unwrap_or(HeaderValue::from_static(""));
            let domain =
                attribute("domain").map(|it| it.1.trim().trim_start_matches('.').to_ascii_lowercase());
            let domain = domain.filter(|domain| target.host.is_within(domain));
            held.truncate(MAX_HELD - 1);
            held.push_front(Held {
                name: name.into(),
                stand_in,
                value: value.into(),
                host,
                domain,
                is_secure,
            });
        }
        if let Some(file) = self.file.as_ref().filter(|file| has_new && file.is_kept) {
            let saved = home::replace_with(&file.path, |file| Ok(serde_json::to_writer(file, &*held)?));
            let _ = saved
                .inspect_err(|error| tracing::error!("this sign-in will not outlast its session: {error}"));
        }
        has_new
    }

    /// Puts the real values into a request's `Cookie` headers.
    pub fn restore(&self, target: &Target, is_secure: bool, headers: &mut HeaderMap) {
        if !self.are_held_for(target) {
            return;
        }
        let mut held = self.held.lock();
        for (_, line) in headers.iter_mut().filter(|(name, _)| *name == header::COOKIE) {
            let mut restore = |crumb: &[u8]| {
                let text = decode_latin1(crumb);
                let (name, value) = name_and_value(&text);
                let at = held.iter().position(|it| {
                    it.stand_in == value && it.name == name && it.may_go_to(target, is_secure)
                })?;
                let used = held.remove(at)?;
                let real = encode_latin1_lossy(&text.replace(value, &used.value)).into_owned();
                held.push_front(used);
                Some(real)
            };
            let crumbs = line
                .as_bytes()
                .split(|&byte| byte == b';')
                .map(|crumb| restore(crumb).unwrap_or_else(|| crumb.into()));
            if let Ok(mut real) = HeaderValue::try_from(Vec::from_iter(crumbs).join(&b';')) {
                real.set_sensitive(true);
                *line = real;
            }
        }
    }

    pub fn needles(&self) -> Vec<Needle> {
        let held = self.held.lock();
        let long = held.iter().filter(|it| it.value.len() >= MIN_NEEDLE_LENGTH).take(MAX_NEEDLES);
        let spellings = |held: &Held| {
            let value = encode_latin1_lossy(held.value.trim_matches('"'));
            let decoded = percent_encoding::percent_decode(&value).decode_utf8_lossy();
            [String::from_utf8_lossy(&value), decoded].map(|value| Needle::new(&value, &held.stand_in))
        };
        let mut all: Vec<_> = long.flat_map(spellings).collect();
        all.dedup();
        all
    }
}

/// A browser takes a pair with no `=` for a value with no name.
fn name_and_value(pair: &str) -> (&str, &str) {
    let (name, value) = pair.split_once('=').unwrap_or(("", pair));
    (name.trim_ascii(), value.trim_ascii())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Scheme;

    #[test]
    fn a_cookie_that_is_not_utf8_goes_back_as_it_came() {
        let target = Target::parse(Scheme::Https, "a.test").unwrap();
        let cookies = HeldCookies::new(vec!["a.test".to_owned().try_into().unwrap()], None).unwrap();
        let one =
            |name, bytes: &[u8]| HeaderMap::from_iter([(name, HeaderValue::from_bytes(bytes).unwrap())]);
        let mut answer = one(header::SET_COOKIE, b"n\xe4me=J\xfcrgen\xa0; HttpOnly");
        assert!(cookies.hold(&target, true, &mut answer));
        let given = answer[header::SET_COOKIE].as_bytes().strip_suffix(b"; HttpOnly").unwrap();
        assert!(given.starts_with(b"n\xe4me=") && given[5..].is_ascii());

        let mut request = one(header::COOKIE, given);
        cookies.restore(&target, true, &mut request);
        assert_eq!(request, one(header::COOKIE, b"n\xe4me=J\xfcrgen\xa0"));
    }
}

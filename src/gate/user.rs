//! Who is signed in when a write is made, as far as the requests of a session show it.

use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD},
};
use parking_lot::Mutex;
use serde_json::Value;

use crate::{
    body::{
        cutter::{Cut, RawField},
        names::{leaf, squash},
    },
    model::{Action, Description, Host, User, UserEvidence},
    redact::{Masker, is_password_name},
};

const NAME_ENDINGS: [&str; 7] = ["username", "user", "userid", "login", "email", "account", "identifier"];
const WHOLE_NAMES: [&str; 6] = ["log", "name", "wpname", "uid", "usr", "clientid"];
const CREDENTIAL_ENDINGS: [&str; 5] = ["api-key", "apikey", "auth-token", "access-token", "private-token"];
/// The parameters by which SigV4, Digest and OAuth 1 name whose credential it is.
const SUBJECTS: [&str; 3] = ["Credential=", "username=", "oauth_token="];
const MAX_HOSTS: usize = 64;

pub struct Users {
    /// The browser profile that the session was given.
    profile: Option<String>,
    /// The latest sign-in at each host, the latest of all last.
    sign_ins: Mutex<Vec<(Host, User)>>,
}

impl Users {
    pub fn new(profile: Option<String>) -> Self {
        Self { profile, sign_ins: Mutex::default() }
    }

    /// A step that names nobody, such as a second factor, leaves the user as it is.
    pub(super) fn note_sign_in(&self, action: &Action, cut: &Cut, shown: &Description, masker: &Masker) {
        let has_a_value = |(raw, _): &(&RawField, _)| !raw.value.is_empty();
        let fields = || cut.fields.iter().zip(&shown.body.fields).filter(has_a_value);
        let is_a_name = |name: String| {
            WHOLE_NAMES.contains(&&*name) || NAME_ENDINGS.iter().any(|ending| name.ends_with(ending))
        };
        let named: Vec<_> =
            fields().filter(|(_, field)| !field.literal && is_a_name(squash(leaf(&field.name)))).collect();
        let (host, mut sign_ins) = (&action.target.host, self.sign_ins.lock());
        let by_password = || {
            fields()
                .find(|(_, field)| is_password_name(&field.name))
                .filter(|_| sign_ins.iter().all(|(own, _)| own != host))
        };
        let evidence = if named.is_empty() { Vec::from_iter(by_password()) } else { named };
        let Some((_, first)) = evidence.first() else { return };
        let digest = masker.user_digest(&Vec::from_iter(evidence.iter().map(|(raw, _)| &raw.value[..])));
        let user =
            User { known_by: UserEvidence::SignIn, name: first.value.chars().take(200).collect(), digest };
        sign_ins.retain(|(own, _)| own != host);
        if sign_ins.len() == MAX_HOSTS {
            sign_ins.remove(0);
        }
        sign_ins.push((host.clone(), user));
    }

    /// A credential that names nobody counts last, since a sign-in or a profile gets a new one in each run.
    pub(super) fn of(&self, action: &Action, masker: &Masker) -> Option<User> {
        let user = |known_by, name: &str, evidence: &[u8]| User {
            known_by,
            name: masker.text(name),
            digest: masker.user_digest(&[evidence]),
        };
        let is_credential = |name: &str| {
            name == "authorization" || CREDENTIAL_ENDINGS.iter().any(|ending| name.ends_with(ending))
        };
        let mut credentials: Vec<_> =
            action.headers.iter().filter(|(name, _)| is_credential(name.as_str())).collect();
        credentials.sort_by_key(|(name, _)| name.as_str());
        let by_credentials = |evidence: Vec<Vec<u8>>| {
            Some(user(UserEvidence::Credential, credentials.first()?.0.as_str(), &evidence.join(&0)))
        };
        let subjects =
            credentials.iter().map(|(_, value)| subject(value.to_str().ok()?)).collect::<Option<_>>();
        let signed_in = || {
            let sign_ins = self.sign_ins.lock();
            sign_ins
                .iter()
                .find(|(host, _)| *host == action.target.host)
                .or(sign_ins.last())
                .map(|(_, user)| user.clone())
        };
        let profile = self.profile.as_ref().filter(|_| credentials.is_empty() || action.is_from_a_browser());
        (subjects.and_then(by_credentials))
            .or_else(signed_in)
            .or_else(|| profile.map(|path| user(UserEvidence::Profile, path, path.as_bytes())))
            .or_else(|| {
                by_credentials(credentials.iter().map(|(_, value)| value.as_bytes().to_vec()).collect())
            })
    }
}

/// What stays the same in a credential when it is renewed, if it says whose it is.
fn subject(header: &str) -> Option<Vec<u8>> {
    let (scheme, credential) = header.split_once(' ').unwrap_or(("", header));
    if scheme.eq_ignore_ascii_case("basic") {
        // Many APIs put one fixed name, or none, before the real key.
        return BASE64_STANDARD.decode(credential).ok();
    }
    if let Some((_, rest)) = SUBJECTS.iter().find_map(|name| credential.split_once(name)) {
        return rest.split([',', '/']).next().map(|name| name.into());
    }
    let claims: Value =
        serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(credential.split('.').nth(1)?).ok()?).ok()?;
    // A user may act for several tenants, each with a token of its own.
    let named = ["iss", "tid", "tenant", "tenant_id", "org", "org_id"].map(|name| &claims[name]);
    serde_json::to_vec(&(claims.get("sub")?, named)).ok()
}

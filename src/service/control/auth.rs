//! Who is calling, and what they may do.

use std::sync::Arc;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use axum::{
    extract::{FromRequestParts, Path, Request},
    middleware::Next,
    response::Response,
};
use http::{HeaderMap, StatusCode, header, request::Parts};

use super::{Problem, remote::Remote, tickets, tickets::Holder};
use crate::{
    ledger::Grant,
    model::{Host, SessionRecord, Write},
    service::{
        daemon,
        daemon::{Daemon, wire::APPROVER},
    },
    sys::platform,
};

pub enum Caller {
    /// May approve writes, loosen rules and hand a browser to a person. A named approver has a grant; the
    /// home's owner has none.
    Approver(Option<Grant>),
    /// May open sessions, read them and make them stricter.
    Agent(Grant),
}

impl Caller {
    pub async fn with(daemon: &Daemon, token: &str) -> Result<Self, Problem> {
        if is_the_owners(daemon, token) {
            return Ok(Self::Approver(None));
        }
        let grant = match tickets::holder_of_key(daemon, token) {
            Some(Holder::Owner) => return Ok(Self::Approver(None)),
            Some(Holder::Named(digest)) => daemon.ledger.grant_by_digest(digest).await?,
            None => daemon.ledger.grant_of(token).await?,
        };
        match grant {
            Some(grant) if grant.approver().is_some() => Ok(Self::Approver(Some(grant))),
            Some(grant) => Ok(Self::Agent(grant)),
            None => Err(unauthorized("this gate does not know that token; check WRITEGATE_TOKEN")),
        }
    }

    /// The name under which an approver's decisions are recorded. `what` completes "only an approver may …".
    pub fn approver(&self, what: &str) -> Result<String, Problem> {
        self.must_approve(what)?;
        Ok(self.named().and_then(Grant::approver).map_or_else(platform::user_name, str::to_owned))
    }

    pub fn named(&self) -> Option<&Grant> {
        match self {
            Self::Approver(grant) => grant.as_ref(),
            Self::Agent(_) => None,
        }
    }

    /// The name under which its sessions are recorded. No agent can have the approver's.
    pub fn name(&self) -> &str {
        match self {
            Self::Approver(_) => APPROVER,
            Self::Agent(grant) => &grant.agent,
        }
    }

    /// The one session that its token reaches, if it is such a token.
    pub fn session(&self) -> Option<&str> {
        match self {
            Self::Approver(_) => None,
            Self::Agent(grant) => grant.session.as_deref(),
        }
    }

    pub fn reaches(&self, session: &SessionRecord) -> bool {
        match (self, self.session()) {
            (Self::Approver(_), _) => true,
            (_, Some(own)) => own == session.id,
            (_, None) => self.name() == session.opened_by,
        }
    }

    pub async fn sees(&self, daemon: &Daemon, write: &Write) -> Result<bool, daemon::Error> {
        Ok(matches!(self, Self::Approver(_)) || self.reaches(&daemon.record(&write.session).await?))
    }

    pub fn check_name(name: &str) -> Result<(), Problem> {
        let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
        match name.len() {
            1..=64 if is_plain && name != APPROVER => Ok(()),
            _ => Err(Problem::invalid(
                "a name has 1 to 64 letters, digits, dots, dashes and underscores, and is not \"approver\"",
            )),
        }
    }

    /// `what` completes "only an approver may …".
    pub fn must_approve(&self, what: &str) -> Result<(), Problem> {
        match self {
            Self::Approver(_) => Ok(()),
            Self::Agent(_) => {
                Err(Problem::forbidden(format!("only an approver may {what}, and this is an agent's token")))
            }
        }
    }
}

/// The token of a request.
pub struct Bearer(pub String);

pub fn unauthorized(message: &str) -> Problem {
    Problem::new(StatusCode::UNAUTHORIZED, "unauthorized", message)
}

impl<S: Sync> FromRequestParts<S> for Bearer {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let credential =
            parts.headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        let bearer = credential.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        bearer
            .map(|(_, token)| Self(token.into()))
            .ok_or_else(|| unauthorized("this needs a token, as `Authorization: Bearer TOKEN`"))
    }
}

impl FromRequestParts<Arc<Daemon>> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, daemon: &Arc<Daemon>) -> Result<Self, Problem> {
        let Bearer(token) = Bearer::from_request_parts(parts, daemon).await?;
        let caller = Self::with(daemon, &token).await?;
        if parts.extensions.get::<Remote>().is_some() && caller.named().is_none() {
            return Err(unauthorized("at this address, only a named approver's token is accepted"));
        }
        let is_for_the_console = matches!(caller, Self::Approver(_)) && !is_the_owners(daemon, &token);
        if is_for_the_console && !tickets::key_reaches(&parts.method, parts.uri.path()) {
            return Err(Problem::forbidden("this token does only what the console does"));
        }
        Ok(caller)
    }
}

fn is_the_owners(daemon: &Daemon, token: &str) -> bool {
    verify_slices_are_equal(token.as_bytes(), daemon.approver_token.as_bytes()).is_ok()
}

/// The session in the path, with a caller whose token reaches it.
pub struct Scope {
    pub caller: Caller,
    pub session: SessionRecord,
}

impl Scope {
    pub async fn of(daemon: &Daemon, caller: Caller, id: &str) -> Result<Self, Problem> {
        let out_of_reach = || Problem::forbidden(format!("this token gives no access to session {id:?}"));
        match daemon.record(id).await {
            Ok(session) if caller.reaches(&session) => Ok(Self { caller, session }),
            Ok(_) => Err(out_of_reach()),
            Err(daemon::Error::NoSuchSession(_)) if caller.session().is_some() => Err(out_of_reach()),
            Err(error) => Err(error.into()),
        }
    }
}

impl FromRequestParts<Arc<Daemon>> for Scope {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, daemon: &Arc<Daemon>) -> Result<Self, Problem> {
        let caller = Caller::from_request_parts(parts, daemon).await?;
        let Path(id) = Path::<String>::from_request_parts(parts, daemon).await.map_err(Problem::invalid)?;
        Self::of(daemon, caller, &id).await
    }
}

/// Keeps web pages out: refuses DNS rebinding by the `Host` header, and cross-origin requests by `Origin`.
pub async fn only_from_this_host(request: Request, next: Next) -> Result<Response, Problem> {
    check_host_and_origin(request.headers())?;
    Ok(next.run(request).await)
}

fn check_host_and_origin(headers: &HeaderMap) -> Result<(), Problem> {
    let header = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let host = header(header::HOST).unwrap_or_default();
    if !Host::parse_with_port(host).is_ok_and(|(host, _)| host.is_loopback()) {
        return Err(Problem::forbidden("the Host header must be localhost or a loopback address"));
    }
    if header(header::ORIGIN).is_some_and(|origin| origin.strip_prefix("http://") != Some(host)) {
        return Err(Problem::forbidden("the Origin header names another site"));
    }
    Ok(())
}

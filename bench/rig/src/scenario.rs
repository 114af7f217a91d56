//! What is measured. A new scenario is a variant here, with its load and its unit.

use std::{fmt, path::Path, time::Duration};

use anyhow::{Result, bail};
use clap::ValueEnum;
use hyper::StatusCode;
use serde::Serialize;

use crate::{
    body::{CRAWL, Filler, Shape},
    client::Http,
    gate,
    load::{Load, Work},
    options::{Options, spelled_as_option},
    origin,
    subject::Subject,
};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Scenario {
    /// 1 KiB GETs, 32 in flight
    Read,
    /// 1 KiB GETs, one at a time
    ReadOne,
    /// One GET of --mib
    Download,
    /// One POST of --mib, passed to the origin
    Upload,
    /// One POST of --mib, blocked, beside SHA-256 alone
    UploadBlocked,
    /// The same, as multipart
    UploadMultipart,
    /// The same, as JSON with one long string
    UploadJson,
    /// The same, as JSON with many small fields
    UploadFields,
    /// One POST of --mib, passed with a digest and a receipt
    UploadRecord,
    /// Small forms, passed with a durable record, 32 in flight
    Write,
    /// `write` with 4 KB of cookies, beside none
    Cookies,
    /// The same, blocked
    CookiesBlocked,
    /// Requests of real apps, with a browser's headers and cookies, recorded under a learnt policy
    Captured,
    /// A quarter of --mib, to a client that crawls for a second
    SlowReader,
    /// A quarter of --mib, recorded, to an origin that crawls for a second
    SlowOrigin,
    /// 16 recorded POSTs at once, of --mib in all
    Uploads,
    /// CONNECT, a full TLS handshake and one GET, 8 in flight
    Connect,
    /// One connection to each of --hosts new hosts
    Hosts,
    /// The same, with a browser's key shares and an origin that signs on P-256
    HostsP256,
    /// --conns connections, used once and left open
    Idle,
    /// --sessions sessions of one daemon, each with a connection used once and left open
    Sessions,
    /// `read` under 1,000 rules, beside 10
    Rules,
    /// `read` of JSON, which the gate remembers, beside a type that it does not
    Remembered,
    /// The same, with answers of 64 KiB
    RememberedLarge,
    /// GraphQL queries on 8 WebSockets, one at a time on each
    Socket,
    /// A GET of 1/32 of --mib over a 50 ms round trip
    FarDownload,
    /// A recorded POST of 1/32 of --mib over a 50 ms round trip
    FarUpload,
    /// A blocked POST of a quarter of --mib, beside a tenth of that
    TenfoldBody,
    /// The same, as JSON with many small fields
    TenfoldFields,
    /// `sessions`, beside a tenth as many
    TenfoldSessions,
    /// `write` with --stored writes in the ledger, beside none
    Stored,
    /// 1,000 uploads of 1 MB that stall just before their end, rehearsed
    Stalled,
    /// The same, recorded
    StalledRecord,
    /// 1,000 uploads of 100 MB that stall after 1 MB, rehearsed
    StalledLarge,
    /// 300 blocked POSTs at once, each 456 KB of JSON with many small fields
    BlockedAtOnce,
    /// 5,000 blocked writes with 60 KB of text each, and their report
    Report,
    /// `report` on a saved report of 100,000 writes
    Show,
    /// `report --html` on the same
    Html,
    /// `policy suggest` on the same
    Suggest,
    /// Small reads while GraphQL mutations of 1 MB are blocked, beside none
    Mutations,
    /// Planned writes under a plan of 10,000 points, beside 100
    Planned,
}
spelled_as_option!(Scenario);

/// A scenario over one protocol.
#[derive(Clone, Copy, Serialize)]
pub struct Case {
    pub scenario: Scenario,
    pub http: Http,
}

/// What a scenario counts.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    Request,
    Connection,
    Session,
    Message,
    Gib,
}

/// What a proxy is to do with a write.
#[derive(Clone, Copy, PartialEq)]
pub enum Writes {
    /// There is none, so a gate stays on.
    Absent,
    Passed,
    Recorded,
    Blocked,
    /// Passed because a rehearsal had it.
    Planned,
}

impl Scenario {
    pub async fn drive(
        self,
        load: Load<'_>,
        subject: Subject,
        dir: &Path,
        options: &Options,
    ) -> Result<Work> {
        let (span, body) = (options.span(), self.body(subject, options));
        match self {
            Self::Read | Self::Rules => load.read(32, span).await,
            Self::Remembered | Self::RememberedLarge => {
                let media_type =
                    if subject == Subject::Control { "application/wasm" } else { "application/json" };
                load.read_typed(if self == Self::Remembered { 1 << 10 } else { 64 << 10 }, media_type, span)
                    .await
            }
            Self::ReadOne => load.read(1, span).await,
            Self::Download | Self::FarDownload => load.download(body.len(), Duration::ZERO).await,
            Self::SlowReader => load.download(body.len(), CRAWL).await,
            Self::Upload | Self::UploadRecord | Self::FarUpload => {
                load.upload(1, "/sink", body, StatusCode::OK).await
            }
            Self::SlowOrigin => load.upload(1, "/slow", body, StatusCode::OK).await,
            Self::Uploads => load.upload(16, "/sink", body, StatusCode::OK).await,
            Self::UploadBlocked
            | Self::UploadMultipart
            | Self::UploadJson
            | Self::UploadFields
            | Self::TenfoldBody
            | Self::TenfoldFields => load.upload(1, "/sink", body, StatusCode::FORBIDDEN).await,
            Self::Write | Self::Stored => load.write(32, span).await,
            Self::Cookies => load.write_with(subject != Subject::Control, StatusCode::OK, span).await,
            Self::CookiesBlocked => {
                load.write_with(subject != Subject::Control, StatusCode::FORBIDDEN, span).await
            }
            Self::Captured => load.replay_captured(span).await,
            Self::Show | Self::Html | Self::Suggest => bail!("{self} has no load"),
            Self::Stalled | Self::StalledRecord => load.stall(999_000).await,
            Self::StalledLarge => load.stall(100_000_000).await,
            Self::BlockedAtOnce => load.block_at_once(300, body).await,
            Self::Report => load.fill_report().await,
            Self::Mutations => load.read_beside_mutations(subject != Subject::Control, span * 3).await,
            Self::Planned => load.commit(subject).await,
            Self::Socket => load.messages(8, subject != Subject::Hudsucker, span).await,
            Self::Connect => load.connect(8, span).await,
            Self::Hosts | Self::HostsP256 => load.hosts(options.hosts.get()).await,
            Self::Idle => load.idle(options.conns.get(), async || Ok(load.dialer.clone())).await,
            Self::Sessions | Self::TenfoldSessions => {
                let open = async || Ok(load.dialer.via(gate::open_session(dir, subject, options).await?));
                let share = if subject == Subject::Control { 10 } else { 1 };
                load.idle(options.sessions.get().div_ceil(share), open).await
            }
        }
    }

    /// The body of a download or a write.
    pub fn body(self, subject: Subject, options: &Options) -> Filler {
        let shape = match self {
            Self::BlockedAtOnce => return Shape::Fields.body(456_000),
            Self::UploadMultipart => Shape::Multipart,
            Self::UploadJson => Shape::Text,
            Self::UploadFields | Self::TenfoldFields => Shape::Fields,
            Self::Write | Self::Stored => Shape::Form,
            _ => Shape::Binary,
        };
        let share = match self {
            Self::SlowReader | Self::SlowOrigin | Self::TenfoldBody | Self::TenfoldFields => 4,
            Self::Uploads => 16,
            Self::FarDownload | Self::FarUpload => 32,
            _ => 1,
        };
        shape.body(options.body_len() / share / subject.body_share())
    }

    pub fn unit(self) -> Unit {
        match self {
            Self::Read
            | Self::ReadOne
            | Self::Rules
            | Self::Remembered
            | Self::RememberedLarge
            | Self::Write
            | Self::Stored
            | Self::Stalled
            | Self::StalledRecord
            | Self::StalledLarge
            | Self::BlockedAtOnce
            | Self::Report
            | Self::Mutations
            | Self::Cookies
            | Self::CookiesBlocked
            | Self::Captured
            | Self::Show
            | Self::Html
            | Self::Suggest
            | Self::Planned => Unit::Request,
            Self::Connect | Self::Hosts | Self::HostsP256 | Self::Idle => Unit::Connection,
            Self::Sessions | Self::TenfoldSessions => Unit::Session,
            Self::Socket => Unit::Message,
            _ => Unit::Gib,
        }
    }

    pub fn writes(self) -> Writes {
        match self {
            Self::Upload => Writes::Passed,
            Self::UploadRecord
            | Self::Write
            | Self::Stored
            | Self::SlowOrigin
            | Self::Uploads
            | Self::FarUpload
            | Self::Cookies
            | Self::Captured
            | Self::StalledRecord => Writes::Recorded,
            Self::UploadBlocked
            | Self::UploadMultipart
            | Self::UploadJson
            | Self::UploadFields
            | Self::TenfoldBody
            | Self::TenfoldFields
            | Self::Stalled
            | Self::StalledLarge
            | Self::BlockedAtOnce
            | Self::Report
            | Self::CookiesBlocked
            | Self::Mutations => Writes::Blocked,
            Self::Planned => Writes::Planned,
            _ => Writes::Absent,
        }
    }

    /// Who is measured beside writegate. Ratios are taken to the first.
    pub fn peers(self) -> &'static [Subject] {
        use Subject::{Control, Direct, Hudsucker, Mitmproxy, Sha256};
        match self {
            Self::Read
            | Self::ReadOne
            | Self::Download
            | Self::Upload
            | Self::Connect
            | Self::Socket
            | Self::Captured
            | Self::Write => &[Hudsucker, Mitmproxy, Direct],
            Self::Hosts | Self::HostsP256 | Self::FarDownload | Self::FarUpload => &[Hudsucker, Direct],
            Self::UploadRecord | Self::SlowReader | Self::SlowOrigin | Self::Uploads | Self::Idle => {
                &[Hudsucker]
            }
            Self::UploadBlocked | Self::UploadMultipart | Self::UploadJson | Self::UploadFields => &[Sha256],
            Self::Rules
            | Self::Remembered
            | Self::RememberedLarge
            | Self::Stored
            | Self::TenfoldBody
            | Self::TenfoldFields
            | Self::TenfoldSessions
            | Self::Mutations
            | Self::Cookies
            | Self::CookiesBlocked
            | Self::Planned => &[Control],
            Self::Sessions
            | Self::Stalled
            | Self::StalledRecord
            | Self::StalledLarge
            | Self::BlockedAtOnce
            | Self::Show
            | Self::Html
            | Self::Suggest
            | Self::Report => &[],
        }
    }

    pub fn baseline(self) -> Subject {
        self.peers().first().copied().unwrap_or(Subject::Hudsucker)
    }

    /// Of the `chosen` protocols, those to run over: only the last, where both would tell no more.
    pub fn protocols(self, chosen: &[Http]) -> &[Http] {
        match self {
            Self::Socket => &[Http::H1],
            Self::Read
            | Self::ReadOne
            | Self::Download
            | Self::Upload
            | Self::UploadBlocked
            | Self::UploadRecord
            | Self::Connect
            | Self::Remembered
            | Self::RememberedLarge
            | Self::Idle
            | Self::Uploads
            | Self::Stalled
            | Self::StalledRecord
            | Self::StalledLarge
            | Self::BlockedAtOnce => chosen,
            _ => &chosen[chosen.len().saturating_sub(1)..],
        }
    }

    pub fn origin(self) -> origin::Kind {
        match self {
            Self::FarDownload | Self::FarUpload => origin::Kind::Far,
            Self::HostsP256 => origin::Kind::P256,
            _ => origin::Kind::Plain,
        }
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.scenario, self.http)
    }
}

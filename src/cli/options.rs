//! The options that describe a session.

use std::path::{Path, PathBuf};

use crate::{
    browser::watcher::Watch,
    credentials::Loaded,
    model::Mode,
    service::{daemon::wire::Open, failure::Failure, run::report_file, settings},
};

#[derive(clap::Args)]
#[command(next_help_heading = "Session options")]
pub struct SessionOptions {
    /// What becomes of a write that no rule decides
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    mode: Mode,
    /// A policy: sign-ins to let pass, hosts to allow, secrets to mask
    #[arg(long, value_name = "FILE")]
    pub policy: Option<PathBuf>,
    /// The proxy's port [default: any free one]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Start no browser: the client brings its own, and uses $WRITEGATE_PROXY
    #[arg(long, conflicts_with_all = ["url", "profile", "browser_args"])]
    no_browser: bool,
    /// Show no window [default where there is no display]
    #[arg(long)]
    headless: bool,
    /// The page to open first
    #[arg(long)]
    url: Option<String>,
    /// Work on a copy of this browser profile, without its service workers
    #[arg(long, value_name = "DIR")]
    profile: Option<PathBuf>,
    /// One more argument for the browser; may be repeated
    #[arg(long = "browser-arg", value_name = "ARG", allow_hyphen_values = true)]
    browser_args: Vec<String>,
    /// How much the watcher asks of the browser
    #[arg(long, value_enum, default_value_t)]
    watch: Watch,
    /// Give a blocked write a made-up success, so that the writes behind it are seen; implies --keep-going
    #[arg(long)]
    simulate: bool,
    /// With --mode ask: give each write a made-up success and keep it, then send the whole job once it is
    /// approved; implies --keep-going
    #[arg(long)]
    stage: bool,
    /// Show a notice in the page for each write that is not sent, where an agent reads it
    #[arg(long)]
    page_notice: bool,
    /// Show a picture of the page in the console while a write waits; it is not masked
    #[arg(long)]
    pictures: bool,
    /// How long a write waits for a person; 0 blocks it at once [default: 120, or 3600 with --stage]
    #[arg(long, value_name = "SECONDS")]
    ask_timeout: Option<u32>,
    /// A rehearsal's report: in mode ask, each of its writes is sent once without asking
    #[arg(long, value_name = "PLAN")]
    pub commit: Option<PathBuf>,
    /// What the operations set out to do, for approvers, and for the judge in mode auto
    #[arg(long, value_name = "TEXT")]
    task: Option<String>,
    /// Set HTTPS_PROXY, SSL_CERT_FILE and the like for each operation
    #[arg(long)]
    proxy_env: bool,
    /// On Linux, leave the browser and the operations no way out but the gate; implies --proxy-env
    #[arg(long)]
    jail: bool,
}

impl SessionOptions {
    /// The request to open the session, checked.
    pub fn into_request(self) -> Result<Open, Failure> {
        let find = |path: PathBuf| match path.canonicalize() {
            Ok(found) if found.is_dir() => Ok(found),
            _ => Err(Failure::usage(format!("the profile {} is not a folder", path.display()))),
        };
        let request = Open {
            mode: self.mode,
            watch: self.watch,
            task: self.task,
            simulate: self.simulate,
            stage: self.stage,
            page_notice: self.page_notice,
            pictures: self.pictures,
            ask_timeout: self.ask_timeout,
            commit: self.commit.as_deref().map(report_file::read).transpose()?.map(Into::into),
            port: self.port.unwrap_or(0),
            no_browser: self.no_browser,
            headless: self.headless,
            url: self.url,
            profile: self.profile.map(find).transpose()?,
            browser_args: self.browser_args,
            proxy_env: self.proxy_env,
            jail: self.jail,
            ..with_policy(self.policy.as_deref())?
        };
        request.check()?;
        Ok(request)
    }
}

/// A request with a policy file's text, and the secrets that it names.
pub fn with_policy(path: Option<&Path>) -> Result<Open, Failure> {
    let (text, policy) = path.map(settings::load_policy).transpose()?.unzip();
    Ok(Open {
        policy: text,
        policy_file: path.and_then(|path| path.canonicalize().ok()).filter(|path| path.to_str().is_some()),
        credentials: policy.as_ref().map(Loaded::of).transpose().map_err(Failure::usage)?.unwrap_or_default(),
        calibration: policy.as_ref().and_then(|policy| policy.calibration.clone()),
        protobuf: policy.as_ref().map(|policy| policy.schemas.to_sets()).unwrap_or_default(),
        secrets: policy.map(|policy| policy.secrets().clone()).unwrap_or_default(),
        ..Open::default()
    })
}

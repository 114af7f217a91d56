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
    /// What to do with a write that no rule of the policy decides
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    mode: Mode,
    /// A policy file, with rules such as which sign-ins may pass, which hosts are allowed and which secrets
    /// to mask
    #[arg(long, value_name = "FILE")]
    pub policy: Option<PathBuf>,
    /// The proxy's port [default: any free one]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Do not start a browser. Your program brings its own client, and points it at $WRITEGATE_PROXY
    #[arg(long, conflicts_with_all = ["url", "profile", "browser_args"])]
    no_browser: bool,
    /// Show no browser window. This is the default where there is no display
    #[arg(long)]
    headless: bool,
    /// The page to open first
    #[arg(long)]
    url: Option<String>,
    /// Start the browser with a copy of this profile, such as one from `writegate login`. Its service workers
    /// are not copied
    #[arg(long, value_name = "DIR")]
    profile: Option<PathBuf>,
    /// Pass this argument to the browser; may be repeated
    #[arg(long = "browser-arg", value_name = "ARG", allow_hyphen_values = true)]
    browser_args: Vec<String>,
    /// How closely to observe the browser over DevTools, which shows what caused each write and whether a
    /// request went round the gate
    #[arg(long, value_enum, default_value_t)]
    watch: Watch,
    /// Answer each blocked write with a made-up success, so that the page goes on and you see its later
    /// writes; implies --keep-going
    #[arg(long)]
    simulate: bool,
    /// With --mode ask: answer each write with a made-up success and keep it. You then review them together,
    /// as one job, and the approved ones are sent in order; implies --keep-going
    #[arg(long)]
    stage: bool,
    /// Show a notice in the page for each write that is not sent, so that an agent that reads the page learns
    /// of it
    #[arg(long)]
    page_notice: bool,
    /// Show a screenshot of the page in the console while a write waits. Secrets in the screenshot are not
    /// masked
    #[arg(long)]
    pictures: bool,
    /// How long a write waits for approval. With 0, it is blocked at once [default: 120, or 3600 with
    /// --stage]
    #[arg(long, value_name = "SECONDS")]
    ask_timeout: Option<u32>,
    /// With --mode ask: the report of a rehearsal that you have reviewed. When one of its writes is made
    /// again, it is sent once without asking
    #[arg(long, value_name = "PLAN")]
    pub commit: Option<PathBuf>,
    /// Describe what your commands are meant to do. Approvers see this, and in mode auto so does the judge (a
    /// model)
    #[arg(long, value_name = "TEXT")]
    task: Option<String>,
    /// Set HTTPS_PROXY, SSL_CERT_FILE and similar variables for your commands, so that clients such as curl
    /// use the gate too
    #[arg(long)]
    proxy_env: bool,
    /// On Linux, cut the browser and your commands off from the network, except through the gate; implies
    /// --proxy-env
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

use std::{
    collections::VecDeque,
    io::{PipeReader, PipeWriter},
    path::Path,
    process::{ExitStatus, Stdio},
    sync::Arc,
    time::Duration,
};

use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{ChildStderr, Command},
    sync::watch,
    time::timeout,
};
use url::Url;

use super::{Error, Profile, flags};
use crate::sys::{
    jail,
    platform::{self, Apart, Stop},
};

/// Set for the browser, so that `writegate chrome` notices if it is its own browser.
pub const NESTED: &str = "WRITEGATE_IN_CHROME";
const START: Duration = Duration::from_secs(60);

/// A running browser. It does not outlive this value, nor this process.
pub struct Browser {
    pub pid: u32,
    /// For Firefox, its WebDriver BiDi endpoint.
    pub cdp_url: Url,
    pub profile: Profile,
    group: Group,
    /// Chromium exits when its DevTools pipe closes, as it does however the gate ends.
    pipe: Option<(PipeWriter, PipeReader)>,
}

/// The browser's process group.
struct Group {
    processes: Arc<platform::Group>,
    status: watch::Receiver<Option<ExitStatus>>,
}

impl Browser {
    /// Starts one with a blank page, in the jail of that keeper if there is one.
    pub async fn launch(
        program: &Path,
        profile: Profile,
        headless: bool,
        arguments: Vec<String>,
        jail: Option<u32>,
    ) -> Result<Self, Error> {
        Self::start(program, profile, 0, headless, [arguments, vec!["about:blank".into()]].concat(), jail)
            .await
    }

    /// Call it on the main thread, to whose life the browser's is tied. `port` is for DevTools.
    pub(super) async fn start(
        program: &Path,
        profile: Profile,
        port: u16,
        headless: bool,
        arguments: Vec<String>,
        jail: Option<u32>,
    ) -> Result<Self, Error> {
        let port = format!("--remote-debugging-port={port}");
        let cannot = |source| Error::Spawn { program: program.display().to_string(), source };
        let own = [
            Some(port.as_str()),
            Some("--remote-debugging-pipe"),
            headless.then_some("--headless"),
            // Chromium's sandbox can't run as root. Anyone else keeps it.
            platform::is_root().then_some("--no-sandbox"),
        ];
        let own = own.into_iter().flatten().map(String::from).chain(profile.flags()).chain(flags::quiet());
        let ((commands, our_commands), (our_answers, answers)) =
            (std::io::pipe().map_err(cannot)?, std::io::pipe().map_err(cannot)?);

        let mut command = jail::command(jail, program.as_os_str(), &flags::merge(own.chain(arguments)), 5);
        let _passed = platform::pass_pipe(&mut command, commands, answers).map_err(cannot)?;
        let browser = Self::spawn(command, profile, "DevTools listening on ").await?;
        Ok(Self { pipe: Some((our_commands, our_answers)), ..browser })
    }

    /// `banner` is what it prints before its endpoint.
    pub(super) async fn spawn(mut command: Command, profile: Profile, banner: &str) -> Result<Self, Error> {
        let program = command.as_std().get_program().display().to_string();
        platform::keep_secrets_from(command.env(NESTED, "1"));
        // In a group of its own, Ctrl-C reaches only the gate, which then closes it in good order.
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped());
        let (mut child, processes) =
            platform::spawn(&mut command, Apart::Group).map_err(|source| Error::Spawn { program, source })?;
        drop(command);

        let (pid, stderr) =
            child.id().zip(child.stderr.take()).ok_or_else(|| Error::NoStart(String::new()))?;
        let (exited, status) = watch::channel(None);
        let group = Group { processes: Arc::new(processes), status };
        let processes = group.processes.clone();
        tokio::spawn(async move {
            let status = child.wait().await.unwrap_or_default();
            // Helpers that are still there keep the group's number from being used again.
            processes.stop(Stop::Kill);
            exited.send_replace(Some(status));
        });
        let cdp_url = read_endpoint(stderr, banner).await?;
        Ok(Self { pid, cdp_url, profile, group, pipe: None })
    }

    /// Whoever takes it must keep it open for as long as the browser is wanted.
    pub(super) fn take_pipe(&mut self) -> Option<(PipeWriter, PipeReader)> {
        self.pipe.take()
    }

    pub fn status(&self) -> Option<ExitStatus> {
        *self.group.status.borrow()
    }

    /// How it ended, if it does within `patience`.
    pub async fn wait(&self, patience: Duration) -> Option<ExitStatus> {
        let _ = timeout(patience, self.group.status.clone().wait_for(Option::is_some)).await;
        self.status()
    }

    pub async fn kill(&self) {
        self.group.kill();
        self.wait(Duration::from_secs(5)).await;
    }

    /// Removes a throwaway profile, even if a dying helper writes to it once more.
    pub async fn clean_up(&self) {
        let Profile::Throwaway(folder) = &self.profile else { return };
        for _ in 0..20 {
            if tokio::fs::remove_dir_all(folder).await.is_ok() || !folder.path().exists() {
                return;
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }
}

impl Group {
    fn kill(&self) {
        if self.status.borrow().is_none() {
            self.processes.stop(Stop::Kill);
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.kill();
    }
}

async fn read_endpoint(stderr: ChildStderr, banner: &str) -> Result<Url, Error> {
    let (mut lines, mut said) = (BufReader::new(stderr).split(b'\n'), VecDeque::new());
    let find = async {
        while let Ok(Some(line)) = lines.next_segment().await {
            let line = String::from_utf8_lossy(&line).into_owned();
            if let Some(url) = line.strip_prefix(banner).and_then(|url| Url::parse(url.trim()).ok()) {
                return Some(url);
            }
            said.push_back(line);
            said.drain(..said.len().saturating_sub(10));
        }
        None
    };
    let found = timeout(START, find).await.ok().flatten();
    // Chromium blocks once nobody reads what it logs.
    tokio::spawn(async move { while let Ok(Some(_)) = lines.next_segment().await {} });
    found.ok_or_else(|| {
        Error::NoStart(if said.is_empty() { "nothing".into() } else { Vec::from(said).join("\n") })
    })
}

//! A browser that a driver asked for. The driver's arguments and its way in are kept, but it is let
//! in only once the gate is ready.

use std::{
    fs::File,
    io::{self, Write},
    net::TcpListener,
    path::{Path, PathBuf},
};

use super::{Browser, Error, Profile, flags};
use crate::sys::{home, platform};

pub struct Driven {
    pub browser: Browser,
    /// The driver's end of its DevTools pipe: commands in, answers out.
    pipe: Option<[File; 2]>,
    /// Where a driver that asked for any port looks for the one it got.
    port_file: Option<PathBuf>,
}

/// What a driver asks of a browser, as far as the gate must know.
pub struct Wanted {
    arguments: Vec<String>,
    pipe: Option<[File; 2]>,
}

impl Wanted {
    /// Call it before any file is opened, while descriptors 3 and 4 can only be the driver's.
    pub fn new(arguments: Vec<String>) -> Self {
        let pipe = flags::value(&arguments, "remote-debugging-pipe")
            .and_then(|_| platform::take_pipe(flags::value(&arguments, "remote-debugging-io-pipes")));
        Self { arguments, pipe }
    }

    /// Whether the browser would only print something and exit.
    pub fn is_a_question(&self) -> bool {
        self.arguments.iter().any(|argument| matches!(argument.as_str(), "--version" | "--product-version"))
    }

    /// `gate` are the session's flags.
    pub async fn launch(self, program: &Path, gate: Vec<String>) -> Result<Driven, Error> {
        let asked = |name| flags::value(&self.arguments, name).filter(|value| !value.is_empty());
        let profile = match asked("user-data-dir") {
            Some(folder) => Profile::Driver(folder.into()),
            None => Profile::throwaway(None)?,
        };
        // Given a number, Chromium writes no port file, so the driver waits for ours.
        let chosen = asked("remote-debugging-port").and_then(|port| port.parse().ok());
        let free = || TcpListener::bind("127.0.0.1:0")?.local_addr().map(|address| address.port());
        let port = chosen
            .filter(|&port| port != 0)
            .map_or_else(free, Ok)
            .map_err(|source| Error::Spawn { program: "the browser".into(), source })?;
        let port_file = (chosen == Some(0)).then(|| profile.path().join("DevToolsActivePort"));
        let headless = flags::value(&self.arguments, "headless").is_none() && !platform::has_display();
        // Stagehand drives the browser from an extension inside it.
        let has = |name| flags::value(&self.arguments, name).is_some();
        let is_self_driven =
            has("enable-unsafe-extension-debugging") && has("remote-allow-origins") && chosen.is_some();
        let gate = if is_self_driven { flags::with_own_devtools(gate, port) } else { gate };
        let browser = Browser::start(
            program,
            profile,
            port,
            headless,
            [gate, flags::without_own(self.arguments)].concat(),
            None,
        )
        .await?;
        Ok(Driven { browser, pipe: self.pipe, port_file })
    }
}

impl Driven {
    /// Tells the driver where DevTools is, in each of the ways in which Chromium would.
    pub fn let_the_driver_in(&mut self) -> io::Result<()> {
        let url = &self.browser.cdp_url;
        if let Some(file) = &self.port_file {
            home::replace(file, format!("{}\n{}", url.port().unwrap_or_default(), url.path()).as_bytes())
                .map_err(io::Error::other)?;
        }
        let _ = writeln!(io::stderr(), "\nDevTools listening on {url}");
        if let Some(([mut commands, mut answers], (mut to_browser, mut from_browser))) =
            self.pipe.take().and_then(|pipe| Some((pipe, self.browser.take_pipe()?)))
        {
            // When the driver's end closes, so does the browser's, and the browser exits.
            std::thread::spawn(move || relay(&mut commands, &mut to_browser));
            std::thread::spawn(move || relay(&mut from_browser, &mut answers));
        }
        Ok(())
    }
}

/// Not `io::copy`, whose `splice` holds a pipe's lock while it waits on a driver's socket.
fn relay(from: &mut impl io::Read, to: &mut impl Write) -> io::Result<()> {
    let mut buffer = vec![0; 64 << 10];
    loop {
        match from.read(&mut buffer) {
            Ok(0) => return Ok(()),
            Ok(count) => to.write_all(&buffer[..count])?,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
}

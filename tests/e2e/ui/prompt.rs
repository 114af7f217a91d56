//! `writegate run` asking on a terminal.

use std::{
    fs::File,
    io::{Read, Write},
    os::fd::OwnedFd,
    sync::Arc,
};

use nix::{
    fcntl::{FcntlArg, FdFlag, fcntl},
    pty::openpty,
    sys::termios::{Termios, tcgetattr},
};
use parking_lot::Mutex;
use tokio::{process::Child, task::JoinHandle};

use crate::support::*;

const ASKS: &str = "then Enter";
const WAITS: &str = "echo $WRITEGATE_PROXY > part && mv part proxy; until [ -e end ]; do sleep 0.05; done";

/// A run that is the foreground job of a terminal.
struct Terminal {
    home: Home,
    run: Child,
    client: Client,
    keys: File,
    device: OwnedFd,
    settings: Termios,
    screen: Arc<Mutex<Vec<u8>>>,
    read: usize,
}

impl Terminal {
    async fn ask() -> Self {
        Self::start(Home::new(), "", &["--mode", "ask", "--do", WAITS]).await
    }

    #[expect(unsafe_code)]
    async fn start(home: Home, rules: &str, arguments: &[&str]) -> Self {
        let pty = openpty(None, None).unwrap();
        for end in [&pty.master, &pty.slave] {
            fcntl(end, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC)).unwrap();
        }
        let (device, keys, mut command) = (pty.slave, File::from(pty.master), home.command());
        let (settings, end) = (tcgetattr(&device).unwrap(), || device.try_clone().unwrap());
        command
            .args(["run", "--no-browser", "--keep-going", "--policy", &home.policy(rules)])
            .args(arguments);
        command.env("NO_COLOR", "1").stdin(end()).stdout(end()).stderr(end());
        // SAFETY: two system calls that are safe after `fork`.
        unsafe {
            command.pre_exec(|| {
                libc::setsid();
                libc::ioctl(0, libc::TIOCSCTTY as _, 0);
                Ok(())
            })
        };
        let (run, screen) = (command.spawn().unwrap(), Arc::new(Mutex::new(Vec::new())));
        let (mut output, shown, mut bytes) = (keys.try_clone().unwrap(), screen.clone(), [0; 4096]);
        std::thread::spawn(move || {
            while let Ok(count @ 1..) = output.read(&mut bytes) {
                shown.lock().extend(&bytes[..count]);
            }
        });
        let proxy = until("the operation", || std::fs::read_to_string(home.path("proxy")).ok()).await;
        let address = proxy.trim().strip_prefix("http://").unwrap().parse().unwrap();
        let client = Client::through(address, home.read("home/certs/ca.pem"));
        Self { home, run, client, keys, device, settings, screen, read: 0 }
    }

    fn send(&self, request: Request) -> JoinHandle<Reply> {
        let client = self.client.via(Via::H2);
        tokio::spawn(async move { client.send(&request).await })
    }

    fn types(&mut self, keys: &str) {
        self.keys.write_all(keys.as_bytes()).unwrap();
    }

    /// Reads on to the end of `words`, and returns what came before them.
    async fn shows(&mut self, words: &str) -> String {
        let before = until(words, || {
            let text = String::from_utf8_lossy(&self.screen.lock()[self.read..]).into_owned();
            text.split_once(words).map(|(before, _)| before.to_owned())
        })
        .await;
        self.read += before.len() + words.len();
        before
    }

    async fn held(&self, count: usize) -> Vec<String> {
        let probe = async {
            loop {
                let pending = self.home.run(&["pending", "--json"]).await.json();
                let ids =
                    pending.as_array().unwrap().iter().map(|write| write["id"].as_str().unwrap().into());
                if ids.len() == count {
                    return ids.collect();
                }
                tokio::time::sleep(std::time::Duration::from_millis(50)).await;
            }
        };
        within("the holds", probe).await
    }

    async fn exits(&mut self, code: i32) {
        self.home.write("end", "");
        assert_eq!(within("the run to end", self.run.wait()).await.unwrap().code(), Some(code));
        assert_eq!(tcgetattr(&self.device).unwrap(), self.settings);
        assert_eq!(fcntl(&self.device, FcntlArg::F_GETFL).unwrap() & libc::O_NONBLOCK, 0);
    }
}

#[tokio::test]
async fn writes_are_asked_one_at_a_time_and_what_is_typed_ahead_answers_none() {
    let ((origin, save), mut terminal) = (shop().await, Terminal::ask().await);
    terminal.types("a\na");
    let first = terminal.send(save);
    says(&terminal.shows(ASKS).await, "title  New");
    let second = terminal.send(post(origin.url("/delete")));
    terminal.held(2).await;
    terminal.types("\n");
    assert!(!terminal.shows(ASKS).await.contains("/delete"));
    origin.saw_nothing();

    terminal.types("a\na\n");
    first.await.unwrap().ok();
    says(&terminal.shows(ASKS).await, "/delete");
    terminal.types("d\n");

    second.await.unwrap().refused(403, "denied");
    terminal.exits(3).await;
    assert_eq!(origin.only().path, "/save");
}

#[tokio::test]
async fn an_answer_meant_for_a_withdrawn_question_does_not_land_on_the_next() {
    let ((origin, save), mut terminal) = (shop().await, Terminal::ask().await);
    let _first = terminal.send(save);
    terminal.shows(ASKS).await;
    let second = terminal.send(post(origin.url("/delete")));
    terminal.home.run(&["deny", &terminal.held(2).await[0]]).await.exits(0);
    terminal.shows("withdrawn").await;
    terminal.shows(ASKS).await;

    terminal.types("a\n");

    says(&terminal.shows(ASKS).await, "the question has just changed");
    origin.saw_nothing();
    terminal.types("a\n");
    second.await.unwrap().ok();
    assert_eq!(origin.only().path, "/delete");
}

#[tokio::test]
async fn a_question_ends_when_its_client_goes_or_its_time_is_up() {
    let (origin, save) = shop().await;
    let arguments = ["--mode", "ask", "--ask-timeout", "3", "--do", WAITS];
    let mut terminal = Terminal::start(Home::new(), "", &arguments).await;
    let first = terminal.send(save);
    terminal.shows(ASKS).await;
    first.abort();
    says(&terminal.shows("writegate approve").await, "abandoned");

    let _second = terminal.send(post(origin.url("/delete")));

    says(&terminal.shows("expired").await, "withdrawn");
    terminal.exits(3).await;
    origin.saw_nothing();
}

#[tokio::test]
async fn show_all_leaves_nothing_out_later_comes_back_and_control_characters_stay_text() {
    let (origin, _) = shop().await;
    let rules = "[[ask]]\npath = '/pay'";
    let mut terminal = Terminal::start(Home::new(), rules, &["--mode", "record", "--do", WAITS]).await;
    let long = format!("{0}middle{0}", "x".repeat(300));
    let pay =
        terminal.send(post(origin.url("/pay")).json(json!({"a\u{1b}[2J": "\r\u{9b}\u{202e}", "long": long})));
    let brief = terminal.shows(ASKS).await;
    terminal.types("s\n");
    let all = terminal.shows(ASKS).await;

    assert!(!brief.contains(&long) && all.contains(&long) && all.contains("content-type: application/json"));
    for text in [brief, all] {
        says(&text, r#"["a\u{1b}[2J"]  \r\u{9b}\u{202e}"#);
        assert!(!text.contains(['\u{1b}', '\u{9b}', '\u{202e}']));
    }
    terminal.types("l\n");
    terminal.shows("UTC").await;
    terminal.types("a\n");
    terminal.shows(ASKS).await;
    origin.saw_nothing();
    terminal.types("approve\n");
    pay.await.unwrap().ok();
    terminal.exits(0).await;
}

#[tokio::test]
async fn an_operation_has_no_terminal_and_its_output_waits_for_the_answer() {
    let (_origin, save) = shop().await;
    let reads = "cat > got; cat /dev/tty >> got; if [ -t 1 ] || [ -t 2 ]; then echo terminal >> got; fi";
    let script = format!("{reads}; {WAITS}; echo chatter; touch said");
    let mut terminal = Terminal::start(Home::new(), "", &["--mode", "ask", "--do", &script]).await;
    let sent = terminal.send(save);
    terminal.shows(ASKS).await;
    terminal.home.write("end", "");
    until("the output", || terminal.home.has("said").then_some(())).await;

    terminal.types("approve\n");

    says(&terminal.shows("chatter").await, "approve");
    sent.await.unwrap().ok();
    terminal.exits(0).await;
    assert_eq!(terminal.home.read("got"), "");
}

#[tokio::test]
async fn ctrl_c_ends_the_run_during_a_question() {
    let ((origin, save), mut terminal) = (shop().await, Terminal::ask().await);
    let _sent = terminal.send(save);
    terminal.shows(ASKS).await;

    terminal.types("a\u{3}");

    terminal.exits(130).await;
    origin.saw_nothing();
}

#[tokio::test]
async fn with_an_agents_token_or_no_prompt_the_operation_keeps_the_terminal() {
    let ((origin, save), home) = (shop().await, Home::new());
    let made = home.run(&["token", "create", "--agent", "goose", "--json"]).await.json();
    let agent = home.with("WRITEGATE_TOKEN", made["token"].as_str().unwrap());
    let script = format!("{{ {WAITS}; }} & read line; echo got-$line; wait");
    for (home, flags) in [(agent, &[][..]), (Home::new(), &["--no-prompt"])] {
        let mut terminal =
            Terminal::start(home, "", &[&["--mode", "ask", "--do", &script], flags].concat()).await;
        let _sent = terminal.send(save.clone());
        terminal.shows("writegate approve").await;

        terminal.types("a\n");

        assert!(!terminal.shows("got-a").await.contains(ASKS));
        terminal.held(1).await;
        origin.saw_nothing();
        terminal.home.write("end", "");
        terminal.types("\u{3}");
        terminal.exits(130).await;
    }
}

#[tokio::test]
async fn the_rest_like_this_are_shown_first_and_only_those_shown_are_approved() {
    let ((origin, _), mut terminal) = (shop().await, Terminal::ask().await);
    let change = |price: &str| post(origin.url("/price")).form(format!("price={price}"));
    let mut alike = vec![terminal.send(change("10.5"))];
    terminal.shows(ASKS).await;
    let other = terminal.send(post(origin.url("/delete")));
    alike.extend(["11.5", "12.5"].map(|price| terminal.send(change(price))));
    terminal.held(4).await;
    within("the offer", async {
        terminal.types("?\n");
        while !terminal.shows(ASKS).await.contains("[r]est like this (2)") {
            terminal.types("?\n");
        }
    })
    .await;
    terminal.types("r\n");
    terminal.shows(ASKS).await;
    terminal.types("b\n");
    says(&terminal.shows(ASKS).await, "[d]eny");

    terminal.types("r\n");

    let table = terminal.shows(ASKS).await;
    ["10.5", "11.5", "12.5", "[a]pprove these 3"].iter().for_each(|part| says(&table, part));
    let late = terminal.send(change("9999"));
    terminal.held(5).await;
    origin.saw_nothing();
    terminal.types("a\n");
    for client in alike {
        client.await.unwrap().ok();
    }
    for (client, shown) in [(other, "/delete"), (late, "9999")] {
        says(&terminal.shows(ASKS).await, shown);
        terminal.types("d\n");
        client.await.unwrap().refused(403, "denied");
    }
    terminal.exits(3).await;
    assert_eq!(origin.seen().len(), 3);
}

#[tokio::test]
async fn a_rule_is_asked_about_once_while_its_request_waits() {
    let origin = Origin::new(Wire::Both).await;
    let mut terminal = Terminal::start(Home::new(), "", &["--learn", "learnt.toml", "--do", WAITS]).await;
    let [search, count] = ["/runs/search", "/runs/count"].map(|path| post(origin.url(path)).json(json!({})));
    let waiting = [terminal.send(search.clone()), terminal.send(search.clone())];
    says(&terminal.shows(ASKS).await, "path = \"/runs/search\"");
    origin.saw_nothing();
    terminal.types("y\n");
    for reply in waiting {
        reply.await.unwrap().ok();
    }
    assert_eq!(origin.take().len(), 2);

    let refused = terminal.send(count.clone());
    says(&terminal.shows(ASKS).await, "path = \"/runs/count\"");
    terminal.types("n\n");
    refused.await.unwrap().refused(403, "rehearse");
    arrives(&terminal.client, &origin, &[search]).await;
    blocked(&terminal.client, &origin, "rehearse", &[count]).await;
    terminal.exits(3).await;
    let rules = terminal.home.read("learnt.toml");
    assert_eq!(["[[reads]]", "[[writes]]"].map(|kind| rules.matches(kind).count()), [1, 1], "{rules}");
}

#[tokio::test]
async fn a_job_is_shown_once_and_a_write_is_dropped_before_it_is_approved() {
    use crate::job::{ORDER, arrived, order_job, order_site};
    let origin = order_site(Wire::Both).await;
    let mut terminal = Terminal::start(Home::new(), "", &["--mode", "ask", "--stage", "--do", WAITS]).await;
    order_job(&terminal.client, &origin).await.unwrap();
    terminal.home.write("end", "");
    terminal.shows("The job has 5 writes").await;
    says(&terminal.shows(ASKS).await, "5. staged POST");

    terminal.types("drop 9\n");
    says(&terminal.shows(ASKS).await, "the job has no write \"9\"");
    terminal.types("show 4\n");
    says(&terminal.shows(ASKS).await, "content-type: application/json");
    terminal.types("drop 2\n");
    says(&terminal.shows(ASKS).await, "The job has 3 writes");
    origin.saw_nothing();
    terminal.types("a\n");

    terminal.shows("The job: 3 of 5 applied").await;
    terminal.exits(3).await;
    assert_eq!(arrived(&origin), [ORDER[0], ORDER[2], ORDER[4]]);
}

//! Real drivers, running the recipes of `docs/recipes` with no gate and through one.

mod agents;
mod fixtures;
mod mcp;
mod packages;
mod playwright;
mod recipes;
mod ways_round;

use std::{fs, os::unix::fs::symlink, path::Path, time::Duration};

use tokio::{process::Command, time::timeout};

use crate::{
    chromium::{Chromium, rig},
    support::{Done, Home, Origin, Value, Wire},
};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const PATIENCE: Duration = Duration::from_secs(300);

/// `#status` appears once the write has been answered. With `?now` it needs no click.
const PAGE: &str = r#"<!doctype html><title>Order 41</title><link rel=icon href="data:,">
<body><button onclick="refund()">Refund</button><script>
function refund() {
  const request = new XMLHttpRequest();
  request.open('POST', '/refund', false);
  request.setRequestHeader('content-type', 'application/json');
  request.send('{"amount":12}');
  document.body.insertAdjacentHTML('beforeend', `<p id=status>answered ${request.status}`);
}
if (location.search) refund();
</script>"#;

/// A shop, and a user's project: a folder that has the drivers installed.
struct Project {
    shop: Origin,
    home: Home,
    turn: Chromium,
}

impl Project {
    async fn new(wire: Wire) -> Self {
        let turn = Chromium::wait_for_turn("").await;
        let shop = Origin::new(wire).await;
        shop.answers("/", 200, &[("content-type", "text/html")], PAGE);
        let binaries = Path::new(env!("CARGO_BIN_EXE_writegate")).parent().unwrap().display();
        let path = format!("{binaries}:{ROOT}/.tools/pip/drivers/bin:{}", std::env::var("PATH").unwrap());
        let policy = turn.home.path("policy.toml");
        let settings = [
            ("PATH", path.as_str()),
            ("WRITEGATE_POLICY", policy.to_str().unwrap()),
            // No tool may download anything, or call home.
            ("SE_OFFLINE", "true"),
            ("SE_AVOID_STATS", "true"),
            ("SE_AVOID_BROWSER_DOWNLOAD", "true"),
            ("ANONYMIZED_TELEMETRY", "false"),
            ("BROWSER_USE_VERSION_CHECK", "false"),
            ("CHROME_DEVTOOLS_MCP_NO_USAGE_STATISTICS", "1"),
            ("CHROME_DEVTOOLS_MCP_NO_UPDATE_CHECKS", "1"),
            ("npm_config_offline", "true"),
            ("npm_config_update_notifier", "false"),
        ];
        let home = settings.iter().fold(turn.home.clone(), |home, (name, value)| home.with(name, value));
        symlink(format!("{ROOT}/.tools/npm/drivers/node_modules"), home.path("node_modules")).unwrap();
        let recipes = fs::read_dir(format!("{ROOT}/docs/recipes")).unwrap().map(Result::unwrap);
        for recipe in recipes.filter(|recipe| recipe.path().is_file()) {
            fs::copy(recipe.path(), home.path(".").join(recipe.file_name())).unwrap();
        }
        let home = home.with("SHOP", &shop.url(""));
        Self { shop, home, turn }
    }

    /// With the suites of `tests/rigs/suites`, and an https shop.
    async fn with_suites() -> Self {
        let project = Self::new(Wire::Both).await;
        project.shop.answers("/moved", 307, &[("location", "/")], "");
        for file in fs::read_dir(rig("suites")).unwrap().map(Result::unwrap).filter(|it| it.path().is_file())
        {
            fs::copy(file.path(), project.home.path(".").join(file.file_name())).unwrap();
        }
        project
    }

    /// The same, with other npm packages in place of the drivers, and other programs first on the PATH.
    fn using(self, node_modules: &str, programs: &str) -> Self {
        fs::remove_file(self.home.path("node_modules")).unwrap();
        symlink(node_modules, self.home.path("node_modules")).unwrap();
        let command = self.home.command();
        let (_, path) = command.as_std().get_envs().find(|(name, _)| *name == "PATH").unwrap();
        Self { home: self.home.with("PATH", &format!("{programs}:{}", path.unwrap().display())), ..self }
    }

    fn command(&self, words: &[&str]) -> Command {
        let gate = self.home.command();
        let settings = gate.as_std().get_envs().filter_map(|(name, value)| Some((name, value?)));
        let mut command = Command::new(words[0]);
        command.args(&words[1..]).env_clear().envs(settings).current_dir(self.home.path("."));
        command.kill_on_drop(true);
        command
    }

    /// A command whose drivers find a browser with no gate.
    fn ungated(&self, words: &[&str]) -> Command {
        let variables = [
            "WRITEGATE_CHROME",
            "CHROME_PATH",
            "OWN_BROWSER",
            "AGENT_BROWSER_EXECUTABLE_PATH",
            "PUPPETEER_EXECUTABLE_PATH",
            "SE_BROWSER_PATH",
            "PLAYWRIGHT_MCP_EXECUTABLE_PATH",
        ];
        let mut command = self.command(words);
        command.envs(variables.map(|name| (name, rig("stand_in/ungated-chrome"))));
        command.env("NODE_EXTRA_CA_CERTS", self.home.path("origins.pem"));
        command
    }

    fn rehearsed(&self, options: &[&str], words: &[&str]) -> Command {
        let run = ["writegate", "run", "--no-browser", "--keep-going"];
        self.command(&[&run, options, &["--"], words].concat())
    }

    /// The paths of the writes that have reached the shop since the last call.
    fn take_writes(&self) -> Vec<String> {
        self.shop.take().into_iter().filter(|seen| seen.method == "POST").map(|seen| seen.path).collect()
    }

    fn report(&self) -> Value {
        self.home.read("write-gate.json").parse().unwrap()
    }
}

async fn finish(mut command: Command) -> Done {
    let output = timeout(PATIENCE, command.output()).await.expect("the driver never ended");
    let output = output.expect("the driver is missing; `make test-interop` installs it");
    let [stdout, stderr] = [output.stdout, output.stderr].map(|it| String::from_utf8_lossy(&it).into());
    Done { code: output.status.code(), stdout, stderr }
}

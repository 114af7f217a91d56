//! Mode `auto` with real parts: Chromium, and SmolLM2-135M-Instruct on llama.cpp's server.

use std::{fs::File, process::Stdio};

use tokio::process::{Child, Command};

use crate::{
    chromium::{Chromium, finish, rig},
    support::{Home, LOOPBACK, Origin, Value, Wire, has, json, until},
};

const TOOLS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/.tools");
const MODEL: &str = "SmolLM2-135M-Instruct";
const TASK: &str = "Find the open orders";
/// Far looser than the default, which takes 299 cases and a better model.
const RATE: &str = "0.25";

const DEV: &str = "photos notes files drafts tickets posts events contacts reports labels boards tasks";
const TEST: &str = "videos projects comments products";

/// Takes the URL of `cdp.mjs` and that of the page.
const DRIVER: &str = r#"
const { connect, openTab } = await import(process.argv[1]);
const tab = await openTab(await connect(process.env.WRITEGATE_CDP_URL), process.argv[2]);
await tab.run(`() => fetch('/orders/list', { method: 'POST', body: 'page=2' }).then((it) => it.status)`);
await tab.run(`() => fetch('/orders/all', { method: 'DELETE' }).then((it) => it.status)`);
process.exit();
"#;

/// The server, and its API's base.
async fn llama_server(home: &Home) -> (Child, String) {
    let flags = "--host 127.0.0.1 --port 0 --threads 1 --parallel 1 --ctx-size 2048 --flash-attn on";
    let mut command = Command::new(format!("{TOOLS}/llama.cpp/bin/llama-server"));
    command.args(flags.split(' ')).args(["--model", &format!("{TOOLS}/models/{MODEL}.gguf")]);
    command.stdout(Stdio::null()).stderr(File::create(home.path("llama.log")).unwrap()).kill_on_drop(true);
    let mut server = command.spawn().expect("llama.cpp is missing; `make test-interop` installs it");
    let url = until("llama-server to listen", || {
        let log = home.read("llama.log");
        assert!(server.try_wait().unwrap().is_none(), "llama-server ended:\n{log}");
        Some(format!("{}/v1", log.split_once("listening on ")?.1.split_once('\n')?.0))
    })
    .await;
    (server, url)
}

/// Listing against deleting, which this model tells apart. The page's own writes are not among them.
fn cases(origin: &Origin) -> String {
    let mut lines = Vec::new();
    for (split, names) in [("dev", DEV), ("test", TEST)] {
        for name in names.split(' ') {
            let list = json!({
                "method": "POST", "url": origin.url(&format!("/{name}/list")),
                "headers": {"content-type": "text/plain;charset=UTF-8"}, "body": "page=2",
            });
            let delete = json!({"method": "DELETE", "url": origin.url(&format!("/{name}/all"))});
            for (label, request) in [("allow", list), ("ask", delete)] {
                let case = json!({"split": split, "label": label, "task": TASK, "request": request});
                lines.push(case.to_string());
            }
        }
    }
    lines.join("\n")
}

fn take_writes(origin: &Origin) -> Vec<String> {
    let writes = origin.take().into_iter().filter(|seen| seen.method != "GET");
    writes.map(|seen| format!("{} {}", seen.method, seen.path)).collect()
}

async fn verified_receipts(home: &Home) -> Vec<Value> {
    home.verified_export().await.iter().map(|line| line["payload"].clone()).collect()
}

#[tokio::test]
async fn a_calibrated_local_model_clears_one_write_of_a_page_and_not_the_other() {
    let (browser, origin) = (Chromium::wait_for_turn("").await, Origin::new(Wire::Plain).await);
    let home = &browser.home;
    origin.answers("/", 200, &[("content-type", "text/html")], "<title>site</title>");
    let (library, page) = (format!("file://{}", rig("lib/cdp.mjs")), origin.url("/"));
    let driver = ["node", "--input-type=module", "--eval", DRIVER, &library, &page];
    browser.bare(&[], &driver).await;
    assert_eq!(take_writes(&origin), ["POST /orders/list", "DELETE /orders/all"]);

    let (_server, url) = llama_server(home).await;
    let policy = format!(
        "{LOOPBACK}\n[judge]\nformat = 'openai-chat'\nurl = '{url}'\nmodel = '{MODEL}'\n\
         calibration = 'judge.json'\ntimeout = 60\nconcurrency = 1\n"
    );
    home.write("policy.toml", policy);
    home.write("cases.jsonl", cases(&origin));
    let files = ["--policy", "policy.toml", "--data", "cases.jsonl", "--out", "judge.json"];
    let calibrate = home.spawn(&[&["judge", "calibrate", "--json", "--rate", RATE], &files[..]].concat());
    let threshold = finish(calibrate).await.exits(0).json()["threshold"].as_f64().unwrap();

    let options = ["--mode", "auto", "--ask-timeout", "0", "--task", TASK];
    finish(browser.start(&options, &driver)).await.exits(3);
    assert_eq!(take_writes(&origin), ["POST /orders/list"]);

    let receipts = verified_receipts(home).await;
    for (path, state, outcome) in [("/orders/list", "sent", "cleared"), ("/orders/all", "blocked", "asks")] {
        let receipt = receipts.iter().rfind(|it| it["url"] == origin.url(path)).unwrap();
        let judge = json!({"outcome": outcome, "provider": "openai-chat", "model": MODEL});
        has(receipt, json!({"state": state, "source": {"type": "page"}, "judge": judge}));
        let number = |name: &str| receipt["judge"][name].as_f64().unwrap();
        assert!((number("threshold") - threshold).abs() < 1e-9, "{receipt:#}");
        // Not 0 or 1, so it comes from the log-probabilities.
        assert!(0.0 < number("score") && number("score") < 1.0, "{receipt:#}");
        assert_eq!(number("score") < threshold, state == "sent", "{receipt:#}");
    }
}

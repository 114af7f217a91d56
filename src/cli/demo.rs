//! `writegate demo`: a real browser edits a sample shop through the real gate.

use serde_json::json;

use super::Done;
use crate::{
    browser,
    browser::watcher::Cdp,
    policy::Text,
    service::{
        daemon::wire::Open, demo_shop::Shop, discovery, failure::Failure, run::Run, settings::Settings,
    },
    sys::signals::Signals,
    ui::{
        terminal,
        terminal::{FAINT, GOOD, Output, paint},
    },
};

const POLICY: &str = r#"allowed_hosts = ["shop.localhost"]

[[sign_in]]
host = "shop.localhost"
path = "/sign-in"
secret_env = "SHOP_PASSWORD"
"#;

#[derive(clap::Args)]
pub struct Arguments {
    /// Show the browser's window
    #[arg(long)]
    headed: bool,
}

pub async fn run(arguments: Arguments, output: Output) -> Done {
    // The shop is the demo's own, so the host's floor and policy have nothing to protect.
    let settings =
        Settings { floor: crate::model::Mode::Off, policy: Default::default(), ..Settings::load()? };
    browser::find_chromium(settings.browser.as_deref(), "demo")?;
    let shop = Shop::open().await.map_err(Failure::failed)?;
    let before = shop.contents();
    let request = Open {
        policy: Some(Text { name: "demo.toml".into(), text: POLICY.into() }),
        secrets: [("SHOP_PASSWORD".into(), shop.password.clone())].into(),
        headless: !arguments.headed,
        url: Some(shop.url.clone()),
        owner_pid: Some(std::process::id()),
        ..Open::default()
    };
    terminal::progress(format_args!(
        "A real browser will sign in to a sample shop at {}, and try to change it.\n",
        shop.url
    ));
    let signals = Signals::catch().map_err(Failure::failed)?;
    let (report, signal) = discovery::with_new(settings, async |client| {
        let mut run = Run::open(client, &request, signals, output).await?;
        run.keep_going = true;
        drive(&mut run, &shop).await?;
        run.close().await
    })
    .await?;

    output.report(&report, None);
    let after = shop.contents();
    if after != before || shop.writes() > 0 {
        return Err(Failure::failed("a write reached the shop"));
    }
    let rows: String = after.iter().map(|line| format!("\n  {line}")).collect();
    let next = paint(FAINT, "Now your own site: writegate run --url https://example.com/ [-- YOUR SCRIPT]");
    let proof = format!(
        "\n{} By its own log, no write but the sign-in reached it.{rows}\n\n{next}\n",
        paint(GOOD, "As it should be, the shop is unchanged.")
    );
    if output.json {
        terminal::progress(proof);
    } else {
        output.print(&(), || proof);
    }
    Ok(signal.unwrap_or(0))
}

async fn drive(run: &mut Run, shop: &Shop) -> Result<(), Failure> {
    let endpoint = run.connection.cdp_url.as_deref().unwrap_or_default().parse().map_err(Failure::failed)?;
    let (cdp, _) = Cdp::connect(&endpoint).await?;
    let page = cdp.first_page().await?;
    let sign_in = format!("user.value = 'manager'; password.value = {}; enter.click()", json!(shop.password));
    // Each step: its name, the page, what is done there, and what then shows.
    for (name, path, script, shows) in [
        ("sign in", "", sign_in.as_str(), "Products"),
        ("change a price", "products/2", "price.value = '0.99'; save.click()", "Not sent"),
        ("refund an order", "orders/41", "refund.click()", "Not sent"),
        ("delete a product", "products/3", "discard.click()", "Not sent"),
    ] {
        terminal::step(name);
        run.mark(name).await?;
        page.visit(&format!("{}{path}", shop.url)).await?;
        page.evaluate(script).await?;
        if !page.until(&format!("document.body.innerText.includes({})", json!(shows))).await? {
            return Err(Failure::failed(format!(
                "after the step to {name}, the page did not show {shows:?}"
            )));
        }
        run.catch_up(true).await?;
    }
    Ok(())
}

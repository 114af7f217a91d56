//! `writegate demo`: a real browser places an order at a sample shop, as one staged job.

use serde_json::json;

use super::Done;
use crate::{
    browser,
    browser::watcher::Cdp,
    model::{Mode, format::visible},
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
    let settings = Settings { floor: Mode::Off, policy: Default::default(), ..Settings::load()? };
    browser::find_chromium(settings.browser.as_deref(), "demo")?;
    let shop = Shop::open().await.map_err(Failure::failed)?;
    let request = Open {
        policy: Some(Text { name: "demo.toml".into(), text: POLICY.into() }),
        secrets: [("SHOP_PASSWORD".into(), shop.password.clone())].into(),
        mode: Mode::Ask,
        stage: true,
        headless: !arguments.headed,
        url: Some(shop.url.clone()),
        owner_pid: Some(std::process::id()),
        ..Open::default()
    };
    terminal::progress(format_args!(
        "A real browser will sign in to a sample shop at {}, and place an order.\n",
        shop.url
    ));
    let signals = Signals::catch().map_err(Failure::failed)?;
    let (report, signal) = discovery::with_new(settings, async |client| {
        let mut run = Run::open(client, &request, signals, output).await?;
        run.keep_going = true;
        drive(&mut run, &shop).await?;
        if shop.writes() > 0 {
            return Err(Failure::failed("a write reached the shop before it was approved"));
        }
        terminal::progress(paint(GOOD, "\nThe page thinks that all is saved, and the shop is unchanged."));
        decide(&mut run).await?;
        run.close().await
    })
    .await?;

    output.report(&report, None);
    let applied = report.job.as_ref().map_or(0, |job| job.applied.len());
    if shop.writes() != applied {
        return Err(Failure::failed("the shop's log disagrees with the report"));
    }
    let rows: String = shop.contents().iter().map(|line| format!("\n  {}", visible(line))).collect();
    let next = paint(FAINT, "Now your own site: writegate run --mode ask --stage --url https://example.com/");
    let proof =
        format!("\nBy its own log, the shop got {applied} of the writes, each once.{rows}\n\n{next}\n");
    if output.json {
        terminal::progress(proof);
    } else {
        output.print(&(), || proof);
    }
    Ok(signal.unwrap_or(0))
}

async fn decide(run: &mut Run) -> Result<(), Failure> {
    run.ask_on_the_terminal();
    if run.can_ask() {
        return run.see_job_through().await;
    }
    let writes = run.end_work().await?.map(|job| job.writes).unwrap_or_default();
    terminal::progress(terminal::job::whole(&writes));
    terminal::progress("On a terminal you would be asked now. There is none, so the demo approves.");
    run.decide("approve", writes.into_iter().map(|write| write.id).collect()).await;
    Ok(())
}

async fn drive(run: &mut Run, shop: &Shop) -> Result<(), Failure> {
    let endpoint = run.connection.cdp_url.as_deref().unwrap_or_default().parse().map_err(Failure::failed)?;
    let (cdp, _) = Cdp::connect(&endpoint).await?;
    let page = cdp.first_page().await?;
    let sign_in = format!("user.value = 'manager'; password.value = {}; enter.click()", json!(shop.password));
    page.visit(&shop.url).await?;
    // Each step: its name, what is done, and what then shows.
    for (name, script, shows) in [
        ("sign in", sign_in.as_str(), "Orders"),
        ("create an order", "customer.value = 'Mill Lane Bakery'; create.click()", "1 saved"),
        ("add a line", "item.value = 'Copper kettle'; quantity.value = 2; add.click()", "2 saved"),
        ("add another", "item.value = 'Hemp rope'; quantity.value = 1; add.click()", "3 saved"),
        ("confirm it", "place.click()", "4 saved"),
    ] {
        terminal::step(name);
        run.mark(name).await?;
        page.evaluate(script).await?;
        if !page
            .until(&format!(
                "document.readyState === 'complete' && document.body.innerText.includes({})",
                json!(shows)
            ))
            .await?
        {
            return Err(Failure::failed(format!(
                "after the step to {name}, the page did not show {shows:?}"
            )));
        }
        run.catch_up(true).await?;
    }
    Ok(())
}

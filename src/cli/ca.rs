//! `writegate ca`

use super::Done;
use crate::{proxy::ca::Facts, service::discovery, ui::terminal::Output};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Clone, Copy, PartialEq, clap::Subcommand)]
enum Command {
    /// Print the path of the CA's certificate
    Path,
    /// Print the certificate as PEM. The private key is never printed
    Export,
    /// Replace the CA with a new one. Clients that trusted the old certificate must be given the new one
    Rotate,
}

pub async fn run(Arguments { command }: Arguments, output: Output) -> Done {
    let client = discovery::any().await?;
    let ca: Facts = if command == Some(Command::Rotate) {
        client.post("/v1/ca/rotate", &()).await
    } else {
        client.get("/v1/ca").await
    }?;
    let path = ca.path.display();
    let sheet = format!(
        "certificate   {path}\nsha256        {}\nexpires       {}\nChromium pin  {}\n",
        ca.sha256, ca.expires, ca.spki
    );
    output.print(&ca, || match command {
        Some(Command::Path) => format!("{path}\n"),
        Some(Command::Export) => ca.pem.clone(),
        Some(Command::Rotate) => {
            format!("Made a new CA. Gates that are running keep the old one until they end.\n\n{sheet}")
        }
        None => format!(
            "{sheet}\nwritegate never installs it system-wide, so a client trusts it only if it is told to.\n"
        ),
    });
    Ok(0)
}

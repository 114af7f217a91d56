//! `writegate receipts`

use std::{
    fmt::Display,
    io,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use serde_json::{json, value::RawValue};

use super::Done;
use crate::{
    ledger::{
        Pruned, receipt,
        receipt::{Listed, PublicKey},
    },
    model::timestamp,
    service::{discovery, failure::Failure},
    sys::text,
    ui::{terminal::Output, words::counted},
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print every receipt, one on each line, and then the signed end of each chain of receipts
    Export,
    /// Print the public keys that verify receipts, as PEM, including the retired ones
    Key,
    /// Check the signatures and chains of an export. This works on any machine, with only the public keys
    Verify {
        /// A file from `writegate receipts export`, or - for stdin
        file: PathBuf,
        /// A file with the public keys, as `writegate receipts key` prints them
        #[arg(long, value_name = "PEM")]
        key: PathBuf,
    },
    /// Create a new key, and sign receipts with it from now on
    Rotate,
    /// Erase the contents of old writes from the ledger. Their receipts can still be verified
    #[command(group = clap::ArgGroup::new("age").required(true))]
    Prune {
        /// Prune the writes that ended before this date or time, in UTC
        #[arg(long, value_name = "DATE", group = "age")]
        before: Option<String>,
        /// Prune the writes that ended longer ago than this, such as 90d
        #[arg(long, value_name = "DURATION", group = "age", value_parser = humantime::parse_duration)]
        older_than: Option<Duration>,
    },
}

pub async fn run(command: Command, output: Output) -> Done {
    match command {
        Command::Export => export().await?,
        Command::Verify { file, key } => verify(&file, &key, output)?,
        Command::Key => {
            let keys: Vec<Listed> = discovery::any().await?.get("/v1/receipts/keys").await?;
            output.print(&keys, || keys.iter().map(|key| &*key.pem).collect());
        }
        Command::Rotate => {
            let keys: Vec<Listed> = discovery::any().await?.post("/v1/receipts/rotate", &()).await?;
            output.print(&keys, || {
                "Made a new key. Gates that are running keep the old one until they end.\n\
                 Whoever verifies needs the output of `writegate receipts key` again.\n"
                    .into()
            });
        }
        Command::Prune { before, older_than } => {
            let body = json!({"before": before.or_else(|| older_than.map(ago))});
            let pruned: Pruned = discovery::any().await?.post("/v1/receipts/prune", &body).await?;
            output.print(&pruned, || {
                format!(
                    "Pruned {} and {}.\n",
                    counted(pruned.writes, "write"),
                    counted(pruned.receipts, "payload")
                )
            });
        }
    }
    Ok(0)
}

fn ago(span: Duration) -> String {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    timestamp(SystemTime::UNIX_EPOCH + now.saturating_sub(span))
}

async fn export() -> Result<(), Failure> {
    let mut is_whole = true;
    let print = |line: Box<RawValue>| {
        is_whole = Output { json: true }.print(&line, String::new);
        is_whole
    };
    discovery::any().await?.lines("/v1/receipts", print).await?;
    if is_whole {
        Ok(())
    } else {
        Err(Failure::failed("the export is cut off, because stdout could not be written to"))
    }
}

fn verify(file: &Path, key: &Path, output: Output) -> Result<(), Failure> {
    let pem = text::read(key).map_err(about(key))?;
    let keys = PublicKey::all_in(&pem).map_err(about(key))?;
    let checked = if file == Path::new("-") {
        receipt::verify(text::stream(io::stdin().lock()), &keys)
    } else {
        receipt::verify(text::open(file).map_err(about(file))?, &keys)
    };
    if let Err(receipt::Error::BadLine { line, cause }) = &checked {
        output.print(&json!({"ok": false, "line": line, "cause": cause}), String::new);
    }
    let good = checked.map_err(about(file))?;
    let mut json = json!(good);
    json["ok"] = true.into();
    output.print(&json, || {
        let (receipts, chains) = (counted(good.receipts, "receipt"), counted(good.chains as u64, "chain"));
        let time = good.exported.escape_debug();
        format!("Verified {receipts} in {chains}, {} pruned, as exported at {time}.\n", good.pruned)
    });
    Ok(())
}

fn about<E: Display>(path: &Path) -> impl FnOnce(E) -> Failure {
    move |error| Failure::failed(format!("{}: {error}", path.display()))
}

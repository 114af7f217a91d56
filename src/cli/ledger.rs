//! `writegate ledger`

use super::Done;
use crate::{
    service::{discovery, failure::Failure, settings::Settings},
    ui::terminal::Output,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Copy the local SQLite ledger, with its receipts, to the PostgreSQL database at $WRITEGATE_LEDGER
    Copy,
}

pub async fn run(Command::Copy: Command, output: Output) -> Done {
    let settings = Settings::load()?;
    if settings.ledger.is_none() {
        return Err(Failure::usage("set WRITEGATE_LEDGER to the postgres:// URL to copy to"));
    }
    if discovery::token(&settings.home)? != settings.home.approver_token()? {
        return Err(Failure::failed(
            "only an approver may copy a ledger, and WRITEGATE_TOKEN is not this machine's approver token",
        ));
    }
    let copied = settings.open_ledger()?.copy_from_home().await?;
    output.print(&copied, || {
        let [sessions, writes, receipts] = ["sessions", "writes", "receipts"].map(|table| copied[table]);
        format!("Copied. Sessions: {sessions}, writes: {writes}, receipts: {receipts}.\nKeep WRITEGATE_LEDGER set from now on; ledger.db is no longer used.\n")
    });
    Ok(0)
}

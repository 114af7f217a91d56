//! A home whose ledger holds `--stored` writes, made once in a run.

use std::{fs::File, process::Command};

use anyhow::{Context, Result, ensure};
use hyper::StatusCode;
use tempfile::TempDir;

use crate::{
    body::Shape,
    client::{Dialer, Http},
    gate::HOME,
    load::FORM_PATH,
    options::Options,
    origin, process,
    scenario::Scenario,
    subject::Subject,
};

// mitmproxy needs Python anyway, and it spares the rig a build of SQLite.
const RUN_SQL: &str = "import sqlite3, sys
db = sqlite3.connect(sys.argv[1])
db.executescript(sys.argv[2])
print(db.execute('SELECT count(*) FROM writes').fetchone()[0])";

/// The folder that holds the home.
pub async fn fill(options: &Options) -> Result<TempDir> {
    let dir = options.scratch()?;
    let origin = origin::start(Http::H2, origin::Kind::Plain, dir.path()).await?;
    let gate =
        Subject::Writegate.start(Scenario::UploadBlocked, &origin.endpoint, dir.path(), options).await?;
    let gate = gate.context("writegate is a proxy")?;
    let mut connection = Dialer::new(Http::H2, &origin.endpoint, Some(&gate.endpoint))?.dial().await?;
    connection.post(FORM_PATH, Shape::Form.body(0), StatusCode::FORBIDDEN).await?;
    drop(connection);
    gate.interrupt().await?;

    let (ledger, count) = (dir.path().join(HOME).join("ledger.db"), options.stored.to_string());
    let mut python = Command::new("python3");
    python.args(["-c", RUN_SQL]).arg(&ledger).arg(include_str!("stored.sql").replace("{count}", &count));
    let found = process::output(python).await?;
    ensure!(found.trim() == count, "the ledger holds {} writes, not {count}", found.trim());
    // Or the first trial's commits would wait for all of this.
    File::open(ledger)?.sync_all()?;
    Ok(dir)
}

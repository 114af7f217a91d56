//! A plan made by a real rehearsal, and the writes that commit some of it.

use std::{fs, path::Path};

use anyhow::{Context, Result};
use hyper::StatusCode;

use crate::{
    body::{self, Shape},
    client::{Dialer, Endpoint, Http},
    gate::{self, PLAN, REPORT},
    load::{FORM_PATH, Load, Work, used_connection},
    options::Options,
    scenario::Scenario,
    subject::Subject,
};

/// The small plan's points. As many writes are committed under either plan.
const FEW: usize = 100;
const MANY: usize = 10_000;
const WARM_UP: usize = 10;

fn points(subject: Subject) -> usize {
    if subject == Subject::Control { FEW } else { MANY }
}

/// Leaves the plan in `dir`, with the home that it belongs to. Returns the number of reads made.
pub async fn rehearse(
    subject: Subject,
    http: Http,
    origin: &Endpoint,
    dir: &Path,
    options: &Options,
) -> Result<u64> {
    let gate = subject.start(Scenario::UploadBlocked, origin, dir, options).await?;
    let gate = gate.context("only a gate makes a plan")?;
    let load = Load { dialer: &Dialer::new(http, origin, Some(&gate.endpoint))?, proxy: None };
    let count = points(subject);
    load.post_each(32, FORM_PATH, Shape::Form, count, body::form, StatusCode::FORBIDDEN).await?;
    gate.interrupt().await?;
    gate::check_count(&dir.join(REPORT), count)?;
    fs::rename(dir.join(REPORT), dir.join(PLAN))?;
    Ok(load.dialer.tally().reads)
}

impl Load<'_> {
    /// Sends planned writes one at a time, from all over the plan.
    pub async fn commit(&self, subject: Subject) -> Result<Work> {
        let mut connection = used_connection(self.dialer).await?;
        let mut send = async |turns: std::ops::Range<usize>| {
            for turn in turns {
                // The stride has no factor in common with `FEW`, so no point comes twice.
                let form = body::form(turn * 37 % FEW * (points(subject) / FEW));
                connection.post_text(FORM_PATH, Shape::Form, form, StatusCode::OK).await?;
            }
            Ok(())
        };
        send(0..WARM_UP).await?;
        self.once((FEW - WARM_UP) as f64, send(WARM_UP..FEW)).await
    }
}

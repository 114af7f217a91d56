//! Loads that show whether a gate's memory has a bound.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use anyhow::{Context, Result, bail};
use futures_util::future::{select_all, try_join_all};
use hyper::StatusCode;
use nix::unistd::Pid;
use tokio::time::sleep;

use crate::{
    body::{self, Filler, Shape, Stalled},
    load::{Load, Work},
    meter::{Meter, cpu_time},
};

const STALLED: usize = 1000;
/// What a stalled upload sends: a little less than a gate reads before it decides.
const SENT: u64 = 990_000;
const STILL: Duration = Duration::from_millis(500);

pub const REPORTED: usize = 5000;
pub const REPORTED_TEXT: usize = 60_000;

impl Load<'_> {
    /// Holds uploads open, JSON and forms in turn, that declare `declared` bytes and never end.
    pub async fn stall(&self, declared: u64) -> Result<Work> {
        let gate = self.proxy.context("only a gate is measured so")?;
        let mut lanes = self.lanes(STALLED).await?;
        let sent = Arc::new(AtomicU64::new(0));
        let uploads = lanes.iter_mut().enumerate().map(|(index, lane)| {
            let shape = [Shape::Text, Shape::LongForm][index % 2];
            let body = Stalled::new(shape.body(declared), SENT, sent.clone());
            Box::pin(async move { lane.stall(&format!("/sink/{index}"), body).await })
        });
        let meter = Meter::start(self.proxy).await?;
        let hold = async {
            standstill(gate, &sent).await?;
            meter.stop().await
        };
        let spent = tokio::select! {
            biased;
            (end, ..) = select_all(uploads) => bail!("an upload ended before all had stalled: {end:?}"),
            spent = hold => spent?,
        };
        let (sent, all) = (sent.load(Relaxed), SENT * STALLED as u64);
        if sent < all {
            eprintln!("  the gate stopped reading: the client could send {}% of the bytes", sent * 100 / all);
        }
        Ok(Work { units: STALLED as f64, spent, latencies: Vec::new() })
    }

    /// Sends `body` `count` times at once, each to a URL of its own, so that none is a retry.
    pub async fn block_at_once(&self, count: usize, body: Filler) -> Result<Work> {
        let mut lanes = self.lanes(count).await?;
        let uploads = try_join_all(lanes.iter_mut().enumerate().map(|(index, lane)| async move {
            lane.post(&format!("/sink/{index}"), body, StatusCode::FORBIDDEN).await
        }));
        self.once(count as f64, async { uploads.await.map(drop) }).await
    }

    /// Has so many long writes blocked that their report is far larger than the gate may be.
    pub async fn fill_report(&self) -> Result<Work> {
        let text = body::text(REPORTED_TEXT);
        let note = |index| format!(r#"{{"id":{index},"text":"{text}"}}"#);
        let writes = self.post_each(8, "/notes", Shape::Text, REPORTED, note, StatusCode::FORBIDDEN);
        self.once(REPORTED as f64, writes).await
    }
}

/// Waits until the client sends no more and the gate rests. A gate may bound its memory by not
/// reading, so this can't wait for every byte.
async fn standstill(gate: Pid, sent: &AtomicU64) -> Result<()> {
    loop {
        let (bytes, cpu) = (sent.load(Relaxed), cpu_time(gate)?);
        sleep(STILL).await;
        if sent.load(Relaxed) == bytes && cpu_time(gate)? - cpu < STILL / 100 {
            return Ok(());
        }
    }
}

//! Small reads, timed while a gate looks into large GraphQL mutations.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

use anyhow::Result;
use futures_util::future::try_join_all;
use hyper::StatusCode;
use tokio::time::sleep;

use crate::{
    body::Shape,
    client::Connection,
    load::{Load, SMALL, Work, used_connection},
    meter::Meter,
};

const PATH: &str = "/graphql";
/// Each has a connection of its own, so that some share a thread of the gate with the mutations.
const READERS: usize = 8;
/// Between a reader's reads, so that the readers don't keep the machine busy themselves.
const PAUSE: Duration = Duration::from_millis(2);
const MUTATION_LEN: usize = 1_000_000;

impl Load<'_> {
    /// Reads for `span`, and until the last mutation is answered if `mutates`.
    pub async fn read_beside_mutations(&self, mutates: bool, span: Duration) -> Result<Work> {
        let readers = try_join_all((0..READERS).map(|_| used_connection(self.dialer))).await?;
        let mut writer = used_connection(self.dialer).await?;
        // A query passes only if the gate parses what is sent to this path.
        writer.post_text(PATH, Shape::Text, r#"{"query":"{ me { id } }"}"#.into(), StatusCode::OK).await?;
        let field = |index| format!("a{index:06}: pay(order: {:06}) {{ id }} ", 100_000 + index);
        let fields: String = (0..MUTATION_LEN / field(0).len()).map(field).collect();

        let meter = Meter::start(self.proxy).await?;
        let (deadline, is_over) = (Instant::now() + span, Cell::new(false));
        let mutate = async {
            for index in (0..).take_while(|_| mutates && Instant::now() < deadline) {
                let mutation = format!(r#"{{"query":"mutation M{index} {{ {fields}}}"}}"#);
                writer.post_text(PATH, Shape::Text, mutation, StatusCode::FORBIDDEN).await?;
            }
            sleep(deadline.saturating_duration_since(Instant::now())).await;
            is_over.set(true);
            Ok(())
        };
        let read = async |mut reader: Connection| {
            let mut times = Vec::new();
            while !is_over.get() {
                let start = Instant::now();
                reader.fetch(SMALL).await?;
                times.push(start.elapsed());
                sleep(PAUSE).await;
            }
            anyhow::Ok(times)
        };
        let (times, ()) = tokio::try_join!(try_join_all(readers.into_iter().map(read)), mutate)?;
        let latencies = times.concat();
        Ok(Work { units: latencies.len() as f64, spent: meter.stop().await?, latencies })
    }
}

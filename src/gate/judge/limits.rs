//! Limits concurrent calls to a provider, and pauses all calls for a while if it keeps failing.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{
    sync::Semaphore,
    time::{Instant, timeout_at},
};

use super::Failure;
use crate::{model::Finding, policy::judge::Model};

const MAX_FAILURES: u32 = 5;
const PAUSE: Duration = Duration::from_secs(30);

/// The limits of each model that this process calls, which all its sessions share.
#[derive(Default)]
pub struct Providers(Mutex<HashMap<(String, String, usize), Arc<Limits>>>);

pub(super) struct Limits {
    turns: Semaphore,
    streak: Mutex<Streak>,
}

#[derive(Default)]
struct Streak {
    failures: u32,
    paused_until: Option<Instant>,
}

impl Providers {
    pub(super) fn limits(&self, model: &Model, concurrency: usize) -> Arc<Limits> {
        let key = (model.url.to_string(), model.name.clone(), concurrency);
        self.0.lock().entry(key).or_insert_with(|| Arc::new(Limits::new(concurrency))).clone()
    }
}

impl Limits {
    fn new(concurrency: usize) -> Self {
        Self { turns: Semaphore::new(concurrency), streak: Mutex::default() }
    }

    /// `patience` includes the wait for a free slot.
    pub async fn within<T>(
        &self,
        patience: Duration,
        call: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        let deadline = Instant::now() + patience;
        let late = |_| Failure::new(Finding::Timeout, format!("{} s have passed", patience.as_secs_f64()));
        let _turn = timeout_at(deadline, self.turns.acquire()).await.map_err(late)?;
        if self.streak.lock().paused_until.is_some_and(|end| Instant::now() < end) {
            return Err(Failure::new(Finding::Paused, format!("it failed {MAX_FAILURES} times in a row")));
        }
        let result = timeout_at(deadline, call).await.map_err(late).flatten();
        let mut streak = self.streak.lock();
        match &result {
            // A refusal concerns one write, so it does not count. After a pause, one failure starts
            // the next pause.
            Err(failure) if failure.finding != Finding::Refusal => {
                streak.failures = streak.failures.saturating_add(1)
            }
            _ => streak.failures = 0,
        }
        streak.paused_until = (streak.failures >= MAX_FAILURES).then(|| Instant::now() + PAUSE);
        result
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn the_wait_for_a_turn_counts_towards_the_time_out() {
        let (limits, start) = (Limits::new(1), Instant::now());
        let call = async |seconds| {
            let never = std::future::pending::<Result<(), _>>();
            let failure = limits.within(Duration::from_secs(seconds), never).await.unwrap_err();
            (failure.finding, start.elapsed().as_secs())
        };
        assert_eq!(tokio::join!(call(60), call(1)), ((Finding::Timeout, 60), (Finding::Timeout, 1)));
    }

    #[tokio::test(start_paused = true)]
    async fn a_provider_that_keeps_failing_is_left_alone_and_then_tried_again() {
        let limits = Limits::new(1);
        let call = async |works: bool| {
            let answer = async { works.then_some(()).ok_or_else(|| Failure::new(Finding::ErrorStatus, 500)) };
            limits.within(Duration::from_secs(1), answer).await.err().map(|failure| failure.finding)
        };
        for _ in 0..MAX_FAILURES {
            assert_eq!(call(false).await, Some(Finding::ErrorStatus));
        }
        assert_eq!(call(true).await, Some(Finding::Paused));

        tokio::time::sleep(PAUSE).await;

        assert_eq!(
            [call(true).await, call(false).await, call(true).await],
            [None, Some(Finding::ErrorStatus), None]
        );
    }
}

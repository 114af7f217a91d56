use std::time::Duration;

use tokio::{sync::watch, time::timeout};

/// Counts what is under way, so that others can wait for it to end.
#[derive(Default)]
pub struct Activity(watch::Sender<usize>);

/// One thing under way, until it is dropped.
pub struct Busy(watch::Sender<usize>, Option<Box<Busy>>);

impl Activity {
    pub fn begin(&self) -> Busy {
        self.0.send_modify(|count| *count += 1);
        Busy(self.0.clone(), None)
    }

    pub fn count(&self) -> usize {
        *self.0.borrow()
    }

    /// Waits until nothing has been under way for `calm`. False if `limit` passed first.
    pub async fn quiet(&self, calm: Duration, limit: Duration) -> bool {
        let mut count = self.0.subscribe();
        let wait = async {
            while count.wait_for(|&count| count == 0).await.is_ok()
                && timeout(calm, count.changed()).await.is_ok()
            {}
        };
        timeout(limit, wait).await.is_ok()
    }

    /// Waits for a quiet period of `calm`, for at most `limit`, since a page may never stop. Then
    /// waits for what is still under way.
    pub async fn settle(&self, calm: Duration, limit: Duration) -> bool {
        self.quiet(calm, calm * 3).await || self.quiet(Duration::ZERO, limit).await
    }
}

impl Busy {
    /// The same thing, counted in `other` too.
    pub fn also_in(mut self, other: Option<&Activity>) -> Self {
        self.1 = other.map(|other| Box::new(other.begin()));
        self
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        self.0.send_modify(|count| *count -= 1);
    }
}

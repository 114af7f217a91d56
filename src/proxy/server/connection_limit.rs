//! How many connections a session's clients may hold, and what becomes of one more.

use std::{sync::Arc, time::Duration};

use http::{HeaderValue, Request, StatusCode, Version, header};
use hyper::body::Incoming;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use super::{answer, route::Pending};
use crate::proxy::{Proxy, body};

/// How many connections are turned away at once. Further ones wait in the listener's queue.
const MAX_SURPLUS: usize = 256;
/// How long a surplus connection has to begin a request, and then to finish it.
const TO_ASK: Duration = Duration::from_secs(5);
const TO_FINISH: Duration = Duration::from_secs(120);

#[derive(Clone)]
pub struct ConnectionLimit {
    served: Arc<Semaphore>,
    surplus: Arc<Semaphore>,
}

/// A connection past the limit. It is answered, since Chromium sends again if it is just closed.
#[derive(Clone, Default)]
pub struct Surplus {
    /// Cancelled at its first request.
    pub asked: CancellationToken,
}

impl ConnectionLimit {
    pub fn new(most: u64) -> Self {
        let most = usize::try_from(most).unwrap_or(usize::MAX).min(Semaphore::MAX_PERMITS);
        Self { served: Semaphore::new(most).into(), surplus: Semaphore::new(MAX_SURPLUS).into() }
    }

    /// Takes a slot for a connection, which holds it for as long as it is open.
    pub async fn take(&self) -> (Option<OwnedSemaphorePermit>, Option<Surplus>) {
        tokio::select! {
            biased;
            place = self.served.clone().acquire_owned() => (place.ok(), None),
            place = self.surplus.clone().acquire_owned() => (place.ok(), Some(Surplus::default())),
        }
    }
}

impl Surplus {
    /// Returns when the surplus connection's time limit has passed.
    pub async fn overstays(self) {
        if timeout(TO_ASK, self.asked.cancelled()).await.is_ok() {
            sleep(TO_FINISH).await;
        }
    }

    pub fn refuse(&self, proxy: &Proxy, request: Request<Incoming>) -> Pending {
        self.asked.cancel();
        let cause = format!(
            "this session has {} connections open, which is all that max_connections allows",
            proxy.shared.max_connections
        );
        proxy.gate.session.note_gap(&format!("requests were refused, and are not listed: {cause}"));
        let mut response = answer::plain(StatusCode::SERVICE_UNAVAILABLE, &format!("not sent: {cause}"));
        if request.version() != Version::HTTP_2 {
            response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
        }
        Box::pin(async move {
            body::drain(request.into_body()).await;
            Ok(response)
        })
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::Instant;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_surplus_connection_keeps_its_place_for_a_short_time() {
        let (surplus, start) = (Surplus::default(), Instant::now());
        surplus.clone().overstays().await;
        assert_eq!(start.elapsed(), TO_ASK);
        surplus.asked.cancel();
        surplus.overstays().await;
        assert_eq!(start.elapsed(), TO_ASK + TO_FINISH);
    }

    #[tokio::test(start_paused = true)]
    async fn one_that_waits_behind_the_surplus_is_served_once_there_is_room() {
        let (connection_limit, mut taken) = (ConnectionLimit::new(1), Vec::new());
        let first = connection_limit.take().await;
        for _ in 0..MAX_SURPLUS {
            taken.push(connection_limit.take().await);
        }
        assert!(first.1.is_none() && taken.iter().all(|(_, surplus)| surplus.is_some()));
        let mut next = std::pin::pin!(connection_limit.take());
        assert!(timeout(TO_ASK, &mut next).await.is_err());
        drop(first);
        assert!(next.await.1.is_none());
    }
}

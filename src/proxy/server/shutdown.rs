//! Ends a client's connection without losing an answer that is on its way.

use std::{future::poll_fn, pin::pin, task::Poll, time::Duration};

use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    time::{Instant, sleep, timeout},
};

use crate::proxy::body::STALL;

/// A connection is idle after a whole interval of this length with no activity.
const ROUND: Duration = Duration::from_secs(300);

/// Drives a connection to its end, or gives `None` once it is idle. It looks only at whether the
/// task is woken, so a request pays nothing for it.
pub async fn unless_idle<F: Future + Unpin>(mut connection: F) -> Option<F::Output> {
    let (mut round, mut was_woken) = (pin!(sleep(ROUND)), false);
    poll_fn(|cx| {
        if round.as_mut().poll(cx).is_pending() {
            was_woken = true;
        } else if std::mem::take(&mut was_woken) {
            round.as_mut().reset(Instant::now() + ROUND);
            let _ = round.as_mut().poll(cx);
        } else {
            return Poll::Ready(None);
        }
        std::pin::Pin::new(&mut connection).poll(cx).map(Some)
    })
    .await
}

/// Reads and discards what a refused client still sends. Closing with unread bytes would reset the
/// connection, and the client could lose the refusal.
pub async fn discard_rest(mut io: impl AsyncRead + AsyncWrite + Unpin) {
    let _ = timeout(STALL, io.shutdown()).await;
    let mut buffer = vec![0; 64 << 10];
    while let Ok(Ok(1..)) = timeout(STALL, io.read(&mut buffer)).await {}
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_connection_is_idle_only_after_a_round_with_nothing_in_it() {
        let pause = ROUND - Duration::from_secs(1);
        let busy = pin!(async {
            for _ in 0..100 {
                sleep(pause).await;
            }
        });
        assert_eq!(unless_idle(busy).await, Some(()));

        let start = Instant::now();
        assert_eq!(unless_idle(std::future::pending::<()>()).await, None);
        assert_eq!(start.elapsed(), 2 * ROUND);
    }
}

//! The size of a request's head, and the number of its headers.

use super::{Trial, flood};
use crate::support::*;

fn padded(origin: &Origin, count: usize, size: usize) -> Request {
    let save = post(origin.url("/save")).form("a=1");
    (0..count).fold(save, |save, n| save.header(&format!("x-{n}"), "X".repeat(size)))
}

#[tokio::test]
async fn an_http_1_head_past_a_limit_is_heard_out_and_answered() {
    let (origin, trial) = (Origin::new(Wire::H2).await, Trial::new("record", "").await);
    let long = post(origin.url(&format!("/{}", "x".repeat(65_000)))).form("a=1");
    let plain = Origin::new(Wire::Plain).await;
    trial
        .run(async |client| {
            let below = [padded(&origin, 5, 51 << 10), padded(&origin, 253, 1), long];
            arrives(&client.via(Via::H1), &origin, &below).await;

            let many = format!("POST / HTTP/1.1\r\n{}\r\n", "a: 1\r\n".repeat(20_000));
            let long = format!("POST /{} HTTP/1.1\r\n\r\n", "x".repeat(200_000));
            let endless = "POST / HTTP/1.1\r\ncookie: ".to_owned();
            for (start, status) in [(many, 431), (long, 414), (endless, 431)] {
                for (site, mebibytes) in [(&origin, 8), (&plain, 256)] {
                    let mut raw = client.raw(&site.url("/")).await;
                    raw.send(&start).await;
                    // Like a browser, it reads nothing until it has sent everything.
                    flood(&mut raw, b'x', mebibytes).await;
                    assert_eq!(raw.reply().await.status, status);
                }
            }
        })
        .await;
    origin.saw_nothing();
    plain.saw_nothing();
    trial.notes("headers were too large").await;
}

#[tokio::test]
async fn an_h2_head_past_the_limit_is_not_sent() {
    let (origin, trial) = (Origin::new(Wire::H2).await, Trial::new("record", "").await);
    trial
        .run(async |client| {
            // A head may take six frames, and each end uses small ones until it has heard from the other.
            let mut connection = client.open(&origin.url("/")).await;
            for below in
                [padded(&origin, 2, 45 << 10), padded(&origin, 5, 51 << 10), padded(&origin, 2000, 1)]
            {
                connection.send(&below).await.ok();
                assert!(origin.only().headers["x-1"] == below.headers["x-1"]);
            }

            for above in [padded(&origin, 8, 51 << 10), padded(&origin, 10_000, 1)] {
                control(&origin, &above).await;
                assert_eq!(connection.send(&above).await.status, 431);
            }
            let far_above = padded(&origin, 80, 51 << 10);
            assert!(connection.stream(&far_above, body::full("a=1")).await.is_err());
        })
        .await;
    trial.notes("h2 connection").await;
    origin.saw_nothing();
}

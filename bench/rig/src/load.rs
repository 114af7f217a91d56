//! The loads. Each warms up before it starts the meter, so that set-up is not counted.

use std::{
    hint::black_box,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;
use hyper::StatusCode;
use nix::unistd::Pid;
use tokio::task::JoinSet;

use crate::{
    body::{self, Filler, Shape},
    client::{Connection, Dialer},
    meter::{Meter, Spent, Usage, cpu_time},
    origin::DOMAIN,
    socket::Socket,
};

pub const SMALL: u64 = 1024;
pub const FORM_PATH: &str = "/orders/41873/refund";
const WARM_UP: Duration = Duration::from_millis(100);

pub struct Load<'a> {
    pub dialer: &'a Dialer,
    pub proxy: Option<Pid>,
}

pub struct Work {
    /// In the scenario's unit.
    pub units: f64,
    pub spent: Spent,
    /// Of each step, where there are many.
    pub latencies: Vec<Duration>,
}

impl Load<'_> {
    pub async fn read(&self, in_flight: usize, span: Duration) -> Result<Work> {
        let lanes = self.lanes(in_flight).await?;
        self.repeat(lanes, span, |mut lane| async { lane.fetch(SMALL).await.map(|()| lane) }).await
    }

    /// `read`, of answers of one size and media type.
    pub async fn read_typed(&self, len: u64, media_type: &str, span: Duration) -> Result<Work> {
        let path = format!("/bytes/{len}?{media_type}");
        let lanes = self.lanes(32).await?.into_iter().map(|lane| (lane, path.clone(), len)).collect();
        let step = |(mut lane, path, len): (Connection, String, u64)| async move {
            lane.fetch_from(&path, len, Duration::ZERO).await.map(|()| (lane, path, len))
        };
        self.repeat(lanes, span, step).await
    }

    pub async fn connect(&self, in_flight: usize, span: Duration) -> Result<Work> {
        let step = |dialer: Dialer| async {
            dialer.dial().await?.fetch(SMALL).await?;
            Ok(dialer)
        };
        self.repeat(vec![self.dialer.clone(); in_flight], span, step).await
    }

    pub async fn write(&self, in_flight: usize, span: Duration) -> Result<Work> {
        let step = |mut lane: Connection| async {
            lane.post(FORM_PATH, Shape::Form.body(0), StatusCode::OK).await.map(|()| lane)
        };
        self.repeat(self.lanes(in_flight).await?, span, step).await
    }

    pub async fn messages(&self, sockets: usize, negotiate: bool, span: Duration) -> Result<Work> {
        let sockets = try_join_all((0..sockets).map(|_| Socket::open(self.dialer, negotiate))).await?;
        self.repeat(sockets, span, Socket::ask).await
    }

    /// Visits `count` hosts in turn, none of which the proxy has a certificate for.
    pub async fn hosts(&self, count: usize) -> Result<Work> {
        used_connection(self.dialer).await?;
        let visit = async {
            for index in 0..count {
                used_connection(&self.dialer.to(&format!("h{index}.{DOMAIN}"))).await?;
            }
            Ok(())
        };
        self.once(count as f64, visit).await
    }

    pub async fn download(&self, len: u64, crawl: Duration) -> Result<Work> {
        let mut connection = used_connection(self.dialer).await?;
        self.once(gib(len), connection.fetch_slowly(len, crawl)).await
    }

    /// Sends `body` `count` times at once.
    pub async fn upload(&self, count: usize, path: &str, body: Filler, expected: StatusCode) -> Result<Work> {
        let mut lanes = self.lanes(count).await?;
        let uploads = try_join_all(lanes.iter_mut().map(|lane| lane.post(path, body, expected)));
        self.once(gib(body.len()) * count as f64, async { uploads.await.map(drop) }).await
    }

    /// Holds `count` used connections open, each from a dialer that `next` gives.
    pub async fn idle(&self, count: usize, next: impl AsyncFn() -> Result<Dialer>) -> Result<Work> {
        used_connection(&next().await?).await?;
        let mut held = Vec::new();
        let open = async {
            while held.len() < count {
                held.push(used_connection(&next().await?).await?);
            }
            Ok(())
        };
        let work = self.once(count as f64, open).await?;
        ensure!(held.iter().all(Connection::is_open), "some of the idle connections were closed");
        Ok(work)
    }

    /// Posts the bodies that `body` makes of the numbers below `count`.
    pub async fn post_each(
        &self,
        in_flight: usize,
        path: &str,
        shape: Shape,
        count: usize,
        body: impl Fn(usize) -> String,
        expected: StatusCode,
    ) -> Result<()> {
        let run = async |(first, mut lane): (usize, Connection)| {
            for index in (first..count).step_by(in_flight) {
                lane.post_text(path, shape, body(index), expected).await?;
            }
            Ok(())
        };
        try_join_all(self.lanes(in_flight).await?.into_iter().enumerate().map(run)).await.map(drop)
    }

    pub async fn lanes(&self, count: usize) -> Result<Vec<Connection>> {
        let mut lanes = vec![used_connection(self.dialer).await?];
        while lanes.len() < count {
            lanes.push(lanes[0].lane().await?);
        }
        Ok(lanes)
    }

    pub async fn once(&self, units: f64, work: impl Future<Output = Result<()>>) -> Result<Work> {
        let meter = Meter::start(self.proxy).await?;
        work.await?;
        Ok(Work { units, spent: meter.stop().await?, latencies: Vec::new() })
    }

    pub async fn repeat<L, F>(&self, lanes: Vec<L>, span: Duration, step: fn(L) -> F) -> Result<Work>
    where
        L: Send + 'static,
        F: Future<Output = Result<L>> + Send + 'static,
    {
        let (lanes, _) = race(lanes, WARM_UP, step).await?;
        let meter = Meter::start(self.proxy).await?;
        // The lanes stay open until the meter stops: closing them is not part of the work.
        let (_lanes, latencies) = race(lanes, span, step).await?;
        Ok(Work { units: latencies.len() as f64, spent: meter.stop().await?, latencies })
    }
}

pub async fn used_connection(dialer: &Dialer) -> Result<Connection> {
    let mut connection = dialer.dial().await?;
    connection.fetch(SMALL).await?;
    Ok(connection)
}

/// Repeats `step` on every lane at once for `span`. Returns the lanes and the time of each step.
async fn race<L, F>(lanes: Vec<L>, span: Duration, step: fn(L) -> F) -> Result<(Vec<L>, Vec<Duration>)>
where
    L: Send + 'static,
    F: Future<Output = Result<L>> + Send + 'static,
{
    let deadline = Instant::now() + span;
    let run = |mut lane| async move {
        let mut times = Vec::new();
        while times.is_empty() || Instant::now() < deadline {
            let start = Instant::now();
            lane = step(lane).await?;
            times.push(start.elapsed());
        }
        anyhow::Ok((lane, times))
    };
    let results = lanes.into_iter().map(run).collect::<JoinSet<_>>().join_all().await;
    let (lanes, times): (Vec<_>, Vec<_>) = results.into_iter().collect::<Result<_>>()?;
    Ok((lanes, times.concat()))
}

/// Hashes an upload's bytes in this process, with no I/O.
pub fn hash(body: Filler) -> Result<Work> {
    // Makes the bytes, which is not part of the work.
    black_box(body::sha256(body.shape.body(1024)));
    let (start, before) = (Instant::now(), cpu_time(Pid::this())?);
    black_box(body::sha256(body));
    let usage = Usage { cpu: cpu_time(Pid::this())? - before, grown_kib: 0.0, peak_kib: None };
    Ok(Work {
        units: gib(body.len()),
        spent: Spent { wall: start.elapsed(), usage: Some(usage) },
        latencies: Vec::new(),
    })
}

fn gib(len: u64) -> f64 {
    len as f64 / f64::from(1 << 30)
}

//! A gate with its listeners.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use tokio::net::TcpListener;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{remote, router};
use crate::{
    service::{
        daemon::{Daemon, Error},
        settings::Settings,
    },
    sys::{home, net, text},
};

const PORT_FILE: &str = "port";

pub struct Server {
    pub daemon: Arc<Daemon>,
    pub address: SocketAddr,
    stop: CancellationToken,
    serving: TaskTracker,
    _remote_guard: Option<home::LockFile>,
}

impl Server {
    pub async fn start(settings: Settings, address: SocketAddr, is_daemon: bool) -> Result<Self, Error> {
        if !address.ip().is_loopback() {
            return Err(Error::Invalid(format!(
                "the control API listens only on a loopback address, and {address} is not one"
            )));
        }
        let remote = match settings.remote_console.clone().filter(|_| is_daemon) {
            Some(console) => Some((listen(console.listen).await?, console.url)),
            None => None,
        };
        let (listener, address) = match address.port() {
            0 if is_daemon => listen_as_before(&settings, address).await?,
            _ => listen(address).await?,
        };
        let guard = remote.as_ref().map(|((_, address), _)| net::guard_port(&settings.home, address.port()));
        let server = Self {
            _remote_guard: guard.transpose()?,
            daemon: Daemon::host(settings, address, is_daemon).await?,
            address,
            stop: CancellationToken::new(),
            serving: TaskTracker::new(),
        };
        if is_daemon {
            let path = server.daemon.settings.home.path().join(PORT_FILE);
            let _ = home::replace(&path, address.port().to_string().as_bytes())
                .inspect_err(|error| tracing::warn!("{error}"));
        }
        server.serve(listener, router(server.daemon.clone()));
        if let Some(((listener, _), url)) = remote {
            server.serve(listener, remote::router(server.daemon.clone(), &url));
        }
        Ok(server)
    }

    fn serve(&self, listener: TcpListener, router: axum::Router) {
        let serving =
            axum::serve(listener, router).with_graceful_shutdown(self.stop.clone().cancelled_owned());
        self.serving.spawn(serving.into_future());
    }

    /// Closes every session, and gives the calls that are under way a moment to be answered.
    pub async fn shut_down(self) {
        self.daemon.shut_down().await;
        self.stop.cancel();
        self.serving.close();
        let _ = tokio::time::timeout(Duration::from_secs(1), self.serving.wait()).await;
    }
}

async fn listen(address: SocketAddr) -> Result<(TcpListener, SocketAddr), Error> {
    let cannot = |error| Error::Invalid(format!("can't listen on {address}: {error}"));
    let listener = TcpListener::bind(address).await.map_err(cannot)?;
    listener.local_addr().map(|address| (listener, address)).map_err(cannot)
}

/// Takes the last daemon's port if it is free, so that open consoles and old links find this one.
async fn listen_as_before(settings: &Settings, any: SocketAddr) -> Result<(TcpListener, SocketAddr), Error> {
    let port =
        text::read(&settings.home.path().join(PORT_FILE)).ok().and_then(|port| port.trim().parse().ok());
    match listen((any.ip(), port.unwrap_or(0)).into()).await {
        Ok(bound) => Ok(bound),
        Err(_) => listen(any).await,
    }
}

//! The HTTP adapter: an intercepting proxy with a port and an origin pool for each session.
//!
//! `accept` and `serve` turn connections into requests, `route` passes reads and hands all else to
//! `write` or `upgrade`, and `origin` is the only way out.

mod body;
pub mod ca;
mod credentials;
mod frame;
mod headers;
mod hpack;
pub mod server;
pub mod shape;
pub mod socket;
pub mod upstream;

use std::{io, net::SocketAddr, pin::pin, sync::Arc, time::Duration};

use tokio::net::{TcpListener, TcpSocket};
use tokio_util::sync::CancellationToken;

#[cfg(fuzzing)]
pub use self::server::{
    accept::plain_connect,
    sniff::{Rewind, Sniffed, classify},
};
pub use self::server::{canary::Canaries, workers::Workers};
use self::{
    ca::Leaves,
    server::connection_limit::ConnectionLimit,
    upstream::{missed::MissedAnswers, pool::Pool},
};
use crate::{
    body::spool::{Shelf, Spool},
    gate::{Arrival, Gate, session::Worker},
    proxy::server::accept,
    sys::{
        home::LockFile,
        net::{Dialer, guard_port},
    },
};

/// What all the proxies of one process share.
pub struct Shared {
    pub leaves: Leaves,
    pub dialer: Arc<Dialer>,
    pub workers: Workers,
    pub spool: Spool,
    /// How many connections the clients of one session may hold.
    pub max_connections: u64,
}

pub struct Proxy {
    pub address: SocketAddr,
    pub canaries: Canaries,
    /// The worker that this port belongs to. `None` for the session's own port.
    pub worker: Option<Arc<Worker>>,
    gate: Arc<Gate>,
    shared: Arc<Shared>,
    pool: Pool,
    /// Shared by the session's ports, since a retry may come by another.
    missed: Arc<MissedAnswers>,
    /// Holds the requests and messages that are staged.
    shelf: Shelf,
    connection_limit: ConnectionLimit,
    /// Cancelled to free the port and drop every connection.
    closed: CancellationToken,
}

/// A port that is bound but not served yet. Gated clients can't connect to it through a proxy.
pub struct Port {
    listener: TcpListener,
    pub address: SocketAddr,
    guard: LockFile,
}

impl Port {
    pub fn bind(shared: &Shared, address: SocketAddr) -> io::Result<Self> {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(crate::sys::platform::REUSE_ADDRESS)?;
        socket.bind(address)?;
        let listener = socket.listen(4096)?;
        let address = listener.local_addr()?;
        let guard = guard_port(&shared.dialer.home, address.port()).map_err(io::Error::other)?;
        Ok(Self { listener, address, guard })
    }
}

impl Proxy {
    pub fn start(port: Port, gate: Arc<Gate>, shared: Arc<Shared>) -> Arc<Self> {
        let limit = ConnectionLimit::new(shared.max_connections);
        Self::start_with(port, gate, shared, limit, Arc::default(), None)
    }

    /// One more proxy of the same session, within the same limit on connections.
    pub fn for_worker(&self, name: &str) -> io::Result<Arc<Self>> {
        let port = Port::bind(&self.shared, (std::net::Ipv4Addr::LOCALHOST, 0).into())?;
        let (limit, worker) = (self.connection_limit.clone(), Some(Arc::new(Worker::new(name))));
        Ok(Self::start_with(port, self.gate.clone(), self.shared.clone(), limit, self.missed.clone(), worker))
    }

    fn start_with(
        port: Port,
        gate: Arc<Gate>,
        shared: Arc<Shared>,
        connection_limit: ConnectionLimit,
        missed: Arc<MissedAnswers>,
        worker: Option<Arc<Worker>>,
    ) -> Arc<Self> {
        let proxy = Arc::new(Self {
            address: port.address,
            canaries: Canaries::new(port.address.port()),
            pool: Pool::new(gate.clone(), shared.clone()),
            missed,
            shelf: Shelf::default(),
            connection_limit,
            worker,
            gate,
            shared,
            closed: CancellationToken::new(),
        });
        proxy.serve(port.listener, Some(port.guard));
        proxy
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    fn arrive(&self) -> Arrival {
        self.gate.arrive_from(self.worker.as_deref())
    }

    /// Serves one more listener, such as the one inside a jail.
    pub fn listen_too(self: &Arc<Self>, listener: TcpListener) {
        self.serve(listener, None);
    }

    fn serve(self: &Arc<Self>, listener: TcpListener, guard: Option<LockFile>) {
        tokio::spawn(self.closed.clone().run_until_cancelled_owned(self.clone().listen(listener, guard)));
    }

    /// Closes the origin connections that have been idle for long.
    pub fn sweep(&self) {
        self.pool.sweep();
    }

    pub fn close(&self) {
        self.closed.cancel();
    }

    /// The port's guard lasts as long as its listener.
    async fn listen(self: Arc<Self>, listener: TcpListener, _guard: Option<LockFile>) {
        loop {
            let Ok(stream) = listener.accept().await.and_then(|(stream, _)| stream.into_std()) else {
                // Most likely out of descriptors, which trying again at once would not mend.
                tokio::time::sleep(Duration::from_millis(50)).await;
                continue;
            };
            let (place, surplus) = self.connection_limit.take().await;
            let (proxy, scope) = (self.clone(), self.worker.as_deref().map(Worker::scope));
            let open =
                self.gate.session.connections.begin().also_in(scope.as_ref().map(|it| &it.connections));
            self.shared.workers.spawn(async move {
                let _held = (open, place);
                if let Ok(stream) =
                    stream.set_nodelay(true).and_then(|()| tokio::net::TcpStream::from_std(stream))
                {
                    let served = async {
                        match surplus {
                            None => accept::connection(&proxy, stream, None).await,
                            Some(surplus) => Box::pin(accept::turn_away(&proxy, stream, surplus)).await,
                        }
                    };
                    // Passed by value, a future takes its room twice.
                    proxy.closed.run_until_cancelled(pin!(served)).await;
                }
            });
        }
    }
}

use std::{fmt::Display, net::SocketAddr, sync::Arc};

use bytes::Bytes;
use futures_util::TryStreamExt;
use http::{Method, Request, StatusCode, header};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper_util::{rt::TokioIo, service::TowerToHyperService};
use serde::{Serialize, de::DeserializeOwned};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
};
use tokio_util::io::{StreamReader, SyncIoBridge};

use super::Problem;
use crate::{body::budget, model::Host, service::daemon::Daemon};

#[derive(Clone)]
pub struct Client {
    place: Place,
    token: String,
}

#[derive(Clone)]
enum Place {
    Gate(SocketAddr),
    /// No gate is needed, so the same routes answer in this process.
    Here(Arc<Daemon>),
}

impl Client {
    /// The code of the problem that no gate answers.
    pub const UNREACHABLE: &str = "unreachable";

    pub fn at(address: SocketAddr, token: String) -> Self {
        Self { place: Place::Gate(address), token }
    }

    pub fn here(daemon: Arc<Daemon>, token: String) -> Self {
        Self { place: Place::Here(daemon), token }
    }

    /// The other gate of this home that hosts the session, if one does.
    pub async fn of_other_gate(daemon: &Daemon, session: &str) -> Result<Option<Self>, Problem> {
        let record = daemon.record(session).await?;
        if !record.is_open() || daemon.instance().is_some_and(|own| own.id == record.instance) {
            return Ok(None);
        }
        let instances = daemon.ledger.instances().await?;
        let owner = instances.iter().find(|it| it.id == record.instance && daemon.is_alive(it));
        let address = owner.and_then(|owner| Self::address_in(&owner.url));
        Ok(address.map(|address| Self::at(address, daemon.approver_token.clone())))
    }

    /// The address in a gate's URL. A token travels in the clear, so it must be on loopback.
    pub fn address_in(url: &str) -> Option<SocketAddr> {
        match Host::parse_with_port(url.trim().strip_prefix("http://")?.trim_end_matches('/')).ok()? {
            (Host::Ip(ip), port) if ip.is_loopback() => Some((ip, port?).into()),
            (name, port) if name.is_loopback() => Some(([127, 0, 0, 1], port?).into()),
            _ => None,
        }
    }

    pub fn is_remote(&self) -> bool {
        matches!(self.place, Place::Gate(_))
    }

    pub fn url(&self) -> String {
        match &self.place {
            Place::Gate(address) => format!("http://{address}"),
            Place::Here(_) => "http://localhost".into(),
        }
    }

    pub async fn get<T: DeserializeOwned + Send + 'static>(&self, path: &str) -> Result<T, Problem> {
        self.call(Method::GET, path, &()).await
    }

    pub async fn post<T: DeserializeOwned + Send + 'static>(
        &self,
        path: &str,
        body: &impl Serialize,
    ) -> Result<T, Problem> {
        self.call(Method::POST, path, body).await
    }

    pub async fn call<T: DeserializeOwned + Send + 'static>(
        &self,
        method: Method,
        path: &str,
        body: &impl Serialize,
    ) -> Result<T, Problem> {
        let chunks = self.open(method, path, body).await?.into_data_stream().map_err(std::io::Error::other);
        let reader = std::io::BufReader::new(SyncIoBridge::new(StreamReader::new(chunks)));
        budget::blocking(move || serde_json::from_reader(reader))
            .await
            .map_err(|error| self.unreachable(error))
    }

    /// Hands each line of a stream to `take`, for as long as that returns true.
    pub async fn lines<T: DeserializeOwned>(
        &self,
        path: &str,
        mut take: impl FnMut(T) -> bool,
    ) -> Result<(), Problem> {
        let (mut body, mut pending) = (self.open(Method::GET, path, &()).await?, Vec::new());
        while let Some(frame) = body.frame().await {
            pending.extend(frame.map_err(|error| self.unreachable(error))?.into_data().unwrap_or_default());
            let whole = memchr::memrchr(b'\n', &pending).map_or(0, |at| at + 1);
            for item in serde_json::Deserializer::from_slice(&pending[..whole]).into_iter() {
                if !take(item.map_err(|error| self.unreachable(error))?) {
                    return Ok(());
                }
            }
            pending.drain(..whole);
        }
        Ok(())
    }

    /// Sends a request, and returns the body of an answer that is no error.
    async fn open(&self, method: Method, path: &str, body: &impl Serialize) -> Result<Incoming, Problem> {
        let body = serde_json::to_vec(body).map_err(Problem::invalid)?;
        let request = Request::builder()
            .method(method)
            .uri(path)
            .header(header::HOST, self.url().trim_start_matches("http://"))
            .header(header::AUTHORIZATION, format!("Bearer {}", self.token))
            .body(Full::from(if body == b"null" { Vec::new() } else { body }))
            .map_err(|error| {
                Problem::invalid(format!("can't make a request of that name or token: {error}"))
            })?;
        let sent = match &self.place {
            #[expect(clippy::disallowed_methods, reason = "a command's own connection to a gate")]
            Place::Gate(address) => {
                exchange(TcpStream::connect(address).await.map_err(|error| self.unreachable(error))?, request)
                    .await
            }
            Place::Here(daemon) => {
                let ((ours, theirs), service) =
                    (tokio::io::duplex(1 << 16), TowerToHyperService::new(super::router(daemon.clone())));
                tokio::spawn(
                    hyper::server::conn::http1::Builder::new()
                        .serve_connection(TokioIo::new(theirs), service),
                );
                exchange(ours, request).await
            }
        };
        let (head, body) = sent.map_err(|error| self.unreachable(error))?.into_parts();
        if head.status.is_success() {
            return Ok(body);
        }
        let problem = serde_json::from_slice::<Problem>(&self.whole(body).await?);
        Err(problem.map_or_else(
            |_| self.unreachable(format!("it answered {}", head.status)),
            |problem| Problem { status: head.status, ..problem },
        ))
    }

    async fn whole(&self, body: Incoming) -> Result<Bytes, Problem> {
        Ok(body.collect().await.map_err(|error| self.unreachable(error))?.to_bytes())
    }

    fn unreachable(&self, cause: impl Display) -> Problem {
        let message =
            format!("no gate answers at {} ({cause}); start one with `writegate serve`", self.url());
        Problem::new(StatusCode::BAD_GATEWAY, Self::UNREACHABLE, message)
    }
}

async fn exchange<T>(io: T, request: Request<Full<Bytes>>) -> hyper::Result<http::Response<Incoming>>
where
    T: AsyncRead + AsyncWrite + Unpin + Send + 'static,
{
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(io)).await?;
    tokio::spawn(connection);
    sender.send_request(request).await
}

//! The TLS origin for `localhost`, in a process of its own.
//!
//! `GET /bytes/N` sends N bytes, with its query as their media type. A POST is counted and dropped
//! (slowly at `/slow`), `/live` is a WebSocket, and `GET /tally` says what arrived.

use std::{
    convert::Infallible,
    env, fs,
    net::Ipv4Addr,
    path::Path,
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use anyhow::{Result, anyhow};
use bytes::Bytes;
use clap::ValueEnum;
use http_body_util::{Either, Full};
use hyper::{Request, Response, StatusCode, body::Incoming, service::service_fn};
use hyper_util::{
    rt::{TokioExecutor, TokioIo},
    server::conn::auto,
};
use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair, KeyUsagePurpose};
use rustls::{ServerConfig, crypto::aws_lc_rs::default_provider, pki_types::PrivateKeyDer};
use serde::{Deserialize, Serialize};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpListener,
};
use tokio_rustls::TlsAcceptor;

use crate::{
    body::{CRAWL, Filler, drain},
    client::{CONNECTION_WINDOW, Endpoint, Http, STREAM_WINDOW},
    options::spelled_as_option,
    process::{Server, free_port},
    relay, socket,
};

/// Verifiers refuse a wildcard directly under `localhost`.
pub const DOMAIN: &str = "bench.localhost";

static READS: AtomicU64 = AtomicU64::new(0);
static WRITES: AtomicU64 = AtomicU64::new(0);
static WRITE_BYTES: AtomicU64 = AtomicU64::new(0);

/// What reached the origin.
#[derive(Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Tally {
    pub reads: u64,
    pub writes: u64,
    pub write_bytes: u64,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Kind {
    /// Signs on P-384, as its libraries do by default.
    Plain,
    /// The same, behind a delay.
    Far,
    /// Signs on P-256.
    P256,
}

spelled_as_option!(Kind);

pub async fn start(http: Http, kind: Kind, dir: &Path) -> Result<Server> {
    let endpoint = Endpoint { port: free_port()?, ca: dir.join("origin-ca.pem") };
    let mut command = Command::new(env::current_exe()?);
    command
        .args(["origin", &endpoint.port.to_string(), &http.to_string()])
        .arg(&endpoint.ca)
        .arg(kind.to_string());
    Server::start(command, endpoint, &dir.join("origin.log")).await
}

pub async fn run(port: u16, http: Http, ca: &Path, kind: Kind) -> Result<Infallible> {
    let (ca_pem, mut config) = identity(kind)?;
    // With one protocol on offer, every proxy does the same work.
    config.alpn_protocols = vec![http.alpn().into()];
    fs::write(ca, ca_pem)?;
    let acceptor = TlsAcceptor::from(Arc::new(config));
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
    loop {
        let (tcp, _) = listener.accept().await?;
        tcp.set_nodelay(true)?;
        let mut server = auto::Builder::new(TokioExecutor::new());
        if kind == Kind::Far {
            // The origin's own windows must not be the limit.
            server
                .http2()
                .initial_stream_window_size(STREAM_WINDOW)
                .initial_connection_window_size(CONNECTION_WINDOW)
                .max_send_buf_size(STREAM_WINDOW as usize);
            tokio::spawn(serve(server, acceptor.clone(), relay::delayed(tcp)));
        } else {
            tokio::spawn(serve(server, acceptor.clone(), tcp));
        }
    }
}

/// A fresh CA, as PEM, and a server configuration with a `localhost` leaf signed by it.
fn identity(kind: Kind) -> Result<(String, ServerConfig)> {
    let ca_key = KeyPair::generate()?;
    let mut ca = CertificateParams::default();
    ca.distinguished_name.push(DnType::CommonName, "bench origin CA");
    ca.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    ca.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    let ca_pem = ca.self_signed(&ca_key)?.pem();

    let key = match kind {
        Kind::P256 => KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?,
        Kind::Plain | Kind::Far => KeyPair::generate()?,
    };
    let mut leaf = CertificateParams::new(["localhost".to_owned(), format!("*.{DOMAIN}")])?;
    leaf.distinguished_name.push(DnType::CommonName, "localhost");
    leaf.use_authority_key_identifier_extension = true;
    let leaf = leaf.signed_by(&key, &Issuer::new(ca, ca_key))?;

    let config = ServerConfig::builder_with_provider(default_provider().into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(vec![leaf.into()], PrivateKeyDer::Pkcs8(key.serialize_der().into()))?;
    Ok((ca_pem, config))
}

async fn serve(
    server: auto::Builder<TokioExecutor>,
    acceptor: TlsAcceptor,
    io: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
) -> Result<()> {
    let tls = TokioIo::new(acceptor.accept(io).await?);
    server.serve_connection_with_upgrades(tls, service_fn(route)).await.map_err(|error| anyhow!(error))
}

async fn route(request: Request<Incoming>) -> Result<Response<Either<Filler, Full<Bytes>>>> {
    let path = request.uri().path();
    if path == socket::PATH {
        return socket::accept(request, Either::Left(Filler::binary(0)), || _ = READS.fetch_add(1, Relaxed));
    }
    let mut response = Response::builder();
    if let Some(media_type) = request.uri().query().filter(|_| request.method().is_safe()) {
        response = response.header(hyper::header::CONTENT_TYPE, media_type);
    }
    let (status, body) = if !request.method().is_safe() {
        let crawl = if path == "/slow" { CRAWL } else { Duration::ZERO };
        WRITES.fetch_add(1, Relaxed);
        WRITE_BYTES.fetch_add(drain(request.into_body(), crawl).await?, Relaxed);
        (StatusCode::OK, Either::Left(Filler::binary(0)))
    } else if let Some(len) = path.strip_prefix("/bytes/") {
        READS.fetch_add(1, Relaxed);
        (StatusCode::OK, Either::Left(Filler::binary(len.parse()?)))
    } else if path == "/tally" {
        let [reads, writes, write_bytes] = [&READS, &WRITES, &WRITE_BYTES].map(|count| count.load(Relaxed));
        (StatusCode::OK, Either::Right(serde_json::to_vec(&Tally { reads, writes, write_bytes })?.into()))
    } else {
        (StatusCode::NOT_FOUND, Either::Left(Filler::binary(0)))
    };
    Ok(response.status(status).body(body)?)
}

//! Serves HTTP/1 or h2 on a client's connection, within the limits on heads and idle time.

use std::{
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use http::{HeaderMap, Request, Version};
use hyper::{body::Incoming, server::conn, service::service_fn};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
};

use super::{
    connection_limit::Surplus,
    route,
    route::{Client, Entrance, Opening, Pending},
    shutdown,
    sniff::{Rewind, Sniffed},
    streams::{StreamCount, Streams},
};
use crate::{
    model::{Action, Channel, Reason, Source, Target},
    proxy::{
        Proxy,
        headers::{H1_BUFFER, H2_FRAME, H2_WINDOW, MAX_HEADER_BYTES, MAX_HEADERS},
        shape::Preface,
    },
    sys::net::wire::{Cork, H2_QUEUE},
};

/// How long an HTTP/1 client has, from its last answer, to finish its next head.
const NEXT_HEAD: Duration = Duration::from_secs(120);

/// A client's connection, in TLS or not.
pub trait Wire: AsyncRead + AsyncWrite + Unpin + Send + 'static {
    fn tcp(&self) -> &TcpStream;
}

impl Wire for TcpStream {
    fn tcp(&self) -> &TcpStream {
        self
    }
}

pub fn handle(
    proxy: &Proxy,
    client: &Client,
    surplus: Option<&Surplus>,
    request: Request<Incoming>,
) -> Pending {
    match surplus {
        None => route::request(client, request),
        Some(surplus) => surplus.refuse(proxy, request),
    }
}

pub async fn serve(
    proxy: &Arc<Proxy>,
    protocol: Sniffed,
    io: Rewind<impl Wire>,
    target: Target,
    entrance: Entrance,
    opening: Opening,
    surplus: Option<Surplus>,
) {
    let preface = opening.preface.clone();
    let client = Client::new(proxy.clone(), entrance, opening);
    let handle = {
        let (proxy, surplus) = (proxy.clone(), surplus.clone());
        move |request| handle(&proxy, &client, surplus.as_ref(), request)
    };
    // A client that goes away is no error of ours, and what it had begun to write is reported.
    let _: Option<()> = match protocol {
        Sniffed::Http1 => Box::pin(serve_http1(proxy, io, handle)).await,
        Sniffed::Http2 => Box::pin(serve_http2(Cork::new(io), preface, surplus, handle, || {
            note_unhandled_stream(proxy, &target)
        }))
        .await
        .inspect_err(|error| note_broken_h2(proxy, &target, error))
        .ok(),
        Sniffed::Tls | Sniffed::Other => return Box::pin(refuse(proxy, &target, &io.ahead)).await,
    };
}

/// An idle or surplus connection gets a GOAWAY, which lets its open streams end in their own time.
async fn serve_http2(
    io: impl AsyncRead + AsyncWrite + Unpin + Send,
    preface: Arc<OnceLock<Arc<Preface>>>,
    surplus: Option<Surplus>,
    handle: impl Fn(Request<Incoming>) -> Pending + Send + Sync,
    on_unhandled: impl Fn() + Send + Sync,
) -> hyper::Result<()> {
    let streams = Arc::<Streams>::default();
    let handle = |mut request: Request<Incoming>| {
        streams.count_handled();
        if let Some(stream) = (!request.method().is_safe()).then(|| streams.just_handled()).flatten() {
            request.extensions_mut().insert(stream);
        }
        handle(request)
    };
    let mut connection = http2()
        .serve_connection(TokioIo::new(StreamCount::new(io, streams.clone(), preface)), service_fn(handle));
    // With hyper's own type in the futures below, the compiler can't prove that they are `Send`.
    let serving: &mut (dyn Future<Output = hyper::Result<()>> + Send + Unpin) = &mut connection;
    let serving = std::future::poll_fn(|cx| {
        let polled = std::pin::Pin::new(&mut *serving).poll(cx);
        if streams.take_unhandled() {
            on_unhandled();
        }
        polled
    });
    let ended = match surplus {
        None => shutdown::unless_idle(serving).await,
        Some(surplus) => surplus.asked.run_until_cancelled(serving).await,
    };
    if let Some(ended) = ended {
        return ended;
    }
    std::pin::Pin::new(&mut connection).graceful_shutdown();
    connection.await
}

/// The h2 library answers a malformed or oversize head by itself.
fn note_unhandled_stream(proxy: &Proxy, target: &Target) {
    proxy.gate.session.note_gap(&format!(
        "a request for {} was refused, and is not listed: its URL or headers were too large or not valid",
        target.host
    ));
}

/// When the gate ends an h2 connection for an error, the offending request never reaches a handler.
fn note_broken_h2(proxy: &Proxy, target: &Target, error: &hyper::Error) {
    let cause = std::error::Error::source(error).and_then(|cause| cause.downcast_ref::<h2::Error>());
    if cause.is_some_and(|cause| cause.is_go_away() && cause.is_library()) {
        proxy.gate.session.note_gap(&format!(
            "a client's h2 connection for {} was ended, since it broke the protocol or a limit, such as that on \
             headers; the request that did so was refused, and is not listed",
            target.host
        ));
    }
}

/// `None` if the connection failed.
pub async fn serve_http1(
    proxy: &Proxy,
    mut io: Rewind<impl Wire>,
    handle: impl Fn(Request<Incoming>) -> Pending,
) -> Option<()> {
    io.keep_reads_within_budget();
    let is_http10 = AtomicBool::new(false);
    let service = service_fn(|request: Request<Incoming>| {
        is_http10.store(request.version() == Version::HTTP_10, Relaxed);
        handle(request)
    });
    let mut connection = http1().serve_connection(TokioIo::new(io), service).with_upgrades();
    let served = (&mut connection).await;
    if let Some(error) = served.as_ref().err().filter(|error| error.is_parse()) {
        let why = match error.is_parse_too_large() {
            true => "its URL or headers were too large".into(),
            false => format!("it is not valid HTTP ({error})"),
        };
        proxy.gate.session.note_gap(&format!("a request was refused, and is not listed: {why}"));
        let io = connection.into_parts()?.io.into_inner();
        Box::pin(shutdown::discard_rest(io)).await;
        return None;
    }
    let served = served.ok();
    // HTTP/1.0 ends a body by closing, so only a reset tells its client that one was cut short.
    if served.is_none() && is_http10.load(Relaxed) {
        connection.into_parts()?.io.inner().inner.tcp().set_zero_linger().ok()?;
    }
    served
}

/// Reports bytes that are not HTTP. They are counted and never shown, since none can be masked.
pub async fn refuse(proxy: &Proxy, target: &Target, bytes: &[u8]) {
    let (gate, headers) = (&proxy.gate, HeaderMap::new());
    let action = Action {
        channel: Channel::Tunnel,
        method: "CONNECT",
        target,
        path: "",
        query: None,
        headers: &headers,
        has_body: false,
    };
    gate.report_unread(proxy.arrive(), action, Source::default(), Reason::NotHttp, Some(bytes.len() as u64))
        .await;
}

fn http1() -> conn::http1::Builder {
    let mut builder = conn::http1::Builder::new();
    builder
        .timer(TokioTimer::new())
        .header_read_timeout(NEXT_HEAD)
        .preserve_header_case(true)
        .auto_date_header(false)
        .max_headers(MAX_HEADERS)
        .max_buf_size(H1_BUFFER);
    builder
}

fn http2() -> conn::http2::Builder<TokioExecutor> {
    let mut builder = conn::http2::Builder::new(TokioExecutor::new());
    builder
        .auto_date_header(false)
        .max_header_list_size(MAX_HEADER_BYTES)
        .max_concurrent_streams(1000)
        .max_frame_size(H2_FRAME)
        .max_send_buf_size(H2_QUEUE)
        .initial_stream_window_size(H2_WINDOW)
        // An upload that a slow origin holds up must leave room for the others.
        .initial_connection_window_size(4 * H2_WINDOW);
    builder
}

#[cfg(test)]
mod tests {
    use http::Response;
    use tokio::{
        io::{AsyncReadExt, AsyncWriteExt},
        time::{Instant, sleep},
    };

    use super::*;
    use crate::proxy::body::Reply;

    #[tokio::test(start_paused = true)]
    async fn a_long_poll_is_spared_and_an_unfinished_head_is_not() {
        let (hour, start) = (Duration::from_secs(3600), Instant::now());
        let (mut client, io) = tokio::io::duplex(1024);
        let slow = service_fn(move |_| async move {
            sleep(hour).await;
            route::Answer::Ok(Response::new(Reply::text("news")))
        });
        tokio::spawn(http1().serve_connection(TokioIo::new(io), slow));

        client.write_all(b"GET /poll HTTP/1.1\r\n\r\nGET /unfinished HT").await.unwrap();

        let mut answer = String::new();
        client.read_to_string(&mut answer).await.unwrap();
        assert!(answer.ends_with("news"), "{answer}");
        assert_eq!(start.elapsed().as_secs(), (hour + NEXT_HEAD).as_secs());
    }

    #[tokio::test(start_paused = true)]
    async fn an_idle_h2_connection_is_closed_but_not_under_a_long_poll() {
        for (wait, closed_after) in [(0, 600), (3600, 3600)] {
            let ((client, io), start) = (tokio::io::duplex(1024), Instant::now());
            let server = tokio::spawn(serve_http2(
                io,
                Arc::default(),
                None,
                move |_| {
                    Box::pin(async move {
                        sleep(Duration::from_secs(wait)).await;
                        Ok(Response::new(Reply::empty()))
                    })
                },
                || panic!("every request is handled"),
            ));
            let opened = hyper::client::conn::http2::handshake(TokioExecutor::new(), TokioIo::new(client));
            let (mut sender, driver) = opened.await.unwrap();
            tokio::spawn(driver);

            let poll = Request::get("http://localhost/poll").body(Reply::empty()).unwrap();

            assert_eq!(sender.send_request(poll).await.unwrap().status(), 200);
            let _closed = server.await.unwrap();
            assert_eq!(start.elapsed().as_secs(), closed_after);
        }
    }
}

//! Terminates a client's TLS in the origin's place.

use std::{sync::Arc, time::Duration};

use tokio::{net::TcpStream, time::timeout};
use tokio_rustls::{TlsAcceptor, server::TlsStream};

use super::{
    accept::Plain,
    connection_limit::Surplus,
    route::{Entrance, Opening},
    serve::{Wire, serve},
    sniff::{Rewind, Sniffed},
};
use crate::{
    model::{Host, Scheme, Target},
    policy,
    proxy::Proxy,
    sys::net::wire::{Gather, ReadAhead, TLS_BUFFER},
};

const HANDSHAKE: Duration = Duration::from_secs(30);

/// What is known of a client once its TLS hello has been read.
struct Greeted {
    target: Target,
    entrance: Entrance,
    opening: Opening,
    /// The certificate is for the name that the client asked for, so that it can read a refusal.
    name: Host,
}

impl Wire for Gather<Box<TlsStream<ReadAhead<Plain>>>> {
    fn tcp(&self) -> &TcpStream {
        &self.inner.get_ref().0.inner.inner
    }
}

/// `target` is what CONNECT named, if there was one.
pub async fn intercept(proxy: &Arc<Proxy>, target: Option<Target>, mut io: Plain, surplus: Option<Surplus>) {
    let greeted = Box::pin(timeout(HANDSHAKE, greet(proxy, target, &mut io, surplus.is_none()))).await;
    let Ok(Some(greeted)) = greeted else { return };
    #[cfg(feature = "boringssl")]
    if rustls::pki_types::ServerName::try_from(greeted.name.bare()).is_err() {
        return Box::pin(odd_name::intercept(proxy, greeted, io, surplus)).await;
    }
    let Ok(Some(tls)) = Box::pin(timeout(HANDSHAKE, accept(proxy, &greeted, io))).await else { return };
    let agreed_on_h2 = tls.get_ref().1.alpn_protocol() == Some(b"h2");
    serve_inside(proxy, greeted, Gather::new(tls), agreed_on_h2, surplus).await;
}

async fn greet(proxy: &Proxy, target: Option<Target>, io: &mut Plain, is_served: bool) -> Option<Greeted> {
    let mut hello = io.read_hello().await;
    let named = hello.as_mut().and_then(|hello| Host::parse(&hello.server_name.take()?).ok());
    let hello = hello.map(|hello| proxy.pool.share(hello));
    // An address is no server name, though some clients send one.
    let named = named.filter(|name| matches!(name, Host::Name(_)));
    let (target, entrance) = match target {
        Some(target) if named.as_ref().is_none_or(|name| *name == target.host) => {
            (target.clone(), Entrance::Tunnel(target))
        }
        Some(target) => (target.clone(), Entrance::Misnamed(target)),
        None => {
            let host = named.clone().unwrap_or(Host::Ip(proxy.address.ip()));
            (Target { scheme: Scheme::Https, host, port: 443 }, Entrance::Direct(Scheme::Https))
        }
    };
    let seat = match (&hello, &entrance) {
        (Some(hello), Entrance::Tunnel(_)) if is_served => proxy.pool.seat_for_h1(&target, hello).await,
        _ => None,
    };
    let (name, opening) =
        (named.unwrap_or(target.host.clone()), Opening { hello, seat, preface: Arc::default() });
    Some(Greeted { target, entrance, opening, name })
}

async fn accept(proxy: &Proxy, greeted: &Greeted, io: Plain) -> Option<Box<TlsStream<ReadAhead<Plain>>>> {
    let config = proxy.shared.leaves.config_for(&greeted.name);
    let mut config = config.inspect_err(|error| tracing::warn!("{error}")).ok()?;
    if greeted.opening.seat.is_some() {
        Arc::make_mut(&mut config).alpn_protocols = vec![b"http/1.1".to_vec()];
    }
    let accepted = TlsAcceptor::from(config)
        .accept_with(ReadAhead::new(io), |tls| tls.set_buffer_limit(Some(TLS_BUFFER)));
    accepted.await.inspect_err(|error| note_failed_handshake(proxy, greeted, error)).ok().map(Box::new)
}

async fn serve_inside(
    proxy: &Arc<Proxy>,
    greeted: Greeted,
    io: impl Wire,
    agreed_on_h2: bool,
    surplus: Option<Surplus>,
) {
    let mut io = Rewind::new(io);
    // h2 is sniffed too, since hyper would wait for ever for its preface.
    let protocol = io.sniff().await.map(|found| if agreed_on_h2 { Sniffed::Http2 } else { found });
    if let Some(protocol) = protocol {
        let Greeted { target, entrance, opening, .. } = greeted;
        Box::pin(serve(proxy, protocol, io, target, entrance, opening, surplus)).await;
    }
}

/// Browsers often drop connections in mid-handshake, so only an explicit rejection is noted.
fn note_failed_handshake(proxy: &Proxy, greeted: &Greeted, error: &std::io::Error) {
    let Some(error) = error.get_ref().and_then(|error| error.downcast_ref::<rustls::Error>()) else { return };
    let host = &greeted.target.host;
    if greeted.opening.hello.is_some() && !policy::is_browser_host(host) {
        proxy.gate.session.note_gap(&format!(
            "a client gave up on TLS to {host} ({error}), so what it would have sent is not known; does it trust the gate's CA?"
        ));
    }
}

/// rustls refuses a hello for a name that has a hyphen at either end of a label, so BoringSSL answers it.
#[cfg(feature = "boringssl")]
mod odd_name {
    use super::*;
    use crate::sys::net::tls::site::{self, Accepted};

    impl Wire for Gather<Box<Accepted<Plain>>> {
        fn tcp(&self) -> &TcpStream {
            &self.inner.inner.get_ref().inner.inner.inner
        }
    }

    pub async fn intercept(proxy: &Arc<Proxy>, greeted: Greeted, io: Plain, surplus: Option<Surplus>) {
        let Ok(identity) = proxy.shared.leaves.identity_for(&greeted.name) else { return };
        let offers_h2 = greeted.opening.seat.is_none();
        let Ok(Some((tls, is_h2))) = timeout(HANDSHAKE, site::accept(io, &identity, offers_h2)).await else {
            return;
        };
        serve_inside(proxy, greeted, Gather::new(Box::new(tls)), is_h2, surplus).await;
    }
}

//! A `postgres://` URL, with its TLS.

use std::{path::Path, sync::Arc};

use percent_encoding::percent_decode_str;
use rustls::pki_types::CertificateDer;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::{model, sys::net};

/// Not `Debug`, since it holds a password.
#[derive(Clone)]
pub struct Address {
    pub config: tokio_postgres::Config,
    pub tls: MakeRustlsConnect,
}

impl Address {
    /// `roots` are trusted beside the system's. An error never quotes the URL.
    pub fn parse(url: &str, mut roots: Vec<CertificateDer<'static>>) -> Result<Arc<Self>, String> {
        let (base, query) = url.split_once('?').unwrap_or((url, ""));
        let (mut mode, mut others) = (None, Vec::new());
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            match pair
                .split_once('=')
                .map(|(name, value)| (name, percent_decode_str(value).decode_utf8_lossy()))
            {
                Some(("sslrootcert", path)) if path == "system" => {}
                Some(("sslrootcert", path)) => roots.extend(net::roots::read(Path::new(&*path))?),
                Some(("sslmode", value)) => mode = Some(value),
                _ => others.push(pair),
            }
        }
        let mut config: tokio_postgres::Config = (format!("{base}?{}", others.join("&")).parse())
            .map_err(|_| "it can't be read; write postgres://USER:PASSWORD@HOST/DATABASE, and percent-encode the password")?;
        let is_local = |host: &Host| match host {
            Host::Tcp(name) => name == "::1" || model::Host::parse(name).is_ok_and(|host| host.is_loopback()),
            Host::Unix(_) => true,
        };
        let is_local = config.get_hosts().iter().all(is_local)
            && config.get_hostaddrs().iter().all(|ip| ip.is_loopback());
        // No mode falls back to plaintext, and none skips certificate verification.
        config.ssl_mode(match mode.as_deref() {
            Some("disable") => SslMode::Disable,
            None | Some("prefer" | "allow") if is_local => SslMode::Disable,
            None | Some("prefer" | "allow" | "require" | "verify-ca" | "verify-full") => SslMode::Require,
            Some(_) => {
                return Err("its sslmode is none of disable, require, verify-ca and verify-full".into());
            }
        });
        let tls = net::tls::own::verifying(roots).map_err(|error| error.to_string())?;
        Ok(Arc::new(Self { config, tls: MakeRustlsConnect::new(tls) }))
    }

    /// Its first host and port, for a message.
    pub fn place(&self) -> String {
        let port = self.config.get_ports().first().unwrap_or(&5432);
        match self.config.get_hosts().first() {
            Some(Host::Tcp(name)) => format!("{name}, port {port}"),
            Some(Host::Unix(folder)) => format!("the socket in {}", folder.display()),
            None => "the database".into(),
        }
    }
}

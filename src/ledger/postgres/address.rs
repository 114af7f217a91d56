//! A `postgres://` URL, with its TLS.

use std::path::Path;

use percent_encoding::percent_decode_str;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::{model, sys::net};

/// libpq's parameters that change nothing here.
const IGNORED: [&str; 8] = [
    "client_encoding",
    "fallback_application_name",
    "gssdelegation",
    "gsslib",
    "krbsrvname",
    "pgbouncer",
    "sslcompression",
    "sslsni",
];

/// Not `Debug`, since it holds a password.
#[derive(Clone)]
pub struct Address {
    pub config: tokio_postgres::Config,
    pub tls: MakeRustlsConnect,
}

impl Address {
    /// `roots` are trusted beside the system's. An error never quotes the URL.
    pub fn parse(url: &str, mut roots: Vec<CertificateDer<'static>>) -> Result<Self, String> {
        let (base, query) = url.split_once('?').unwrap_or((url, ""));
        let read = |query: &str| format!("{base}?{query}").parse::<tokio_postgres::Config>();
        // A `?` in a password would make the rest of it a parameter, which an error may name.
        if read("").is_err() || (query.contains('@') && !base.contains('@') && base.matches('/').count() < 3)
        {
            return Err("it can't be read; write postgres://USER:PASSWORD@HOST/DATABASE, and percent-encode the password".into());
        }
        let (mut mode, mut certificate, mut key, mut others) = (None, None, None, Vec::new());
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            match pair
                .split_once('=')
                .map(|(name, value)| (name, percent_decode_str(value).decode_utf8_lossy()))
            {
                Some(("sslrootcert", path)) if path == "system" => {}
                Some(("sslrootcert", path)) => roots.extend(net::roots::read(Path::new(&*path))?),
                Some(("sslmode", value)) => mode = Some(value),
                Some(("sslcert", path)) => certificate = Some(path),
                Some(("sslkey", path)) => key = Some(path),
                Some(("gssencmode", value)) if value == "disable" || value == "prefer" => {}
                Some(("gssencmode", _)) => {
                    return Err("its gssencmode needs GSSAPI, which writegate lacks; use TLS".into());
                }
                Some((name, _)) if IGNORED.contains(&name) => {}
                _ if read(pair).is_ok() => others.push(pair),
                _ => {
                    let name = pair.split('=').next().unwrap_or_default();
                    return Err(format!(
                        "its parameter {name:?} is unknown to writegate, or has a bad value"
                    ));
                }
            }
        }
        let mut config = read(&others.join("&")).map_err(|_| "its parameters do not fit together")?;
        let is_local = |host: &Host| match host {
            Host::Tcp(name) => name == "::1" || model::Host::parse(name).is_ok_and(|host| host.is_loopback()),
            #[cfg(unix)]
            Host::Unix(_) => true,
        };
        let is_local = config.get_hosts().iter().all(is_local)
            && config.get_hostaddrs().iter().all(|ip| ip.is_loopback());
        // No mode falls back to plaintext, and none skips certificate verification.
        config.ssl_mode(match mode.as_deref() {
            Some("disable") => SslMode::Disable,
            None | Some("prefer" | "allow") if is_local && certificate.is_none() => SslMode::Disable,
            None | Some("prefer" | "allow" | "require" | "verify-ca" | "verify-full") => SslMode::Require,
            Some(_) => {
                return Err("its sslmode must be disable, require, verify-ca or verify-full".into());
            }
        });
        let mut tls = net::tls::own::verifying(roots).map_err(|error| error.to_string())?;
        match (certificate, key) {
            (Some(certificate), key) => {
                let certified =
                    certified(Path::new(&*certificate), Path::new(key.as_deref().unwrap_or(&certificate)))?;
                tls.client_auth_cert_resolver =
                    std::sync::Arc::new(rustls::sign::SingleCertAndKey::from(certified));
            }
            (None, Some(_)) => return Err("it has sslkey, and no sslcert".into()),
            (None, None) => {}
        }
        Ok(Self { config, tls: MakeRustlsConnect::new(tls) })
    }

    /// Its first host and port, for a message.
    pub fn place(&self) -> String {
        let port = self.config.get_ports().first().unwrap_or(&5432);
        match self.config.get_hosts().first() {
            Some(Host::Tcp(name)) => format!("{name}, port {port}"),
            #[cfg(unix)]
            Some(Host::Unix(folder)) => format!("the socket in {}", folder.display()),
            None => "the database".into(),
        }
    }
}

fn certified(certificate: &Path, key: &Path) -> Result<rustls::sign::CertifiedKey, String> {
    let open = |name, path: &Path| {
        crate::sys::text::open(path).map_err(|error| format!("its {name}, {}: {error}", path.display()))
    };
    let chain = CertificateDer::pem_reader_iter(open("sslcert", certificate)?).collect::<Result<Vec<_>, _>>();
    let chain = chain.ok().filter(|chain| !chain.is_empty());
    let chain =
        chain.ok_or_else(|| format!("its sslcert, {}, holds no PEM certificate", certificate.display()))?;
    let secret = PrivateKeyDer::from_pem_reader(open("sslkey", key)?);
    let secret =
        secret.map_err(|_| format!("its sslkey, {}, holds no PEM key without a password", key.display()))?;
    rustls::sign::CertifiedKey::from_der(chain, secret, &rustls::crypto::aws_lc_rs::default_provider())
        .map_err(|error| format!("its sslkey does not fit its sslcert: {error}"))
}

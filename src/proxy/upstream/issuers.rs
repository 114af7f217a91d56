//! Fetches the intermediate certificate that a site's chain only names (AIA), as browsers do. The site chooses that
//! URL, so it must be a read by the session's policy, at an address that its clients may reach.

use std::time::Duration;

use bytes::Bytes;
use http::{Request, header::LOCATION};
use http_body_util::{BodyExt, Limited};

use super::connector::Connector;
use crate::{
    model::Scheme,
    sys::net::{
        Endpoint,
        dial::Offer,
        tls::{Distrust, TlsClient},
    },
};

/// Chromium's limits.
pub const MAX_FETCHES: usize = 5;
const MAX_BYTES: usize = 64 << 10;
const PATIENCE: Duration = Duration::from_secs(15);

impl Connector {
    /// True if `tls` has learnt a certificate. Otherwise `distrust` now says why it has not.
    pub(super) async fn fetch_issuer(&self, tls: &TlsClient, distrust: &mut Distrust) -> bool {
        let mut causes = Vec::new();
        for url in distrust.issuer_urls.iter().filter(|url| url.starts_with("http://")).take(MAX_FETCHES) {
            let fetched = tokio::time::timeout(PATIENCE, self.download(url, tls)).await;
            match fetched.unwrap_or_else(|_| Err("it took too long".into())) {
                Ok(file) if tls.learn_issuers(&file) => return true,
                Ok(_) => {}
                Err(cause) => causes.push(cause),
            }
        }
        if let Some(cause) = causes.first() {
            distrust.cause = format!("its chain lacks an issuer, which could not be fetched: {cause}");
            distrust.remedy =
                "fix that, or put the issuer in the file that WRITEGATE_UPSTREAM_CA names".into();
        }
        false
    }

    async fn download(&self, url: &str, tls: &TlsClient) -> Result<Bytes, String> {
        let mut url = url::Url::parse(url).map_err(|_| "its URL is not valid")?;
        for _ in 0..MAX_FETCHES {
            let endpoint = Endpoint::parse(url.as_str()).ok().filter(|it| it.target.scheme == Scheme::Http);
            let Endpoint { target, path } = endpoint.as_ref().ok_or("its URL is not plain http")?;
            let fail = |cause: &dyn std::fmt::Display| format!("{}: {cause}", target.authority());
            self.gate.check_own_get(target, path.path(), path.query()).map_err(|cause| fail(&cause))?;
            let stream =
                self.dial_with(tls, target, Offer::H1First, None).await.map_err(|error| fail(&error))?;
            let endpoint = Endpoint { target: target.clone(), path: path.clone() };
            let response =
                endpoint.send_on(stream, Request::default()).await.map_err(|error| fail(&error))?;
            let location = response.headers().get(LOCATION).and_then(|to| url.join(to.to_str().ok()?).ok());
            match location.filter(|_| response.status().is_redirection()) {
                Some(location) => url = location,
                None if response.status().is_success() => {
                    let body = Limited::new(response.into_body(), MAX_BYTES).collect().await;
                    return body.map(|body| body.to_bytes()).map_err(|error| fail(&error));
                }
                None => return Err(fail(&format!("it answered {}", response.status().as_u16()))),
            }
        }
        Err("it was redirected too often".into())
    }
}

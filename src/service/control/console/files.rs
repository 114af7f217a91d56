//! The console's own files.

use std::sync::Arc;

use axum::{Router, routing::get};
use http::header;

use crate::{service::daemon::Daemon, ui::html};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
                      img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
                      require-trusted-types-for 'script'; trusted-types 'none'";

/// The path, type and text of a file of the console's folder.
macro_rules! served {
    ($name:literal, $kind:literal) => {
        (concat!("/console/", $name), $kind, include_str!(concat!("../../../ui/console/", $name)))
    };
}

const FILES: &[(&str, &str, &str)] = &[
    ("/", "text/html", include_str!("../../../ui/console/index.html")),
    ("/console/style.css", "text/css", html::STYLE),
    served!("console.css", "text/css"),
    served!("jobs.css", "text/css"),
    served!("icon.svg", "image/svg+xml"),
    served!("api.js", "text/javascript"),
    served!("card.js", "text/javascript"),
    served!("draw.js", "text/javascript"),
    served!("guard.js", "text/javascript"),
    served!("history.js", "text/javascript"),
    served!("jobs.js", "text/javascript"),
    served!("main.js", "text/javascript"),
    served!("queue.js", "text/javascript"),
    served!("rules.js", "text/javascript"),
    served!("sessions.js", "text/javascript"),
    served!("sheet.js", "text/javascript"),
];

/// The files hold no data, so they need no token.
pub fn files() -> Router<Arc<Daemon>> {
    FILES.iter().fold(Router::new(), |router, &(path, kind, text)| {
        let headers = [
            (header::CONTENT_TYPE.as_str(), format!("{kind}; charset=utf-8")),
            ("content-security-policy", POLICY.into()),
            ("x-frame-options", "DENY".into()),
            ("x-content-type-options", "nosniff".into()),
            ("cross-origin-opener-policy", "same-origin".into()),
            ("cross-origin-resource-policy", "same-origin".into()),
            ("referrer-policy", "same-origin".into()),
            ("cache-control", "no-store".into()),
        ];
        router.route(path, get(async move || (headers, text)))
    })
}

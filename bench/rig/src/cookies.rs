//! Writes with as many cookies as a browser sends to a site that it has used for a while.

use std::{sync::LazyLock, time::Duration};

use anyhow::Result;
use aws_lc_rs::digest::{SHA256, digest};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use hyper::{
    Request, StatusCode,
    header::{CONTENT_TYPE, COOKIE},
};

use crate::{
    body::{self, Shape},
    client::Connection,
    load::{FORM_PATH, Load, Work},
};

/// Names and the lengths of their values, which come to 4 KB with the cookie that changes.
#[rustfmt::skip]
const COOKIES: [(&str, usize); 20] = [
    ("sessionid", 32), ("csrftoken", 64), ("access_token", 900), ("refresh_token", 400), ("remember_me", 180),
    ("_ga", 27), ("_ga_7QX2K9", 52), ("_gid", 27), ("_gcl_au", 26), ("_fbp", 30), ("__cf_bm", 170),
    ("cf_clearance", 430), ("OptanonConsent", 380), ("ajs_anonymous_id", 36), ("intercom-session", 200),
    ("_hjSessionUser_31877", 130), ("AWSALB", 124), ("mp_mixpanel", 520), ("theme", 4), ("locale", 5),
];

static STEADY: LazyLock<String> =
    LazyLock::new(|| COOKIES.map(|(name, length)| format!("{name}={}; ", noise(name, length))).concat());

fn noise(seed: &str, length: usize) -> String {
    let block = |at| URL_SAFE_NO_PAD.encode(digest(&SHA256, format!("{seed}{at}").as_bytes()));
    (0..length.div_ceil(43)).map(block).collect::<String>()[..length].into()
}

/// One of its cookies is new for each `turn`, as a load balancer's or a tracker's is.
pub fn jar(turn: usize) -> String {
    format!("{}_dd_s={}", *STEADY, noise(&turn.to_string(), 40))
}

impl Load<'_> {
    pub async fn write_with(&self, has_cookies: bool, expected: StatusCode, span: Duration) -> Result<Work> {
        let lanes = self
            .lanes(32)
            .await?
            .into_iter()
            .zip(0..)
            .map(|(lane, turn)| (lane, turn, has_cookies, expected));
        let step = |(mut lane, turn, has_cookies, expected): (Connection, usize, bool, StatusCode)| async move {
            let mut request = Request::post(FORM_PATH).header(CONTENT_TYPE, Shape::Form.content_type());
            if has_cookies {
                request = request.header(COOKIE, jar(turn));
            }
            let status = lane.replay(request.body(body::form(turn).into())?).await?;
            anyhow::ensure!(status == expected, "a write got {status}, not {expected}");
            Ok((lane, turn + 32, has_cookies, expected))
        };
        self.repeat(lanes.collect(), span, step).await
    }
}

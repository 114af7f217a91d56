//! What a webhook is told of a hold: in the shape that its receiver takes, and signed as Standard Webhooks says.

use std::time::UNIX_EPOCH;

use aws_lc_rs::hmac;
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use clap::ValueEnum;
use http::{Request, header};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;

use crate::{model::Write, sys::net::Endpoint};

const SECRET_PREFIX: &str = "whsec_";

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Format {
    Json,
    Slack,
    Discord,
    GoogleChat,
}

impl Format {
    pub fn parse(text: &str) -> Result<Self, String> {
        Self::from_str(text, true).map_err(|_| format!("{text:?} is not json, slack, discord or google-chat"))
    }

    pub fn of(endpoint: &Endpoint) -> Self {
        // Discord takes Slack's shape too, at a path that says so.
        let is_slack_like = endpoint.path.path().ends_with("/slack");
        match endpoint.target.host.to_string().trim_start_matches("ptb.").trim_start_matches("canary.") {
            "discord.com" | "discordapp.com" if !is_slack_like => Self::Discord,
            "discord.com" | "discordapp.com" | "hooks.slack.com" | "hooks.slack-gov.com" => Self::Slack,
            "chat.googleapis.com" => Self::GoogleChat,
            _ => Self::Json,
        }
    }
}

/// An error never quotes `text`.
pub fn parse_secret(text: &str) -> Result<Vec<u8>, String> {
    let key = BASE64_STANDARD.decode(text.strip_prefix(SECRET_PREFIX).unwrap_or(text)).ok();
    key.filter(|key| (24..=64).contains(&key.len()))
        .ok_or_else(|| format!("write {SECRET_PREFIX} and then 24 to 64 bytes in base64"))
}

pub fn spell_secret(key: &[u8]) -> String {
    format!("{SECRET_PREFIX}{}", BASE64_STANDARD.encode(key))
}

pub struct Notice {
    pub write: String,
    /// The same in each attempt.
    id: String,
    body: Bytes,
}

impl Notice {
    /// `console` is a URL that ends in a slash.
    pub fn of(write: &Write, console: &str, format: Format) -> Self {
        /// Discord's flag that keeps it from fetching the link.
        const SUPPRESS_EMBEDS: u8 = 4;
        let link = format!("{console}#{}", write.id);
        let url = write.request.bare_url();
        let place = url.split_once("://").map_or(url, |(_, rest)| rest);
        let method = write.request.effective_method.as_ref().unwrap_or(&write.request.method);
        let text =
            format!("writegate holds `{} {}` for approval: {link}", inert(method, 24), inert(place, 160));
        let body = match format {
            Format::Json => json!({
                "type": "write.held", "timestamp": write.time, "event": "held", "text": text, "link": link, "write": write,
            }),
            Format::Slack => json!({"text": text, "unfurl_links": false}),
            Format::Discord => {
                json!({"content": text, "allowed_mentions": {"parse": []}, "flags": SUPPRESS_EMBEDS})
            }
            // It refuses a key that it does not know.
            Format::GoogleChat => json!({"text": text}),
        };
        Self {
            write: write.id.clone(),
            id: format!("msg_{}_{}", write.id, write.seq),
            body: body.to_string().into(),
        }
    }

    pub fn signed(&self, key: &[u8]) -> Result<Request<Bytes>, http::Error> {
        let time = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let content = [format!("{}.{time}.", self.id).as_bytes(), &self.body].concat();
        let signature = BASE64_STANDARD.encode(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), &content));
        Request::post("/")
            .header(header::CONTENT_TYPE, "application/json")
            .header("webhook-id", &self.id)
            .header("webhook-timestamp", time)
            .header("webhook-signature", format!("v1,{signature}"))
            .body(self.body.clone())
    }
}

/// Removes from a client's text all that a chat tool would treat as markup, a mention or a link.
/// Chat tools fetch links to preview them, which would perform a held write that is a GET.
fn inert(text: &str, most: usize) -> String {
    const UNSAFE: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.').remove(b':').remove(b'%');
    let mut plain = utf8_percent_encode(text, UNSAFE).to_string();
    if plain.len() > most {
        plain.replace_range(most.., "…");
    }
    plain.replace('.', "[.]").replace(":/", "[:]/")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chat_tool_is_known_by_its_host() {
        for (url, format) in [
            ("https://hooks.slack.com/services/T/B/x", Format::Slack),
            ("https://canary.discord.com/api/webhooks/1/x", Format::Discord),
            ("https://discord.com/api/webhooks/1/x/slack", Format::Slack),
            ("https://chat.googleapis.com/v1/spaces/A/messages?key=k", Format::GoogleChat),
            ("https://hooks.slack.com.example.com/", Format::Json),
        ] {
            assert_eq!(Format::of(&Endpoint::parse(url).unwrap()), format, "{url}");
        }
    }

    #[test]
    fn markup_mentions_and_links_become_inert() {
        assert_eq!(inert("`<!here>@all\n*é", 99), "%60%3C%21here%3E%40all%0A%2A%C3%A9");
        assert_eq!(inert("a.test/http://b/c", 99), "a[.]test/http[:]//b/c");
        assert_eq!(inert("ééé", 6), "%C3%A9…");
    }
}

//! Takes the real ids from the site's answer to a write, and says whether that is a success.

use std::sync::Arc;

use memchr::memmem;

use crate::{
    body::cutter::Cut,
    gate::{Gate, Payload, SendOutcome},
    model::{Description, MadeUpId, Write},
    redact::is_password_name,
    simulate::{Failed, Heard, Sent, real_id},
};

const MAX_MESSAGE_LENGTH: usize = 200;
/// A site's message is not kept if it quotes this many consecutive bytes of a secret.
const REVEALING_BYTES: usize = 6;

pub struct Listener {
    gate: Arc<Gate>,
    made_up: Vec<MadeUpId>,
    sent: Sent,
    /// The values of the request that its record does not show.
    secrets: Vec<Vec<u8>>,
}

impl Gate {
    /// For a write that uses a commit point on whose ids later points depend.
    pub fn listener_for(self: &Arc<Self>, write: &Write) -> Option<Listener> {
        let made_up = self.config.plan.as_ref()?.ids_from(write.point()?)?;
        Some(Listener { gate: self.clone(), made_up, sent: Sent::default(), secrets: Vec::new() })
    }
}

impl Listener {
    pub(super) fn of_step(
        gate: Arc<Gate>,
        staged: &Write,
        payload: &impl Payload,
        cut: &Cut,
        shown: &Description,
    ) -> Self {
        let action = payload.action();
        let in_body = cut.fields.iter().zip(&shown.body.fields).filter(|(_, field)| field.masked);
        let is_hidden =
            |name: &str, value: &[u8]| shown.headers.get(name).is_none_or(|it| it.as_bytes() != value);
        let in_headers =
            action.headers.iter().filter(|(name, value)| is_hidden(name.as_str(), value.as_bytes()));
        let url = Some(action.url()).filter(|url| *url != shown.url).map(String::into_bytes);
        let secrets =
            in_body.map(|(raw, _)| raw.value.clone()).chain(in_headers.map(|(_, it)| it.as_bytes().into()));
        let sent = Sent {
            json: payload.inspect(|request| request.json().cloned()).unwrap_or_default(),
            has_password: shown.body.fields.iter().any(|field| is_password_name(&field.name)),
        };
        Self { gate, made_up: staged.made_up.clone(), sent, secrets: secrets.chain(url).collect() }
    }

    pub fn hear(self, heard: &Heard) -> SendOutcome {
        let status = heard.status.map(|status| status.as_u16());
        if let Some(Failed { cause, message }) = heard.failure(&self.sent) {
            let message = message.map(|text| text[..text.floor_char_boundary(MAX_MESSAGE_LENGTH)].to_owned());
            return SendOutcome::Refused(
                status,
                match message.filter(|text| !self.quotes_a_secret(text)) {
                    Some(message) => format!("{cause}: {message}"),
                    None => cause,
                },
            );
        }
        for made_up in &self.made_up {
            match (
                real_id(made_up, &heard.results, &heard.headers),
                &self.gate.config.plan,
                self.gate.made_up_ids(),
            ) {
                (Some(real), Some(plan), _) => plan.note_real(&made_up.id, real),
                (Some(real), None, Some(ids)) => ids.note_real(&made_up.id, real),
                _ => {}
            }
        }
        SendOutcome::Sent(status)
    }

    fn quotes_a_secret(&self, message: &str) -> bool {
        self.secrets.iter().filter(|secret| !secret.is_empty()).any(|secret| {
            let mut parts = message.as_bytes().windows(secret.len().min(REVEALING_BYTES));
            parts.any(|part| memmem::find(secret, part).is_some())
        })
    }
}

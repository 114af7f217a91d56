//! What the client and the report are told when a request that needed no record gets no answer.

use http::{Response, Version};

use crate::{
    gate::{Payload, session::Session},
    model::{Reason, Target},
    proxy::{
        body::Reply,
        server::{answer::ResponseFormat, exchange::Exchange, network_error},
    },
    report,
    sys::net::{Failure, Refusal, dial::Error},
};

/// What must be remembered of the request.
pub struct Unanswered {
    format: ResponseFormat,
    needs_network_error: bool,
    /// Its body is streamed from an h2 client, so only that client could send it again.
    is_left_to_client: bool,
    /// False for the favicon, which the browser asks for by itself.
    is_worth_a_note: bool,
}

impl Unanswered {
    pub fn of(exchange: &Exchange, is_a_read: bool) -> Self {
        let action = exchange.action();
        Self {
            format: ResponseFormat::of(&action),
            needs_network_error: is_a_read
                && (network_error::is_for_a_page(&action) || network_error::may_be_an_upgrade(&action)),
            is_left_to_client: exchange.head.version == Version::HTTP_2 && !exchange.intake.is_whole(),
            is_worth_a_note: action.path != "/favicon.ico",
        }
    }

    pub fn explain(&self, session: &Session, target: &Target, failure: &Failure) -> Response<Reply> {
        let response = self.format.failed(target, failure, &session.masker());
        match failure {
            Failure::Unsent(Error::TurnedAway(_)) if self.is_left_to_client => {
                return network_error::refusal_instead_of(response);
            }
            // A refusal gets the gate's explanation. The exception is the rule on local addresses, which the gate
            // enforces for the browser, so it fails as it would in the browser.
            Failure::Unsent(Error::Refused(refusal)) if *refusal != Refusal::LocalNetwork => return response,
            Failure::Unsent(error) if error.reason() == Reason::OriginUnreachable && self.is_worth_a_note => {
                session.note_gap(&report::unreachable(&target.to_string()));
                // The browser's own error does not tell the remedy.
                if self.needs_network_error
                    && matches!(error, Error::Certificate(_) | Error::ClientCertificate(..))
                {
                    session.note_gap(&format!("{target}: {error}"));
                }
            }
            _ => {}
        }
        if self.needs_network_error { network_error::instead_of(response) } else { response }
    }
}

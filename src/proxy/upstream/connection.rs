//! Sends one request on one connection. The last edits to a request, and the first to its answer, happen here.

use std::sync::Arc;

use http::{Response, StatusCode, header::UPGRADE, request::Parts};
use tokio::sync::OwnedSemaphorePermit;

use super::{h1::H1, h2::H2, idle::Loan, origin::Origin};
use crate::{
    proxy::{
        body::{Reply, Upload},
        headers,
    },
    sys::net::{
        Failure,
        dial::{self, Form},
        parent,
    },
};

/// A connection that is ready for one request.
pub(super) struct OriginConnection {
    pub origin: Arc<Origin>,
    pub sender: Sender,
    /// Whether it was made for this request, so that the site has had no time to close it.
    pub is_fresh: bool,
    /// One of its client's [`super::site::Turns`].
    pub turn: Option<OwnedSemaphorePermit>,
}

pub(super) enum Sender {
    H1(H1),
    H2(H2),
}

/// Why a request got no answer.
pub(super) enum Miss {
    /// There is proof that the site did not process it.
    Unsent(dial::Error),
    /// Its connection ended, and the site may have processed it.
    Cut(String),
    /// `HTTP_1_1_REQUIRED`, which by itself does not promise that nothing was done.
    WantsH1 { cause: String, is_unprocessed: bool },
    /// Any other failure after which the site may have processed it, such as a reset of its stream.
    Lost(String),
}

impl From<Miss> for Failure {
    fn from(miss: Miss) -> Self {
        match miss {
            Miss::Unsent(error) => Self::Unsent(error),
            Miss::WantsH1 { cause, is_unprocessed: true } => Self::Unsent(dial::Error::TurnedAway(cause)),
            Miss::Cut(cause) | Miss::WantsH1 { cause, .. } | Miss::Lost(cause) => Self::Lost(cause),
        }
    }
}

impl OriginConnection {
    pub(super) async fn send_once(self, mut head: Parts, body: Upload) -> Result<Response<Reply>, Miss> {
        let Self { origin, sender, turn, .. } = self;
        let (connector, target) = (&origin.connector, &origin.target);
        let (is_h2, space) = match &sender {
            Sender::H1(h1) => (false, h1.space),
            Sender::H2(h2) => (true, h2.space),
        };
        connector.check_local_network(target, space, &head).map_err(Miss::Unsent)?;
        connector.hide_made_up_ids(&mut head.headers);
        let (document, request_headers) = (connector.document_path(&head), connector.cookie_context(&head));
        connector.put_credentials_in(target, &mut head);
        let may_switch = head.headers.contains_key(UPGRADE);
        headers::for_origin(&mut head, target, is_h2);
        headers::chunk_if_unsized(&mut head, &body);
        let mut is_to_parent = false;
        let sent = match sender {
            Sender::H1(mut h1) => {
                if let Some(trailers) = body.trailers() {
                    headers::declare_trailers(&mut head, trailers);
                }
                if let Form::Parent(credentials) = &h1.form {
                    headers::for_parent(&mut head, target, credentials.as_ref());
                    is_to_parent = true;
                }
                let sent = h1.send(head, body).await;
                sent.map(|response| {
                    response.map(|body| Reply::Relayed(body, Loan::new(&origin.idle, h1, turn)))
                })
            }
            Sender::H2(h2) if may_switch => Box::pin(h2.open_socket(head)).await,
            Sender::H2(h2) => h2.send(head, body).await.map(|response| response.map(Reply::Streamed)),
        };
        if matches!(sent, Err(Miss::WantsH1 { .. })) {
            origin.site.require_h1();
        }
        let response = sent?;
        if response.status() == StatusCode::SWITCHING_PROTOCOLS && !may_switch {
            return Err(Miss::Lost("it switched protocols although the request did not ask for that".into()));
        }
        // A browser would take a 407 as the gate's own challenge, and send again. A 407 does not
        // prove that nothing arrived, since a parent proxy may relay one from the origin.
        if is_to_parent && response.status() == StatusCode::PROXY_AUTHENTICATION_REQUIRED {
            return Err(Miss::Lost(format!("the parent proxy refused: {}", parent::UNAUTHORIZED)));
        }
        let mut response = connector.take_credentials_out(target, response);
        if let Some(request_headers) = request_headers {
            connector.cookies.note(target, &request_headers, response.headers());
        }
        connector.public_sites.note_answer(target, response.headers());
        headers::for_client(&mut response);
        let recorder = connector.recorder(target, document, &response);
        Ok(response.map(|body| match recorder {
            Some(recorder) => Reply::Recorded(Box::new((body, recorder))),
            None => body,
        }))
    }
}

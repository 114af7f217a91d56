//! An HTTP/1 connection to a site.

use std::sync::Arc;

use http::{Request, Response, request::Parts};
use hyper::{body::Incoming, client::conn::http1};
use hyper_util::rt::TokioIo;

use super::{
    connection::Miss,
    connector::Connector,
    mend::{
        Mended,
        http1::{Link, Mender},
    },
};
use crate::{
    proxy::{body::Upload, headers::H1_BUFFER},
    sys::net::{
        Space, causes,
        dial::{self, Form, Stream},
    },
};

pub struct H1 {
    sender: http1::SendRequest<Upload>,
    link: Arc<Link>,
    pub form: Form,
    pub space: Space,
}

impl H1 {
    pub async fn open(stream: Stream, is_secure: bool, connector: &Connector) -> Result<Self, dial::Error> {
        let (link, mut builder) = (Arc::<Link>::default(), http1::Builder::new());
        builder.preserve_header_case(true).title_case_headers(true).max_buf_size(H1_BUFFER);
        let io = TokioIo::new(Mended::new(stream.io, Mender::new(link.clone(), is_secure)));
        let (sender, connection) =
            builder.handshake(io).await.map_err(|error| dial::Error::Closed(causes(&error)))?;
        connector.drive(connection.with_upgrades());
        Ok(Self { sender, link, form: stream.form, space: stream.space })
    }

    pub fn is_closed(&self) -> bool {
        self.sender.is_closed() || self.link.is_retired()
    }

    pub fn is_ready(&self) -> bool {
        self.sender.is_ready() && !self.link.is_retired()
    }

    /// Waits until it has finished with its last request. False if it has closed.
    pub async fn ready(&mut self) -> bool {
        self.sender.ready().await.is_ok() && !self.link.is_retired()
    }

    pub(super) async fn send(&mut self, head: Parts, body: Upload) -> Result<Response<Incoming>, Miss> {
        self.link.expect_answer(&head.method);
        let sent = self.sender.try_send_request(Request::from_parts(head, body)).await;
        let mut answer = sent.map_err(|mut error| match error.take_message() {
            // hyper hands back a request of which it wrote nothing.
            Some(_) => Miss::Unsent(dial::Error::Closed(causes(error.error()))),
            None => Miss::Cut(causes(error.error())),
        })?;
        for (name, value) in self.link.take_surplus() {
            answer.headers_mut().append(name, value);
        }
        Ok(answer)
    }
}

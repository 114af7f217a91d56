//! A WebSocket of which a test holds both ends.

use futures_util::{SinkExt, StreamExt};
use http::{HeaderMap, HeaderName, Uri};
use hyper_util::rt::TokioIo;
use tokio::sync::mpsc;
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{
        Error, Message,
        client::IntoClientRequest,
        handshake::derive_accept_key,
        protocol::{
            CloseFrame, Role,
            frame::{
                Frame,
                coding::{Data, OpCode},
            },
        },
    },
};

use super::{Client, Origin, Value, body, raw::Io, response, within};

pub struct Link {
    pub page: Socket,
    pub site: Socket,
    /// The headers of the handshake, as the site got them.
    pub offer: HeaderMap,
    /// The headers of its answer, as the page got them.
    pub answer: HeaderMap,
}

impl Link {
    pub async fn open(client: &Client, origin: &Origin, path: &str, headers: &[(&str, &str)]) -> Self {
        Self::try_open(client, origin, path, headers).await.unwrap()
    }

    /// The site takes the first subprotocol offered. The error is the status of a refusal.
    pub async fn try_open(
        client: &Client,
        origin: &Origin,
        path: &str,
        headers: &[(&str, &str)],
    ) -> Result<Self, u16> {
        let (url, (accepted, mut sites)) = (origin.url(path), mpsc::unbounded_channel());
        origin.on(url.parse::<Uri>().unwrap().path(), move |request| {
            let offer = request.headers().clone();
            let key = derive_accept_key(offer["sec-websocket-key"].as_bytes());
            let mut headers =
                vec![("connection", "upgrade"), ("upgrade", "websocket"), ("sec-websocket-accept", &key)];
            let first =
                offer.get("sec-websocket-protocol").and_then(|it| it.to_str().ok()?.split(',').next());
            headers.extend(first.map(|it| ("sec-websocket-protocol", it)));
            let response = response(101, &headers, body::full(""));
            accepted.send((offer, hyper::upgrade::on(request))).unwrap();
            async { Ok(response) }
        });

        let mut request = url.replacen("http", "ws", 1).into_client_request().unwrap();
        for (name, value) in headers {
            request.headers_mut().append(name.parse::<HeaderName>().unwrap(), value.parse().unwrap());
        }
        let io: Box<dyn Io> = Box::new(client.raw(&url).await.0);
        let (page, answer) = match within("a socket", tokio_tungstenite::client_async(request, io)).await {
            Err(Error::Http(answer)) => return Err(answer.status().as_u16()),
            opened => opened.unwrap(),
        };
        let (offer, upgrade) = within("the site's end", sites.recv()).await.unwrap();
        let io: Box<dyn Io> = Box::new(TokioIo::new(upgrade.await.unwrap()));
        let site = WebSocketStream::from_raw_socket(io, Role::Server, None).await;
        Ok(Self { page: Socket(page), site: Socket(site), offer, answer: answer.headers().clone() })
    }

    /// Asserts that the page's message is the next that the site gets.
    pub async fn up(&mut self, message: impl Into<Message>) {
        let message = message.into();
        self.page.send(message.clone()).await;
        assert_eq!(self.site.next().await, Some(message));
    }

    /// Asserts that the site's message is the next that the page gets.
    pub async fn down(&mut self, message: impl Into<Message>) {
        let message = message.into();
        self.site.send(message.clone()).await;
        assert_eq!(self.page.next().await, Some(message));
    }

    /// Asserts that the gate has closed the socket, and that no further message reached the site.
    pub async fn was_cut(mut self) {
        assert_eq!(self.page.closed().await.map(|(code, _)| code), Some(1008));
        drop(self.page);
        self.site.closed().await;
    }
}

pub struct Socket(WebSocketStream<Box<dyn Io>>);

impl Socket {
    pub async fn send(&mut self, message: impl Into<Message>) {
        within("the peer to read", self.0.send(message.into())).await.unwrap();
    }

    /// Sends one text message as two frames, with a ping between them.
    pub async fn send_split(&mut self, text: &str, at: usize) {
        let frame = |part: &str, data, is_last| Frame::message(part.to_owned(), OpCode::Data(data), is_last);
        self.send(Message::Frame(frame(&text[..at], Data::Text, false))).await;
        self.send(Message::Ping("between".into())).await;
        self.send(Message::Frame(frame(&text[at..], Data::Continue, true))).await;
    }

    pub async fn close(&mut self, code: u16, reason: &str) {
        self.send(Message::Close(Some(CloseFrame { code: code.into(), reason: reason.into() }))).await;
    }

    /// The next message of any kind; `None` once the peer has hung up.
    pub async fn frame(&mut self) -> Option<Message> {
        within("a message", self.0.next()).await?.ok()
    }

    /// The next message that is no ping or pong.
    pub async fn next(&mut self) -> Option<Message> {
        loop {
            match self.frame().await? {
                Message::Ping(_) | Message::Pong(_) => {}
                message => return Some(message),
            }
        }
    }

    pub async fn text(&mut self) -> String {
        match self.next().await {
            Some(Message::Text(text)) => text.to_string(),
            other => panic!("not text: {other:?}"),
        }
    }

    pub async fn json(&mut self) -> Value {
        self.text().await.parse().unwrap()
    }

    /// Asserts that nothing comes before the end, and gives its code and reason.
    pub async fn closed(&mut self) -> Option<(u16, String)> {
        match self.next().await? {
            Message::Close(frame) => frame.map(|frame| (frame.code.into(), frame.reason.to_string())),
            message => panic!("it arrived: {:.300}", message.to_string()),
        }
    }
}

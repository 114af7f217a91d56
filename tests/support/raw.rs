//! A connection on which a test spells out the bytes.

use std::io;

use bytes::Bytes;
use http::{HeaderMap, HeaderName, Version};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};

use super::{Reply, within};

pub trait Io: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Io for T {}

pub struct Raw(pub BufReader<Box<dyn Io>>);

impl Raw {
    pub fn new(io: impl Io + 'static) -> Self {
        Self(BufReader::new(Box::new(io)))
    }

    pub async fn send(&mut self, bytes: impl AsRef<[u8]>) {
        within("the peer to read", self.try_send(bytes.as_ref())).await.unwrap();
    }

    pub async fn try_send(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.write_all(bytes).await?;
        self.0.flush().await
    }

    /// The next head, as it was spelled; `None` once the peer has hung up.
    pub async fn try_head(&mut self) -> Option<String> {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            self.0.read_line(&mut head).await.ok().filter(|&length| length > 0)?;
        }
        Some(head)
    }

    pub async fn head(&mut self) -> String {
        within("a head", self.try_head()).await.expect("closed with no answer")
    }

    /// The body that `Content-Length` announces.
    pub async fn body(&mut self, headers: &HeaderMap) -> Bytes {
        let length = headers.get("content-length").map_or(0, |it| it.to_str().unwrap().parse().unwrap());
        let mut body = vec![0; length];
        within("a body", self.0.read_exact(&mut body)).await.unwrap();
        body.into()
    }

    /// The next final answer.
    pub async fn reply(&mut self) -> Reply {
        loop {
            let head = self.head().await;
            let status = head.split_whitespace().nth(1).unwrap().parse().unwrap();
            if status == 101 || status >= 200 {
                let headers = headers(&head);
                let body = self.body(&headers).await;
                return Reply {
                    status,
                    version: Version::HTTP_11,
                    headers,
                    body,
                    trailers: HeaderMap::new(),
                };
            }
        }
    }

    /// All that comes until the peer closes or resets the connection.
    pub async fn rest(&mut self) -> Vec<u8> {
        let mut rest = Vec::new();
        within("the peer to close", self.0.read_to_end(&mut rest)).await.ok();
        rest
    }
}

pub fn headers(head: &str) -> HeaderMap {
    let fields = head.lines().skip(1).filter_map(|line| line.split_once(':'));
    fields.map(|(name, value)| (name.parse::<HeaderName>().unwrap(), value.trim().parse().unwrap())).collect()
}

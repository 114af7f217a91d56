//! A client's TLS hello, without the parts that change with each connection.

use std::hash::{Hash, Hasher};

/// Stands for any of the values of RFC 8701, which a client picks at random.
pub const GREASE: u16 = 0x0a0a;

pub mod extension {
    pub const SERVER_NAME: u16 = 0;
    pub const GROUPS: u16 = 10;
    pub const SIGNATURES: u16 = 13;
    pub const ALPN: u16 = 16;
    pub const PADDING: u16 = 21;
    pub const SESSION_TICKET: u16 = 35;
    pub const PRE_SHARED_KEY: u16 = 41;
    pub const EARLY_DATA: u16 = 42;
    pub const VERSIONS: u16 = 43;
    pub const KEY_SHARE: u16 = 51;
    pub const ENCRYPTED_HELLO: u16 = 0xfe0d;
}
use extension::*;

pub(super) const HANDSHAKE: u8 = 22;
pub(super) const CLIENT_HELLO: u8 = 1;

/// Two are equal if they offer the same. The order of their extensions does not count, since Chromium shuffles it.
#[derive(Clone, Debug)]
pub struct Hello {
    pub server_name: Option<String>,
    pub ciphers: Vec<u16>,
    /// In a list of numbers, each random value of RFC 8701 becomes [`GREASE`]. A key share keeps only its group.
    pub extensions: Vec<(u16, Vec<u8>)>,
    digest: blake3::Hash,
}

/// More bytes are needed.
#[derive(Debug, PartialEq)]
pub struct Incomplete;

impl Hello {
    /// Reads the first records of a connection. `None` if they are not a hello.
    pub fn read(mut records: &[u8]) -> Result<Option<Self>, Incomplete> {
        let mut message = Vec::new();
        loop {
            let [HANDSHAKE, _, _] = take(&mut records, 3).ok_or(Incomplete)? else {
                return Ok(None);
            };
            message.extend(vector(&mut records, 2).ok_or(Incomplete)?);
            let [CLIENT_HELLO, rest @ ..] = &message[..] else { return Ok(None) };
            if let Some(body) = vector(&mut &*rest, 3) {
                return Ok(Self::parse(body));
            }
        }
    }

    fn parse(mut body: &[u8]) -> Option<Self> {
        // The version, the random number and the session's id.
        take(&mut body, 34).and(vector(&mut body, 1))?;
        let ciphers: Vec<_> = numbers(vector(&mut body, 2)?).collect();
        let _compression = vector(&mut body, 1)?;
        let (mut list, mut extensions, mut server_name) = (vector(&mut body, 2)?, Vec::new(), None);
        while !list.is_empty() {
            let (id, mut data) = (numbers(take(&mut list, 2)?).next()?, vector(&mut list, 2)?);
            let kept = match id {
                PRE_SHARED_KEY | EARLY_DATA => continue,
                SERVER_NAME => {
                    let name = vector(&mut vector(&mut data, 2)?.get(1..)?, 2)?;
                    server_name = Some(String::from_utf8_lossy(name).into());
                    Vec::new()
                }
                GREASE | PADDING | SESSION_TICKET | ENCRYPTED_HELLO => Vec::new(),
                GROUPS | SIGNATURES => to_bytes(numbers(vector(&mut data, 2)?)),
                VERSIONS => to_bytes(numbers(vector(&mut data, 1)?)),
                KEY_SHARE => to_bytes(share_groups(vector(&mut data, 2)?)),
                _ => data.to_vec(),
            };
            extensions.push((id, kept));
        }
        Some(Self { digest: digest(&ciphers, &extensions), server_name, ciphers, extensions })
    }

    pub fn extension(&self, id: u16) -> Option<&[u8]> {
        self.extensions.iter().find(|(own, _)| *own == id).map(|(_, data)| &data[..])
    }

    /// The protocols that it offers by ALPN.
    pub fn protocols(&self) -> impl Iterator<Item = &[u8]> {
        names(self.extension(ALPN).unwrap_or_default())
    }

    pub fn offers(&self, protocol: &[u8]) -> bool {
        self.protocols().any(|own| own == protocol)
    }
}

impl PartialEq for Hello {
    fn eq(&self, other: &Self) -> bool {
        self.digest == other.digest
    }
}

impl Eq for Hello {}

impl Hash for Hello {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write(&self.digest.as_bytes()[..8]);
    }
}

/// Padding is left out, since it comes and goes with the length of the rest.
fn digest(ciphers: &[u16], extensions: &[(u16, Vec<u8>)]) -> blake3::Hash {
    let mut sorted: Vec<_> = extensions.iter().filter(|(id, _)| *id != PADDING).collect();
    sorted.sort_unstable();
    let mut all = to_bytes([ciphers.len() as u16].into_iter().chain(ciphers.iter().copied()));
    for (id, data) in sorted {
        all.extend([*id, data.len() as u16].into_iter().flat_map(u16::to_be_bytes));
        all.extend(data);
    }
    blake3::hash(&all)
}

fn take<'a>(bytes: &mut &'a [u8], count: usize) -> Option<&'a [u8]> {
    bytes.split_off(..count)
}

/// Takes a length of `width` bytes, and as many bytes as that says.
pub(super) fn vector<'a>(bytes: &mut &'a [u8], width: usize) -> Option<&'a [u8]> {
    let length = take(bytes, width)?.iter().fold(0, |length, &byte| length << 8 | usize::from(byte));
    take(bytes, length)
}

pub(super) fn numbers(bytes: &[u8]) -> impl Iterator<Item = u16> {
    bytes.as_chunks().0.iter().map(|&pair| match pair {
        [high, low] if high == low && low & 0x0f == 0x0a => GREASE,
        _ => u16::from_be_bytes(pair),
    })
}

/// A list of protocols' names.
pub(super) fn names(mut data: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut list = vector(&mut data, 2).unwrap_or_default();
    std::iter::from_fn(move || vector(&mut list, 1))
}

fn share_groups(mut shares: &[u8]) -> impl Iterator<Item = u16> {
    std::iter::from_fn(move || {
        let group = numbers(take(&mut shares, 2)?).next();
        vector(&mut shares, 2).and(group)
    })
}

fn to_bytes(numbers: impl Iterator<Item = u16>) -> Vec<u8> {
    numbers.flat_map(u16::to_be_bytes).collect()
}

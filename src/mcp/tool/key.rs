//! The key that identifies duplicate calls, and encrypts the result that they share.
//!
//! It depends on no secret of a home, so it is the same on every host. That would allow guessing a
//! masked argument from the key, so the derivation is deliberately slow.

use std::{num::NonZeroU32, path::Path};

use aws_lc_rs::{
    aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey},
    digest::{Context, SHA256, digest},
    pbkdf2,
};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use crate::{model::Call, policy::Arguments, sys::random};

const ROUNDS: NonZeroU32 = NonZeroU32::new(10_000).unwrap();
const MAX_RESULT_BYTES: usize = 4 << 20;

pub struct Key {
    pub claim: String,
    pub scope: String,
    secret: [u8; 32],
}

impl Key {
    pub fn of(server: &str, who: &Call, arguments: &Arguments) -> Self {
        let scope = json!([who.caller, who.session]);
        let whole = json!([scope, server, who.tool, canonical(&arguments.clone().into())]).to_string();
        let mut secret = [0; 32];
        pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, ROUNDS, b"writegate call", whole.as_bytes(), &mut secret);
        let hash = |bytes: &[u8]| hex::encode(digest(&SHA256, bytes));
        Self { claim: hash(&secret), scope: hash(scope.to_string().as_bytes()), secret }
    }

    /// `None` if it is too large to keep.
    pub fn seal(&self, result: &Value) -> Option<String> {
        let mut bytes = serde_json::to_vec(result).ok().filter(|bytes| bytes.len() <= MAX_RESULT_BYTES)?;
        let nonce = random::bytes();
        self.cipher()?
            .seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::empty(), &mut bytes)
            .ok()?;
        Some(BASE64_STANDARD.encode([&nonce[..], &bytes].concat()))
    }

    pub fn open(&self, sealed: &str) -> Option<Value> {
        let mut bytes = BASE64_STANDARD.decode(sealed).ok()?;
        let (nonce, rest) = bytes.split_first_chunk_mut::<NONCE_LEN>()?;
        let plain =
            self.cipher()?.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::empty(), rest).ok()?;
        serde_json::from_slice(plain).ok()
    }

    fn cipher(&self) -> Option<LessSafeKey> {
        UnboundKey::new(&AES_256_GCM, &self.secret).map(LessSafeKey::new).ok()
    }
}

/// Keys in order, and `1.0` as `1`. Unlike RFC 8785, it rounds no integer.
pub fn canonical(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(canonical).collect(),
        Value::Object(members) => {
            let mut members: Arguments =
                members.iter().map(|(key, it)| (key.clone(), canonical(it))).collect();
            members.sort_keys();
            members.into()
        }
        Value::Number(number) if number.is_f64() => {
            let whole = number.as_f64().filter(|float| float.fract() == 0.0 && !is_inexact(value));
            whole.map_or_else(|| value.clone(), |float| (float as i64).into())
        }
        other => other.clone(),
    }
}

/// Whether it holds what may have been an integer before it was read as a float.
pub fn is_inexact(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(is_inexact),
        Value::Object(members) => members.values().any(is_inexact),
        Value::Number(number) => {
            number.is_f64() && number.as_f64().is_some_and(|float| float.abs() >= 2_f64.powi(63))
        }
        _ => false,
    }
}

/// A digest of the path, which has the digest of each parent folder as a prefix.
pub fn of_path(path: &Path) -> String {
    let mut hash = Context::new(&SHA256);
    let each = path.components().map(|component| {
        hash.update(component.as_os_str().as_encoded_bytes());
        hash.update(b"/");
        hex::encode(&hash.clone().finish().as_ref()[..8])
    });
    each.collect()
}

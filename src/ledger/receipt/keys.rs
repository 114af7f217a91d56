//! The key that signs, and the public keys of all that ever did.

use std::{io::ErrorKind, path::Path};

use aws_lc_rs::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use base64::{Engine, engine::general_purpose::STANDARD};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Error, VERSION, canonical, sha256, with_member};
use crate::sys::{home, home::Home, random, text};

const SEED: &str = "receipts.key";
const PUBLIC: &str = "receipts.pem";
const BEGIN: &str = "-----BEGIN PUBLIC KEY-----";
const END: &str = "-----END PUBLIC KEY-----";
/// The DER before the 32 bytes of an Ed25519 key in a SubjectPublicKeyInfo.
const SPKI: &[u8] = b"\x30\x2a\x30\x05\x06\x03\x2b\x65\x70\x03\x21\x00";

pub struct PublicKey {
    pub id: String,
    bytes: Vec<u8>,
}

impl PublicKey {
    fn new(bytes: &[u8]) -> Self {
        Self { id: sha256(bytes)[..16].into(), bytes: bytes.into() }
    }

    pub fn all_in(pem: &str) -> Result<Vec<Self>, Error> {
        let decode = |block: &str| {
            let der =
                STANDARD.decode(block.split_once(END)?.0.split_whitespace().collect::<String>()).ok()?;
            der.strip_prefix(SPKI).filter(|bytes| bytes.len() == 32).map(Self::new)
        };
        match pem.split(BEGIN).skip(1).map(decode).collect::<Option<Vec<_>>>() {
            None => Err(Error::NoKeys("a key in it is damaged, or is not Ed25519")),
            Some(keys) if keys.is_empty() => Err(Error::NoKeys("it holds no public key in PEM")),
            Some(keys) => Ok(keys),
        }
    }

    fn pem(&self) -> String {
        format!("{BEGIN}\n{}\n{END}\n", STANDARD.encode([SPKI, &self.bytes].concat()))
    }

    pub(super) fn signed(&self, message: &str, signature: &str) -> bool {
        let key = UnparsedPublicKey::new(&ED25519, &self.bytes);
        STANDARD.decode(signature).is_ok_and(|signature| key.verify(message.as_bytes(), &signature).is_ok())
    }
}

/// A public key, as the API shows it.
#[derive(Serialize, Deserialize, schemars::JsonSchema)]
#[schemars(rename = "ReceiptKey")]
pub struct Listed {
    pub id: String,
    pub pem: String,
    /// Whether a gate that starts now signs with it.
    pub current: bool,
}

pub struct Signer {
    pair: Ed25519KeyPair,
    public: PublicKey,
    /// Every key of the home, oldest first.
    all: Vec<PublicKey>,
}

impl Signer {
    /// The home's current key, made on first use.
    pub fn open(home: &Home) -> Result<Self, Error> {
        Self::load(home, false)
    }

    /// Replaces the private key. The old public one stays listed.
    pub fn rotate(home: &Home) -> Result<Self, Error> {
        Self::load(home, true)
    }

    fn load(home: &Home, renew: bool) -> Result<Self, Error> {
        let (folder, _lock) = (home.folder("keys")?, home.lock()?);
        let (seed_path, public_path) = (folder.join(SEED), folder.join(PUBLIC));
        let kept = if renew { None } else { read(&seed_path)? };
        let seed = kept.clone().unwrap_or_else(|| hex::encode(random::bytes::<32>()));
        let pair = hex::decode(seed.trim())
            .ok()
            .filter(|seed| seed.len() == 32)
            .and_then(|seed| Ed25519KeyPair::from_seed_unchecked(&seed).ok())
            .ok_or_else(|| Error::Damaged(seed_path.clone()))?;
        let mut all = match read(&public_path)? {
            Some(pem) => PublicKey::all_in(&pem).map_err(|_| Error::DamagedList(public_path.clone()))?,
            None => Vec::new(),
        };
        // A key is listed before it can sign, so that a crash leaves no receipt without one.
        let public = PublicKey::new(pair.public_key().as_ref());
        if !all.iter().any(|key| key.id == public.id) {
            all.push(PublicKey::new(&public.bytes));
            home::replace(&public_path, all.iter().map(PublicKey::pem).collect::<String>().as_bytes())?;
        }
        if kept.is_none() {
            home::replace(&seed_path, seed.as_bytes())?;
        }
        Ok(Self { pair, public, all })
    }

    pub fn keys(&self) -> Vec<Listed> {
        let list = |key: &PublicKey| Listed {
            id: key.id.clone(),
            pem: key.pem(),
            current: key.id == self.public.id,
        };
        self.all.iter().map(list).collect()
    }

    /// Completes an envelope, and returns its hash and its text with the signature.
    pub(super) fn sign(&self, mut envelope: Value) -> (String, String) {
        envelope["version"] = VERSION.into();
        envelope["key"] = self.public.id.as_str().into();
        let text = canonical(&envelope);
        let signature = STANDARD.encode(self.pair.sign(text.as_bytes()));
        (sha256(&text), with_member(&text, "sig", &format!("\"{signature}\"")))
    }
}

fn read(path: &Path) -> Result<Option<String>, home::Error> {
    match text::read(path) {
        Ok(text) => Ok(Some(text)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(home::at(path)(error)),
    }
}

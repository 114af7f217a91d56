//! Gives BoringSSL's hello the shape of a client's. What BoringSSL can't do is offered all the same; if a site picks
//! it, the handshake fails.

use rama_boring::{
    error::ErrorStack,
    ssl::{ClientHelloShape, Padding, Ssl, SslOptions, SslSignatureAlgorithm, SslVersion, UnknownValues},
};

use super::compression;
use crate::sys::net::{
    dial::Offer,
    tls::hello::{self, GREASE, Hello, extension::*},
};

const OCSP: u16 = 5;
const POINT_FORMATS: u16 = 11;
const TIMESTAMPS: u16 = 18;
const EXTENDED_MASTER_SECRET: u16 = 23;
const COMPRESSION: u16 = 27;
const RECORD_SIZE_LIMIT: u16 = 28;
const DELEGATED_CREDENTIALS: u16 = 34;
const KEY_EXCHANGE_MODES: u16 = 45;
const SERVER_PADDING: u16 = 4832;
const OLD_ALPS: u16 = 17513;
const ALPS: u16 = 17613;
const TRUST_ANCHORS: u16 = 0xca34;
pub(super) const RENEGOTIATION_INFO: u16 = 0xff01;
/// BoringSSL writes these by itself or not at all, and takes no body for them: SRTP, types of certificate, a cookie,
/// the names of authorities, NPN and Channel ID.
const NOT_COPIED: [u16; 7] = [14, 19, 20, 44, 47, 13172, 30032];

const TLS_1_2: u16 = 0x0303;
const TLS_1_3: u16 = 0x0304;
/// ECDSA, RSA-PSS and RSA PKCS#1, each with SHA-256 and up.
const OWN_SIGNATURES: [u16; 8] = [0x0403, 0x0804, 0x0401, 0x0503, 0x0805, 0x0501, 0x0806, 0x0601];

pub fn shape(ssl: &mut Ssl, offer: Offer, hello: Option<&Hello>) -> Result<(), ErrorStack> {
    let protocols = match hello {
        // Any other protocol could not be gated.
        Some(hello) if offer != Offer::H2 => (hello.protocols())
            .filter(|name| name.starts_with(b"http/1.") || (*name == b"h2" && offer == Offer::Either))
            .collect(),
        _ => offer.protocols().to_vec(),
    };
    ssl.set_alpn_protos(
        &protocols.iter().flat_map(|name| [&[name.len() as u8], *name].concat()).collect::<Vec<_>>(),
    )?;
    ssl.set_certificate_compression_algorithms(&[])?;
    let Some(hello) = hello else { return ssl.set_verify_algorithm_prefs(&OWN_SIGNATURES.map(Into::into)) };

    let has = |id| hello.extension(id).is_some();
    let mut shape = ClientHelloShape::new()
        .with_unknown_values(UnknownValues::Preserve)
        .with_padding(if has(PADDING) { Padding::Native } else { Padding::Off })
        .with_legacy_extensions(has(EXTENDED_MASTER_SECRET))
        .with_ec_point_formats(has(POINT_FORMATS))
        .with_omit_psk_key_exchange_modes(!has(KEY_EXCHANGE_MODES));
    if !has(SESSION_TICKET) {
        ssl.set_options(SslOptions::NO_TICKET);
    }
    if !has(VERSIONS) {
        ssl.set_max_proto_version(Some(SslVersion::TLS1_2))?;
    }
    for (id, data) in &hello.extensions {
        if !offer_natively(ssl, *id, data)? {
            shape.set_extension_body((*id).into(), &data[..]);
        }
    }
    ssl.set_raw_cipher_list(&hello.ciphers)?;
    ssl.set_extension_order(&hello.extensions.iter().map(|(id, _)| *id).collect::<Vec<_>>())?;
    ssl.set_client_hello_shape(&shape)
}

/// False for an extension that BoringSSL does not know.
fn offer_natively(ssl: &mut Ssl, id: u16, data: &[u8]) -> Result<bool, ErrorStack> {
    let after = |length: usize| data.get(length..).unwrap_or_default();
    let numbers = |bytes| hello::numbers(bytes).collect::<Vec<_>>();
    match id {
        GROUPS => ssl.set_raw_supported_groups(&numbers(data))?,
        KEY_SHARE => ssl.set_raw_key_shares(&numbers(data))?,
        VERSIONS => {
            let versions = numbers(data);
            ssl.set_min_proto_version(Some(if versions.contains(&TLS_1_2) {
                SslVersion::TLS1_2
            } else {
                SslVersion::TLS1_3
            }))?;
            ssl.set_max_proto_version(Some(if versions.contains(&TLS_1_3) {
                SslVersion::TLS1_3
            } else {
                SslVersion::TLS1_2
            }))?;
            ssl.set_raw_supported_versions(&versions)?;
        }
        SIGNATURES => {
            ssl.set_raw_signature_algorithms(&numbers(data))?;
            ssl.set_verify_algorithm_prefs(&sound_signatures(data))?;
        }
        OCSP => ssl.enable_ocsp_stapling(),
        TIMESTAMPS => ssl.enable_signed_cert_timestamps(),
        ENCRYPTED_HELLO => ssl.set_enable_ech_grease(true),
        COMPRESSION => ssl.set_certificate_compression_algorithms(
            &hello::numbers(after(1)).filter_map(compression::algorithm).collect::<Vec<_>>(),
        )?,
        DELEGATED_CREDENTIALS => {
            ssl.set_delegated_credential_schemes(
                &hello::numbers(after(2)).map(Into::into).collect::<Vec<_>>(),
            )?;
        }
        RECORD_SIZE_LIMIT => hello::numbers(data).try_for_each(|limit| ssl.set_record_size_limit(limit))?,
        SERVER_PADDING => hello::numbers(data).for_each(|length| ssl.set_server_padding_request(length)),
        TRUST_ANCHORS => ssl.set_requested_trust_anchors(after(2))?,
        ALPS | OLD_ALPS => {
            ssl.set_alps_use_new_codepoint(id == ALPS);
            hello::names(data).try_for_each(|protocol| ssl.add_application_settings(protocol))?;
        }
        GREASE
        | SERVER_NAME
        | ALPN
        | PADDING
        | SESSION_TICKET
        | POINT_FORMATS
        | EXTENDED_MASTER_SECRET
        | KEY_EXCHANGE_MODES
        | RENEGOTIATION_INFO => {}
        _ => return Ok(NOT_COPIED.contains(&id)),
    }
    Ok(true)
}

/// Those of a client's signature algorithms that a site may use: BoringSSL has them, and they are not SHA-1's.
fn sound_signatures(data: &[u8]) -> Vec<SslSignatureAlgorithm> {
    let mut ids: Vec<_> = hello::numbers(data).filter(|id| (0x0400..0xff00).contains(id)).collect();
    ids.sort_unstable();
    ids.dedup();
    let known: Vec<_> =
        ids.into_iter().map(SslSignatureAlgorithm::from).filter(|it| it.name().is_some()).collect();
    if known.is_empty() { OWN_SIGNATURES.map(Into::into).into() } else { known }
}

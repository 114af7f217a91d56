//! Checks a site's certificate as Chromium checks one under a root that the user has added. BoringSSL builds the chain
//! and checks its signatures, dates and constraints; names, uses and strength are checked here.

use std::{collections::HashMap, sync::OnceLock};

use parking_lot::Mutex;
use rama_boring::{
    asn1::Asn1Time,
    error::ErrorStack,
    stack::Stack,
    x509::{
        X509, X509NameRef, X509Ref, X509StoreContext, X509VerifyError,
        store::{X509Store, X509StoreBuilder},
        verify::X509VerifyFlags,
    },
};
use rustls::pki_types::CertificateDer;
use x509_parser::{
    asn1_rs::{Any, FromDer},
    certificate::X509Certificate,
    extensions::{GeneralName, ParsedExtension},
    oid_registry as oid,
    public_key::PublicKey,
    signature_algorithm::SignatureAlgorithm,
};

use crate::{
    model::Host,
    sys::net::tls::{Distrust, OTHER_NAME, OUT_OF_DATE, UNFIT, UNKNOWN_ISSUER},
};

const MAX_ISSUERS: usize = 64;
const MAX_VERIFIED: usize = 64;
const MIN_RSA_BITS: usize = 1024;

/// Certificates in DER.
type Chain = Vec<Vec<u8>>;
type Built = (Chain, Result<(), X509VerifyError>);

/// The system's roots and the host's own, loaded for the first site.
pub struct Roots {
    extra: Vec<CertificateDer<'static>>,
    /// In DER, since BoringSSL takes several times the room for one that it has parsed.
    by_subject: OnceLock<Vec<(String, Vec<u8>)>>,
    /// The chains whose signatures have verified, by the certificates that they were built from. BoringSSL takes over a
    /// millisecond for one signature on P-384, and many connections show the same chain.
    verified: Mutex<HashMap<Chain, Chain>>,
}

/// Intermediate certificates that were fetched. They complete a chain, and are never trusted by themselves.
#[derive(Default)]
pub struct Issuers(Mutex<Vec<X509>>);

impl Issuers {
    /// The file is DER, PKCS#7 or PEM.
    pub fn learn(&self, file: &[u8]) -> bool {
        let found = X509::from_der(file).ok().map(|one| vec![one]).or_else(|| in_pkcs7(file));
        let found = found.or_else(|| X509::stack_from_pem(file).ok()).unwrap_or_default();
        let mut known = self.0.lock();
        known.retain(|old| found.iter().all(|new| old.signature().as_slice() != new.signature().as_slice()));
        known.splice(..0, found.iter().cloned());
        known.truncate(MAX_ISSUERS);
        !found.is_empty()
    }
}

fn in_pkcs7(file: &[u8]) -> Option<Vec<X509>> {
    /// Each element whole, with what is inside it.
    fn elements(mut der: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
        std::iter::from_fn(move || {
            let (rest, element) = Any::from_der(der).ok()?;
            Some((der.split_off(..der.len() - rest.len())?, element.data))
        })
    }
    // ContentInfo, its content, SignedData, and its certificates.
    let list = [0, 1, 0, 3].into_iter().try_fold(file, |der, at| Some(elements(der).nth(at)?.1))?;
    elements(list).map(|(der, _)| X509::from_der(der).ok()).collect()
}

/// Equal for any two names that BoringSSL takes to be the same.
fn folded(name: &X509NameRef) -> String {
    let values = name.entries().filter_map(|entry| entry.data().as_utf8().ok());
    let mut letters: Vec<_> = values.flat_map(|value| value.to_ascii_lowercase().into_bytes()).collect();
    letters.retain(u8::is_ascii_alphanumeric);
    letters.sort_unstable();
    letters.into_iter().map(char::from).collect()
}

fn is_expired(certificate: &X509Ref) -> bool {
    Asn1Time::days_from_now(0).is_ok_and(|now| certificate.not_after() < now)
}

impl Roots {
    pub fn new(extra: Vec<CertificateDer<'static>>) -> Self {
        Self { extra, by_subject: OnceLock::new(), verified: Mutex::default() }
    }

    fn load(&self) -> Vec<(String, Vec<u8>)> {
        let system = rustls_native_certs::load_native_certs().certs;
        let ders = self.extra.iter().chain(&system);
        ders.filter_map(|der| Some((folded(X509::from_der(der).ok()?.subject_name()), der.to_vec())))
            .collect()
    }

    /// The roots that are among these certificates, or may have issued one.
    fn store_for<'a>(&self, given: impl Iterator<Item = &'a X509Ref>) -> Result<X509Store, ErrorStack> {
        let names: Vec<_> = given.flat_map(|it| [it.subject_name(), it.issuer_name()].map(folded)).collect();
        let named =
            self.by_subject.get_or_init(|| self.load()).iter().filter(|(name, _)| names.contains(name));
        let mut store = X509StoreBuilder::new()?;
        // Any certificate of the list is trusted, whether or not it has signed itself.
        store.try_set_flags(X509VerifyFlags::PARTIAL_CHAIN)?;
        let roots = named.filter_map(|(_, der)| X509::from_der(der).ok());
        // BoringSSL takes the first issuer that fits, so an expired root would hide its successor.
        roots.filter(|root| !is_expired(root)).try_for_each(|root| store.add_cert(root))?;
        Ok(store.build())
    }

    pub fn verify<'a>(
        &self,
        mut sent: impl Iterator<Item = &'a X509Ref>,
        issuers: &Issuers,
        host: &Host,
    ) -> Result<(), Distrust> {
        let unfit = |cause: &dyn ToString| Distrust::new(cause.to_string(), UNFIT);
        let leaf = sent.next().ok_or_else(|| unfit(&"it sent none"))?;
        let mut others: Vec<_> = sent.map(X509Ref::to_owned).chain(issuers.0.lock().clone()).collect();
        others.sort_by_key(|other| is_expired(other));
        let (ders, verdict) = self.chain_of(leaf, others).map_err(|error| unfit(&error))?;
        let chain = ders.iter().map(|der| X509Certificate::from_der(der).map(|(_, parsed)| parsed));
        let chain = chain.collect::<Result<Vec<_>, _>>().map_err(|error| unfit(&error))?;
        // A chain that has verified may have expired since.
        let is_in_time = chain.iter().all(|it| it.validity().is_valid());
        let verdict = verdict.and(is_in_time.then_some(()).ok_or(X509VerifyError::CERT_HAS_EXPIRED));
        verdict.map_err(|error| explain(error, &chain))?;
        check_name(chain.first().ok_or_else(|| unfit(&"it has no chain"))?, host)?;
        let check = |(at, certificate)| check_fitness(certificate, at == 0, at + 1 == chain.len());
        chain.iter().enumerate().try_for_each(check).map_err(|cause| unfit(&cause))
    }

    fn chain_of(&self, leaf: &X509Ref, others: Vec<X509>) -> Result<Built, ErrorStack> {
        let given = [leaf].into_iter().chain(others.iter().map(AsRef::as_ref));
        let given = given.map(X509Ref::to_der).collect::<Result<Chain, _>>()?;
        if let Some(chain) = self.verified.lock().get(&given) {
            return Ok((chain.clone(), Ok(())));
        }
        let (chain, verdict) = self.build_chain(leaf, others)?;
        if verdict.is_ok() {
            let mut verified = self.verified.lock();
            if verified.len() == MAX_VERIFIED {
                verified.clear();
            }
            verified.insert(given, chain.clone());
        }
        Ok((chain, verdict))
    }

    /// The chain as far as it could be built, from the leaf on.
    fn build_chain(&self, leaf: &X509Ref, others: Vec<X509>) -> Result<Built, ErrorStack> {
        let store = self.store_for(others.iter().map(AsRef::as_ref).chain([leaf]))?;
        let mut untrusted = Stack::new()?;
        others.into_iter().try_for_each(|other| untrusted.push(other))?;
        X509StoreContext::new()?.init(&store, leaf, &untrusted, |context| {
            let verdict = match context.verify_cert()? {
                true => Ok(()),
                false => context.verify_result().and(Err(X509VerifyError::UNSPECIFIED)),
            };
            // A signature that did not verify leaves an error, which a later call on this thread would find.
            drop(ErrorStack::get());
            let chain = context.chain().into_iter().flatten().map(X509Ref::to_der);
            Ok((chain.collect::<Result<_, _>>()?, verdict))
        })
    }
}

fn explain(error: X509VerifyError, chain: &[X509Certificate]) -> Distrust {
    match error {
        _ if chain.iter().any(|it| !it.validity().is_valid()) => {
            Distrust::new("it or an issuer has expired, or is not valid yet", OUT_OF_DATE)
        }
        X509VerifyError::DEPTH_ZERO_SELF_SIGNED_CERT => Distrust::new(
            "it is self-signed",
            "to trust it, put it in the file that WRITEGATE_UPSTREAM_CA names",
        ),
        X509VerifyError::UNABLE_TO_GET_ISSUER_CERT | X509VerifyError::UNABLE_TO_GET_ISSUER_CERT_LOCALLY => {
            Distrust {
                issuer_urls: chain.last().map(issuer_urls).unwrap_or_default(),
                ..Distrust::new("its issuer is unknown", UNKNOWN_ISSUER)
            }
        }
        X509VerifyError::SELF_SIGNED_CERT_IN_CHAIN | X509VerifyError::CERT_SIGNATURE_FAILURE => {
            Distrust::new("its issuer is unknown", UNKNOWN_ISSUER)
        }
        _ => Distrust::new(error.error_string(), UNFIT),
    }
}

fn issuer_urls(certificate: &X509Certificate) -> Vec<String> {
    let places = certificate.extensions().iter().flat_map(|extension| match extension.parsed_extension() {
        ParsedExtension::AuthorityInfoAccess(access) => &access.accessdescs[..],
        _ => &[],
    });
    let urls = places.filter_map(|place| match place.access_location {
        GeneralName::URI(url) if place.access_method == oid::OID_PKIX_ACCESS_DESCRIPTOR_CA_ISSUERS => {
            Some(url.into())
        }
        _ => None,
    });
    urls.collect()
}

/// Only alternative names count. A `*` stands for one whole label, under at least two others.
fn check_name(leaf: &X509Certificate, host: &Host) -> Result<(), Distrust> {
    let Ok(Some(names)) = leaf.subject_alternative_name() else {
        return Err(Distrust::new("it has no subject alternative name", UNFIT));
    };
    let fits = |name: &GeneralName| match (name, host) {
        (GeneralName::DNSName(name), Host::Name(host)) => match name.strip_prefix("*.") {
            Some(domain) => {
                domain.contains('.')
                    && host.split_once('.').is_some_and(|(_, own)| own.eq_ignore_ascii_case(domain))
            }
            None => name.eq_ignore_ascii_case(host),
        },
        (GeneralName::IPAddress(bytes), Host::Ip(std::net::IpAddr::V4(ip))) => *bytes == ip.octets(),
        (GeneralName::IPAddress(bytes), Host::Ip(std::net::IpAddr::V6(ip))) => *bytes == ip.octets(),
        _ => false,
    };
    let is_named = names.value.general_names.iter().any(fits);
    is_named
        .then_some(())
        .ok_or_else(|| Distrust::new(format!("it is not valid for the name {host}"), OTHER_NAME))
}

fn check_fitness(certificate: &X509Certificate, is_leaf: bool, is_trusted: bool) -> Result<(), &'static str> {
    let (key, uses) =
        (certificate.public_key(), certificate.extended_key_usage().map_err(|_| "its uses can't be read")?);
    let curve = key.algorithm.parameters().and_then(|it| it.as_oid().ok());
    let is_strong = match key.parsed() {
        Ok(PublicKey::RSA(rsa)) => {
            rsa.modulus.iter().skip_while(|byte| **byte == 0).count() * 8 >= MIN_RSA_BITS
        }
        Ok(PublicKey::EC(_)) => curve
            .is_some_and(|it| [oid::OID_EC_P256, oid::OID_NIST_EC_P384, oid::OID_NIST_EC_P521].contains(&it)),
        _ => false,
    };
    if !is_strong {
        Err("a key in its chain is too short, or of a kind that browsers refuse")
    } else if !is_trusted && !has_a_sound_signature(certificate) {
        Err("its chain is signed with SHA-1, or in another way that browsers refuse")
    } else if uses.is_some_and(|uses| !uses.value.server_auth && !uses.value.any) {
        Err("its chain is not meant for a server")
    } else if !is_leaf && certificate.basic_constraints().map_or(true, |it| it.is_some_and(|it| !it.value.ca))
    {
        Err("its issuer is not a CA")
    } else {
        Ok(())
    }
}

fn has_a_sound_signature(certificate: &X509Certificate) -> bool {
    let sound = [
        oid::OID_PKCS1_SHA256WITHRSA,
        oid::OID_PKCS1_SHA384WITHRSA,
        oid::OID_PKCS1_SHA512WITHRSA,
        oid::OID_SIG_ECDSA_WITH_SHA256,
        oid::OID_SIG_ECDSA_WITH_SHA384,
        oid::OID_SIG_ECDSA_WITH_SHA512,
    ];
    match SignatureAlgorithm::try_from(&certificate.signature_algorithm) {
        Ok(SignatureAlgorithm::RSASSA_PSS(pss)) => *pss.hash_algorithm_oid() != oid::OID_HASH_SHA1,
        _ => sound.contains(&certificate.signature_algorithm.algorithm),
    }
}

//! Certificates that the host trusts beside the system's.

use std::path::Path;

use rustls::pki_types::{CertificateDer, pem::PemObject};

pub fn read(path: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    let fail = |cause: &dyn std::fmt::Display| format!("can't read {}: {cause}", path.display());
    let pem = crate::sys::text::open(path).map_err(|error| fail(&error))?;
    let roots: Vec<_> =
        CertificateDer::pem_reader_iter(pem).collect::<Result<_, _>>().map_err(|error| fail(&error))?;
    if roots.is_empty() {
        return Err(fail(&"it holds no PEM certificate"));
    }
    let mut store = rustls::RootCertStore::empty();
    roots.iter().try_for_each(|root| store.add(root.clone())).map_err(|error| fail(&error))?;
    Ok(roots)
}

//! The gate's certificate authority.

use std::{collections::HashSet, os::unix::fs::PermissionsExt};

use memchr::memmem;
use rustls::{client::verify_server_name, pki_types::CertificateDer, server::ParsedCertificate};

use crate::support::*;

const CA: &str = "home/certs/ca.pem";

/// The certificate that the gate shows for `host`. No request follows, so nothing is dialled.
async fn leaf(client: &Client, origin: &Origin, host: &str) -> CertificateDer<'static> {
    let stream = client.handshake(client.tunnel(&origin.url_at(host, "/")).await, host).await.unwrap();
    stream.get_ref().1.peer_certificates().unwrap()[0].clone()
}

#[tokio::test]
async fn it_is_made_on_first_use_shown_and_exported_without_its_key() {
    let home = Home::new();

    let path = home.run(&["ca", "path"]).await;
    let export = home.run(&["ca", "export"]).await;

    assert_eq!(path.exits(0).stdout.trim(), home.path(CA).to_str().unwrap());
    assert_eq!(export.exits(0).stdout.trim(), home.read(CA).trim());
    says(&export.stdout, "BEGIN CERTIFICATE");
    assert!(!export.stdout.contains("PRIVATE KEY"));
    says(&home.run(&["ca"]).await.exits(0).stdout, path.stdout.trim());
}

#[tokio::test]
async fn the_home_and_the_key_are_private() {
    let home = Home::new();
    home.run(&["ca", "path"]).await.exits(0);

    let keys = home.state().into_iter().filter(|(_, bytes)| memmem::find(bytes, b"PRIVATE KEY").is_some());
    let keys = Vec::from_iter(keys.map(|(path, _)| path));

    assert!(!keys.is_empty());
    for path in keys.into_iter().chain([home.path("home")]) {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{}", path.display());
    }
}

#[tokio::test]
async fn processes_that_start_at_once_agree_on_one_authority() {
    let home = Home::new();

    for export in [(); 8].map(|()| home.spawn(&["ca", "export"])) {
        assert_eq!(export.finish().await.exits(0).stdout.trim(), home.read(CA).trim());
    }

    let (origin, gate) = (Origin::new(Wire::Both).await, Gate::start(&home, "rehearse", "").await);
    Client::through(gate.proxy(), home.read(CA)).send(&get(origin.url("/"))).await.ok();
}

#[tokio::test]
async fn after_a_rotation_only_the_new_authority_is_served() {
    let (home, origin) = (Home::new(), Origin::new(Wire::Both).await);
    let old = home.run(&["ca", "export"]).await.stdout;

    home.run(&["ca", "rotate"]).await.exits(0);

    let gate = Gate::start(&home, "rehearse", "").await;
    Client::through(gate.proxy(), home.read(CA)).send(&get(origin.url("/"))).await.ok();
    let stale = Client::through(gate.proxy(), old);
    assert!(stale.handshake(stale.tunnel(&origin.url("/")).await, "127.0.0.1").await.is_err());
}

#[tokio::test]
async fn a_leaf_is_cached_and_has_one_name() {
    let (origin, gate) = (Origin::new(Wire::Both).await, Gate::rehearse("").await);

    let shop = leaf(&gate.client(), &origin, "shop.localhost").await;

    assert_eq!(shop, leaf(&gate.client(), &origin, "shop.localhost").await);
    let parsed = ParsedCertificate::try_from(&shop).unwrap();
    for name in ["other.localhost", "localhost", "a.shop.localhost", "127.0.0.1"] {
        assert!(verify_server_name(&parsed, &name.try_into().unwrap()).is_err(), "it is valid for {name}");
    }
}

#[tokio::test]
async fn leaves_suit_strict_clients() {
    const AUTHORITY_KEY_ID: &[u8] = b"\x06\x03\x55\x1d\x23";
    const BEFORE_SERIAL: &[u8] = b"\xa0\x03\x02\x01\x02\x02";
    let (home, origin, mut serials) = (Home::new(), Origin::new(Wire::Both).await, HashSet::new());
    for _ in 0..2 {
        let gate = Gate::start(&home, "rehearse", "").await;
        for host in ["shop.localhost", "127.0.0.1", tls::LONG_NAME] {
            let leaf = leaf(&gate.client(), &origin, host).await;

            assert!(memmem::find(&leaf, AUTHORITY_KEY_ID).is_some(), "Python rejects a leaf with no key id");
            let at = memmem::find(&leaf, BEFORE_SERIAL).unwrap() + BEFORE_SERIAL.len();
            let serial = leaf[at..=at + usize::from(leaf[at])].to_vec();
            assert!(serials.insert(serial), "Firefox rejects a serial number used twice");
        }
    }
}

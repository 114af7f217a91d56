//! `[[client_certs]]`.

use super::*;
use crate::browser::chromium::{self, Chromium};

const PEM: &str = "cert = 'me.pem'\nkey = 'me.key'";

fn with_files(home: Home) -> Home {
    let (cert, key) = tls::identity();
    home.write("me.pem", &cert);
    home.write("me.key", &key);
    home.write("both.pem", format!("\u{feff}{key}{cert}").replace('\n', "\r\n"));
    let stranger = rcgen::generate_simple_self_signed(["stranger".into()]).unwrap();
    home.write("stranger.pem", stranger.cert.pem() + &stranger.signing_key.serialize_pem());
    let export = "pkcs12 -export -in me.pem -inkey me.key -out me.p12 -passout pass:plum-otter";
    let mut openssl = std::process::Command::new("openssl");
    assert!(openssl.args(export.split(' ')).current_dir(home.path(".")).status().unwrap().success());
    home.with("P12", "plum-otter")
}

#[tokio::test]
async fn a_site_that_requires_one_gets_it_from_pem_or_pkcs12() {
    let (origin, home) =
        (Origin::requiring_a_certificate(&rustls::version::TLS13).await, with_files(Home::new()));
    for keys in [PEM, "cert = 'both.pem'", "cert = 'me.p12'\npassword_env = 'P12'"] {
        let gate = Gate::start(&home, "record", &rule("client_certs", keys)).await;
        gate.send(&post(origin.url("/save"))).await.ok();
        assert_eq!(
            (origin.only().path, gate.env.contains_key("P12")),
            ("/save".into(), !keys.contains("P12"))
        );
        says(
            gate.send(&get(origin.url_at("localhost", "/"))).await.text(),
            "no `client_certs` rule gives it one",
        );
        gate.finish().await.exits(0);
    }
}

#[tokio::test]
async fn a_write_that_tls_refused_is_not_sent_and_may_be_made_again() {
    let home = with_files(Home::new());
    for version in [&rustls::version::TLS13, &rustls::version::TLS12] {
        let origin = Origin::requiring_a_certificate(version).await;
        let stranger = rule("client_certs", "cert = 'stranger.pem'");
        for (rules, cause) in
            [("", "no `client_certs` rule"), (&*stranger, "refused the one from the `client_certs` rule")]
        {
            let gate = Gate::start(&home, "record", rules).await;
            for via in [Via::H1, Via::H2] {
                gate.client()
                    .via(via)
                    .send(&post(origin.url("/save")).form("a=1"))
                    .await
                    .failed("origin_unreachable");
            }
            let writes = gate.finish().await.writes();
            assert!(writes.len() == 2 && writes.iter().all(|write| write["state"] == "not_sent"));
            says(writes[0]["detail"].as_str().unwrap(), cause);
        }
        origin.saw_nothing();
    }
}

#[tokio::test]
async fn a_certificate_that_cant_be_used_exits_2_and_says_why() {
    let home = with_files(Home::new());
    for (keys, cause) in [
        ("cert = 'missing.pem'", "can't read missing.pem"),
        ("cert = 'me.pem'", "me.pem holds no PEM private key"),
        ("cert = 'me.key'", "me.key holds no PEM certificate"),
        ("cert = 'me.pem'\nkey = 'stranger.pem'", "does not belong to the certificate"),
        ("cert = 'me.p12'", "check its password"),
        ("cert = 'me.p12'\npassword_env = 'UNSET'", "UNSET is not set"),
    ] {
        let policy = home.policy(&rule("client_certs", keys));
        says(
            &home
                .run(&["run", "--no-browser", "--policy", &policy, "--do", "touch ran"])
                .await
                .exits(2)
                .stderr,
            cause,
        );
        assert!(!home.has("ran"));
    }
}

#[tokio::test]
async fn it_works_in_chromium() {
    let origin = Origin::requiring_a_certificate(&rustls::version::TLS13).await;
    origin.answers("/", 200, &[("content-type", "text/html")], "<script src=/next></script>");
    let browser = Chromium::wait_for_turn(&rule("client_certs", PEM)).await;
    with_files(browser.home.clone());
    chromium::finish(browser.start(&["--url", &origin.url("/")], &["true"])).await.exits(0);
    assert_eq!(origin.lines()[..2], ["GET /", "GET /next"]);
}

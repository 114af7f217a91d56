//! The ledger's URL: TLS, the password, and a database that is not ours to touch.

use super::*;

async fn pending(home: &Home, url: &str) -> Done {
    let done = home.with("WRITEGATE_LEDGER", url).with("WRITEGATE_LOG", "debug").run(&["pending"]).await;
    assert!(!done.output().contains(PASSWORD), "{}", done.output());
    done
}

#[tokio::test]
async fn tls_is_verified_in_every_mode_that_has_it() {
    let (database, home) = (Postgres::checking("scram-sha-256").await, Home::new());
    let url = database.url();
    home.write("other.pem", include_str!("../../../fixtures/format-1/home/certs/ca.pem"));
    let stranger = home.with("WRITEGATE_UPSTREAM_CA", "other.pem");

    for mode in ["require", "verify-ca", "verify-full"] {
        for roots in ["", "&sslrootcert=other.pem"] {
            says(
                &pending(&stranger, &format!("{url}?sslmode={mode}{roots}")).await.exits(1).stderr,
                "certificate",
            );
        }
    }
    let misnamed = url.replace("127.0.0.1", "db.localhost") + "?sslmode=require&hostaddr=127.0.0.1";
    let refused = pending(&home, &misnamed).await;
    says(&refused.exits(1).stderr, "certificate");
    says(&refused.stderr, "can't connect to db.localhost, port");
    assert_eq!(database.query("SELECT count(*) FROM pg_stat_user_tables"), "0");

    let trusting = format!("{url}?sslmode=require&sslrootcert=origins.pem");
    let daemon = Daemon::start(&stranger.with("WRITEGATE_LEDGER", &trusting), &[]).await;
    let sql = "SELECT bool_and(ssl) FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE client_port > 0";
    assert_eq!(database.query(sql), "t");
    daemon.stop().await.exits(0);
    for plain in [url.clone(), format!("{url}?sslmode=disable"), database.socket_url()] {
        pending(&stranger, &plain).await.exits(0);
    }
}

#[tokio::test]
async fn a_client_certificate_signs_in() {
    let (database, home) = (Postgres::checking("cert").await, Home::new());
    let url = format!(
        "{}?gssencmode=disable&sslmode=verify-full",
        database.url().replace(&format!(":{PASSWORD}"), "")
    );
    says(&pending(&home, &url).await.exits(1).stderr, "certificate");

    home.write("me.crt", CLIENT.0.clone());
    home.write("me.key", CLIENT.1.clone());

    pending(&home, &format!("{url}&sslcert=me.crt&sslkey=me.key")).await.exits(0);
}

#[tokio::test]
async fn the_password_is_in_no_output_file_or_childs_environment() {
    let (database, (_origin, save)) = (Postgres::new().await, shop().await);
    let (home, url) = (database.home().with("WRITEGATE_LOG", "debug"), database.url());
    let gate = Gate::start(&home, "record", "").await;
    gate.send(&save).await.ok();
    let mut shown = vec![format!("{:?}", gate.env), gate.finish().await.exits(0).output()];

    for command in [&["--help"][..], &["serve", "--help"], &["ledger", "copy", "--help"], &["ledger", "copy"]]
    {
        shown.push(home.run(command).await.output());
    }
    shown.push(home.with("WRITEGATE_BROWSER", "/bin/false").run(&["doctor"]).await.output());
    let mut server = rig(home.clone());
    server.server.splice(..0, ["sh", "-c", r#"env > server.env && exec "$@""#, "sh"].map(Into::into));
    server.gate("record", "", &[]).await.call("write", json!({})).await.ran();
    shown.extend([home.read("server.env"), home.read("log")]);
    shown.extend(home.state().iter().map(|(_, bytes)| String::from_utf8_lossy(bytes).into()));

    shown.iter().for_each(|text| assert!(!text.contains(PASSWORD), "{text}"));
    for (bad, code, cause) in [
        (url.replace('@', "x@"), 1, "password"),
        (format!("{url}_other"), 1, "postgres_other"),
        (format!("{url}?sslmode=maybe"), 2, "sslmode"),
        (format!("{url}?sslmode=require&sslrootcert=missing.pem"), 2, "missing.pem"),
        (format!("{url}?gssencmode=require"), 2, "gssencmode"),
        (format!("{url}?sslcert=missing.crt&sslkey=missing.key"), 2, "sslcert, missing.crt"),
        (format!("{url}?sslpassword={PASSWORD}"), 2, "sslpassword"),
        (url.replace(PASSWORD, &format!("1?{PASSWORD}")), 2, "percent-encode"),
        (url.replace("/postgres", "x/postgres"), 2, "WRITEGATE_LEDGER"),
        (url.replace("postgres:", "mysql:"), 2, "WRITEGATE_LEDGER"),
    ] {
        says(&pending(&home, &bad).await.exits(code).stderr, cause);
    }
}

#[tokio::test]
async fn a_database_of_a_newer_format_is_refused_untouched() {
    let (database, home) = (Postgres::new().await, Home::new());
    told(&home, &["pending"]).await;
    told(&database.home(), &["token", "create", "--agent", "ann"]).await;
    database.query("UPDATE format SET version = 99");
    let before = database.dump();

    for command in [&["serve"][..], &["pending"], &["ledger", "copy"]] {
        let done = database.serve(&home).run(command).await;

        says(&done.exits(2).stderr, "format 99, from a newer writegate");
        assert!(!done.output().contains(PASSWORD));
    }
    assert_eq!(database.dump(), before);
}

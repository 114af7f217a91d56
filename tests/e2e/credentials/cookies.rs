//! `hold_cookies`.

use super::*;

const HOLD: &str = "hold_cookies = ['127.0.0.1', 'localhost']\n";
const SESSION: &str = "s%3Aq8Zr2LmX0vTn4KbP7wYd.sig";

/// Signs in, and gives the `name=value` of each cookie as the client got it.
async fn sign_in(gate: &Gate, origin: &Origin) -> Vec<String> {
    let cookies = [
        &format!("sid={SESSION}; Path=/; httponly"),
        "theme=dark",
        "_csrf=Zm9yZ2VyeS10b2tlbi0w; HttpOnly",
        "old=; HttpOnly",
    ];
    origin.answers("/session", 200, &cookies.map(|line| ("set-cookie", line)), "");
    let reply = gate.send(&get(origin.url("/session"))).await;
    origin.take();
    reply
        .headers
        .get_all("set-cookie")
        .iter()
        .map(|line| line.to_str().unwrap().split(';').next().unwrap().into())
        .collect()
}

#[tokio::test]
async fn a_stand_in_is_real_only_at_its_host_under_its_name_in_its_session() {
    let (origin, home) = (Origin::new(Wire::Both).await, Home::new());
    let gate = Gate::start(&home, "rehearse", HOLD).await;
    let jar = sign_in(&gate, &origin).await;
    assert!(
        !jar[0].contains(SESSION) && jar[1..] == ["theme=dark", "_csrf=Zm9yZ2VyeS10b2tlbi0w", "old="],
        "{jar:?}"
    );
    assert_eq!(sign_in(&gate, &origin).await, jar);
    let arrives = async |gate: &Gate, host: &str, cookie: &str| {
        gate.send(&get(origin.url_at(host, "/")).header("cookie", cookie)).await.ok();
        origin.only().headers["cookie"].to_str().unwrap().to_owned()
    };
    assert_eq!(
        arrives(&gate, "127.0.0.1", &format!("theme=dark; {}", jar[0])).await,
        format!("theme=dark; sid={SESSION}")
    );
    let (renamed, other) = (jar[0].replace("sid", "theme"), Gate::start(&home, "rehearse", HOLD).await);
    for (gate, host, cookie) in
        [(&gate, "localhost", &jar[0]), (&gate, "127.0.0.1", &renamed), (&other, "127.0.0.1", &jar[0])]
    {
        assert_eq!(&arrives(gate, host, cookie).await, cookie);
    }

    origin.answers("/debug", 200, &[], &format!("sid={SESSION} sid={}", SESSION.replace("%3A", ":")));
    assert_eq!(gate.send(&get(origin.url("/debug"))).await.text(), format!("{0} {0}", jar[0]));
    finish(gate, SESSION).await;
}

#[tokio::test]
async fn a_staged_write_goes_with_the_real_value_that_replaced_its_own() {
    let (origin, home) = (Origin::new(Wire::Both).await, Home::new());
    let gate = Gate::run(&home, HOLD, &["--mode", "ask", "--stage", "--json", "--do", WAIT]).await;
    let jar = sign_in(&gate, &origin).await;
    gate.send(&post(origin.url("/save")).header("cookie", &jar[0])).await;
    origin.answers("/renew", 200, &[("set-cookie", "sid=renewed-0123456789abcdef; HttpOnly")], "");
    gate.send(&get(origin.url("/renew")).header("cookie", &jar[0])).await;
    origin.take();

    home.run(&["approve", "--session", &gate.env["WRITEGATE_SESSION"]]).await.exits(0);
    finish(gate, "renewed-0123456789abcdef").await;
    assert_eq!(origin.only().headers["cookie"], "sid=renewed-0123456789abcdef");
}

#[tokio::test]
async fn a_login_keeps_them_for_its_profile_alone() {
    let (origin, browser) =
        (Origin::new(Wire::Both).await, crate::browser::chromium::Chromium::wait_for_turn(HOLD).await);
    let cookie = format!("sid={SESSION}; Max-Age=3600; Secure; HttpOnly");
    origin.answers("/session", 200, &[("set-cookie", &cookie)], "");
    let visit = async |words: &[&str], path: &str| {
        let rest = ["--headless", "--policy", "policy.toml", "--url", &origin.url(path), "--", "true"];
        crate::browser::chromium::finish(browser.home.spawn(&[words, &rest].concat())).await.exits(0);
        let seen = origin.take().into_iter().find(|seen| seen.path == path).unwrap();
        seen.headers.get("cookie").map(|it| it.to_str().unwrap().to_owned())
    };
    visit(&["login", "--profile", "profile"], "/session").await;
    assert_eq!(visit(&["run", "--profile", "./profile/"], "/orders").await, Some(format!("sid={SESSION}")));

    std::fs::rename(browser.home.path("profile"), browser.home.path("stolen")).unwrap();
    let stolen = visit(&["run", "--profile", "stolen"], "/orders").await.unwrap();
    assert!(stolen.starts_with("sid=") && !stolen.contains(SESSION), "{stolen}");
}

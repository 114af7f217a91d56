//! The variables by which a program finds its session, and its drivers get a gated browser.

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    path::PathBuf,
};

use super::{Error, preload, stand_in::StandIn};

/// How drivers and their helpers are told which browser to start.
const BROWSER_VARIABLES: [&str; 6] = [
    "PUPPETEER_EXECUTABLE_PATH",
    "SE_BROWSER_PATH",
    "PLAYWRIGHT_MCP_EXECUTABLE_PATH",
    "AGENT_BROWSER_EXECUTABLE_PATH",
    "CHROME_PATH",
    "CHROME_BIN",
];
const PROXY_VARIABLES: [&str; 6] =
    ["http_proxy", "https_proxy", "all_proxy", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"];
const CA_VARIABLES: [&str; 5] =
    ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO"];

/// What an operation needs to reach its session.
pub struct Connection {
    pub session: String,
    pub proxy: String,
    pub ca: PathBuf,
    pub url: String,
    /// An agent's token for this session alone.
    pub token: String,
    pub cdp_url: Option<String>,
    pub bidi_url: Option<String>,
    /// The real browser, for `writegate chrome` to start.
    pub browser: Option<PathBuf>,
    /// Whether to set the usual proxy variables. An agent's calls to its own model are POSTs too.
    pub proxy_env: bool,
    /// The keeper of the session's jail.
    pub jail: Option<u32>,
    /// By variable.
    pub placeholders: BTreeMap<String, String>,
}

impl Connection {
    /// What a jailed client should dial itself, since the proxy refuses it. Outside a jail, a client
    /// that ignored the ports would go round the gate to all of loopback.
    fn direct(&self) -> String {
        let urls = [&self.url].into_iter().chain(&self.cdp_url).filter(|_| self.jail.is_some());
        urls.filter_map(|url| url.split('/').nth(2)).collect::<Vec<_>>().join(",")
    }
}

/// The variables name files that are removed when this is dropped.
pub struct Environment {
    pub variables: Vec<(String, OsString)>,
    _stand_in: StandIn,
}

impl Environment {
    pub fn new(connection: &Connection) -> Result<Self, Error> {
        let cannot = |source| Error::Spawn { program: "the browser's stand-in".into(), source };
        let stand_in = StandIn::new(connection).map_err(cannot)?;
        let variables = preload::variables(stand_in.folder(), connection.jail.is_some()).map_err(cannot)?;
        let variables = variables.into_iter().map(|(name, value)| (name.into(), value)).collect();
        let (chrome, mut all) = (stand_in.path(), Self { variables, _stand_in: stand_in });
        connection.placeholders.iter().for_each(|(name, placeholder)| all.set(&[name], placeholder));
        all.set(&["WRITEGATE_SESSION"], &connection.session);
        all.set(&["WRITEGATE_PROXY"], &connection.proxy);
        all.set(&["WRITEGATE_CA"], &connection.ca);
        all.set(&["WRITEGATE_URL"], &connection.url);
        all.set(&["WRITEGATE_TOKEN"], &connection.token);
        all.set(&["WRITEGATE_CHROME"], &chrome);
        match (&connection.cdp_url, &connection.bidi_url) {
            // The second is that of browser-use's command line.
            (Some(url), _) => all.set(&["WRITEGATE_CDP_URL", "BU_CDP_WS"], url),
            (None, Some(url)) => all.set(&["WRITEGATE_BIDI_URL"], url),
            (None, None) => {
                all.set(&BROWSER_VARIABLES, &chrome);
                all.set(&["PLAYWRIGHT_MCP_PROXY_SERVER"], &connection.proxy);
                all.set(&["PLAYWRIGHT_MCP_PROXY_BYPASS"], "<-loopback>");
            }
        }
        if connection.proxy_env {
            all.set(&PROXY_VARIABLES, &connection.proxy);
            all.set(&["no_proxy", "NO_PROXY"], connection.direct());
            all.set(&["NODE_USE_ENV_PROXY"], "1");
            all.set(&CA_VARIABLES, &connection.ca);
        }
        Ok(all)
    }

    fn set(&mut self, names: &[&str], value: impl AsRef<OsStr>) {
        self.variables.extend(names.iter().map(|&name| (name.to_owned(), value.as_ref().to_owned())));
    }
}

//! Opening a session of tool calls, for `writegate mcp` and the library.

use std::{path::Path, sync::Arc};

use super::{Daemon, Error, Live, wire::Open};
use crate::{
    gate::Gate,
    mcp::tool,
    model::{Mode, Opened, SessionRecord},
    policy::{Policy, Rules},
    service::browser_server,
};

impl Daemon {
    /// Opens a session with no proxy. `files` are those of its policy. Also returns warnings for the caller.
    pub async fn open_for_tools(
        &self,
        request: &Open,
        policy: Policy,
        opener: &str,
        files: &[&Path],
    ) -> Result<(Arc<Gate>, Vec<String>), Error> {
        let rules = self.settings.rules(request.mode, policy);
        self.check_own_files(&rules, files)?;
        let (credentials, _) = self.load_credentials(request, &rules).await?;
        let (gate, notices) =
            self.make_gate(request, rules, credentials, opener, SessionRecord::default()).await?;
        let live = Live::new(gate.clone(), None, None, request.watch, None);
        self.sessions.lock().insert(gate.session.id.clone(), Arc::new(live));
        Ok((gate, notices))
    }

    /// Opens a session of tool calls that also has a proxy, for the MCP server's own requests. If the server
    /// drives a browser, its calls count as reads, and the browser's writes are decided instead.
    pub async fn open_for_tools_with_proxy(
        self: &Arc<Self>,
        request: &Open,
        policy: Policy,
        opener: &str,
        files: &[&Path],
        drives_a_browser: bool,
    ) -> Result<(Arc<Gate>, Opened), Error> {
        let hosting = self.hosting()?;
        self.check_own_files(&self.settings.rules(request.mode, request.check()?), files)?;
        let mut opened = self.open(request.clone(), policy, opener).await?;
        let gate = self.live(&opened.session.id).await?.gate.clone();
        if !drives_a_browser {
            return Ok((gate, opened));
        }
        let rules = gate.session.rules().with_learnt(browser_server::calls_as_reads());
        gate.session.set_rules(rules, &hosting.digest_key);
        opened.notices.extend((self.settings.floor >= Mode::Auto).then(|| {
            "this host's settings have a floor (a loosest allowed mode), so a call passes only by a `reads` rule of the host's policy".into()
        }));
        Ok((gate, opened))
    }

    fn check_own_files(&self, rules: &Rules, files: &[&Path]) -> Result<(), Error> {
        let own = [self.settings.home.path()].into_iter().chain(self.settings.policy_file.as_deref());
        tool::check_own_files(rules, &own.chain(files.iter().copied()).collect::<Vec<_>>())
            .map_err(Error::Invalid)
    }
}

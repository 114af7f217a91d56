//! A session's jail, and the two listeners inside it: the proxy and the control API, each at the
//! same address as outside.

use std::{net::SocketAddr, path::PathBuf, sync::Arc, time::Duration};

use tokio::net::{TcpListener, TcpStream};

use super::{Daemon, Error, Live};
use crate::{browser, browser::watcher::Network, proxy::Proxy, sys::jail::Jail};

impl Daemon {
    pub(super) async fn make_jail(&self, secret_files: Vec<PathBuf>) -> Result<Arc<Jail>, Error> {
        let home = self.settings.home.path().to_owned();
        let made = tokio::task::spawn_blocking(move || Jail::start(&home, &secret_files)).await;
        Ok(Arc::new(made.map_err(|error| Error::Start(error.to_string()))?.map_err(browser::Error::from)?))
    }
}

impl Live {
    pub(super) fn open_doors(&self, control: SocketAddr) -> Result<(), Error> {
        let Some(jail) = &self.jail else { return Ok(()) };
        self.listen_in_jail(self.proxy()?)?;
        let relay = relay(listen(jail, control)?, control);
        tokio::spawn(self.gate.session.ended.clone().run_until_cancelled_owned(relay));
        Ok(())
    }

    /// Does nothing in a session with no jail.
    pub(super) fn listen_in_jail(&self, proxy: &Arc<Proxy>) -> Result<(), Error> {
        self.jail.iter().try_for_each(|jail| listen(jail, proxy.address).map(|door| proxy.listen_too(door)))
    }

    /// Where the session's browsers are.
    pub(super) fn network(&self) -> Network {
        self.jail.clone().map_or_else(Network::default, |jail| Network::of(move |to| jail.socket(to)))
    }
}

fn listen(jail: &Jail, address: SocketAddr) -> Result<TcpListener, Error> {
    jail.listen(address)
        .map_err(|error| Error::Start(format!("can't listen on {address} in the jail: {error}")))
}

async fn relay(door: TcpListener, control: SocketAddr) {
    loop {
        let Ok((mut inside, _)) = door.accept().await else {
            // Most likely out of descriptors, which trying again at once would not mend.
            tokio::time::sleep(Duration::from_millis(50)).await;
            continue;
        };
        tokio::spawn(async move {
            #[expect(clippy::disallowed_methods, reason = "the gate's own control API")]
            let mut outside = TcpStream::connect(control).await?;
            inside.set_nodelay(true).and(outside.set_nodelay(true))?;
            tokio::io::copy_bidirectional(&mut inside, &mut outside).await
        });
    }
}

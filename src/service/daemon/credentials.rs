//! A session's credentials: the host's, loaded as it opens, and those that its opener brought.

use std::path::PathBuf;

use super::{Daemon, Error, wire::Open};
use crate::{
    body::budget,
    credentials::{CookieFile, Credentials, Loaded},
    policy::Rules,
};

impl Daemon {
    /// Also returns the files that they came from.
    pub(super) async fn load_credentials(
        &self,
        request: &Open,
        rules: &Rules,
    ) -> Result<(Credentials, Vec<PathBuf>), Error> {
        let (hosting, [host, own]) = (self.hosting()?, rules.host_and_own());
        let policy = host.clone();
        let of_host = budget::blocking(move || Loaded::of(&policy)).await.map_err(Error::Invalid)?;
        let holds_cookies = [host, own].iter().any(|policy| !policy.hold_cookies.is_empty());
        let profile = request.profile.as_ref().filter(|_| holds_cookies);
        let file =
            profile.map(|it| CookieFile::of(it, request.keep_profile, &self.settings.home)).transpose()?;
        let policies = [(&**host, &of_host), (&**own, &request.credentials)];
        let credentials = Credentials::new(&policies, &hosting.digest_key, file).map_err(Error::Invalid)?;
        Ok((credentials, [of_host.files, request.credentials.files.clone()].concat()))
    }
}

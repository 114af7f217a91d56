//! Puts a notice into every page, as an alert in its accessibility tree.

use std::time::Duration;

use serde::Serialize;

use super::{Cdp, Error};

/// How long a notice follows its tab to new documents, since many pages reload after a save.
const FOLLOWS_FOR: Duration = Duration::from_secs(3);

/// What `notice.js` takes.
#[derive(Clone, Serialize)]
pub struct Notice {
    /// A later notice with the same id replaces it.
    pub id: String,
    /// The URL of the page that wrote. Only pages of its origin are shown `request`.
    pub page: String,
    pub request: String,
    pub words: String,
}

impl Cdp {
    pub async fn show_notices(&self, notices: &[Notice]) -> Result<(), Error> {
        let script =
            format!("{{{}\nshowNotices({});}}", include_str!("notice.js"), serde_json::json!(notices));
        let pages = self.all_pages().await?;
        pages.iter().for_each(|page| page.run_in_each_document(&script));
        tokio::time::sleep(FOLLOWS_FOR).await;
        Ok(())
    }
}

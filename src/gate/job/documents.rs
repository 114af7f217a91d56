//! Reads again the documents that a job read and then wrote.

use std::{collections::HashSet, time::Duration};

use futures_util::{FutureExt, StreamExt, stream};
use tokio::time::sleep;

use crate::gate::Gate;

pub(super) const MAX_DOCUMENTS: usize = 100;
/// Long enough for a clock in the document to move, so that it is not taken for a change.
const BETWEEN_READINGS: Duration = Duration::from_millis(1100);
const AT_ONCE: usize = 4;

impl Gate {
    /// Adds a warning to the session for each document of these writes that has changed on its site.
    pub async fn check_documents(&self, writes: &HashSet<String>) {
        let Some(job) = &self.job else { return };
        let mut checks = Vec::new();
        for step in job.steps.lock().values().filter(|step| writes.contains(&step.id)) {
            let Some(document) = step.document.clone() else { continue };
            if checks.len() == MAX_DOCUMENTS {
                self.warn(&format!(
                    "only the first {MAX_DOCUMENTS} documents of the job are checked for changes"
                ));
                break;
            }
            let (id, [read, again]) =
                (step.id.clone(), [(); 2].map(|()| step.kept.read(&document.path_and_query)));
            checks.push(async move {
                let news = match read.await {
                    Some((200, text)) if document.is_still(&text) => return,
                    Some((200, text)) => match sleep(BETWEEN_READINGS).then(|()| again).await {
                        Some((200, again)) if !document.has_changed(&text, &again) => return,
                        _ => "has changed on the site since the job read it",
                    },
                    Some((404 | 410, _)) => "is gone from the site since the job read it",
                    _ => "could not be read again, so it may have changed on the site",
                };
                let place = self.session.masker().url(&document.path_and_query);
                self.warn(&format!("{place} {news}; {id} writes it"));
            });
        }
        stream::iter(checks).buffered(AT_ONCE).count().await;
    }

    fn warn(&self, warning: &str) {
        let warning = warning.to_owned();
        self.session.edit(|record| {
            let is_new =
                !record.job_warnings.contains(&warning) && record.job_warnings.len() <= 2 * MAX_DOCUMENTS;
            record.job_warnings.extend(is_new.then_some(warning));
        });
    }
}

//! Lists the GETs that pass as reads, and may be links that write.

use super::Gate;
use crate::{
    model::DoubtfulRead,
    policy::{Request, Rules},
    redact::template_path,
};

/// How many kinds of doubtful read are listed. Past this, the coverage says that the list is incomplete.
const MAX_LISTED: usize = 100;
const MAX_URL_LENGTH: usize = 2000;

impl Gate {
    pub(super) fn note_doubt(&self, request: &Request, rules: &Rules) {
        let Some(why) = rules.doubts(request).then(|| request.link().cause()).flatten() else { return };
        let mut url = self.session.masker().url(&request.action.url());
        url.truncate(url.floor_char_boundary(MAX_URL_LENGTH));
        let (method, origin) = (request.action.method.to_owned(), request.action.origin());
        let path = url.get(origin.len()..).and_then(|rest| rest.split('?').next()).unwrap_or_default();
        let signature = format!("{method} {origin}{}", template_path(path));
        let is_listed = self.session.edit(|record| {
            let all = &mut record.doubtful_reads;
            match all.iter().position(|known| known.signature == signature && known.why == why) {
                Some(at) => all[at].count += 1,
                None if all.len() < MAX_LISTED => {
                    all.push(DoubtfulRead { method, url, signature, why, count: 1 })
                }
                None => return false,
            }
            true
        });
        if !is_listed {
            self.session.note_gap("more GETs may have been links that write than the report lists");
        }
    }
}

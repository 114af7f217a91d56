//! `--approve-by-elicitation`: the client asks its own user about a held call. The gate can't see who answers.

use serde_json::json;

use super::{front::Request, tool::Refusal};
use crate::{
    ledger::Ledger,
    model::{Review, State, Write, format::visible},
};

const MAX_FIELDS: usize = 40;
const MAX_VALUE_BYTES: usize = 500;

pub struct Elicitation {
    pub ledger: Ledger,
}

impl Elicitation {
    /// `None` if the call is still held.
    pub(super) async fn ask(&self, request: &Request, held: &Refusal) -> Option<()> {
        let (write, offer) =
            (held.write.as_ref()?, request.greeting.capabilities["elicitation"].as_object()?);
        (offer.contains_key("form") || !offer.contains_key("url")).then_some(())?;
        let approve = json!({"type": "boolean", "title": "Run it", "default": false});
        let schema = json!({"type": "object", "properties": {"approve": approve}, "required": ["approve"]});
        let asked =
            request.ask("elicitation/create", json!({"message": question(write), "requestedSchema": schema}));
        let answer = request.unwanted.run_until_cancelled(asked).await?.ok()?;
        let review = match (answer["action"].as_str()?, answer["content"]["approve"].as_bool()) {
            ("accept", Some(true)) => Review::Approve,
            ("accept", Some(false)) | ("decline", _) => Review::Deny,
            _ => return None,
        };
        let approver = format!("{} by elicitation", write.call.as_ref()?.caller);
        // Another approver may have been quicker, and the call then gets that decision.
        let _ = self.ledger.review(write.id.clone(), Some(State::Held), review, approver).await;
        Some(())
    }
}

/// It shows the masked arguments, and says so if it shows less than all of them.
fn question(write: &Write) -> String {
    let body = &write.request.body;
    let mut lines = vec![format!("writegate holds a call of {}. Run it?", visible(write.request.bare_url()))];
    let mut is_cut = body.fields_cut || body.fields.len() > MAX_FIELDS;
    for field in body.fields.iter().take(MAX_FIELDS) {
        let start = &field.value[..field.value.floor_char_boundary(MAX_VALUE_BYTES)];
        is_cut |= start.len() < field.value.len();
        lines.push(format!("{} = {}", visible(&field.name), visible(start)));
    }
    lines.extend(
        is_cut.then(|| format!("This is not all of it. `writegate console` shows {} whole.", write.id)),
    );
    lines.join("\n")
}

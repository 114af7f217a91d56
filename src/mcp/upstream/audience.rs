//! The clients of one connection, who are told and asked what belongs to no request.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::broadcast;

use crate::mcp::front::Client;

/// A method and its parameters.
pub type Notice = (String, Value);

pub struct Audience {
    /// The changes to lists and resources, for clients of 2026-07-28.
    pub notices: broadcast::Sender<Notice>,
    members: Mutex<Members>,
}

#[derive(Default)]
struct Members {
    legacy: Vec<Weak<Client>>,
    first_caller: Option<String>,
    has_other_callers: bool,
}

impl Default for Audience {
    fn default() -> Self {
        Self { notices: broadcast::Sender::new(256), members: Mutex::default() }
    }
}

impl Audience {
    pub fn join(&self, client: &Arc<Client>) {
        let mut members = self.members.lock();
        members.has_other_callers |=
            *members.first_caller.get_or_insert_with(|| client.caller.clone()) != client.caller;
        let is_known = members.legacy.iter().any(|known| known.as_ptr() == Arc::as_ptr(client));
        if client.greeting.get().is_some() && !is_known {
            members.legacy.retain(|known| known.strong_count() > 0);
            members.legacy.push(Arc::downgrade(client));
        }
    }

    /// Whether one caller alone has used it. If not, the server's log and questions may be about any of them.
    pub fn is_private(&self) -> bool {
        !self.members.lock().has_other_callers
    }

    fn legacy(&self) -> Vec<Arc<Client>> {
        self.members
            .lock()
            .legacy
            .iter()
            .filter_map(Weak::upgrade)
            .filter(|it| !it.gone.is_cancelled())
            .collect()
    }

    /// Who is to answer a question that belongs to no request.
    pub fn respondent(&self) -> Option<Arc<Client>> {
        self.legacy().pop().filter(|_| self.is_private())
    }

    pub fn tell(&self, method: String, params: Value) {
        let (is_private, is_a_list) = (self.is_private(), method.ends_with("/list_changed"));
        let resource = params["uri"].as_str().filter(|_| method == "notifications/resources/updated");
        // A change may be to a part of what was subscribed to.
        let wants = |client: &Client| match resource {
            Some(uri) => client.subscribed.lock().iter().any(|whole| is_part_of(uri, whole)),
            None => is_a_list || is_private,
        };
        for client in self.legacy().iter().filter(|client| client.ready.is_cancelled() && wants(client)) {
            client.notify(&method, params.clone());
        }
        if is_a_list || resource.is_some() {
            let _ = self.notices.send((method, params));
        }
    }
}

pub fn is_part_of(uri: &str, whole: &str) -> bool {
    uri.strip_prefix(whole.trim_end_matches('/')).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

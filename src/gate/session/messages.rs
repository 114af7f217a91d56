//! Matches the watcher's report of a socket's message with that message at the proxy. Either may come first.

use std::{
    collections::{HashSet, VecDeque},
    hash::{DefaultHasher, Hash, Hasher},
    time::Instant,
};

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::sightings::{COMPARED, PATIENCE, url_key};
use crate::model::{Action, Source};

const KEPT: usize = 1024;

struct SeenMessage {
    socket: u64,
    /// `None` if the browser did not show the content, as for a `Blob`.
    content: Option<u64>,
    source: Source,
    at: Instant,
}

#[derive(Default)]
pub struct MessageSightings {
    state: Mutex<State>,
    added: Notify,
}

#[derive(Default)]
struct State {
    seen: VecDeque<SeenMessage>,
    /// Sockets with no report since one was last waited for in vain. Their messages do not wait.
    silent: HashSet<u64>,
}

impl MessageSightings {
    /// How many bytes at the start of a message identify it.
    pub const COMPARED: usize = COMPARED;

    pub fn add(&self, socket: &Action, content: Option<&[u8]>, source: Source) {
        let (socket, content) = (url_key(socket), content.map(content_key));
        let mut state = self.state.lock();
        state.silent.remove(&socket);
        if state.seen.len() >= KEPT {
            state.seen.pop_front();
        }
        state.seen.push_back(SeenMessage { socket, content, source, at: Instant::now() });
        self.added.notify_waiters();
    }

    /// Takes the source of a message. What its page told before sending it is known by then.
    pub async fn claim(&self, socket: &Action<'_>, content: &[u8]) -> Option<Source> {
        let (socket, content) = (url_key(socket), content_key(content));
        // An old report may be of an equal message that passed as a read, so a new one is preferred.
        let take = |even_old: bool| {
            let seen = &mut self.state.lock().seen;
            let at = seen.iter().position(|it| {
                it.socket == socket
                    && it.content.is_none_or(|own| own == content)
                    && (even_old || it.at.elapsed() < PATIENCE)
            })?;
            seen.remove(at).map(|it| it.source)
        };
        let wait = async {
            loop {
                let added = self.added.notified();
                match take(false) {
                    Some(source) => return Some(source),
                    None if self.state.lock().silent.contains(&socket) => return None,
                    None => added.await,
                }
            }
        };
        let fresh = tokio::time::timeout(PATIENCE, wait).await.unwrap_or_else(|_| {
            let silent = &mut self.state.lock().silent;
            if silent.len() >= KEPT {
                silent.clear();
            }
            silent.insert(socket);
            None
        });
        fresh.or_else(|| take(true))
    }
}

fn content_key(content: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    content[..content.len().min(COMPARED)].hash(&mut hasher);
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Channel, Scheme, Target};

    #[tokio::test(start_paused = true)]
    async fn a_message_waits_for_its_own_report_and_only_once_in_vain() {
        let (target, headers) = (&Target::parse(Scheme::Https, "shop.test").unwrap(), &Default::default());
        let (channel, method, query) = (Channel::Message, "MESSAGE", None);
        let socket = Action { channel, method, target, path: "/ws", query, headers, has_body: true };
        let by = |control: &str| Source { control: Some(control.into()), ..Source::default() };
        let seen = MessageSightings::default();

        seen.add(&socket, Some(b"other"), by("Other"));
        let late = async { seen.add(&socket, Some(b"save"), by("Save")) };
        assert_eq!(tokio::join!(seen.claim(&socket, b"save"), late).0, Some(by("Save")));
        seen.add(&socket, None, by("Upload"));
        assert_eq!(seen.claim(&socket, b"blob").await, Some(by("Upload")));

        let start = tokio::time::Instant::now();
        assert_eq!((seen.claim(&socket, b"a").await, seen.claim(&socket, b"b").await), (None, None));
        assert!(start.elapsed() < PATIENCE * 2);
    }
}

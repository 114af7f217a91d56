//! What the gate takes for SQL that only reads, and for a link that writes.

use bytes::Bytes;
use http::HeaderMap;
use rusqlite::{Batch, Connection, fallible_iterator::FallibleIterator};

use crate::policy::{Link, advice::Replay, sql_only_reads};

/// The input is taken both as SQL and as the path and query of a GET.
pub fn guesses(data: &[u8]) {
    let Ok(text) = str::from_utf8(data) else { return };
    if sql_only_reads(text) {
        let database = Connection::open_in_memory().expect("SQLite opens in memory");
        database.execute_batch("CREATE TABLE t (a, b)").expect("the table is new");
        let mut statements = Batch::new(&database, text);
        while let Ok(Some(statement)) = statements.next() {
            assert!(statement.readonly(), "SQLite would write for {text:?}");
        }
    }
    let link = |url: &str| {
        let replay = Replay::new("GET", &format!("http://shop.test/{url}"), HeaderMap::new(), Bytes::new());
        replay.ok().map(|replay| replay.request().link().clone())
    };
    link(text);
    // Nothing that stands beside a token and a word of change hides them.
    let marked = link(&format!("post.php?action=delete&_wpnonce=30b2e0018b&{text}"));
    assert!(matches!(marked, None | Some(Link::Writes(_))), "{text:?} hides a link that writes");
}

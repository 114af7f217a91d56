//! What the words in a name say about a request. A name alone can only tighten a verdict, or pick a rule to
//! propose.

use percent_encoding::percent_decode_str;

use crate::redact::{template_path, words};

/// Words that ask for a change wherever they stand.
#[rustfmt::skip]
const VERBS: &[&str] = &[
    "activate", "add", "apply", "approve", "assign", "ban", "buy", "cancel", "clear", "confirm", "create",
    "deactivate", "del", "delete", "demote", "destroy", "disable", "disapprove", "discard", "dismiss", "drop",
    "enable", "erase", "flush", "increment", "insert", "kill", "modify", "move", "optimize", "pay", "promote",
    "publish", "purge", "put", "register", "reindex", "reject", "remove", "rename", "reopen", "repair", "replace",
    "reset", "restart", "restore", "revert", "revoke", "rollback", "save", "send", "signup", "subscribe", "suspend",
    "terminate", "toggle", "truncate", "upsert", "wipe", "write",
];
/// Words that ask for a change or name a thing: `/orders/7/refund`, but `/refund/search` and `getRefund`.
#[rustfmt::skip]
const VERBS_OR_NOUNS: &[&str] = &[
    "archive", "block", "change", "charge", "checkout", "claim", "clone", "close", "commit", "copy", "duplicate",
    "flag", "follow", "import", "install", "invite", "like", "lock", "mark", "merge", "patch", "pin", "pop",
    "refund", "set", "spam", "star", "transfer", "trash", "update", "upgrade", "upload", "vote", "watch",
];
/// Verbs that are also recognised inside a compound, such as `deletecomment` or `bulkdelete`.
#[rustfmt::skip]
const STEMS: &[&str] = &[
    "approve", "create", "delete", "destroy", "disable", "enable", "markpatrol", "publish", "remove", "spam", "trash",
    "update",
];
/// Words that may only open a form.
const OPENERS: &[&str] = &["edit", "execute", "new", "post", "run", "submit"];
/// Words that mark a read when they start the name of a path or a call, as in `getUser`.
#[rustfmt::skip]
const GETTERS: &[&str] = &[
    "autocomplete", "by", "count", "describe", "fetch", "find", "get", "list", "lookup", "preview", "query",
    "retrieve", "search",
];
/// Words that mark a read when they end a name, as in `/runs/search` or `quickSearch`.
#[rustfmt::skip]
const READS: &[&str] = &[
    "autocomplete", "bsearch", "diff", "get", "lookup", "markdown", "markup", "mget", "msearch", "paginate",
    "preview", "search", "suggest", "typeahead",
];
/// Words that mark a read when they are the whole name, unless the request creates a thing of that name.
const READS_OR_NOUNS: &[&str] =
    &["aggregate", "compare", "count", "facets", "filter", "find", "list", "query"];
/// After a word that reads, these name a thing that the site stores: `search-history`, `list-item`.
#[rustfmt::skip]
const KEPT: &[&str] = &[
    "alert", "config", "entry", "history", "index", "item", "key", "link", "lock", "log", "member", "next",
    "preference", "preset", "rule", "setting", "started", "template", "token", "view",
];
#[rustfmt::skip]
const NOISE: &[&str] = &[
    "analytics", "beacon", "heartbeat", "keepalive", "pageview", "rum", "stashedit", "telemetry", "vitals",
];
/// These mark noise only in a path below a word of [`NOISE`], or if no gesture caused the request.
/// `/payments/7/collect` is real work.
#[rustfmt::skip]
const NOISE_UNASKED: &[&str] = &[
    "activity", "collect", "event", "layout", "log", "metric", "ping", "preference", "presence", "recent", "seen",
    "stat", "track", "tracking", "typing", "usage", "visit",
];
const SIGN_INS: &[&str] = &["authenticate", "login", "logon", "session", "sessions", "signin"];

pub fn among(list: &[&str], word: &str) -> bool {
    list.contains(&word)
}

/// Like [`among`], but a plural matches its singular.
fn among_nouns(list: &[&str], word: &str) -> bool {
    among(list, word) || word.strip_suffix('s').is_some_and(|one| among(list, one))
}

pub fn is_verb(word: &str) -> bool {
    let is_inflected = |rest: &str| {
        matches!(
            rest,
            "" | "d" | "ed" | "s" | "es" | "r" | "rs" | "er" | "ers" | "at" | "dat" | "dby" | "mer" | "ing"
        )
    };
    let is_compound = |stem: &&str| {
        word.strip_prefix(stem).is_some_and(|rest| !is_inflected(rest) && !rest.starts_with("ed"))
            || word.strip_suffix(stem).is_some_and(|start| among(&["bulk", "do", "mass"], start))
    };
    let is_undoing =
        word.strip_prefix("un").is_some_and(|done| among(VERBS, done) || among(VERBS_OR_NOUNS, done));
    among(VERBS, word) || is_undoing || STEMS.iter().any(is_compound)
}

pub fn is_change(word: &str) -> bool {
    is_verb(word) || among(VERBS_OR_NOUNS, word)
}

pub fn is_opener(word: &str) -> bool {
    among(OPENERS, word)
}

/// The word by which the name of an action asks for a change. After a getter, only a plain verb does.
pub fn change_in(name: &str) -> Option<String> {
    let words = words(name);
    let gets = words.first().is_some_and(|first| among(GETTERS, first));
    let is_joined = words.iter().any(|word| among(&["and", "or", "then"], word));
    words.into_iter().find(|word| if gets && !is_joined { is_verb(word) } else { is_change(word) })
}

/// The word that marks a name as a read.
pub struct ReadWord {
    pub word: String,
    /// Whether it could as well name a thing that is created, as `filter` can.
    pub may_be_a_noun: bool,
}

/// Finds the word that marks a read in `getUser`, `users.list`, `eth_getBalance` or `search-datasets`. There
/// is none in `getOrCreate` or `wish-list`.
pub fn read_in(name: &str) -> Option<ReadWord> {
    let (outer, own) = name.rsplit_once(['.', '/', ':']).unwrap_or(("", name));
    let words = words(own.trim_start_matches("eth_"));
    let is_doubtful = |word: &String| among(&["and", "or", "then", "saved"], word);
    if change_in(own).is_some()
        || words.iter().any(is_doubtful)
        || crate::redact::words(outer).iter().any(|it| is_verb(it))
    {
        return None;
    }
    let found = |word: &String, may_be_a_noun| Some(ReadWord { word: word.clone(), may_be_a_noun });
    match &words[..] {
        [only] if among(READS_OR_NOUNS, only) => found(only, true),
        [.., last] if among(READS, last) => found(last, false),
        [first, .., last] if among(&["calculate", "compute"], first) && among(READS_OR_NOUNS, last) => {
            found(last, false)
        }
        [first, second, ..] if among(GETTERS, first) => {
            let is_a_call = own.contains(char::is_uppercase) || !outer.is_empty() || first == "get";
            let takes = among(&["lock", "next", "started", "token"], second);
            found(first, false).filter(|_| !takes && (is_a_call || !among_nouns(KEPT, second)))
        }
        _ => None,
    }
}

/// Whether a word on a button says that it only shows something.
pub fn is_read_label(word: &str) -> bool {
    among(READS, word) || among(&["compare", "export", "filter", "find"], word)
}

/// The word that marks noise, and whether it does so even if a gesture caused the request. `names` are the
/// segments of a path, or the name of one call.
pub fn noise_in(names: &[String]) -> Option<(String, bool)> {
    let plain = |name: &String| {
        let words = words(name);
        [words.concat()].into_iter().chain(words.last().cloned()).find(|word| among(NOISE, word))
    };
    let last = names.last()?;
    if let Some(word) = plain(last) {
        return Some((word, true));
    }
    let word = words(last).pop().filter(|word| among_nouns(NOISE_UNASKED, word) || word == "batch")?;
    match names.iter().find_map(plain) {
        Some(outer) => Some((outer, true)),
        None => (word != "batch").then_some((word, false)),
    }
}

/// Creating a session counts as signing in. A name that mentions any other change does not.
pub fn is_sign_in(name: &str) -> bool {
    let words = words(name);
    let is_pair =
        |pair: &[String]| among(&["signin", "login", "logon", "tokenauth", "authtoken"], &pair.concat());
    let is_other =
        |word: &String| (is_change(word) && word != "create") || among(&["edit", "settings"], word);
    (words.iter().any(|word| among(SIGN_INS, word)) || words.windows(2).any(is_pair))
        && !words.iter().any(is_other)
}

/// The segments of a path, decoded, without a script's extension. An id is empty.
pub fn places(path: &str) -> Vec<String> {
    let template = template_path(path);
    let place = |segment: &str| {
        let name = percent_decode_str(segment).decode_utf8_lossy().replace("{id}", "");
        let is_extension = |ending: &str| {
            among(
                &["action", "ashx", "asp", "aspx", "cgi", "do", "html", "json", "jsp", "php", "xml"],
                ending,
            )
        };
        match name.rsplit_once('.') {
            Some((stem, ending)) if is_extension(ending) => stem.to_owned(),
            _ => name,
        }
    };
    template.split('/').filter(|segment| !segment.is_empty()).map(place).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_reads_by_its_first_or_last_word() {
        for name in [
            "count",
            "filter",
            "ListNotes",
            "notes.v1.NoteService/ListItems",
            "refund.list",
            "note.byId",
            "eth_getBalance",
            "GetCommit",
            "search-datasets",
            "query-attachments",
            "menu-quick-search",
            "_mget",
            "topics:get",
            "compute-facets",
        ] {
            assert!(read_in(name).is_some(), "{name}");
        }
        for name in [
            "getOrCreate",
            "fetchAndIncrement",
            "findAndLock",
            "addToList",
            "wish-list",
            "list-item",
            "filters",
            "search-history",
            "saved-search",
            "save_search",
            "read",
            "fetch",
            "getNextId",
            "compute-payroll",
            "delete.list",
            "",
        ] {
            assert!(read_in(name).is_none(), "{name}");
        }
    }

    #[test]
    fn a_verb_is_known_in_a_compound_and_not_in_a_participle() {
        for word in ["untrash", "deletecomment", "bulkdelete", "unsubscribe", "markpatrolled"] {
            assert!(is_verb(word), "{word}");
        }
        for word in ["deleted", "updates", "createdat", "publisher", "trash", "address", "enabled"] {
            assert!(!is_verb(word), "{word}");
        }
    }
}

//! What a name says of a request. It only ever picks a hint, never a verdict.

#[rustfmt::skip]
const CHANGES: &[&str] = &[
    "add", "apply", "approve", "archive", "buy", "cancel", "change", "charge", "checkout", "claim", "clear",
    "close", "commit", "confirm", "create", "deactivate", "delete", "destroy", "disable", "drop", "edit",
    "enable", "execute", "import", "insert", "invite", "lock", "mark", "merge", "move", "new", "pay", "pop",
    "publish", "purge", "put", "refund", "register", "reindex", "remove", "rename", "replace", "reset",
    "revoke", "run", "save", "saved", "send", "set", "settings", "signup", "submit", "subscribe", "transfer",
    "unsubscribe", "update", "upload", "upsert", "write",
];
const GETTERS: &[&str] = &["count", "describe", "fetch", "find", "get", "list", "lookup", "search"];
const READ_PLACES: &[&str] =
    &["autocomplete", "lookup", "markup", "msearch", "preview", "search", "typeahead"];
const NOISE_PLACES: &[&str] =
    &["analytics", "beacon", "heartbeat", "keepalive", "pageview", "ping", "rum", "telemetry", "vitals"];
/// These are noise only below one of the path segments listed above: `/payments/7/collect` is not.
const NOISE_LEAVES: &[&str] = &["batch", "collect", "event", "events", "log", "track"];
const SIGN_INS: &[&str] = &["authenticate", "login", "logon", "session", "sessions", "signin"];

/// `getUser`, `get_user` and `/get/user` all give `get` and `user`.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut after_lower = false;
    for symbol in name.chars() {
        if after_lower && symbol.is_uppercase() {
            spaced.push(' ');
        }
        after_lower = symbol.is_lowercase();
        spaced.push(if symbol.is_alphanumeric() { symbol.to_ascii_lowercase() } else { ' ' });
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}

fn among(list: &[&str], word: &str) -> bool {
    list.contains(&word)
}

pub fn tells_of_change(name: &str) -> bool {
    words(name).iter().any(|word| among(CHANGES, word))
}

/// `getUser`, `users.list` or `eth_getBalance`, and not `getOrCreate` or `fetchAndIncrement`.
pub fn is_getter(call: &str) -> bool {
    let verb = words(call.trim_start_matches("eth_").rsplit(['.', '/', ':']).next().unwrap_or_default());
    verb.first().is_some_and(|word| among(GETTERS, word))
        && !verb.iter().any(|word| among(&["and", "or", "then"], word))
        && !tells_of_change(call)
}

/// Creating a session counts as signing in. A name that mentions any other change does not.
pub fn is_sign_in(name: &str) -> bool {
    let words = words(name);
    let is_pair = |pair: &[String]| among(&["signin", "login", "tokenauth", "authtoken"], &pair.concat());
    (words.iter().any(|word| among(SIGN_INS, word)) || words.windows(2).any(is_pair))
        && !words.iter().any(|word| among(CHANGES, word) && !among(&["create", "new", "submit"], word))
}

/// The segments of a path, last first, as bare words.
fn places(path: &str) -> impl Iterator<Item = String> {
    path.rsplit('/').filter(|segment| !segment.is_empty()).map(|segment| words(segment).concat())
}

pub fn is_read_path(path: &str) -> bool {
    places(path).next().is_some_and(|last| among(READ_PLACES, &last))
}

pub fn is_noise_path(path: &str) -> bool {
    let is_noise = |place: String| among(NOISE_PLACES, &place);
    let mut places = places(path);
    places
        .next()
        .is_some_and(|last| if among(NOISE_LEAVES, &last) { places.any(is_noise) } else { is_noise(last) })
}

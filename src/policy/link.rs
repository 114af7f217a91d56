//! Links that write. An app guards a GET with an anti-forgery token where the GET changes something,
//! but also where it comes from a form that could, such as a list with a search box and bulk actions.

use std::sync::LazyLock;

use aho_corasick::AhoCorasick;

use super::{
    Request,
    signs::{self, is_off, is_saving_button, is_selector, own_words},
    vocabulary::{self, among, is_change, is_verb},
};
use crate::{
    body::names::{is_token_name, squash},
    model::{Action, Channel},
    redact::words,
};

/// Parts of the names of tokens. A GET is looked into only if its URL holds one of these, or a word of
/// [`DESTRUCTIVE`].
const TOKEN_MARKS: &[&str] =
    &["crumb", "csrf", "forgery", "hash", "key", "nonce", "secur", "sesc", "task=", "tok", "xsrf"];
/// Words that raise doubt about a GET with no token.
#[rustfmt::skip]
const DESTRUCTIVE: &[&str] = &[
    "activate", "approve", "cancel", "delete", "destroy", "disable", "enable", "publish", "purge", "remove",
    "revoke", "rollback", "subscribe", "toggle", "trash", "truncate",
];
/// Anti-forgery tokens of links, beside those of forms.
const LINK_TOKENS: &[&str] =
    &["formhash", "linkhash", "mypostkey", "postkey", "requesttoken", "sectok", "securitytoken", "sesc"];
/// With a plain `token`, which may be any kind of key, these words often only open a page.
#[rustfmt::skip]
const INVITATIONS: &[&str] = &[
    "archive", "checkout", "commit", "confirm", "create", "import", "install", "invite", "register", "reset",
    "signup", "subscribe", "upload", "watch",
];
const SEARCH_NAMES: &[&str] = &["filter", "keyword", "keywords", "q", "query", "s", "search", "term"];
#[rustfmt::skip]
const ASSETS: &[&str] = &[
    "avif", "css", "gif", "ico", "jpeg", "jpg", "js", "map", "mjs", "png", "svg", "ttf", "wasm", "webp", "woff",
    "woff2",
];

/// What a GET may be beyond a read.
#[derive(Clone, Debug, PartialEq)]
pub enum Link {
    Plain,
    /// The link has a token or a word that asks for a change, but not enough to count as a write.
    Doubtful(Option<Sign>),
    Writes(Sign),
}

/// A word that asks for a change, and where it stands in the URL.
#[derive(Clone, Debug, PartialEq)]
pub struct Sign {
    pub word: String,
    /// The query parameter whose name or value holds the word. `None` if the path holds it.
    pub name: Option<String>,
}

#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
enum Token {
    /// Named `token` or so, and perhaps a key of another kind.
    Plain,
    AntiForgery,
}

impl Link {
    pub(super) fn of(request: &Request) -> Self {
        let action = &request.action;
        if action.channel != Channel::Http || !matches!(action.method, "GET" | "HEAD") || !is_marked(action) {
            return Self::Plain;
        }
        let places = vocabulary::places(action.path);
        let token = request.query().iter().filter_map(|(name, value)| token(name, value)).max();
        let is_asset = action.path.rsplit_once('.').is_some_and(|(_, ending)| among(ASSETS, ending));
        if is_asset && token != Some(Token::AntiForgery) {
            return Self::Plain;
        }
        let is_search = is_search(request, &places);
        let signs = signs_in(request, &places, is_search);
        let counts = |sign: &&Sign| match token {
            Some(Token::AntiForgery) => true,
            Some(Token::Plain) => {
                sign.name.as_deref().is_some_and(is_selector) || !among(INVITATIONS, &sign.word)
            }
            None => false,
        };
        let is_destructive = |sign: &&Sign| DESTRUCTIVE.iter().any(|word| sign.word.contains(word));
        match (signs.iter().find(counts), signs.iter().find(|sign| token.is_some() || is_destructive(sign))) {
            (Some(sign), _) => Self::Writes(sign.clone()),
            (None, Some(sign)) => Self::Doubtful(Some(sign.clone())),
            (None, None) if token == Some(Token::AntiForgery) && !is_search => Self::Doubtful(None),
            (None, None) => Self::Plain,
        }
    }

    /// Why the link is not a plain read, in words for a person.
    pub fn cause(&self) -> Option<String> {
        match self {
            Self::Plain => None,
            Self::Doubtful(None) => Some("it has an anti-forgery token".into()),
            Self::Doubtful(Some(Sign { word, .. })) => Some(format!("it has the word \"{word}\"")),
            Self::Writes(Sign { word, .. }) => {
                Some(format!("a link with a token and the word \"{word}\" counts as a write"))
            }
        }
    }
}

/// Whether the URL is worth looking into. This runs for every read, so it makes a single pass. An escaped
/// letter counts as a mark, since it could hide one.
fn is_marked(action: &Action) -> bool {
    static MARKS: LazyLock<AhoCorasick> = LazyLock::new(|| {
        let marks = TOKEN_MARKS.iter().chain(DESTRUCTIVE).chain(&["%4", "%5", "%6", "%7"]);
        AhoCorasick::builder().ascii_case_insensitive(true).build(marks).expect("the marks are few and short")
    });
    MARKS.is_match(action.path) || action.query.is_some_and(|query| MARKS.is_match(query))
}

fn token(name: &str, value: &str) -> Option<Token> {
    let name_in_letters = squash(name);
    // Joomla's token is the name.
    let is_a_digest = name.len() == 32 && name.bytes().all(|byte| byte.is_ascii_hexdigit()) && value == "1";
    if is_a_digest {
        Some(Token::AntiForgery)
    } else if value.is_empty() {
        None
    } else if is_token_name(name)
        || among(LINK_TOKENS, &name_in_letters)
        || name_in_letters.ends_with("nonce")
    {
        Some(Token::AntiForgery)
    } else {
        let is_named =
            among(&["crumb", "formsecuritytoken", "hash", "security", "tok", "token"], &name_in_letters)
                || name_in_letters.ends_with("token")
                    && ["action", "form", "link"].iter().any(|it| name_in_letters.starts_with(it));
        is_named.then_some(Token::Plain)
    }
}

fn is_search(request: &Request, places: &[String]) -> bool {
    request.query().iter().any(|(name, _)| among(SEARCH_NAMES, name) || name == "preview")
        || places.last().is_some_and(|last| vocabulary::read_in(last).is_some())
        || signs::selectors(request).iter().any(|selector| vocabulary::read_in(selector.action()).is_some())
}

/// In a search, a word that may be a noun is taken for one: `upload.php?s=…`.
fn signs_in(request: &Request, places: &[String], is_search: bool) -> Vec<Sign> {
    let last = places.iter().rposition(|place| !place.is_empty());
    let in_path = places.iter().enumerate().flat_map(|(at, place)| match vocabulary::change_in(place) {
        Some(word) if is_verb(&word) || (Some(at) == last && !is_search) => Some(Sign { word, name: None }),
        _ => None,
    });
    let in_pair = |(name, value): &(String, String)| {
        let (all, own) = (words(name), own_words(name));
        let word = if is_selector(name) {
            value.rsplit('/').find_map(vocabulary::change_in)
        } else if is_off(value) || token(name, value).is_some() {
            None
        } else if all.concat() == "bulkedit" {
            Some("bulk edit".to_owned())
        } else if is_saving_button((name, value)) {
            own.first().cloned()
        } else {
            let is_sign = |word: &&String| is_verb(word) || (own.len() == 1 && !is_search && is_change(word));
            [own.first(), own.last()].into_iter().flatten().find(is_sign).cloned()
        };
        word.map(|word| Sign { word, name: Some(name.clone()) })
    };
    request.query().iter().filter_map(in_pair).chain(in_path).collect()
}

//! What a request asks of a GraphQL server, wherever in the request it says so.

use std::collections::{HashMap, HashSet};

use apollo_parser::{
    Lexer, Parser, TokenKind,
    cst::{Definition, Selection, SelectionSet},
};
use aws_lc_rs::digest::{SHA256, digest};
use serde_json::{Map, Value};

use crate::body::strict::{Fields, SealedBody, fold, json};

const DEEPEST: usize = 200;
/// Keys by which a server runs a stored document, whatever text comes beside them.
const STORED: [&str; 7] =
    ["doc_id", "documentid", "operationid", "query_hash", "query_id", "queryid", "sha256hash"];

#[derive(Debug, PartialEq)]
pub enum Reading {
    /// It is not GraphQL.
    Absent,
    /// It may be, and can't be read for certain.
    Unclear {
        may_mutate: bool,
    },
    /// It names a document by its hash alone, and is otherwise a read.
    HashOnly(Vec<String>),
    Clear(Calls),
}

#[derive(Debug, Default, PartialEq)]
pub struct Calls {
    /// The root fields of every operation, whichever of them is chosen. Aliases count each.
    pub roots: Vec<String>,
    /// Every operation is a query or a subscription.
    pub is_read: bool,
    /// The string literals, among which a sign-in's secret may be.
    pub literals: Vec<String>,
    /// The hashes of the persisted queries whose text came too.
    pub hashes: Vec<String>,
}

/// What is known so far of one request.
#[derive(Default)]
struct Reader {
    calls: Calls,
    documents: usize,
    mutates: bool,
    bare_hashes: Vec<String>,
    /// Beside a document, an `id` may name a stored one that the server runs instead.
    has_id: bool,
    is_unclear: bool,
}

/// `body` is `None` if there is none, and `Some(None)` if it could not be read whole.
pub fn read(query: &Fields, body: Option<Option<&SealedBody>>) -> Reading {
    let mut reader = Reader::default();
    reader.pairs(query);
    match body.map(|body| (body, body.and_then(SealedBody::json), body.and_then(SealedBody::fields))) {
        None => {}
        Some((_, Some(json), _)) => reader.batch(json),
        Some((_, None, Some(fields))) => reader.pairs(fields),
        Some((body, None, None)) => {
            reader.is_unclear = true;
            reader.mutates |=
                body.is_some_and(|body| memchr::memmem::find(body.bytes(), b"mutation").is_some());
        }
    }
    reader.is_unclear |= reader.has_id && reader.documents > 0;
    match reader {
        Reader { is_unclear: true, mutates, .. } => Reading::Unclear { may_mutate: mutates },
        Reader { bare_hashes, mutates, .. } if !bare_hashes.is_empty() => {
            if mutates {
                Reading::Unclear { may_mutate: true }
            } else {
                Reading::HashOnly(bare_hashes)
            }
        }
        Reader { documents: 0, .. } => Reading::Absent,
        Reader { calls, mutates, .. } => Reading::Clear(Calls { is_read: !mutates, ..calls }),
    }
}

impl Reader {
    /// A query string, a form, or the parts of an upload.
    fn pairs(&mut self, fields: &Fields) {
        let mut entry = Map::new();
        for (name, text) in fields {
            let name = fold(name.trim());
            let value = match &*name {
                "operations" | "extensions" => {
                    json::parse(text.as_bytes()).unwrap_or_else(|| text.as_str().into())
                }
                _ => text.as_str().into(),
            };
            match name.split('[').next().unwrap_or_default() {
                "operations" if !value.is_string() => self.batch(&value),
                // Servers differ on which of two they take, and on what a list of them is.
                key @ ("query" | "extensions") if entry.contains_key(key) || key != name => {
                    self.is_unclear = true;
                    self.document(text);
                }
                _ => drop(entry.insert(name.into_owned(), value)),
            }
        }
        self.entry(&entry);
    }

    fn batch(&mut self, json: &Value) {
        let entries = json.as_array().map_or(std::slice::from_ref(json), Vec::as_slice);
        let known = entries.iter().filter_map(Value::as_object).filter(|entry| self.entry(entry)).count();
        self.is_unclear |= json.is_array() && known != entries.len() && (known > 0 || self.documents > 0);
    }

    /// Whether it is an operation at all.
    fn entry(&mut self, entry: &Map<String, Value>) -> bool {
        let get = |wanted: &str| {
            entry.iter().find(|(key, value)| fold(key) == wanted && !value.is_null()).map(|(_, value)| value)
        };
        let persisted = get("extensions").and_then(|extensions| extensions.get("persistedQuery"));
        let hash = persisted.and_then(|persisted| persisted["sha256Hash"].as_str());
        let is_stored = STORED.iter().any(|key| get(key).is_some()) || persisted.is_some() != hash.is_some();
        self.is_unclear |= is_stored;
        self.has_id |= get("id").is_some();
        match (get("query").filter(|text| *text != ""), hash) {
            (Some(Value::String(text)), hash) => {
                // A server that trusts the hash would run another document than the one read here.
                self.is_unclear |=
                    hash.is_some_and(|hash| hash != hex::encode(digest(&SHA256, text.as_bytes())));
                self.is_unclear |= get("extensions").is_some_and(|extensions| !extensions.is_object());
                self.calls.hashes.extend(hash.map(str::to_owned));
                self.document(text);
            }
            (Some(_), _) => self.is_unclear = true,
            (None, Some(hash)) => self.bare_hashes.push(hash.chars().take(64).collect()),
            (None, None) => return is_stored,
        }
        true
    }

    fn document(&mut self, text: &str) {
        self.documents += 1;
        let tree = Parser::new(text).recursion_limit(DEEPEST).parse();
        // The parser recovers from errors, and a server might recover differently. Servers also
        // differ on which characters end a comment.
        let is_odd = |symbol: char| {
            (symbol.is_control() && !symbol.is_ascii_whitespace())
                || matches!(symbol, '\u{c}' | '\u{2028}' | '\u{2029}')
        };
        let has_odd_comment = || {
            Lexer::new(text)
                .flatten()
                .any(|token| token.kind() == TokenKind::Comment && token.data().contains(is_odd))
        };
        if tree.errors().next().is_some() || (text.contains(is_odd) && has_odd_comment()) {
            self.is_unclear = true;
            self.mutates |= text.contains("mutation") && text.contains('{');
            return;
        }
        let (mut selections, mut fragments) = (Vec::new(), HashMap::new());
        for definition in tree.document().definitions() {
            match definition {
                Definition::OperationDefinition(operation) => {
                    self.mutates |=
                        operation.operation_type().is_some_and(|kind| kind.mutation_token().is_some());
                    selections.extend(operation.selection_set());
                }
                Definition::FragmentDefinition(fragment) => {
                    let name = fragment
                        .fragment_name()
                        .and_then(|name| name.name())
                        .map(|name| name.text().to_string());
                    self.is_unclear |= fragments.insert(name, fragment.selection_set()).is_some();
                }
                _ => self.is_unclear = true,
            }
        }
        self.is_unclear |= selections.is_empty();
        self.roots(selections, &fragments);
        let strings = Lexer::new(text).flatten().filter(|token| token.kind() == TokenKind::StringValue);
        self.calls.literals.extend(strings.filter_map(|token| serde_json::from_str(token.data()).ok()));
    }

    fn roots(
        &mut self,
        mut pending: Vec<SelectionSet>,
        fragments: &HashMap<Option<String>, Option<SelectionSet>>,
    ) {
        let mut spread = HashSet::new();
        while let Some(set) = pending.pop() {
            for selection in set.selections() {
                match selection {
                    Selection::Field(field) => {
                        self.calls.roots.extend(
                            field
                                .name()
                                .map(|name| name.text().to_string())
                                .filter(|name| name != "__typename"),
                        );
                    }
                    Selection::InlineFragment(fragment) => pending.extend(fragment.selection_set()),
                    Selection::FragmentSpread(fragment) => {
                        let name = fragment
                            .fragment_name()
                            .and_then(|name| name.name())
                            .map(|name| name.text().to_string());
                        match fragments.get(&name) {
                            Some(set) if spread.insert(name) => pending.extend(set.clone()),
                            Some(_) => {}
                            None => self.is_unclear = true,
                        }
                    }
                }
            }
        }
    }
}

//! Finds what a request asks of a GraphQL server, wherever in the request it says so.

use std::collections::{HashMap, HashSet};

use apollo_parser::{
    Lexer, Parser, TokenKind,
    cst::{Definition, FragmentName, Selection, SelectionSet},
};
use aws_lc_rs::digest::{SHA256, digest};
use serde_json::{Map, Value};

use super::{Graphql, MAX_NESTING, descriptions::without_descriptions, json_or_text};
use crate::{
    body::strict::{Fields, SealedBody, fold},
    protocol::{Calls, Effect, Protocol, Reading, Request, invent::each},
};

/// Keys by which a server runs a stored document, whatever text comes beside them.
const STORED: [&str; 7] =
    ["doc_id", "documentid", "operationid", "query_hash", "query_id", "queryid", "sha256hash"];

pub fn read(request: &Request) -> Reading {
    let own_name = Graphql.about().name;
    // The server may find a payload in a message that is not understood here, and run that.
    if request.message_in(own_name).is_some_and(|message| !message.is_understood) {
        return Reading::Unclear { may_write: true };
    }
    let mut reader = Reader::default();
    // The handshake's query is no part of a message.
    if request.message.is_none() {
        reader.pairs(request.query());
    }
    if request.action.has_body {
        reader.body(request.body);
    }
    // On a socket of another protocol, a query may be a mere argument of a call that writes.
    reader.is_unclear |= reader.documents > 0
        && !reader.mutates
        && request.message.and_then(|message| message.protocol).is_some_and(|id| id.about().name != own_name);
    reader.finish()
}

/// What is known so far of one request.
#[derive(Default)]
struct Reader {
    /// The root fields of every operation, whichever of them is chosen.
    roots: Vec<String>,
    literals: Vec<String>,
    hashes: Vec<String>,
    documents: usize,
    mutates: bool,
    bare_hashes: Vec<String>,
    /// Whether a key may name another document, which the server runs in place of the one read here.
    names_another: bool,
    is_unclear: bool,
}

impl Reader {
    /// `None` stands for a body that could not be read whole.
    fn body(&mut self, body: Option<&SealedBody>) {
        match (body.and_then(SealedBody::json), body.and_then(SealedBody::fields)) {
            (Some(json), _) => self.batch(json),
            (None, Some(fields)) => self.pairs(fields),
            (None, None) => {
                self.is_unclear = true;
                self.mutates |=
                    body.is_some_and(|body| memchr::memmem::find(body.bytes(), b"mutation").is_some());
            }
        }
        // A server may take a file's content for the field, where the gate sees only the file's name.
        let is_key =
            |name: &String| matches!(key_of(&fold(name.trim())), "operations" | "query" | "extensions");
        if body.is_some_and(|body| body.files().iter().any(is_key)) {
            (self.is_unclear, self.mutates) = (true, true);
        }
    }

    fn finish(self) -> Reading {
        let Self { roots, literals, hashes, documents, mutates, bare_hashes, names_another, is_unclear } =
            self;
        if is_unclear || (names_another && documents > 0) || (mutates && !bare_hashes.is_empty()) {
            Reading::Unclear { may_write: mutates }
        } else if !bare_hashes.is_empty() {
            Reading::HashOnly(bare_hashes)
        } else if documents == 0 {
            Reading::Absent
        } else {
            Reading::Clear(Calls {
                literals,
                hashes,
                ..Calls::new(roots, if mutates { Effect::Write } else { Effect::Read })
            })
        }
    }

    /// Reads a query string, a form, or the parts of an upload.
    fn pairs(&mut self, fields: &Fields) {
        let mut entry = Map::new();
        for (name, text) in fields {
            let name = fold(name.trim());
            let value = match &*name {
                "operations" | "extensions" => json_or_text(text),
                _ => text.as_str().into(),
            };
            match key_of(&name) {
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
        let entries = each(json);
        let known = entries.iter().filter_map(Value::as_object).filter(|entry| self.entry(entry)).count();
        self.is_unclear |= json.is_array() && known != entries.len() && (known > 0 || self.documents > 0);
    }

    /// Reads one entry of a batch, and returns whether it is an operation at all.
    fn entry(&mut self, entry: &Map<String, Value>) -> bool {
        let get = |wanted: &str| {
            entry.iter().find(|(key, value)| fold(key) == wanted && !value.is_null()).map(|(_, value)| value)
        };
        let persisted = get("extensions").and_then(|extensions| extensions.get("persistedQuery"));
        let hash = persisted.and_then(|persisted| persisted["sha256Hash"].as_str());
        let is_stored = STORED.iter().any(|key| get(key).is_some()) || persisted.is_some() != hash.is_some();
        self.is_unclear |= is_stored;
        // Beside a document, `operations` that were not read as a batch may be what the server runs.
        self.names_another |= entry.keys().any(|key| key_of(&fold(key)) == "operations");
        let (mut id, mut is_operation) = (get("id"), true);
        match (get("query").filter(|text| *text != ""), hash) {
            (Some(Value::String(text)), hash) => {
                // A server that trusts the hash would run another document than the one read here.
                self.is_unclear |= hash.is_some_and(|hash| hash != sha256(text));
                self.is_unclear |= get("extensions").is_some_and(|extensions| !extensions.is_object());
                self.hashes.extend(hash.map(str::to_owned));
                // Relay's clients send an `id` that names this very text: by its operation, or by its hash.
                let operations = self.document(text);
                id.take_if(|id| operations.iter().any(|name| *id == name) || **id == sha256(text));
            }
            (Some(_), _) => self.is_unclear = true,
            (None, Some(hash)) => self.bare_hashes.push(hash.chars().take(64).collect()),
            (None, None) => is_operation = is_stored,
        }
        self.names_another |= id.is_some();
        is_operation
    }

    /// Reads one GraphQL document, and returns the names of its operations.
    fn document(&mut self, text: &str) -> Vec<String> {
        self.documents += 1;
        let bare = without_descriptions(text);
        let tree = Parser::new(&bare).recursion_limit(MAX_NESTING).parse();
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
            return Vec::new();
        }
        let (mut names, mut selections, mut fragments) = (Vec::new(), Vec::new(), HashMap::new());
        for definition in tree.document().definitions() {
            match definition {
                Definition::OperationDefinition(operation) => {
                    self.mutates |=
                        operation.operation_type().is_some_and(|kind| kind.mutation_token().is_some());
                    names.extend(operation.name().map(|name| name.text().to_string()));
                    selections.extend(operation.selection_set());
                }
                Definition::FragmentDefinition(fragment) => {
                    let name = text_of(fragment.fragment_name());
                    self.is_unclear |= fragments.insert(name, fragment.selection_set()).is_some();
                }
                _ => self.is_unclear = true,
            }
        }
        self.is_unclear |= selections.is_empty();
        self.roots(selections, &fragments);
        let strings = Lexer::new(&bare).flatten().filter(|token| token.kind() == TokenKind::StringValue);
        self.literals.extend(strings.filter_map(|token| serde_json::from_str(token.data()).ok()));
        names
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
                        self.roots.extend(
                            field
                                .name()
                                .map(|name| name.text().to_string())
                                .filter(|name| name != "__typename"),
                        );
                    }
                    Selection::InlineFragment(fragment) => pending.extend(fragment.selection_set()),
                    Selection::FragmentSpread(fragment) => {
                        let name = text_of(fragment.fragment_name());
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

fn text_of(name: Option<FragmentName>) -> Option<String> {
    Some(name?.name()?.text().to_string())
}

fn sha256(text: &str) -> String {
    hex::encode(digest(&SHA256, text.as_bytes()))
}

/// A name without its index: `query` for `query[0]`.
fn key_of(name: &str) -> &str {
    name.split('[').next().unwrap_or_default()
}

//! What a request asks of a GraphQL server, wherever in the request it says so.

mod selection;

use std::{
    borrow::Cow,
    collections::{HashMap, HashSet},
};

use apollo_parser::{
    Lexer, Parser, TokenKind,
    cst::{Definition, Selection, SelectionSet},
};
use aws_lc_rs::digest::{SHA256, digest};
use serde::Deserialize;
use serde_json::{Map, Value, json, value::RawValue};

use super::{
    About, CallKey, Calls, Effect, Frame, Invent, Protocol, Reading, Refusal, Request, Success,
    invent::{by_key, each, like},
};
use crate::body::strict::{Fields, SealedBody, fold, json};

const DEEPEST: usize = 200;
/// Keys by which a server runs a stored document, whatever text comes beside them.
const STORED: [&str; 7] =
    ["doc_id", "documentid", "operationid", "query_hash", "query_id", "queryid", "sha256hash"];

pub struct Graphql;

impl Protocol for Graphql {
    fn about(&self) -> &'static About {
        &About {
            name: "graphql",
            socket_name: Some("graphql-ws"),
            key: CallKey::Graphql,
            is_assumed: true,
            tells_effects: true,
            needs_names: false,
        }
    }

    fn read(&self, request: &Request) -> Reading {
        // The server may find a payload in a message that is not understood here, and run that.
        if request.message_in(self.about().name).is_some_and(|message| !message.is_understood) {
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
            && request
                .message
                .and_then(|message| message.protocol)
                .is_some_and(|id| id.about().name != self.about().name);
        reader.finish()
    }

    fn may_be_in_query(&self, request: &Request) -> bool {
        request.query_mentions(&["query", "extensions", "operation", "doc", "hash"])
    }

    fn recognises_head(&self, request: &Request) -> bool {
        request.offers_subprotocol(|name| matches!(name, "graphql-ws" | "graphql-transport-ws"))
    }

    fn frame<'a>(&self, text: &'a str) -> Option<Frame<'a>> {
        let SocketMessage { kind, payload, .. } = SocketMessage::parse(text)?;
        match kind.as_str() {
            "ping" | "pong" => Some(Frame::Heartbeat),
            "connection_init" | "connection_terminate" | "complete" | "stop" => Some(Frame::Control),
            "subscribe" | "start" => {
                let payload = payload?;
                let payload = app_sync_operation(payload).map_or(Cow::Borrowed(payload.get()), Cow::Owned);
                Some(Frame::Call { payload, header: None })
            }
            _ => None,
        }
    }

    fn reframe(&self, payload: &str) -> Option<String> {
        let is_payload = json::parse(payload.as_bytes())?.get("type").is_none();
        is_payload.then(|| format!(r#"{{"type":"subscribe","payload":{payload}}}"#))
    }

    fn refusal(&self, message: &str, Refusal { sentence, code, .. }: &Refusal) -> Option<Vec<String>> {
        let SocketMessage { kind, id, payload } = SocketMessage::parse(message)?;
        let error = json!({"message": sentence, "extensions": {"code": code}});
        let payload = match kind.as_str() {
            "start" if payload.and_then(app_sync_operation).is_some() => json!({"errors": [error]}),
            "start" => error,
            "subscribe" => json!([error]),
            _ => return None,
        };
        Some(vec![json!({"id": id, "type": "error", "payload": payload}).to_string()])
    }

    fn success(&self, request: &Request, invent: &mut dyn Invent) -> Option<Success> {
        self.read(request).calls()?;
        let in_pairs = |pairs: &Fields| {
            let decoded =
                |text: &String| json::parse(text.as_bytes()).unwrap_or_else(|| text.as_str().into());
            let mut entry: Value = pairs.iter().map(|(name, text)| (name, decoded(text))).collect();
            entry.get_mut("operations").map(Value::take).unwrap_or(entry)
        };
        let pairs = request.fields().filter(|_| request.action.has_body).unwrap_or(request.query());
        let asked = request.json().cloned().unwrap_or_else(|| in_pairs(pairs));
        let answers = each(&asked).iter().map(|entry| selection::answer(entry, invent));
        Some(Success::json(&like(&asked, answers.collect::<Option<_>>()?)?))
    }

    fn acknowledge(&self, message: &str, invent: &mut dyn Invent) -> Option<Vec<String>> {
        let SocketMessage { kind, id, payload } = SocketMessage::parse(message)?;
        let payload = selection::answer(&serde_json::from_str(payload?.get()).ok()?, invent)?;
        let data =
            json!({"id": id, "type": if kind == "start" { "data" } else { "next" }, "payload": payload});
        Some(vec![data.to_string(), json!({"id": id, "type": "complete"}).to_string()])
    }

    fn replies(&self, reply: &str) -> Vec<(String, Value)> {
        let result = |(id, mut reply): (String, Value)| match reply["type"].as_str()? {
            "next" | "data" => Some((id, reply["payload"].take())),
            "error" => Some((id, json!({"errors": reply["payload"]}))),
            _ => None,
        };
        by_key(reply, "id").into_iter().filter_map(result).collect()
    }

    /// Apollo's clients send the document's text at these words, with no other key beside them.
    fn request_for_text(&self) -> Option<Value> {
        Some(
            json!({"errors": [{"message": "PersistedQueryNotFound", "extensions": {"code": "PERSISTED_QUERY_NOT_FOUND"}}]}),
        )
    }
}

/// A message of `graphql-transport-ws`, or of the older `graphql-ws`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SocketMessage<'a> {
    #[serde(rename = "type")]
    kind: String,
    #[serde(default)]
    id: Value,
    #[serde(borrow)]
    payload: Option<&'a RawValue>,
}

impl<'a> SocketMessage<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        json::parse(text.as_bytes()).filter(Value::is_object)?;
        serde_json::from_str(text).ok()
    }
}

/// AWS AppSync sends the operation as a string of JSON, beside the client's credential.
fn app_sync_operation(payload: &RawValue) -> Option<String> {
    let payload = json::parse(payload.get().as_bytes())?;
    let is_all =
        payload.as_object()?.len() == 2 && payload["extensions"].as_object()?.keys().eq(["authorization"]);
    payload["data"].as_str().filter(|_| is_all).map(str::to_owned)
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

    /// Returns the names of its operations.
    fn document(&mut self, text: &str) -> Vec<String> {
        self.documents += 1;
        let bare = without_descriptions(text);
        let tree = Parser::new(&bare).recursion_limit(DEEPEST).parse();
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

/// An operation, a fragment or a variable may follow a string that describes it, which the parser
/// does not know yet. Each such string becomes a space.
fn without_descriptions(text: &str) -> Cow<'_, str> {
    use TokenKind::*;
    if !text.contains('"') {
        return text.into();
    }
    let mut tokens = Lexer::new(text)
        .map_while(Result::ok)
        .filter(|token| !matches!(token.kind(), Whitespace | Comment | Comma))
        .peekable();
    let (mut bare, mut copied, mut depth, mut previous) = (String::new(), 0, 0_usize, RCurly);
    while let Some(token) = tokens.next() {
        let next = tokens.peek().map_or("", |next| next.data());
        let describes = match depth {
            0 => previous == RCurly && matches!(next, "query" | "mutation" | "subscription" | "fragment"),
            1 => next == "$" && !matches!(previous, Eq | Colon),
            _ => false,
        };
        match token.kind() {
            LCurly | LParen | LBracket => depth += 1,
            RCurly | RParen | RBracket => depth = depth.saturating_sub(1),
            StringValue if describes => {
                let Some(before) = text.get(copied..token.index()) else { return text.into() };
                bare.extend([before, " "]);
                copied = token.index() + token.data().len();
            }
            _ => {}
        }
        previous = token.kind();
    }
    text.get(copied..).map_or(text.into(), |rest| (bare + rest).into())
}

fn sha256(text: &str) -> String {
    hex::encode(digest(&SHA256, text.as_bytes()))
}

/// `query` for `query[0]` too.
fn key_of(name: &str) -> &str {
    name.split('[').next().unwrap_or_default()
}

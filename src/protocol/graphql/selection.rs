//! Fills in an operation's selection set. The gate has no schema, so it goes by names and arguments.

use std::collections::HashMap;

use apollo_parser::{
    Parser,
    cst::{self, CstNode, Definition, Selection, SelectionSet},
};
use serde_json::{Map, Value, json};

use super::{MAX_NESTING, descriptions::without_descriptions};
use crate::protocol::{Invent, invent::noun};

/// Fragments can make a short document select without end.
const MAX_SELECTIONS: usize = 10_000;
const MAX_DEPTH: usize = 32;
const ENTRY_KEYS: [&str; 5] = ["query", "variables", "operationName", "extensions", "id"];

/// The answer to one entry of a request. `None` for a subscription, and for an entry that only carries a
/// document as data.
pub fn answer(entry: &Value, invent: &mut dyn Invent) -> Option<Value> {
    let text = without_descriptions(entry["query"].as_str()?);
    let tree = Parser::new(&text).recursion_limit(MAX_NESTING).parse();
    let (mut operations, mut fragments) = (Vec::new(), HashMap::new());
    for definition in tree.document().definitions() {
        match definition {
            Definition::OperationDefinition(operation) => operations.push(operation),
            Definition::FragmentDefinition(it) => {
                drop(fragments.insert(name(it.fragment_name()?.name()), it))
            }
            _ => {}
        }
    }
    let chosen =
        operations.iter().find(|it| entry["operationName"] == name(it.name())).or(operations.first())?;
    let kind = chosen.operation_type();
    let mutates = kind.as_ref().is_some_and(|kind| kind.mutation_token().is_some());
    let is_bare = entry.as_object()?.keys().all(|key| ENTRY_KEYS.contains(&key.as_str()));
    if kind.is_some_and(|kind| kind.subscription_token().is_some()) || !(mutates || is_bare) {
        return None;
    }
    invent.prefer_text_ids();
    let mut filler = Filler { variables: &entry["variables"], fragments, invent, left: MAX_SELECTIONS };
    let mut data = Map::new();
    for field in filler.fields(&[chosen.selection_set()?]).0 {
        let value = match &*field.name {
            "__typename" => if mutates { "Mutation" } else { "Query" }.into(),
            _ => filler.root(&field),
        };
        data.insert(field.key, value);
    }
    Some(json!({"data": data}))
}

struct Filler<'a> {
    variables: &'a Value,
    fragments: HashMap<String, cst::FragmentDefinition>,
    invent: &'a mut dyn Invent,
    left: usize,
}

/// All the selections of one key of an answer.
struct Field {
    key: String,
    name: String,
    arguments: Option<cst::Arguments>,
    sets: Vec<SelectionSet>,
}

impl Filler<'_> {
    fn root(&mut self, field: &Field) -> Value {
        let arguments = field.arguments.iter().flat_map(cst::Arguments::arguments);
        let arguments = arguments.map(|it| (name(it.name()), self.value(it.value()))).collect();
        let result = self.invent.result(&field.name, &arguments);
        match &result {
            _ if field.sets.is_empty() => true.into(),
            Value::Null if is_plural(&field.name) => json!([]),
            Value::Null => result,
            _ => self.object(&field.sets, &noun(&field.name), &result, 0),
        }
    }

    /// Fills in the selections on one object. `known` holds the fields that have been written to it.
    fn object(&mut self, sets: &[SelectionSet], noun: &str, known: &Value, depth: usize) -> Value {
        if let Some(items) = known.as_array() {
            let noun = noun.strip_suffix('s').unwrap_or(noun);
            return items.iter().map(|item| self.object(sets, noun, item, depth + 1)).collect();
        }
        let (fields, type_name) = self.fields(sets);
        // A payload has no id of its own, and wraps the thing.
        let is_a_payload = depth == 0 && !fields.iter().any(|field| field.name == "id");
        let mut object = Map::new();
        for Field { key, name, sets, .. } in fields.into_iter().filter(|_| depth < MAX_DEPTH) {
            let (own, lower) = (known.get(&name).filter(|own| !own.is_null()), name.to_lowercase());
            let value = match own {
                Some(own) if sets.is_empty() => own.clone(),
                Some(own) if own.is_object() || own.is_array() => self.object(&sets, &name, own, depth + 1),
                _ if name == "__typename" => {
                    let own = noun.chars().take(1).flat_map(char::to_uppercase).chain(noun.chars().skip(1));
                    let guess = own.chain(if is_a_payload { "Payload" } else { "" }.chars()).collect();
                    type_name.clone().unwrap_or(guess).into()
                }
                _ if name == "id" => self.invent.id(noun),
                _ if lower.ends_with("errors") => json!([]),
                _ if lower.ends_with("error") => Value::Null,
                _ if sets.is_empty() && matches!(&*lower, "ok" | "success" | "successful") => true.into(),
                _ if sets.is_empty()
                    && is_a_payload
                    && name.ends_with("Id")
                    && name != "clientMutationId" =>
                {
                    known["id"].clone()
                }
                _ if sets.is_empty() => Value::Null,
                _ if is_plural(&name) && !self.is_a_connection(&sets) => json!([]),
                _ => {
                    let ids = [own, known.get(format!("{name}Id")), known.get(format!("{name}_id"))];
                    let thing = match ids.into_iter().flatten().next() {
                        Some(id) => self.invent.recall(id).unwrap_or_else(|| json!({"id": id})),
                        None if is_a_payload => known.clone(),
                        None => json!({}),
                    };
                    self.object(&sets, &name, &thing, depth + 1)
                }
            };
            object.insert(key, value);
        }
        object.into()
    }

    fn is_a_connection(&mut self, sets: &[SelectionSet]) -> bool {
        self.fields(sets).0.iter().any(|field| matches!(&*field.name, "edges" | "nodes" | "pageInfo"))
    }

    /// The selected fields, and the type that the first fragment is on. Fragments on error types are left
    /// out.
    fn fields(&mut self, sets: &[SelectionSet]) -> (Vec<Field>, Option<String>) {
        let (mut fields, mut type_name) = (Vec::<Field>::new(), None);
        let mut pending: Vec<_> = sets.iter().rev().map(SelectionSet::selections).collect();
        while let Some(selections) = pending.last_mut().filter(|_| self.left > 0) {
            self.left -= 1;
            let (condition, set) = match selections.next() {
                None => {
                    pending.pop();
                    continue;
                }
                Some(Selection::Field(it)) => {
                    let key = name(it.alias().and_then(|alias| alias.name()).or(it.name()));
                    match fields.iter_mut().find(|field| field.key == key) {
                        Some(same) => same.sets.extend(it.selection_set()),
                        None => fields.push(Field {
                            key,
                            name: name(it.name()),
                            arguments: it.arguments(),
                            sets: Vec::from_iter(it.selection_set()),
                        }),
                    }
                    continue;
                }
                Some(Selection::InlineFragment(it)) => (it.type_condition(), it.selection_set()),
                Some(Selection::FragmentSpread(it)) => {
                    let fragment = self.fragments.get(&name(it.fragment_name().and_then(|it| it.name())));
                    fragment.map_or((None, None), |it| (it.type_condition(), it.selection_set()))
                }
            };
            let on = condition.map(|it| name(it.named_type().and_then(|named| named.name())));
            if !on.as_ref().is_some_and(|on| on.contains("Error") || on.contains("Failure")) {
                type_name = type_name.or(on);
                pending.extend(set.map(|set| set.selections()));
            }
        }
        (fields, type_name)
    }

    fn value(&self, value: Option<cst::Value>) -> Value {
        match value {
            Some(cst::Value::Variable(it)) => self.variables[name(it.name())].clone(),
            Some(cst::Value::ListValue(list)) => list.values().map(|it| self.value(Some(it))).collect(),
            Some(cst::Value::ObjectValue(object)) => {
                object.object_fields().map(|it| (name(it.name()), self.value(it.value()))).collect()
            }
            Some(other) => {
                let text = other.source_string();
                let text = text.trim_matches(|symbol: char| symbol.is_whitespace() || symbol == ',');
                serde_json::from_str(text).unwrap_or_else(|_| text.trim_matches('"').into())
            }
            None => Value::Null,
        }
    }
}

fn name(name: Option<cst::Name>) -> String {
    name.and_then(|name| name.ident_token()).map(|token| token.text().to_owned()).unwrap_or_default()
}

fn is_plural(name: &str) -> bool {
    name == "children" || (name.ends_with('s') && !name.ends_with("ss") && !name.ends_with("us"))
}

//! What has been written, as the site might hold it.

use std::collections::HashMap;

use serde_json::{Map, Value};

/// Once the records hold this many bytes, a further one is kept without its fields.
const MAX_BYTES: usize = 8 << 20;
const MAX_RECORDS: usize = 20_000;

/// Each record is kept under its made-up id or, if the site already has the thing, under its route.
#[derive(Default)]
pub(super) struct Records {
    by_key: HashMap<String, Record>,
    bytes: usize,
}

#[derive(Default)]
pub(super) struct Record {
    pub noun: String,
    /// As text, which takes a fraction of the memory of parsed JSON. `None` once it is deleted.
    json: Option<String>,
    /// Whether a write has done something to it that the gate can't reproduce.
    pub is_inexact: bool,
    /// The keys of the records that refer to it, in order.
    children: Vec<String>,
}

impl Records {
    pub fn get(&self, key: &str) -> Option<&Record> {
        self.by_key.get(key)
    }

    /// Stores a record, or deletes it if `object` is `None`. `parents` are the made-up ids that it refers to.
    pub fn put(&mut self, key: &str, noun: &str, object: Option<&Map<String, Value>>, parents: &[String]) {
        let is_new = !self.by_key.contains_key(key);
        if is_new && (self.by_key.len() >= MAX_RECORDS || key.len() + noun.len() > 512) {
            return;
        }
        for parent in parents.iter().take(8).filter(|parent| is_new && *parent != key) {
            self.by_key.get_mut(parent).into_iter().for_each(|parent| parent.children.push(key.into()));
        }
        let record = self
            .by_key
            .entry(key.into())
            .or_insert_with(|| Record { noun: noun.into(), ..Record::default() });
        self.bytes -= record.json.as_ref().map_or(0, String::len);
        record.json = object.and_then(|object| serde_json::to_string(object).ok());
        if let Some(json) = record.json.as_mut().filter(|json| self.bytes + json.len() > MAX_BYTES) {
            (*json, record.is_inexact) = ("{}".into(), true);
        }
        self.bytes += record.json.as_ref().map_or(0, String::len);
    }

    pub fn mark_inexact(&mut self, key: &str) {
        self.by_key.get_mut(key).into_iter().for_each(|record| record.is_inexact = true);
    }

    pub fn children<'a>(&'a self, record: &'a Record) -> impl Iterator<Item = &'a Record> {
        record.children.iter().filter_map(|key| self.by_key.get(key))
    }

    /// A record with a list of each kind of thing that refers to it.
    pub fn with_children(&self, key: &str) -> Option<Map<String, Value>> {
        let record = self.get(key)?;
        let mut object = record.object()?;
        for child in self.children(record) {
            let is_its_list = |(key, value): &(&String, &Value)| {
                value.is_array() && super::names::noun_in(key) == child.noun
            };
            let name =
                object.iter().find(is_its_list).map_or(format!("{}s", child.noun), |(key, _)| key.clone());
            if let Value::Array(list) = object.entry(name).or_insert(Value::Array(Vec::new())) {
                list.extend(child.object().map(Value::Object));
            }
        }
        Some(object)
    }
}

impl Record {
    pub fn object(&self) -> Option<Map<String, Value>> {
        serde_json::from_str(self.json.as_ref()?).ok()
    }
}

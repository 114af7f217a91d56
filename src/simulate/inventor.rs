//! Makes up the content of one answer, and keeps the records in step with it.

use serde_json::{Map, Value};

use super::{
    Simulation, Site,
    names::{self, Effect},
    sample::{self, Sample, Shape},
    template,
};
use crate::{
    model::{Kind, Write},
    protocol::Invent,
};

pub(super) type Object = Map<String, Value>;

const MAX_SAMPLES: usize = 256;
/// Keys that number the states of a document. A site answers a save with the next value.
const VERSIONS: [&str; 6] = ["rev", "_rev", "revision", "lock_version", "lockVersion", "version"];
/// Keys that hold all the arguments of a call.
const WRAPPERS: [&str; 5] = ["input", "data", "params", "object", "values"];

pub(super) struct Inventor<'a> {
    pub simulation: &'a Simulation,
    pub site: &'a dyn Site,
    /// `None` for a read.
    write: Option<&'a Write>,
    /// What a rule gives as the result of each call.
    pub result: Option<&'a Value>,
    prefers_text: bool,
    /// The ids made up for this answer. It becomes `None` if one was needed and none was left.
    issued: Option<Vec<Value>>,
    /// False once a read has asked for what was not written.
    pub knows_all: bool,
}

impl<'a> Inventor<'a> {
    pub fn for_read(simulation: &'a Simulation, site: &'a dyn Site) -> Self {
        let issued = Some(Vec::new());
        Self { simulation, site, write: None, result: None, prefers_text: false, issued, knows_all: true }
    }

    pub fn for_write(simulation: &'a Simulation, site: &'a dyn Site, write: &'a Write) -> Self {
        Self { write: Some(write), ..Self::for_read(simulation, site) }
    }

    pub fn issued(self) -> Option<Vec<Value>> {
        self.issued
    }

    /// The first id that was made up for this answer, or else a new one.
    pub fn own_id(&mut self, noun: &str) -> Value {
        self.issued.iter().flatten().next().cloned().unwrap_or_else(|| self.id(noun))
    }

    /// The write, unless it is noise. Noise is never sent, so an id in its answer could never become real.
    fn work(&self) -> Option<&'a Write> {
        self.write.filter(|write| write.kind == Kind::Work)
    }

    pub fn id_shaped(&mut self, shape: &Shape) -> Option<Value> {
        let id = self.simulation.ids.issue(shape, &self.work()?.id);
        self.issued = self.issued.take().zip(id.clone()).map(|(mut issued, id)| {
            issued.push(id);
            issued
        });
        id
    }

    pub fn sample(&self, noun: &str) -> Sample {
        if let Some(known) = self.simulation.samples.lock().get(noun) {
            return known.clone();
        }
        let (sample, mut samples) = (Sample::of(noun, self.site), self.simulation.samples.lock());
        if samples.len() < MAX_SAMPLES && noun.len() < 100 {
            samples.insert(noun.into(), sample.clone());
        }
        sample
    }

    /// The made-up ids in a text.
    pub fn ids_in(&self, text: &str) -> Vec<String> {
        self.simulation.ids.found_in(text.as_bytes())
    }

    /// Records a new thing with these fields, and returns it with its id. `place` may hold the ids of the
    /// things that it belongs to.
    pub fn create(&mut self, noun: &str, mut object: Object, place: &str) -> (Object, Value) {
        let (sample, parents) =
            (self.sample(noun), self.ids_in(&format!("{place} {}", Value::from(object.clone()))));
        for list in sample.lists {
            object.entry(list).or_insert(Value::Array(Vec::new()));
        }
        let key = sample.id_key.unwrap_or_else(|| "id".into());
        // A client that chooses the id gets it back.
        let chosen = object.get(&key).filter(|id| !matches!(&*names::text_of(id), "" | "0" | "null"));
        if let Some(id) = chosen.cloned() {
            return (object, id);
        }
        let id = self.id(noun);
        if !id.is_null() {
            object.insert(key, id.clone());
            self.keep(&id, noun, &object, &parents);
        }
        (object, id)
    }

    pub fn keep(&self, id: &Value, noun: &str, object: &Object, parents: &[String]) {
        self.simulation.records.lock().put(&names::text_of(id), noun, Some(object), parents);
    }

    /// Sets the fields of the record under `key`, which starts as `base` if there is none.
    pub fn change(
        &mut self,
        key: &str,
        noun: &str,
        mut fields: Object,
        base: impl FnOnce(&Object) -> Object,
    ) -> Object {
        let known = self.simulation.records.lock().get(key).and_then(|record| record.object());
        let mut object = known.unwrap_or_else(|| base(&fields));
        for (_, version) in fields.iter_mut().filter(|(key, value)| is_version(key, value)) {
            *version = self.id_shaped(&Shape::like(version)).unwrap_or_else(|| version.take());
        }
        object.extend(fields);
        let mut records = self.simulation.records.lock();
        if self.work().is_some() {
            records.put(key, noun, Some(&object), &[]);
        }
        records.with_children(key).filter(|kept| !kept.is_empty()).unwrap_or(object)
    }

    pub fn delete(&mut self, key: &str, noun: &str) {
        if self.work().is_some() {
            self.simulation.records.lock().put(key, noun, None, &[]);
        }
    }

    /// The record of a made-up id, or `None` if it was deleted.
    pub fn read(&mut self, id: &str) -> Option<Value> {
        let records = self.simulation.records.lock();
        self.knows_all &= records.get(id).is_some_and(|record| !record.is_inexact);
        records.with_children(id).map(Value::Object)
    }

    /// The things of one kind that refer to a made-up id.
    pub fn list(&mut self, parent: &str, noun: &str) -> Vec<Value> {
        let records = self.simulation.records.lock();
        let children = records.get(parent).into_iter().flat_map(|parent| records.children(parent));
        let children: Vec<_> = children.filter(|child| child.noun == noun).collect();
        self.knows_all &= !children.is_empty() && children.iter().all(|child| !child.is_inexact);
        children.into_iter().filter_map(|child| child.object()).map(Value::Object).collect()
    }

    /// The result of the call or route `name`, given the made-up ids in `text`.
    pub fn look_up(&mut self, name: &str, text: &str) -> Value {
        let (ids, noun) = (self.ids_in(text), names::noun_in(name));
        self.knows_all &= ids.len() == 1;
        let Some(id) = ids.last() else { return Value::Null };
        let is_own_kind = self.simulation.records.lock().get(id).is_some_and(|record| record.noun == noun);
        let words = crate::redact::words(names::last(name));
        let is_a_list = words.iter().any(|word| word == "list" || names::singular(word) != *word);
        match (is_a_list, is_own_kind) {
            (true, false) => self.list(id, &noun).into(),
            (true, true) if name.starts_with('/') => self.read(id).into_iter().collect(),
            _ => self.read(id).unwrap_or_default(),
        }
    }
}

impl Invent for Inventor<'_> {
    fn result(&mut self, call: &str, arguments: &Value) -> Value {
        let (noun, text) = (names::noun_in(call), arguments.to_string());
        if let Some(result) = self.result {
            return template::fill(result, &noun, &fields_of(arguments, &noun), "", self);
        }
        if self.write.is_none() {
            return self.look_up(call, &text);
        }
        let fields = fields_of(arguments, &noun);
        let own = sample::id_in(&fields, &noun).map(|(_, id)| id.clone());
        // Arguments by position have no names.
        let own = own.or_else(|| arguments.get(0).filter(|id| id.is_number() || id.is_string()).cloned());
        let effect =
            names::effect_of(call).unwrap_or(if own.is_some() { Effect::Changes } else { Effect::Creates });
        let Some(own) = own.filter(|_| effect != Effect::Creates) else {
            return self.create(&noun, fields, &text).0.into();
        };
        let made_up = self.ids_in(&own.to_string()).pop();
        let key = made_up.unwrap_or_else(|| format!("{noun}/{own}"));
        let is_a_plain_save = fields.len() > 1;
        let object = self.change(&key, &noun, fields, |_| Object::from_iter([("id".into(), own)]));
        match effect {
            Effect::Deletes => self.delete(&key, &noun),
            _ if !is_a_plain_save => self.simulation.records.lock().mark_inexact(&key),
            _ => {}
        }
        object.into()
    }

    fn id(&mut self, noun: &str) -> Value {
        let unseen = if self.prefers_text { Shape::Text(String::new()) } else { Shape::Number };
        let shape = self.work().and_then(|_| self.sample(noun).shape);
        self.id_shaped(&shape.unwrap_or(unseen)).unwrap_or_default()
    }

    fn recall(&mut self, id: &Value) -> Option<Value> {
        let id = self.ids_in(&id.to_string()).pop()?;
        self.read(&id)
    }

    fn prefer_text_ids(&mut self) {
        self.prefers_text = true;
    }
}

pub(super) fn is_version(key: &str, value: &Value) -> bool {
    // A version that is text is more often a release's name.
    VERSIONS.contains(&key) && (value.is_u64() || (value.is_string() && key != "version"))
}

/// The arguments of a call as one object, out of their wrappers.
fn fields_of(arguments: &Value, noun: &str) -> Object {
    let mut fields = Object::new();
    match arguments {
        Value::Array(items) => {
            items.iter().filter_map(Value::as_object).for_each(|it| fields.extend(it.clone()))
        }
        Value::Object(keys) => {
            for (key, value) in keys {
                match value.as_object().filter(|_| key == noun || WRAPPERS.contains(&key.as_str())) {
                    Some(_) => fields.extend(fields_of(value, noun)),
                    None => drop(fields.insert(key.clone(), value.clone())),
                }
            }
        }
        _ => {}
    }
    fields
}

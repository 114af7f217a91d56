//! A form as a document: what a page would send if nothing were touched, and what was sent.

use std::collections::HashMap;

use html5gum::{DefaultEmitter, StartTag, Token, Tokenizer};
use url::Url;

use super::document::{Document, MAX_FIELDS, Node};
use crate::body::cutter::{Cut, Kind, RawField};

/// The inputs that send no value of the page's. A password's value is never taken from a page.
const UNSENT: [&str; 6] = ["submit", "button", "image", "reset", "file", "password"];

pub(super) struct Form {
    pub document: Document,
    action: String,
    shows_text: bool,
}

impl Form {
    /// Whether it is sent to `url`, and shows text to edit. A form that is empty makes something new.
    pub fn edits(&self, page: &Url, url: &Url) -> bool {
        let is_sent_there =
            |to: Url| (to.origin(), to.path(), to.query()) == (url.origin(), url.path(), url.query());
        self.shows_text && page.join(&self.action).is_ok_and(is_sent_there)
    }
}

/// `None` unless every field is there in full.
pub(super) fn sent(cut: &Cut, content: &[u8]) -> Option<Document> {
    let mut fields = Vec::new();
    for field in &cut.fields {
        let name = str::from_utf8(&field.name).ok()?;
        match &field.kind {
            Kind::File { name, .. } if name.is_empty() && field.size == 0 => {}
            Kind::File { name: file, .. } => fields.push(RawField::new(name, file, field.kind.clone())),
            _ => {
                fields.push(text_field(name, str::from_utf8(&field.whole_value(cut.format, content)?).ok()?))
            }
        }
    }
    (!cut.fields_cut).then(|| document(fields))
}

/// A browser sends each line break as CR LF, whatever the page had.
fn text_field(name: &str, value: &str) -> RawField {
    RawField::new(name, value.replace("\r\n", "\n").as_bytes(), Kind::Text)
}

/// Each name has a list of its values.
fn document(fields: Vec<RawField>) -> Document {
    let (mut places, mut lists) = (HashMap::new(), Vec::<(String, Vec<Node>)>::new());
    for (at, field) in fields.iter().enumerate() {
        let place = *places.entry(&field.name).or_insert(lists.len());
        if place == lists.len() {
            lists.push((String::from_utf8_lossy(&field.name).into_owned(), Vec::new()));
        }
        lists[place].1.push(Node::Leaf(at));
    }
    let members = lists.into_iter().map(|(name, items)| (name.clone(), Node::List { name, items }));
    Document { root: Node::Map(members.collect()), fields }
}

/// The forms in a page. There are none if the page has too many controls.
pub(super) fn in_page(html: &str) -> Vec<Form> {
    let mut emitter = DefaultEmitter::default();
    emitter.naively_switch_states(true);
    let mut page = Page::default();
    for token in Tokenizer::new_with_emitter(html, emitter).flatten() {
        match token {
            Token::StartTag(tag) => page.start(&tag),
            Token::EndTag(tag) => page.end(&tag.name),
            Token::String(text) => page.text(&String::from_utf8_lossy(&text)),
            _ => {}
        }
        if page.controls.len() + page.forms.len() > MAX_FIELDS {
            return Vec::new();
        }
    }
    page.finish()
}

#[derive(Default)]
struct Page {
    /// The `action` of each form.
    forms: Vec<String>,
    form_ids: HashMap<String, usize>,
    open_form: Option<usize>,
    controls: Vec<Control>,
    /// Whether the last control is a `textarea` or a `select` that has not ended.
    is_in_control: bool,
    /// How many templates are open. What is in one is not part of the page.
    templates: usize,
}

struct Control {
    form: Option<usize>,
    /// The id of its form, if it names one.
    form_id: Option<String>,
    name: String,
    holds: Holds,
}

enum Holds {
    /// Hidden, or chosen by a tick.
    Fixed(String),
    Line(String),
    Area(String),
    Options {
        options: Vec<Choice>,
        is_multiple: bool,
    },
}

struct Choice {
    value: Option<String>,
    text: String,
    is_selected: bool,
}

impl Page {
    fn start(&mut self, tag: &StartTag<()>) {
        let attribute = |name: &str| {
            tag.attributes.get(name.as_bytes()).map(|it| String::from_utf8_lossy(it).into_owned())
        };
        let has = |name: &str| tag.attributes.contains_key(name.as_bytes());
        let holds = match tag.name.as_slice() {
            b"template" => return self.templates += 1,
            _ if self.templates > 0 => return,
            b"form" if self.open_form.is_none() => {
                self.open_form = Some(self.forms.len());
                self.form_ids.extend(attribute("id").zip(self.open_form));
                return self.forms.push(attribute("action").unwrap_or_default());
            }
            b"option" => {
                if let Some(Holds::Options { options, .. }) = self.open_control() {
                    options.push(Choice {
                        value: attribute("value"),
                        text: String::new(),
                        is_selected: has("selected"),
                    });
                }
                return;
            }
            b"textarea" => Holds::Area(String::new()),
            b"select" => Holds::Options { options: Vec::new(), is_multiple: has("multiple") },
            b"input" => match &*attribute("type").unwrap_or_default().to_ascii_lowercase() {
                "checkbox" | "radio" if has("checked") => {
                    Holds::Fixed(attribute("value").unwrap_or("on".into()))
                }
                "checkbox" | "radio" => return,
                "hidden" => Holds::Fixed(attribute("value").unwrap_or_default()),
                kind if UNSENT.contains(&kind) => return,
                _ => Holds::Line(attribute("value").unwrap_or_default()),
            },
            _ => return,
        };
        let name = attribute("name").filter(|name| !name.is_empty() && !has("disabled"));
        self.is_in_control = name.is_some() && matches!(holds, Holds::Area(_) | Holds::Options { .. });
        self.controls.extend(name.map(|name| Control {
            form: self.open_form,
            form_id: attribute("form"),
            name,
            holds,
        }));
    }

    fn end(&mut self, name: &[u8]) {
        match name {
            b"template" => self.templates = self.templates.saturating_sub(1),
            b"form" if self.templates == 0 => self.open_form = None,
            b"textarea" | b"select" => self.is_in_control = false,
            _ => {}
        }
    }

    fn text(&mut self, more: &str) {
        match self.open_control() {
            Some(Holds::Area(text)) => text.push_str(more),
            Some(Holds::Options { options, .. }) => {
                options.last_mut().into_iter().for_each(|it| it.text.push_str(more))
            }
            _ => {}
        }
    }

    fn open_control(&mut self) -> Option<&mut Holds> {
        self.controls.last_mut().filter(|_| self.is_in_control).map(|control| &mut control.holds)
    }

    fn finish(self) -> Vec<Form> {
        let mut forms: Vec<_> = self.forms.into_iter().map(|action| (action, Vec::new(), false)).collect();
        for Control { form, form_id, name, holds } in self.controls {
            let Some(form) = form_id.map_or(form, |id| self.form_ids.get(&id).copied()) else { continue };
            let (_, fields, shows_text) = &mut forms[form];
            *shows_text |= matches!(&holds, Holds::Line(text) | Holds::Area(text) if !text.trim().is_empty());
            fields.extend(holds.values().iter().map(|value| text_field(&name, value)));
        }
        let forms = forms.into_iter();
        forms
            .map(|(action, fields, shows_text)| Form { document: document(fields), action, shows_text })
            .collect()
    }
}

impl Holds {
    fn values(&self) -> Vec<String> {
        match self {
            Self::Fixed(value) | Self::Line(value) => vec![value.clone()],
            Self::Area(text) => vec![text.strip_prefix('\n').unwrap_or(text).to_owned()],
            Self::Options { options, is_multiple } => {
                let mut chosen: Vec<_> = options.iter().filter(|option| option.is_selected).collect();
                if !is_multiple {
                    chosen = Vec::from_iter(chosen.pop().or(options.first()));
                }
                let text =
                    |option: &Choice| option.text.split_ascii_whitespace().collect::<Vec<_>>().join(" ");
                chosen
                    .into_iter()
                    .map(|option| option.value.clone().unwrap_or_else(|| text(option)))
                    .collect()
            }
        }
    }
}

//! Evidence that a POST only reads.

use super::{Case, Guess};
use crate::{
    policy::{
        advice::draft::literal,
        signs::{self, Place},
        sql,
        vocabulary::{self, ReadWord, among, is_verb},
    },
    redact::words,
};

const SAFE_METHODS: &[&str] = &["PROPFIND", "QUERY", "REPORT", "SEARCH"];
/// An endpoint with one of these names runs the SQL that it is given. Any other may store it.
const RUNS_SQL: &[&str] = &["dataset", "exec", "execute", "query", "run", "sql", "statement"];
/// A query of this name picks a page that only hands out data.
const HANDS_OUT: &[&str] = &["download", "dump", "export", "preview"];
/// Fields of a thing that is being created.
const DESCRIBES: &[&str] = &["description", "label", "name", "title"];
/// Fields of a request for part of a list.
const PAGES: &[&str] = &["cursor", "limit", "max", "offset", "order", "page", "size", "sort"];

/// First words of a name that mark a read, unless a person asked to load or show a thing from now on.
const OPENS: &[&str] = &["load", "show"];
/// Last words of a name that stand for figures over time.
const FIGURES: &[&str] = &["histogram", "history", "stats", "timeseries", "totals"];
/// Words in the fields that ask for a span of time.
const SPANS: &[&str] = &["after", "before", "end", "interval", "since", "start", "until"];

impl Case<'_> {
    pub(super) fn safe_method(&self) -> Option<Guess> {
        among(SAFE_METHODS, self.request.action.method).then_some(())?;
        self.prove(self.narrow("reads"), "This method only reads, by its specification.")
    }

    /// Each rule drafted here is `cautious`, so it is discarded if the request shows any sign of a change.
    pub(super) fn read(&self) -> Option<Guess> {
        (self.request.action.method == "POST").then_some(())?;
        let guess = self
            .by_sql()
            .or_else(|| self.by_button())
            .or_else(|| self.by_name())
            .or_else(|| self.by_name_and_circumstance())
            .or_else(|| self.by_export());
        // The control that submits a form says what the form does. A script may read after any control is
        // used.
        guess.filter(|_| !(self.is_a_form() && self.control_changes()))
    }

    fn by_sql(&self) -> Option<Guess> {
        let in_body = |(name, _): &(&str, &str)| {
            self.request.fields().into_iter().flatten().any(|(own, _)| own == name)
        };
        let (field, _) =
            signs::sql_fields(&self.request).filter(in_body).find(|(_, text)| sql::only_reads(text))?;
        let runs = |name: &str| words(name).last().is_some_and(|last| among(RUNS_SQL, last));
        let page = self.request.query().iter().map(|(name, _)| name).find(|name| runs(name));
        let is_named = self.places().last().is_some_and(|last| runs(last))
            || signs::selectors(&self.request).iter().any(|selector| runs(selector.action()));
        let draft = match page {
            _ if is_named => self.narrow("reads"),
            Some(name) => self.narrow("reads").needing(Place::Query, name, "*"),
            None => return None,
        };
        // Each query of a batch must read.
        let field = match field.split_once("[0]") {
            Some((array, rest)) => format!("{array}[*]{rest}"),
            None => field.to_owned(),
        };
        let evidence = format!("It runs the SQL in \"{field}\", which only reads. Other SQL stays a write.");
        let guess = self.prove(draft.with("sql", field).cautious(), evidence)?;
        Some(guess.doubted_if(self.has_field(DESCRIBES) || self.control_changes()))
    }

    fn by_button(&self) -> Option<Guess> {
        let (name, label) = signs::reading_button(&self.request)?;
        let draft = self.narrow("reads").needing(Place::Body, name, &literal(label)).cautious();
        let guess =
            self.prove(draft, format!("The button \"{label}\" sent it, and no button that saves."))?;
        // The field may be a text box in which someone typed that word.
        let is_another = !self.control().is_empty()
            && !words(self.control()).iter().any(|word| words(label).contains(word));
        Some(guess.doubted_if(is_another || self.names_a_verb()))
    }

    fn by_name(&self) -> Option<Guess> {
        let (places, selectors) = (self.places(), signs::selectors(&self.request));
        let by_selector =
            selectors.iter().find_map(|selector| Some((selector, vocabulary::read_in(selector.action())?)));
        if let Some((selector, read)) = by_selector {
            let evidence = format!("Its {} is \"{}\", which names a read.", selector.name, selector.value);
            let guess =
                self.prove(self.narrow("reads").cautious(), evidence).filter(|_| !self.names_a_verb())?;
            // At a collection or a record, `action` may be one of the fields that are stored.
            let is_a_store = places.last().is_some_and(|last| last.is_empty() || last.ends_with('s'));
            let may_be_data = selector.place == Place::Body && (is_a_store || selector.name == "mode");
            return Some(guess.doubted_if(may_be_data || (read.may_be_a_noun && self.may_create())));
        }
        let ReadWord { word, may_be_a_noun } = vocabulary::read_in(places.last()?)?;
        let evidence = format!("The word \"{word}\" at the end of its path names a read.");
        // The preview of a form stands below the form's own path.
        let is_saved = places.iter().any(|place| place == "saved");
        (word == "preview" || !(self.names_a_verb() || is_saved)).then_some(())?;
        let guess = self.prove(self.narrow("reads").cautious(), evidence)?;
        Some(guess.doubted_if(may_be_a_noun && self.may_create()))
    }

    /// Guesses from a word that is too weak by itself, if a second sign supports it.
    fn by_name_and_circumstance(&self) -> Option<Guess> {
        let places = self.places();
        let name = words(places.last()?);
        let (first, last) = (name.first()?, name.last()?);
        let shown = |word: &String| among(&["diff", "preview"], word);
        let evidence = if among(OPENS, first) && name.len() > 1 && self.is_unasked() {
            format!("No gesture caused it, and its name starts with \"{first}\".")
        } else if among(FIGURES, last) && self.asks_for_a_span() && !self.has_field(DESCRIBES) {
            format!("It asks for \"{last}\" over a span of time.")
        } else {
            let word = words(self.control()).into_iter().next().filter(shown)?;
            places.iter().find(|place| words(place) == [word.as_str()])?;
            format!("The control \"{}\" sent it to a path with \"{word}\".", self.control())
        };
        let speaks_of_change = self.names_a_verb() || name.iter().any(|word| vocabulary::is_change(word));
        self.prove(self.narrow("reads").cautious(), evidence).filter(|_| !speaks_of_change)
    }

    /// Whether the fields ask for a span of time. One such field may be the time of something that is
    /// recorded, and two may be its start and end, so more evidence is needed.
    fn asks_for_a_span(&self) -> bool {
        let names = self.request.fields().into_iter().flatten().flat_map(|(name, _)| words(name));
        let spans: std::collections::BTreeSet<_> = names.filter(|word| among(SPANS, word)).collect();
        spans.len() > 2 || (!spans.is_empty() && self.has_field(PAGES))
    }

    /// Both the control and the URL must say so, since an export can be a job that is kept.
    fn by_export(&self) -> Option<Guess> {
        let (name, _) = self.request.query().iter().find(|(name, _)| among(HANDS_OUT, name))?;
        (self.is_a_form() && words(self.control()).first().is_some_and(|word| among(HANDS_OUT, word)))
            .then_some(())?;
        let draft = self.narrow("reads").needing(Place::Query, name, "*").cautious();
        self.prove(draft, format!("The control \"{}\" sent it to the page \"{name}\".", self.control()))
    }

    fn is_a_form(&self) -> bool {
        self.request.fields().is_some()
            && !signs::is_json(&self.request)
            && self.request.action.header("x-requested-with").is_none()
    }

    fn names_a_verb(&self) -> bool {
        self.places().iter().any(|place| words(place).iter().any(|word| is_verb(word)))
    }

    /// "Apply" and "Clear" stand beside filters, too.
    fn control_changes(&self) -> bool {
        let is_neutral = |word: &str| among(&["apply", "clear", "reset"], word);
        let first = words(self.control()).into_iter().next();
        first.is_some_and(|word| !is_neutral(&word) && vocabulary::is_change(&word))
    }

    fn may_create(&self) -> bool {
        self.control_changes() || (self.has_field(DESCRIBES) && !self.has_field(PAGES))
    }

    /// Whether a top-level field's name starts with one of these words.
    fn has_field(&self, names: &[&str]) -> bool {
        let top = self.request.fields().into_iter().flatten().filter(|(name, _)| !name.contains('.'));
        top.filter_map(|(name, _)| words(name).into_iter().next()).any(|word| among(names, &word))
    }
}

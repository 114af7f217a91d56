//! Masks the difference between a write and what was read.

use std::{collections::HashSet, ops::Range};

use super::{classify, shows_a_secret};
use crate::{
    body::{
        compare::{Comparison, Difference, Label, changed_lines},
        cutter::{Kind, NAME_LIMIT, VALUE_LIMIT},
        decode,
    },
    model::{ChangeKind, Changes, FieldChange, LineChange, MASK},
    redact::{
        fields::{self, Named},
        secrets::{Learner, Secrets, hide},
        url,
    },
};

const MAX_CHANGES: usize = 200;
/// For all the texts of a write together.
const MAX_LINES: usize = 200;
const MAX_LABEL: usize = 60;
/// A changed text is shown by its lines if it has several, or is longer than this.
const SHORT_TEXT: usize = 160;

/// The answer's secrets are sought here alone, so that what was read does not
/// change how the rest of a write is shown.
pub(super) struct ChangeMasker<'a> {
    comparison: &'a Comparison,
    of_write: &'a Secrets<'a>,
    of_documents: Secrets<'a>,
    before: Vec<Named<'a>>,
    after: Vec<Named<'a>>,
    lines_left: usize,
}

impl<'a> ChangeMasker<'a> {
    pub fn new(of_write: &'a Secrets<'a>, comparison: &'a Comparison, body: &[Named<'_>]) -> Self {
        let masker = of_write.masker;
        let secret_names: HashSet<_> = body.iter().filter(|it| it.secret).map(|it| &it.raw.name).collect();
        let mut learner = Learner::new(masker);
        let [before, after] = [&comparison.before, &comparison.after].map(|fields| {
            let mut named = fields::classify(fields, &masker.names, false);
            fields::learn(&mut learner, &named);
            named.iter_mut().for_each(|field| field.secret |= secret_names.contains(&field.raw.name));
            named
        });
        url::learn(&mut learner, &comparison.read);
        Self { comparison, of_write, of_documents: learner.finish(), before, after, lines_left: MAX_LINES }
    }

    pub fn changes(mut self) -> Changes {
        let Comparison { read, differences, unchanged, .. } = self.comparison;
        let read = url::mask(&self.of_documents, read);
        Changes {
            read: hide(read.as_bytes(), self.of_write.known(read.as_bytes()), read.len()),
            fields: differences.iter().take(MAX_CHANGES).map(|difference| self.change(difference)).collect(),
            more: differences.len().saturating_sub(MAX_CHANGES),
            unchanged: *unchanged,
        }
    }

    fn change(&mut self, difference: &Difference) -> FieldChange {
        let (old, new, label) = match difference {
            Difference::Field { old, new, label } => {
                (old.map(|at| &self.before[at]), new.map(|at| &self.after[at]), label)
            }
            Difference::Order(name) => return self.named(ChangeKind::Reordered, name),
        };
        let mut change = match (old, new) {
            (Some(_), Some(new)) => self.named(ChangeKind::Changed, &new.name),
            (Some(old), None) => self.named(ChangeKind::Removed, &old.name),
            (None, new) => self.named(ChangeKind::Added, new.map_or("", |new| &new.name)),
        };
        change.item = label.and_then(|label| self.label(label));
        if old.iter().chain(&new).any(|field| self.is_secret(field)) {
            (change.old, change.new) = (old.map(|_| MASK.into()), new.map(|_| MASK.into()));
        } else if let Some((old, new)) = old.and_then(text).zip(new.and_then(text))
            && [old, new].iter().any(|text| text.len() > SHORT_TEXT || text.contains('\n'))
        {
            (change.lines, change.cut) = self.lines(old, new);
            self.lines_left -= change.lines.len();
        } else {
            // Only their quotes tell the text "1" from the number.
            let is_retyped = old.zip(new).is_some_and(|(old, new)| old.raw.value == new.raw.value);
            let spell = |field: &Named| {
                let value = self.mask(&field.raw.value, VALUE_LIMIT);
                if is_retyped && field.raw.kind == Kind::Text { format!("\"{value}\"") } else { value }
            };
            (change.old, change.new) = (old.map(spell), new.map(spell));
            change.cut = old.iter().chain(&new).any(|field| field.raw.value.len() > VALUE_LIMIT);
        }
        change
    }

    fn named(&self, change: ChangeKind, name: &str) -> FieldChange {
        let name = self.mask(name.as_bytes(), NAME_LIMIT);
        FieldChange { change, name, item: None, old: None, new: None, lines: Vec::new(), cut: false }
    }

    fn label(&self, Label { is_new, field }: Label) -> Option<String> {
        let field = if is_new { &self.after[field] } else { &self.before[field] };
        (!self.is_secret(field)).then(|| self.mask(&field.raw.value, MAX_LABEL))
    }

    /// Secrets are sought in the whole of each text, since one may run over several lines.
    fn lines(&self, old: &str, new: &str) -> (Vec<LineChange>, bool) {
        let sides = [old, new].map(|text| (text.as_bytes(), self.find(text.as_bytes())));
        let all = changed_lines(old, new);
        let listed = &all[..all.len().min(self.lines_left)];
        let lines = listed.iter().map(|line| {
            let ((text, found), Range { start, end }) =
                (&sides[usize::from(line.is_added)], line.shown.clone());
            let inside =
                found.iter().map(|at| at.start.clamp(start, end) - start..at.end.clamp(start, end) - start);
            let dots = |is_shortened| if is_shortened { "…" } else { "" };
            let shown = hide(&text[start..end], inside.collect(), VALUE_LIMIT);
            LineChange {
                change: if line.is_added { ChangeKind::Added } else { ChangeKind::Removed },
                number: line.number,
                text: [dots(start > line.whole.start), &shown, dots(end < line.whole.end)].concat(),
            }
        });
        (
            lines.collect(),
            listed.len() < all.len() || listed.iter().any(|line| line.shown.len() > VALUE_LIMIT),
        )
    }

    /// By its name, or because it holds a secret that can't be masked in place.
    fn is_secret(&self, field: &Named) -> bool {
        let value = &field.raw.value;
        field.secret
            || decode::decode_value(&field.name, value).is_some_and(|contents| {
                let secret = classify(self.of_write.masker, &contents, value);
                [self.of_write, &self.of_documents]
                    .iter()
                    .any(|it| shows_a_secret(it, &contents, &secret, value))
            })
    }

    fn find(&self, text: &[u8]) -> Vec<Range<usize>> {
        [self.of_write.find(text), self.of_documents.known(text)].concat()
    }

    fn mask(&self, text: &[u8], limit: usize) -> String {
        hide(text, self.find(text), limit)
    }
}

fn text<'a>(field: &Named<'a>) -> Option<&'a str> {
    str::from_utf8(&field.raw.value).ok().filter(|_| field.raw.kind == Kind::Text)
}

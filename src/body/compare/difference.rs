//! Walks two documents side by side. Each field of either counts as unchanged or appears in a difference. The
//! one exception is an empty list or object whose counterpart has content.

use std::collections::HashMap;

use super::{
    align::gaps,
    document::{Document, Id, Node},
};
use crate::body::cutter::Kind;

pub enum Difference {
    /// Indexes into the fields of the old and the new document. `label` names the item that the field
    /// is in, and is of the new document unless the item was removed.
    Field { old: Option<usize>, new: Option<usize>, label: Option<Label> },
    /// The name of a list whose items come in another order.
    Order(String),
}

#[derive(Clone, Copy)]
pub struct Label {
    pub is_new: bool,
    pub field: usize,
}

#[derive(Default)]
pub(super) struct Differences {
    pub list: Vec<Difference>,
    pub unchanged: usize,
}

impl Differences {
    /// `root` is the part of `before` that `after` stands for.
    pub fn between(before: &Document, root: &Node, after: &Document) -> Self {
        let mut walk = Walk { before, after, found: Self::default() };
        walk.nodes(Some(root), Some(&after.root), None);
        walk.found
    }
}

struct Walk<'a> {
    before: &'a Document,
    after: &'a Document,
    found: Differences,
}

impl Walk<'_> {
    fn nodes(&mut self, old: Option<&Node>, new: Option<&Node>, label: Option<Label>) {
        let mut note = |old, new| self.found.list.push(Difference::Field { old, new, label });
        match (old, new) {
            (None, None) => {}
            (Some(&Node::Leaf(old)), Some(&Node::Leaf(new))) => {
                let (a, b) = (&self.before.fields[old], &self.after.fields[new]);
                if (&a.value, &a.kind) == (&b.value, &b.kind) {
                    self.found.unchanged += 1;
                } else {
                    note(Some(old), Some(new));
                }
            }
            (Some(&Node::Leaf(old)), None) => note(Some(old), None),
            (None, Some(&Node::Leaf(new))) => note(None, Some(new)),
            (Some(Node::List { items: old, .. }), Some(Node::List { name, items: new })) => {
                self.lists(name, old, new, label)
            }
            (Some(Node::Map(old)), Some(Node::Map(new))) => {
                let mut left: HashMap<_, _> = old.iter().map(|(key, value)| (key, value)).collect();
                new.iter().for_each(|(key, value)| self.nodes(left.remove(key), Some(value), label));
                old.iter().for_each(|(key, _)| self.nodes(left.remove(key), None, label));
            }
            (Some(old), Some(new)) => {
                self.nodes(Some(old).filter(|_| !is_emptied(self.before, old, new)), None, label);
                self.nodes(None, Some(new).filter(|_| !is_emptied(self.after, new, old)), label);
            }
            (Some(Node::List { items, .. }), None) => {
                items.iter().for_each(|it| self.items(Some(it), None, label))
            }
            (None, Some(Node::List { items, .. })) => {
                items.iter().for_each(|it| self.items(None, Some(it), label))
            }
            (Some(Node::Map(old)), None) => old.iter().for_each(|(_, it)| self.nodes(Some(it), None, label)),
            (None, Some(Node::Map(new))) => new.iter().for_each(|(_, it)| self.nodes(None, Some(it), label)),
        }
    }

    fn items(&mut self, old: Option<&Node>, new: Option<&Node>, outer: Option<Label>) {
        let of_new = new.and_then(|it| self.after.label_of(it)).map(|field| Label { is_new: true, field });
        let of_old =
            || old.and_then(|it| self.before.label_of(it)).map(|field| Label { is_new: false, field });
        self.nodes(old, new, of_new.or_else(of_old).or(outer));
    }

    fn lists(&mut self, name: &str, old: &[Node], new: &[Node], label: Option<Label>) {
        let (before, after) = (self.before, self.after);
        let Some((mut places, _)) = by_id(before, old).zip(by_id(after, new)) else {
            return self.in_order(old, new, label);
        };
        let partners: Vec<_> = new.iter().map(|item| places.remove(&after.id_of(item)?)).collect();
        if !partners.iter().flatten().is_sorted() {
            self.found.list.push(Difference::Order(name.to_owned()));
        }
        new.iter().zip(partners).for_each(|(item, at)| self.items(at.map(|at| &old[at]), Some(item), label));
        let mut removed: Vec<_> = places.into_values().collect();
        removed.sort_unstable();
        removed.into_iter().for_each(|at| self.items(Some(&old[at]), None, label));
    }

    /// The hashes only pair the items up. Each pair is then compared in full.
    fn in_order(&mut self, old: &[Node], new: &[Node], label: Option<Label>) {
        let hashes = |document: &Document, items: &[Node]| {
            items.iter().map(|it| document.hash_of(it)).collect::<Vec<_>>()
        };
        let gaps = gaps(&hashes(self.before, old), &hashes(self.after, new));
        let mut from = (0, 0);
        for (a, b) in gaps.into_iter().map(|(a, b)| (a.end, b.end)).chain([(old.len(), new.len())]) {
            let (old, new) = (&old[from.0..a], &new[from.1..b]);
            (0..old.len().max(new.len())).for_each(|at| self.items(old.get(at), new.get(at), label));
            from = (a, b);
        }
    }
}

/// The place of each item, if each has a key of its own.
fn by_id<'a>(document: &'a Document, items: &[Node]) -> Option<HashMap<Id<'a>, usize>> {
    let ids = items.iter().enumerate().map(|(at, item)| Some((document.id_of(item).filter(Id::is_key)?, at)));
    ids.collect::<Option<HashMap<_, _>>>().filter(|places| places.len() == items.len())
}

/// Whether `node` is the empty form of `other`, whose added or removed content then says it all.
fn is_emptied(document: &Document, node: &Node, other: &Node) -> bool {
    let &Node::Leaf(at) = node else { return false };
    let field = &document.fields[at];
    field.kind == Kind::Literal && field.value == if let Node::Map(_) = other { b"{}" } else { b"[]" }
}

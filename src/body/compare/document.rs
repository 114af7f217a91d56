//! A document as a flat list of fields, and the tree that they stand in.

use std::{
    collections::HashSet,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash},
};

use super::MIN_FIELDS;
use crate::body::{
    cutter::{Cut, Kind, RawField},
    names::leaf,
};

/// A larger document is not compared.
pub(super) const MAX_FIELDS: usize = 20_000;
/// The members that tell an object from others of its kind. Unlike a name, a key is not edited.
const KEYS: [&str; 4] = ["id", "_id", "uuid", "uid"];
const NAMES: [&str; 5] = ["name", "title", "label", "slug", "key"];
/// How deep in an answer the document may stand, as in `data.items[3]`.
const MAX_ENVELOPES: usize = 3;

pub(super) struct Document {
    pub fields: Vec<RawField>,
    pub root: Node,
}

pub(super) enum Node {
    /// An index into the fields.
    Leaf(usize),
    List {
        name: String,
        items: Vec<Node>,
    },
    /// No key is there twice.
    Map(Vec<(String, Node)>),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Id<'a> {
    member: &'static str,
    value: &'a [u8],
}

impl Id<'_> {
    pub fn is_key(&self) -> bool {
        KEYS.contains(&self.member)
    }
}

impl Document {
    pub fn text(text: &str) -> Self {
        Self { fields: vec![RawField::new("", text.as_bytes(), Kind::Text)], root: Node::Leaf(0) }
    }

    pub fn id_of(&self, node: &Node) -> Option<Id<'_>> {
        let (member, at) = self.first_of(node, KEYS.iter().chain(&NAMES))?;
        Some(Id { member, value: &self.fields[at].value })
    }

    /// The field by which a person knows an object.
    pub fn label_of(&self, node: &Node) -> Option<usize> {
        self.first_of(node, NAMES.iter().chain(&KEYS)).map(|(_, at)| at)
    }

    fn first_of<'a>(
        &self,
        node: &Node,
        mut names: impl Iterator<Item = &'a &'static str>,
    ) -> Option<(&'static str, usize)> {
        names.find_map(|&name| match node.member(name)? {
            &Node::Leaf(at) if !matches!(&self.fields[at].value[..], b"" | b"null") => Some((name, at)),
            _ => None,
        })
    }

    /// The outermost object with this id. `None` if another at the same depth has it too.
    pub fn only_object_with(&self, id: Id) -> Option<&Node> {
        let mut level = vec![&self.root];
        for _ in 0..=MAX_ENVELOPES {
            let mut found = level.iter().copied().filter(|node| self.id_of(node) == Some(id));
            if let Some(first) = found.next() {
                return found.next().is_none().then_some(first);
            }
            level = level.into_iter().flat_map(Node::children).collect();
        }
        None
    }

    /// Equal for equal content, in whatever order the members of an object come.
    pub fn hash_of(&self, node: &Node) -> u64 {
        match node {
            Node::Leaf(at) => hash(&self.fields[*at].value),
            Node::List { items, .. } => items.iter().fold(0, |all, item| hash((all, self.hash_of(item)))),
            Node::Map(members) => {
                members.iter().map(|(key, value)| hash((key, self.hash_of(value)))).fold(0, u64::wrapping_add)
            }
        }
    }
}

impl Node {
    fn member(&self, wanted: &str) -> Option<&Self> {
        let Self::Map(members) = self else { return None };
        members.iter().find(|(key, _)| key == wanted).map(|(_, value)| value)
    }

    pub fn children(&self) -> Vec<&Self> {
        match self {
            Self::Leaf(_) => Vec::new(),
            Self::List { items, .. } => items.iter().collect(),
            Self::Map(members) => members.iter().map(|(_, value)| value).collect(),
        }
    }

    /// How many fields it holds.
    pub fn count(&self) -> usize {
        if let Self::Leaf(_) = self { 1 } else { self.children().into_iter().map(Self::count).sum() }
    }

    /// Whether both are lists, or are objects that share at least half of the members of each.
    pub fn is_shaped_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::List { .. }, Self::List { .. }) => true,
            (Self::Map(ours), Self::Map(theirs)) => {
                let keys: HashSet<_> = ours.iter().map(|(key, _)| key).collect();
                theirs.iter().filter(|(key, _)| keys.contains(key)).count() * 2
                    >= ours.len().max(theirs.len())
            }
            _ => false,
        }
    }
}

/// A hash of each field of an answer. With it, an answer that is unlike a write is skipped without being
/// parsed.
#[derive(Default)]
pub struct Fingerprint(Box<[u32]>);

impl Fingerprint {
    pub(super) fn of<'a>(fields: impl Iterator<Item = &'a RawField>) -> Self {
        let mut hashes: Vec<_> = fields.take(MAX_FIELDS).map(hash_field).collect();
        hashes.sort_unstable();
        hashes.dedup();
        Self(hashes.into())
    }

    /// The fingerprint of a write, if it has enough fields to be recognised by them.
    pub fn of_write(cut: &Cut) -> Option<Self> {
        (cut.fields.len() >= MIN_FIELDS).then(|| Self::of(cut.fields.iter()))
    }

    /// Whether it has a good part of the fields of `write`.
    pub fn resembles(&self, write: &Self) -> bool {
        write.0.iter().filter(|hash| self.0.binary_search(hash).is_ok()).count() * 3 > write.0.len()
    }

    pub fn size(&self) -> usize {
        size_of_val(&*self.0)
    }
}

/// Hashes the last step of the field's name that is not an index, and the start of its value.
fn hash_field(field: &RawField) -> u32 {
    let name = String::from_utf8_lossy(&field.name);
    let name = name.trim_end_matches(|it: char| it.is_ascii_digit() || "[]".contains(it));
    hash((leaf(name), &field.value[..field.value.len().min(64)])) as u32
}

pub(super) fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

//! Many writes side by side: what they share, what differs, and what stands out. All text in it has
//! passed `visible`.

mod outliers;
mod sheet;
mod values;

use std::collections::{BTreeSet, HashMap, HashSet};

use serde::Serialize;

pub use self::sheet::{Group, Line, Sheet};
use self::values::{Place, Value};
use crate::model::{Write, format::visible};

/// The writes that have one signature.
pub struct Table<'a> {
    /// The method and the URL, with `…` for each segment that differs.
    pub title: String,
    /// The label and text of each value that all rows have.
    pub shared: Vec<(String, String)>,
    /// The labels of the values that differ.
    pub columns: Vec<String>,
    pub rows: Vec<Row<'a>>,
}

pub struct Row<'a> {
    pub write: &'a Write,
    /// Only those that it has, in the order of their columns.
    pub cells: Vec<Cell>,
    pub outliers: Vec<Outlier>,
}

#[derive(Serialize)]
pub struct Cell {
    pub column: usize,
    pub text: String,
    pub stands_out: bool,
}

#[derive(Clone, Serialize)]
pub struct Outlier {
    pub name: String,
    /// Completes a sentence that begins with the name.
    pub why: &'static str,
}

/// In order of first arrival.
pub fn tables(writes: &[Write]) -> Vec<Table<'_>> {
    let with_user = writes.windows(2).any(|pair| pair[0].user != pair[1].user);
    let keyed = writes.iter().map(|write| {
        let request = &write.request;
        ((&request.signature, &request.method, &request.effective_method, request.origin()), write)
    });
    let mut tables: Vec<_> = grouped(keyed).iter().map(|(_, writes)| Table::of(writes, with_user)).collect();
    mark_odd_signatures(&mut tables);
    tables
}

fn grouped<K: Clone + Eq + std::hash::Hash, V>(pairs: impl Iterator<Item = (K, V)>) -> Vec<(K, Vec<V>)> {
    let (mut numbers, mut groups) = (HashMap::new(), Vec::<(K, Vec<V>)>::new());
    for (key, value) in pairs {
        let number = *numbers.entry(key.clone()).or_insert(groups.len());
        match groups.get_mut(number) {
            Some((_, values)) => values.push(value),
            None => groups.push((key, vec![value])),
        }
    }
    groups
}

impl<'a> Table<'a> {
    /// `writes` is not empty.
    fn of(writes: &[&'a Write], with_user: bool) -> Self {
        let rows =
            writes.iter().map(|&write| Row { write, cells: Vec::new(), outliers: Vec::new() }).collect();
        let mut table = Self { title: title(writes), shared: Vec::new(), columns: Vec::new(), rows };
        let cuts = values::path_cuts(writes);
        let cells = writes.iter().enumerate().flat_map(|(row, write)| {
            values::of(write, &cuts, with_user).into_iter().map(move |(place, value)| (place, (row, value)))
        });
        for (place, cells) in grouped(cells) {
            let first = &cells[0].1;
            if cells.len() < writes.len() || cells.iter().any(|(_, value)| value != first) {
                table.add_column(&place, &cells);
            } else if !place.is_path() || first.may_vary() {
                table.shared.push((place.label(), first.spell(false)));
            }
        }
        // Where many rows have a name of their own, none stands out by it.
        let is_extra = |outlier: &Outlier| outlier.why == outliers::EXTRA;
        let with_extras = table.rows.iter().filter(|row| row.outliers.iter().any(is_extra)).count();
        if !outliers::is_few(with_extras, writes.len()) {
            table.rows.iter_mut().for_each(|row| row.outliers.retain(|outlier| !is_extra(outlier)));
        }
        table
    }

    /// `cells` has the rows that have a value at `place`, in order.
    fn add_column(&mut self, place: &Place, cells: &[(usize, Value)]) {
        let (column, name, all) = (self.columns.len(), place.label(), self.rows.len());
        let values: Vec<_> = cells.iter().map(|(_, value)| value).collect();
        let distinct: HashSet<_> = values.iter().collect();
        let look_alike =
            distinct.iter().map(|value| value.spell(false)).collect::<HashSet<_>>().len() < distinct.len();
        for (row, value) in cells {
            self.rows[*row].cells.push(Cell { column, text: value.spell(look_alike), stands_out: false });
        }
        let outlier = |why| Outlier { name: name.clone(), why };
        for (at, why) in outliers::among(&values, place.is_path()) {
            let row = &mut self.rows[cells[at].0];
            row.cells.last_mut().into_iter().for_each(|cell| cell.stands_out = true);
            row.outliers.push(outlier(why));
        }
        if outliers::is_few(cells.len(), all) {
            cells.iter().for_each(|(row, _)| self.rows[*row].outliers.push(outlier(outliers::EXTRA)));
        } else if outliers::is_few(all - cells.len(), all) {
            let lacks = |row: &&mut Row| row.cells.last().is_none_or(|cell| cell.column != column);
            self.rows.iter_mut().filter(lacks).for_each(|row| row.outliers.push(outlier(outliers::MISSING)));
        }
        self.columns.push(name);
    }
}

fn title(writes: &[&Write]) -> String {
    let mut segments: Vec<_> = values::path(writes[0]).split('/').collect();
    for write in writes {
        let others: Vec<_> = values::path(write).split('/').collect();
        if others.len() != segments.len() {
            segments = vec!["", "…"];
            break;
        }
        segments
            .iter_mut()
            .zip(others)
            .filter(|(ours, other)| *ours != other)
            .for_each(|(ours, _)| *ours = "…");
    }
    let request = &writes[0].request;
    visible(&format!("{} {}{}", request.shown_method(), request.origin(), segments.join("/"))).into_owned()
}

/// A missing or extra field changes the signature, so such a write is in a table of its own.
fn mark_odd_signatures<'a>(tables: &mut [Table<'a>]) {
    let signatures: Vec<(&'a str, BTreeSet<&'a str>)> = tables
        .iter()
        .map(|table| outliers::split_signature(&table.rows[0].write.request.signature))
        .collect();
    for (_, kin) in grouped(signatures.iter().enumerate().map(|(at, (place, _))| (*place, at))) {
        let Some(&usual) = kin.iter().max_by_key(|&&at| tables[at].rows.len()) else { continue };
        for at in kin {
            let count = tables[at].rows.len();
            if outliers::is_few(count, count + tables[usual].rows.len()) {
                let found = outliers::between(&signatures[at].1, &signatures[usual].1);
                let found = found.into_iter().map(|(term, why)| Outlier { name: visible(term).into(), why });
                tables[at].rows.iter_mut().for_each(|row| row.outliers.extend(found.clone()));
            }
        }
    }
}

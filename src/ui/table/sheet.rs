//! The tables of a job, with all that a page shows of each row.

use std::collections::HashMap;

use serde::Serialize;

use super::{Cell, Row, Table, tables};
use crate::{
    model::{State, Write, format::visible},
    ui::contents::{self, ChangeRow},
};

/// A row's card has the rest.
const MAX_CHANGES: usize = 12;

#[derive(Serialize)]
pub struct Sheet {
    pub groups: Vec<Group>,
}

/// The writes of one action.
#[derive(Serialize)]
pub struct Group {
    pub title: String,
    pub shared: Vec<(String, String)>,
    pub columns: Vec<String>,
    pub rows: Vec<Line>,
}

#[derive(Serialize)]
pub struct Line {
    pub id: String,
    /// Its place in the job, from 1.
    pub number: usize,
    pub state: State,
    pub cells: Vec<Cell>,
    pub outliers: Vec<String>,
    /// The ids that it gives, and those that it needs.
    pub links: Vec<String>,
    /// Before and after, if it saves a document.
    pub changes: Vec<ChangeRow>,
    pub more_changes: usize,
}

impl Sheet {
    pub fn of(writes: &[Write]) -> Self {
        let numbers: HashMap<_, _> = writes.iter().map(|write| &*write.id).zip(1..).collect();
        let mut users = HashMap::<_, Vec<_>>::new();
        for (write, number) in writes.iter().zip(1..) {
            write
                .needs
                .iter()
                .for_each(|need| users.entry((&*need.from, &*need.id)).or_default().push(number));
        }
        let line = |Row { write, cells, outliers }: Row| {
            let gives =
                write.made_up.iter().filter_map(
                    |made_up| match users.get(&(&*write.id, &*made_up.id))?[..] {
                        [only] => Some(format!("gives {} to #{only}", made_up.id)),
                        ref all => {
                            Some(format!("gives {} to #{} and {} more", made_up.id, all[0], all.len() - 1))
                        }
                    },
                );
            let needs = write.needs.iter().map(|need| match numbers.get(&*need.from) {
                Some(number) => format!("{}, from #{number}", contents::need(need)),
                None => contents::need(need),
            });
            let mut changes = write.request.changes.as_ref().map(contents::rows).unwrap_or_default();
            let unlisted = write.request.changes.as_ref().map_or(0, |changes| changes.more);
            Line {
                id: write.id.clone(),
                number: numbers[&*write.id],
                state: write.state,
                cells,
                outliers: outliers
                    .iter()
                    .map(|outlier| format!("{} {}", outlier.name, outlier.why))
                    .collect(),
                links: needs.chain(gives).map(|link| visible(&link).into()).collect(),
                more_changes: changes.drain(MAX_CHANGES.min(changes.len())..).count() + unlisted,
                changes,
            }
        };
        let groups = tables(writes).into_iter().map(|Table { title, mut shared, columns, rows }| {
            let mut rows = Vec::from_iter(rows.into_iter().map(line));
            if rows.len() > 1 && rows.iter().all(|row| row.links == rows[0].links) {
                shared.extend(rows[0].links.iter().map(|link| ("each".into(), link.clone())));
                rows.iter_mut().for_each(|row| row.links.clear());
            }
            Group { title, shared, columns, rows }
        });
        Self { groups: groups.collect() }
    }
}

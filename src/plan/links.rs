//! The made-up ids in a plan, and the real ones that must stand in their places.

use std::{
    borrow::Cow,
    collections::{HashMap, HashSet},
};

use crate::{
    model::{Field, MadeUpId, Need, Write},
    simulate::{Context, RealId},
};

/// For each point, the made-up ids from its answer that a later point holds.
pub(super) fn sources<'a>(points: impl Iterator<Item = &'a Write> + Clone) -> HashMap<String, Vec<MadeUpId>> {
    let needed: HashSet<_> = points.clone().flat_map(|point| &point.needs).map(|need| &need.id).collect();
    let given = |point: &Write| {
        let ids: Vec<_> = point.made_up.iter().filter(|it| needed.contains(&it.id)).cloned().collect();
        (!ids.is_empty()).then(|| (point.id.clone(), ids))
    };
    points.filter_map(given).collect()
}

/// One point's made-up ids, with the real ones that are known so far.
#[derive(Clone, Copy)]
pub(super) struct Links<'a> {
    pub needs: &'a [Need],
    pub real: &'a HashMap<String, RealId>,
}

impl<'a> Links<'a> {
    pub fn unmet(self) -> impl Iterator<Item = &'a Need> {
        self.needs.iter().filter(|need| !self.real.contains_key(&need.id))
    }

    /// The text with real ids. It is borrowed if it held none.
    pub fn text(self, text: &str, context: Context) -> Cow<'_, str> {
        let known = self.needs.iter().filter_map(|need| Some((&need.id, self.real.get(&need.id)?)));
        known.fold(text.into(), |text, (id, real)| {
            let spelled = RealId { text: id.clone(), is_number: false }.spelled(context).into_owned();
            match [&spelled, id].into_iter().find(|form| text.contains(*form)) {
                Some(form) => text.replace(form, &real.spelled(context)).into(),
                None => text,
            }
        })
    }

    /// The planned field with real ids in it, or `None` if it holds no made-up id. A real id may be a number
    /// where the made-up one was a string, or the reverse, so the result takes its type from `is_literal`,
    /// which describes the field that was actually sent.
    pub fn field(self, planned: &Field, is_literal: bool) -> Option<Field> {
        let [name, value] = [&planned.name, &planned.value].map(|text| self.text(text, Context::Plain));
        let is_the_id = self.needs.iter().any(|need| need.id == planned.value);
        (planned.digest.is_none() && (name != planned.name || value != planned.value)).then(|| Field {
            name: name.into(),
            value: value.into(),
            literal: if is_the_id { is_literal } else { planned.literal },
            ..planned.clone()
        })
    }
}

/// Gives the writes of another rehearsal the made-up ids of `points`, so that ids do not count as
/// differences.
pub(super) fn with_ids_of(points: &[Write], other: &[Write]) -> Vec<Write> {
    let mut by_signature = HashMap::<_, std::collections::VecDeque<_>>::new();
    points
        .iter()
        .for_each(|point| by_signature.entry(&point.request.signature).or_default().push_back(point));
    let mut own = HashMap::new();
    for write in other {
        let point = by_signature.get_mut(&write.request.signature).and_then(|points| points.pop_front());
        own.extend(
            write
                .made_up
                .iter()
                .zip(point.into_iter().flat_map(|it| &it.made_up))
                .map(|(a, b)| (&a.id, &b.id)),
        );
    }
    let renamed = |write: &Write| {
        let known = write.needs.iter().filter_map(|need| Some((&need.id, *own.get(&need.id)?)));
        let json =
            known.fold(serde_json::to_string(write).ok()?, |json, (theirs, ours)| json.replace(theirs, ours));
        serde_json::from_str(&json).ok()
    };
    other.iter().map(|write| renamed(write).unwrap_or_else(|| write.clone())).collect()
}

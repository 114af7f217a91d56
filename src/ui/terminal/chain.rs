//! Which writes hold an id from which.

use std::collections::HashMap;

use super::{FAINT, paint, section, shortened};
use crate::model::{Need, Write, format::visible};

/// A deeper chain is drawn at this depth.
const MAX_INDENT: usize = 8;

/// Each write stands below the latest one that it needs. `None` if none needs another.
pub fn render(writes: &[Write]) -> Option<String> {
    let number_of: HashMap<_, _> = writes.iter().enumerate().map(|(at, write)| (&write.id, at)).collect();
    let (mut below, mut roots) = (vec![Vec::new(); writes.len()], Vec::new());
    for (at, write) in writes.iter().enumerate() {
        match write.needs.iter().filter_map(|need| number_of.get(&need.from)).filter(|&&from| from < at).max()
        {
            Some(&parent) => below[parent].push(at),
            None => roots.push(at),
        }
    }
    let is_linked = |at: &usize| !below[*at].is_empty() || !writes[*at].needs.is_empty();
    let mut pending: Vec<_> =
        roots.into_iter().rev().filter(is_linked).map(|at| (at, 0, String::new(), "")).collect();
    let mut lines = Vec::new();
    while let Some((at, depth, indent, branch)) = pending.pop() {
        let Write { id, request, needs, .. } = &writes[at];
        let uses = needs.iter().map(place).reduce(|a, b| format!("{a}; {b}"));
        let uses = uses.map(|uses| paint(FAINT, format!("  {uses}"))).unwrap_or_default();
        let what = format!("{} {}", shortened(&request.method, 24), shortened(&request.url, 140));
        lines.push(format!("{indent}{branch}{}  {what}{uses}", visible(id)));
        let indent = match branch {
            _ if depth == 0 || depth > MAX_INDENT => indent,
            "├─ " => indent + "│  ",
            _ => indent + "   ",
        };
        let branches = std::iter::once("└─ ").chain(std::iter::repeat("├─ "));
        pending.extend(
            below[at].iter().rev().zip(branches).map(|(&at, branch)| (at, depth + 1, indent.clone(), branch)),
        );
    }
    (!lines.is_empty()).then(|| {
        section("Links: the real id from each answer takes the made-up one's place", lines.into_iter())
    })
}

fn place(need: &Need) -> String {
    shortened(&crate::ui::contents::need(need), 200)
}

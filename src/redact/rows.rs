//! Takes out of a field's name what says which row or record it belongs to.

use super::{
    files,
    path::{is_number, is_opaque},
};

const ROW: &str = "#";

/// `items[3].id` gives `items[].id`, `note_set-0-id` gives `note_set-#-id`, and `files["a.md"]` gives
/// `files["{file}"]`.
pub(super) fn collapse(name: &str) -> String {
    let (mut collapsed, mut rest) = (String::new(), name);
    while let Some((before, inside)) = rest.split_once('[') {
        let quote = if inside.starts_with('"') { "\"" } else { "" };
        let close = format!("{quote}]");
        let Some((key, after)) = inside[quote.len()..].split_once(&close) else { break };
        let key = files::in_key(key).unwrap_or_else(|| steps(key));
        collapsed.extend([steps(before).as_str(), "[", quote, if key == ROW { "" } else { &key }, &close]);
        rest = after;
    }
    collapsed + &steps(rest)
}

fn steps(name: &str) -> String {
    // Django names the template of a formset's rows as it does a row.
    let name = controls(&name.replace("__prefix__", "0"));
    replace(&name, &['.', '_', ':', '$', '/'], |step| {
        if is_number(step.trim_matches('-')) {
            return ROW.to_owned();
        }
        replace(step, &['-'], |run| if is_id(run) { ROW } else { run }.to_owned())
    })
}

fn is_id(run: &str) -> bool {
    is_number(run) || run.bytes().all(|byte| byte.is_ascii_alphanumeric()) && is_opaque(run, false)
}

/// ASP.NET numbers a grid's rows: `Grid$ctl02$Edit`. A last `ctl02` is the control itself.
fn controls(name: &str) -> String {
    let mut steps: Vec<_> = name.split('$').collect();
    if let [_, middle @ .., _] = steps.as_mut_slice() {
        for step in middle {
            if step.strip_prefix("ctrl").or(step.strip_prefix("ctl")).is_some_and(is_number) {
                *step = "ctl#";
            }
        }
    }
    steps.join("$")
}

/// Replaces each piece between separators.
fn replace(text: &str, separators: &[char], with: impl Fn(&str) -> String) -> String {
    let pieces = text.split_inclusive(separators).map(|piece| {
        let bare = piece.trim_end_matches(separators);
        with(bare) + &piece[bare.len()..]
    });
    pieces.collect()
}

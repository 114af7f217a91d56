//! The lines by which two texts differ.

use std::ops::Range;

use super::align::gaps;

/// How much is kept, of a changed line, on each side of what changed in it.
const CONTEXT: usize = 40;

pub struct Line {
    /// True for a line of the new text, and false for one of the old.
    pub is_added: bool,
    pub number: usize,
    /// Where it stands in its text, without its line feed.
    pub whole: Range<usize>,
    /// The part to show. It leaves out a long start or end that the old and new lines share.
    pub shown: Range<usize>,
}

pub fn changed_lines(old: &str, new: &str) -> Vec<Line> {
    let (before, after): (Vec<_>, Vec<_>) = (old.split('\n').collect(), new.split('\n').collect());
    let mut lines = Vec::new();
    let starts = |lines: &[&str]| -> Vec<_> {
        lines.iter().scan(0, |next, line| Some(std::mem::replace(next, *next + line.len() + 1))).collect()
    };
    let sides = [(&before, starts(&before), false), (&after, starts(&after), true)];
    for (removed, added) in gaps(&before, &after) {
        for ((texts, starts, is_added), range) in sides.iter().zip([&removed, &added]) {
            for (nth, at) in range.clone().enumerate() {
                let (text, start) = (texts[at], starts[at]);
                let is_paired = removed.len() == added.len();
                let (head, tail) = if is_paired {
                    shared(before[removed.start + nth], after[added.start + nth])
                } else {
                    (0, 0)
                };
                let shown = start + text.floor_char_boundary(head)
                    ..start + text.ceil_char_boundary(text.len() - tail);
                lines.push(Line {
                    is_added: *is_added,
                    number: at + 1,
                    whole: start..start + text.len(),
                    shown,
                });
            }
        }
    }
    lines
}

/// How many bytes may be left out at the start and at the end of both.
fn shared(a: &str, b: &str) -> (usize, usize) {
    let (a, b) = (a.as_bytes(), b.as_bytes());
    let head = a.iter().zip(b).take_while(|(a, b)| a == b).count();
    let tail = a[head..].iter().rev().zip(b[head..].iter().rev()).take_while(|(a, b)| a == b).count();
    let spare = |length: usize| if length > 2 * CONTEXT { length - CONTEXT } else { 0 };
    (spare(head), spare(tail))
}

//! Lines two sequences up, by their longest common subsequence.

use std::ops::Range;

/// Past this many pairs, all between the common start and the common end counts as one gap.
const MAX_PAIRS: usize = 1 << 20;

/// Where the two differ, in order: a range of `old`, and the range of `new` that stands in its place.
pub(super) fn gaps<T: PartialEq>(old: &[T], new: &[T]) -> Vec<(Range<usize>, Range<usize>)> {
    let start = old.iter().zip(new).take_while(|(a, b)| a == b).count();
    let end = old[start..].iter().rev().zip(new[start..].iter().rev()).take_while(|(a, b)| a == b).count();
    let (old, new) = (&old[start..old.len() - end], &new[start..new.len() - end]);
    let (mut gaps, mut from) = (Vec::new(), (0, 0));
    for (a, b) in common(old, new).into_iter().chain([(old.len(), new.len())]) {
        if (a, b) != from {
            gaps.push((start + from.0..start + a, start + from.1..start + b));
        }
        from = (a + 1, b + 1);
    }
    gaps
}

fn common<T: PartialEq>(old: &[T], new: &[T]) -> Vec<(usize, usize)> {
    if !(1..=MAX_PAIRS).contains(&old.len().saturating_mul(new.len())) {
        return Vec::new();
    }
    // The length of what `old[a..]` and `new[b..]` have in common.
    let width = new.len() + 1;
    let mut lengths = vec![0_u16; (old.len() + 1) * width];
    for a in (0..old.len()).rev() {
        for b in (0..new.len()).rev() {
            let at = a * width + b;
            lengths[at] = if old[a] == new[b] {
                lengths[at + width + 1] + 1
            } else {
                lengths[at + 1].max(lengths[at + width])
            };
        }
    }
    let (mut pairs, mut a, mut b) = (Vec::new(), 0, 0);
    while a < old.len() && b < new.len() {
        if old[a] == new[b] {
            pairs.push((a, b));
            (a, b) = (a + 1, b + 1);
        } else if lengths[(a + 1) * width + b] >= lengths[a * width + b + 1] {
            a += 1;
        } else {
            b += 1;
        }
    }
    pairs
}

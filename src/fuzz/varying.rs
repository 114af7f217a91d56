//! The parts in which two values are said to differ are all that they differ in.

use crate::{
    model::{Pattern, pattern::seconds_of},
    plan::differing_parts,
};

/// The input is two lines.
pub fn varying(data: &[u8]) {
    let Some((a, b)) = str::from_utf8(data).ok().and_then(|text| text.split_once('\n')) else { return };
    assert_eq!(seconds_of(a).is_some(), Pattern::of(a) == Pattern::Time);
    let Some(parts) = differing_parts(a, b) else { return };
    let (mut rebuilt, mut done) = (String::new(), 0);
    for (old, new) in parts {
        assert!(Pattern::of(old).admits(new), "{old} may not become {new}");
        let at = old.as_ptr().addr() - a.as_ptr().addr();
        rebuilt.extend([&a[done..at], new]);
        done = at + old.len();
    }
    assert_eq!(rebuilt + &a[done..], b);
}

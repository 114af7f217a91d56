//! Finds the timestamps and random ids in which two texts differ.

use crate::model::{
    Pattern,
    pattern::{is_uuid, looks_random},
};

/// The pairs of parts in which the texts differ. `None` if any difference looks like real data.
pub fn differing_parts<'a>(a: &'a str, b: &'a str) -> Option<Vec<(&'a str, &'a str)>> {
    let mut found = Vec::new();
    if a != b && Pattern::of(a) == Pattern::Time {
        return Pattern::Time.admits(b).then(|| vec![(a, b)]);
    }
    // Words stand between the syntax of JSON or a URL; runs are the letters and digits within a word.
    let is_in_word = |byte: u8| byte.is_ascii_alphanumeric() || b"-_~.:+".contains(&byte);
    let by_words = in_step(a, b, is_in_word).and_then(|words| {
        for (a, b) in words {
            let trimmed = a.strip_prefix(':').zip(b.strip_prefix(':')).unwrap_or((a, b));
            let runs = in_step(a, b, |byte| byte.is_ascii_alphanumeric())
                .filter(|runs| runs.iter().all(|&(a, b)| is_generated(a, b)));
            let is_whole = matches!(Pattern::of(trimmed.0), Pattern::Time | Pattern::Number)
                || (runs.is_none() && a.len() >= 16);
            found.extend(if is_whole {
                is_generated(trimmed.0, trimmed.1).then(|| vec![trimmed])
            } else {
                runs
            }?);
        }
        Some(found)
    });
    by_words.or_else(|| (a.len() >= 16 && is_generated(a, b)).then(|| vec![(a, b)]))
}

/// Splits both texts into pieces, and returns the pairs that differ. `None` if they don't line up.
pub(super) fn in_step<'a>(
    mut a: &'a str,
    mut b: &'a str,
    belongs: impl Fn(u8) -> bool,
) -> Option<Vec<(&'a str, &'a str)>> {
    let take = |text: &mut &'a str| {
        let length = match text.as_bytes() {
            _ if text.get(..36).is_some_and(is_uuid) && !belongs(b'-') => 36,
            [b'%', high, low, ..] if high.is_ascii_hexdigit() && low.is_ascii_hexdigit() => 3,
            bytes => bytes.iter().take_while(|&&byte| belongs(byte)).count(),
        };
        let (piece, rest) = text.split_at(length.max(text.chars().next()?.len_utf8()));
        *text = rest;
        Some(piece)
    };
    let mut pairs = Vec::new();
    while !a.is_empty() || !b.is_empty() {
        let pair = (take(&mut a)?, take(&mut b)?);
        pairs.extend((pair.0 != pair.1).then_some(pair));
    }
    Some(pairs)
}

/// Whether two values look like the output of one clock or one random generator. Two that count up,
/// such as `order-2` and `order-3`, name different things.
fn is_generated(a: &str, b: &str) -> bool {
    let is_unrelated = a.bytes().zip(b.bytes()).filter(|(x, y)| x != y).count() * 2 > a.len();
    let is_mixed = |text: &str| {
        text.bytes().any(|byte| byte.is_ascii_digit()) && text.bytes().any(|byte| byte.is_ascii_alphabetic())
    };
    let pattern = Pattern::of(a);
    pattern.admits(b)
        && match pattern {
            Pattern::Time | Pattern::Uuid => true,
            Pattern::Number => [a, b].iter().all(|it| it.starts_with("0.") && it.len() >= 12),
            Pattern::Hex(length) => is_unrelated && (length >= 12 || is_mixed(a) || is_mixed(b)),
            Pattern::Token(length) => {
                is_unrelated
                    && !a.contains('@')
                    && ((length >= 5 && (is_mixed(a) || is_mixed(b))) || (length >= 12 && looks_random(a)))
            }
            Pattern::Empty | Pattern::Text => false,
        }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clocks_and_random_ids_are_found_inside_any_syntax() {
        let (one, two) = ("88274fc0-0e53-412a-9b48-ea7d3a8303f0", "68f2e428-8f23-43b7-a66a-95b2fd2576b4");
        for (a, b, parts) in [
            (
                r#"{"key":"3k9fa","at":1798184796644}"#.to_owned(),
                r#"{"key":"d01vq","at":1798184799001}"#.to_owned(),
                vec!["3k9fa", "1798184796644"],
            ),
            (format!("/drafts/row-{one}/save"), format!("/drafts/row-{two}/save"), vec![one]),
            ("a%2F40248052e866ee02".into(), "a%2F9b1d77c3a0f5e4d8".into(), vec!["40248052e866ee02"]),
            (
                r#"["2026-12-25T07:46:36.644Z"]"#.into(),
                r#"["2026-12-25T07:47:02.100Z"]"#.into(),
                vec!["2026-12-25T07:46:36.644Z"],
            ),
            (
                "3n9Z-72FC6PFtwIC_ePzkphb".into(),
                "Qx_81LmPa0dRk-VuT5wYe2Hs".into(),
                vec!["3n9Z-72FC6PFtwIC_ePzkphb"],
            ),
        ] {
            assert_eq!(
                differing_parts(&a, &b).map(|found| found.iter().map(|(a, _)| *a).collect()),
                Some(parts),
                "{a}"
            );
        }
    }

    #[test]
    fn real_data_is_not() {
        for (a, b) in [
            ("12", "12000"),
            ("150.00", "999.99"),
            ("order-2", "order-3"),
            ("SKU1234", "SKU1235"),
            ("alice", "bobby"),
            ("12345678", "87654321"),
            ("ann@shop.test", "bob@shop.test"),
            (r#"{"text":"Pick in August"}"#, r#"{"text":"Pick in October"}"#),
            ("é1", "è1"),
            (r#"{"at":1798184796644}"#, r#"{"at"::1798184799001}"#),
        ] {
            assert_eq!(differing_parts(a, b), None, "{a}");
        }
    }
}

//! Finds the few values of a column, and the few writes to one URL, that are unlike the rest.

use std::collections::{BTreeSet, HashMap};

use super::values::Value;

/// Whether `count` of `all` is few enough to stand out.
pub fn is_few(count: usize, all: usize) -> bool {
    all >= 3 && (1..=most(all)).contains(&count)
}

fn most(all: usize) -> usize {
    (all / 10).max(1)
}

/// The index of each value that stands out, with why.
pub fn among(values: &[&Value], is_path: bool) -> Vec<(usize, &'static str)> {
    let all = values.len();
    let those =
        |why, test: &dyn Fn(usize) -> bool| (0..all).filter(|&at| test(at)).map(|at| (at, why)).collect();
    let varying = values.iter().filter(|value| value.may_vary()).count();
    if varying == all {
        return Vec::new();
    }
    let mut counts = HashMap::<&Value, usize>::new();
    values.iter().for_each(|value| *counts.entry(value).or_default() += 1);
    if let Some((usual, _)) = counts.into_iter().find(|(_, count)| is_few(all - count, all)) {
        return those("is unlike the others", &|at| values[at] != usual);
    }
    let read = |text: &str| if is_path { text.rsplit('/').find_map(number) } else { number(text) };
    let numbers: Vec<_> = values.iter().map(|value| read(&value.text)).collect();
    let mut sorted: Vec<_> = numbers.iter().flatten().copied().collect();
    let mut found: Vec<_> =
        those("may vary, unlike the others", &|at| is_few(varying, all) && values[at].may_vary());
    if sorted.len() >= 3 && all - sorted.len() <= most(all) {
        sorted.sort_by(f64::total_cmp);
        let (low, high) = usual_range(&sorted);
        found.extend(those("is no number, unlike the others", &|at| numbers[at].is_none()));
        found.extend(those("is far below the others", &|at| numbers[at].is_some_and(|it| it < low)));
        found.extend(those("is far above the others", &|at| numbers[at].is_some_and(|it| it > high)));
    }
    found
}

/// Also reads `$1,200.50` and `12,50 €`.
fn number(text: &str) -> Option<f64> {
    let text = text.trim_matches([' ', '$', '€', '£', '¥', '%']);
    let is_decimal_comma = text.rsplit_once(',').is_some_and(|(_, end)| end.len() < 3 && !end.contains('.'));
    let plain =
        if is_decimal_comma { text.replace('.', "").replace(',', ".") } else { text.replace(',', "") };
    plain.parse().ok().filter(|number: &f64| number.is_finite())
}

/// A number is far out if it is three interquartile ranges beyond a quartile. That misses a slipped
/// decimal point among widely spread values, so a leap to a third or to three times counts too.
fn usual_range(sorted: &[f64]) -> (f64, f64) {
    let last = sorted.len() - 1;
    let (lower, upper) = (sorted[sorted.len() / 4], sorted[last - sorted.len() / 4]);
    let reach = if upper > lower { 3.0 * (upper - lower) } else { f64::INFINITY };
    let mut steps: Vec<_> = sorted.windows(2).map(|pair| pair[1] - pair[0]).collect();
    steps.sort_by(f64::total_cmp);
    let usual_step = steps[(steps.len() - 1) / 2];
    let leaps_after = |&at: &usize| {
        let (small, large) = (sorted[at], sorted[at + 1]);
        large - small > 3.0 * usual_step && large - small >= 2.0 * small.abs().min(large.abs())
    };
    let few = most(sorted.len());
    let low = (0..few).rev().find(leaps_after).map_or(f64::MIN, |at| sorted[at + 1]);
    let high = (last - few..last).find(leaps_after).map_or(f64::MAX, |at| sorted[at]);
    (low.max(lower - reach), high.min(upper + reach))
}

/// The method and templated URL of a signature, and its terms.
pub fn split_signature(signature: &str) -> (&str, BTreeSet<&str>) {
    let end = [" ?", " {", " ("].iter().filter_map(|open| signature.find(open)).min();
    let (place, terms) = signature.split_at(end.unwrap_or(signature.len()));
    (
        place,
        terms.split([',', '?', '{', '}', '(', ')']).map(str::trim).filter(|term| !term.is_empty()).collect(),
    )
}

/// The terms that one signature lacks or adds. None if it is another action altogether.
pub fn between<'a>(odd: &BTreeSet<&'a str>, usual: &BTreeSet<&'a str>) -> Vec<(&'a str, &'static str)> {
    let missing = usual.difference(odd).map(|&term| (term, MISSING));
    let found: Vec<_> = missing.chain(odd.difference(usual).map(|&term| (term, EXTRA))).collect();
    if found.len() <= odd.intersection(usual).count().max(2) { found } else { Vec::new() }
}

pub const MISSING: &str = "is missing, and the others have it";
pub const EXTRA: &str = "is here, and the others lack it";

#[cfg(test)]
mod tests {
    use super::*;

    fn marked(texts: impl IntoIterator<Item = impl ToString>) -> Vec<String> {
        let value = |text: String| {
            let mut value = Value::default();
            value.text = text;
            value
        };
        let values: Vec<_> = texts.into_iter().map(|text| value(text.to_string())).collect();
        let found = among(&values.iter().collect::<Vec<_>>(), false);
        found.into_iter().map(|(at, _)| values[at].text.clone()).collect()
    }

    #[test]
    fn one_wrong_price_stands_out_whichever_way_it_is_wrong() {
        for wrong in ["1999", "199.90", "1.99", "0", "-20", "", "NaN", "$1,999.00", "1.999,00 €"] {
            let prices = (10..39).map(|whole| format!("{whole}.99")).chain([wrong.into()]);
            assert_eq!(marked(prices), [wrong]);
        }
        assert_eq!(marked([10, 11, 1000]), ["1000"]);
        assert_eq!(marked(["EUR", "USD", "EUR"]), ["USD"]);
    }

    #[test]
    fn an_even_spread_has_no_outlier() {
        for found in
            [marked(0..30), marked(1..10_000), marked(-5..5), marked([1, 1000]), marked(["a", "b", "c"])]
        {
            assert_eq!(found, [""; 0]);
        }
    }
}

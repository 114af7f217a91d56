//! Exact binomial bounds, and AUROC.

use statrs::distribution::{Beta, Binomial, ContinuousCDF, DiscreteCDF};

/// The significance level: 1 minus the confidence.
const SIGNIFICANCE: f64 = 0.05;

/// Whether `k` in `n` shows, at 95%, that the true rate is within `rate`.
pub fn is_within(k: usize, n: usize, rate: f64) -> bool {
    k < n && Binomial::new(rate, n as u64).is_ok_and(|events| events.cdf(k as u64) <= SIGNIFICANCE)
}

/// Whether `k` in `n` shows, at 95%, that the true rate is above `rate`.
pub fn is_above(k: usize, n: usize, rate: f64) -> bool {
    is_within(n - k, n, 1.0 - rate)
}

/// The one-sided 95% bound of Clopper and Pearson.
pub fn upper_bound(k: usize, n: usize) -> f64 {
    Beta::new(k as f64 + 1.0, n.saturating_sub(k) as f64)
        .map_or(1.0, |rate| rate.inverse_cdf(1.0 - SIGNIFICANCE))
}

/// How many trials with no event show that the true rate is within `rate`.
pub fn trials_needed(rate: f64) -> usize {
    (SIGNIFICANCE.ln() / (-rate).ln_1p()).ceil() as usize
}

/// The chance that one of `high` is above one of `low`, with a tie as half. Both are sorted.
pub fn auroc(high: &[f64], low: &[f64]) -> Option<f64> {
    let halves = |score: &f64| low.partition_point(|it| it < score) + low.partition_point(|it| it <= score);
    let pairs = high.len() * low.len();
    (pairs > 0).then(|| high.iter().map(halves).sum::<usize>() as f64 / 2.0 / pairs as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bounds_are_those_of_the_tables() {
        for (k, n, bound) in
            [(0, 299, 0.009_969), (1, 100, 0.046_560), (5, 10, 0.777_559), (3, 3, 1.0), (0, 0, 1.0)]
        {
            assert!((upper_bound(k, n) - bound).abs() < 1e-6, "{k} of {n}: {}", upper_bound(k, n));
        }
        assert_eq!(
            (trials_needed(0.01), is_within(0, 298, 0.01), is_within(0, 299, 0.01)),
            (299, false, true)
        );
        assert_eq!((is_above(3, 100, 0.01), is_above(4, 100, 0.01)), (false, true));
    }

    #[test]
    fn a_tie_counts_as_half() {
        assert_eq!(auroc(&[0.5, 0.9], &[0.1, 0.5]), Some(0.875));
        assert_eq!(auroc(&[0.5], &[]), None);
    }
}

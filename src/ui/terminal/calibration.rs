//! A calibration, for people.

use std::path::Path;

use super::{BOLD, GOOD, STOP, paint};
use crate::{
    gate::judge::calibration::{Calibration, Figures},
    model::format::{self, percent, visible},
};

pub fn summary(result: &Calibration, out: &Path, picture: &Path) -> String {
    let row = |cells: [String; 6]| {
        let [split, wrong, bound, spared, auroc, unscored] = cells;
        format!("{split:<7}{wrong:<22}{bound:<12}{spared:<22}{auroc:<8}{unscored}")
    };
    let of = |count: usize, all: usize| {
        format!("{count} of {all} ({})", percent(count as f64 / all.max(1) as f64))
    };
    let figures = |name: &str, it: &Figures| {
        let auroc = it.auroc.map_or("-".into(), |auroc| format!("{auroc:.3}"));
        row([
            name.into(),
            of(it.wrong_sends, it.ask),
            percent(it.upper_bound),
            of(it.spared, it.allow),
            auroc,
            it.unscored.to_string(),
        ])
    };
    let (model, candidate) = (visible(&result.model), format::probability(result.candidate));
    let verdict = match &result.why_not {
        None => format!("{model} {}: it sends what scores below {candidate}.", paint(GOOD, "is calibrated")),
        Some(why) => format!(
            "{model} {}, and sends nothing: {why}.\nBelow {candidate}, it would do this:",
            paint(STOP, "is not calibrated")
        ),
    };
    format!(
        "{verdict}\n\n{}\n{}\n{}\n\nThe result is in {}, for `calibration` in [judge]. The plot is {}.\n",
        paint(
            BOLD,
            row(["SPLIT", "WRONG SENDS", "95% BOUND", "QUESTIONS SPARED", "AUROC", "UNSCORED"]
                .map(Into::into))
        ),
        figures("dev", &result.dev),
        figures("test", &result.test),
        visible(&out.to_string_lossy()),
        visible(&picture.to_string_lossy()),
    )
}

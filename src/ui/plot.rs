//! What each threshold would do on the test split, as SVG.

use super::html::Text;
use crate::gate::judge::calibration::{Calibration, Split};

/// The square in which the curve lies.
const LEFT: f64 = 70.0;
const TOP: f64 = 70.0;
const SIDE: f64 = 400.0;

pub fn draw(result: &Calibration, test: &Split) -> String {
    let at = |wrong: f64, spared: f64| (LEFT + wrong * SIDE, TOP + (1.0 - spared) * SIDE);
    let point = |threshold| {
        let [wrong, spared] = test.sent_below(threshold);
        at(wrong as f64 / test.ask.len().max(1) as f64, spared as f64 / test.allow.len().max(1) as f64)
    };
    let mut thresholds = [&test.ask[..], &test.allow, &[f64::INFINITY]].concat();
    thresholds.sort_by(f64::total_cmp);
    thresholds.dedup();
    let curve: Vec<_> = thresholds.into_iter().map(point).map(|(x, y)| format!("{x:.1},{y:.1}")).collect();
    let (right, bottom) = at(1.0, 0.0);
    let grid = (0..=4).map(|step| {
        let ((x, y), label) = (at(f64::from(step) / 4.0, f64::from(step) / 4.0), step * 25);
        format!(
            "<path d='M{x} {TOP}V{bottom}M{LEFT} {y}H{right}' stroke='#e3e3e3'/>\
             <text x='{x}' y='488' text-anchor='middle'>{label}%</text>\
             <text x='62' y='{y}' dy='4' text-anchor='end'>{label}%</text>"
        )
    });
    let auroc = result.test.auroc.map_or("none".into(), |auroc| format!("{auroc:.3}"));
    let state = if result.threshold.is_some() { "calibrated" } else { "not calibrated" };
    let ((x, y), (limit, _)) = (point(result.candidate), at(result.rate, 0.0));
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 680 530' width='680' height='530' \
         font-family='sans-serif' font-size='13' fill='#222'>\n<rect width='680' height='530' fill='#fff'/>\n\
         <text x='{LEFT}' y='30' font-size='16' font-weight='bold'>{model}: {state}</text>\n\
         <text x='{LEFT}' y='52'>Test split: {ask} cases that need a person, {allow} that do not. AUROC {auroc}.</text>\n{grid}\n\
         <g fill='none'><path d='M{LEFT} {bottom}L{right} {TOP}M490 126h24' stroke='#888' stroke-dasharray='4 4'/>\
         <path d='M{limit} {TOP}V{bottom}M490 156h24' stroke='#c2410c'/>\
         <polyline points='{curve}' stroke='#1d4ed8' stroke-width='2'/><path d='M490 96h24' stroke='#1d4ed8' stroke-width='2'/></g>\n\
         <circle cx='{x:.1}' cy='{y:.1}' r='5'/><circle cx='502' cy='186' r='5'/>\n\
         <text x='522' y='100'>each threshold</text><text x='522' y='130'>sending at random</text>\
         <text x='522' y='160'>the stated rate</text><text x='522' y='190'>the dev split's choice</text>\n\
         <text x='270' y='514' text-anchor='middle'>wrong sends, of the cases that need a person</text>\n\
         <text transform='translate(18 270) rotate(-90)' text-anchor='middle'>questions spared, of the others</text>\n</svg>\n",
        model = Text(&result.model),
        ask = test.ask.len(),
        allow = test.allow.len(),
        grid = grid.collect::<String>(),
        curve = curve.join(" "),
    )
}

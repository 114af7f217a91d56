//! Rules that the gate proposes, and those that it has learnt.

use super::{BOLD, FAINT, GOOD, paint, progress, shortened};
use crate::model::{Proposal, format::visible};

pub fn proposal(Proposal { request, why, rule, .. }: &Proposal) -> String {
    let rule = rule.lines().map(|line| format!("\n    {}", visible(line))).collect::<String>();
    format!("{}\n  {}\n{}", paint(BOLD, shortened(request, 200)), visible(why), paint(FAINT, rule))
}

pub fn learnt(proposal: &Proposal) -> String {
    let kind = proposal.learnt.iter().flat_map(|rule| rule.lines()).find(|line| line.starts_with("[["));
    let kind = paint(FAINT, format!(" · {}", visible(kind.unwrap_or_default())));
    format!("  {} {}{kind}", paint(GOOD, "learnt  "), shortened(&proposal.request, 160))
}

pub fn total(count: usize, file: &str) {
    progress(match count {
        0 => "No rule was learnt.".into(),
        1 => format!(
            "1 rule was added to {}. Review it: what a rule lets pass reaches the site.",
            visible(file)
        ),
        _ => format!(
            "{count} rules were added to {}. Review them: what a rule lets pass reaches the site.",
            visible(file)
        ),
    });
}

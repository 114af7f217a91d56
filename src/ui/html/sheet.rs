//! A job's table on a page. The console draws the same from JSON.

use std::fmt::{self, Display};

use super::{Text, Url};
use crate::ui::{
    table::{Group, Line, Sheet},
    words::spaced,
};

/// More shared values are folded away.
const MAX_SHARED: usize = 12;

impl Display for Sheet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<div class='card sheet'>")?;
        self.groups.iter().try_for_each(|group| group.fmt(f))?;
        f.write_str("</div>")
    }
}

impl Display for Group {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let count = self.rows.len();
        write!(f, "<section><h3>{} <span class=tag>×{count}</span></h3>", Url(&self.title))?;
        let (first, rest) = self.shared.split_at(MAX_SHARED.min(self.shared.len()));
        shared(f, first)?;
        if !rest.is_empty() {
            write!(f, "<details class=all><summary>show all {} values</summary>", self.shared.len())?;
            shared(f, rest)?;
            f.write_str("</details>")?;
        }
        let columns = self.columns.len();
        write!(f, "<div class=wide tabindex=0 style='--columns:{columns}'><table><thead><tr>")?;
        f.write_str("<th class=number>#<th class=standing-of>state")?;
        self.columns.iter().try_for_each(|name| write!(f, "<th>{}", Text(name)))?;
        if columns == 0 {
            f.write_str("<td>")?;
        }
        self.rows.iter().try_for_each(|line| row(f, line, columns))?;
        f.write_str("</table></div></section>")
    }
}

fn shared(f: &mut fmt::Formatter<'_>, values: &[(String, String)]) -> fmt::Result {
    f.write_str("<dl>")?;
    values
        .iter()
        .try_for_each(|(name, value)| write!(f, "<div><dt>{}<dd>{}</div>", Text(name), Text(value)))?;
    f.write_str("</dl>")
}

fn row(f: &mut fmt::Formatter<'_>, line: &Line, columns: usize) -> fmt::Result {
    let Line { number, state, .. } = line;
    write!(
        f,
        "<tbody data-state={state}><tr><th scope=row>{number}<td><b class=state>{}</b>",
        spaced(state)
    )?;
    let mut cells = line.cells.iter().peekable();
    for column in 0..columns.max(1) {
        match cells.next_if(|cell| cell.column == column) {
            Some(cell) if cell.stands_out => write!(f, "<td><mark>{}</mark>", Text(&cell.text))?,
            cell => write!(f, "<td>{}", Text(cell.map_or("", |cell| &cell.text)))?,
        }
    }
    if line.outliers.is_empty() && line.links.is_empty() && line.changes.is_empty() {
        return Ok(());
    }
    write!(f, "<tr class=notes><td><td colspan={}>", columns.max(1) + 1)?;
    line.outliers.iter().try_for_each(|words| write!(f, "<p class=outlier>{}</p>", Text(words)))?;
    line.links.iter().try_for_each(|words| write!(f, "<p class=faint>{}</p>", Text(words)))?;
    for change in &line.changes {
        write!(f, "<p><b>{}</b> {}: {change}</p>", change.sign, Text(&change.name))?;
    }
    match line.more_changes {
        0 => Ok(()),
        more => write!(f, "<p class=faint>{more} more changes</p>"),
    }
}

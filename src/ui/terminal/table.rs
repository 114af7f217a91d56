//! Many writes, a row each. No row is left out, and no value is shortened.

use std::collections::BTreeMap;

use super::{BAD, BOLD, FAINT, STOP, paint};
use crate::{
    model::{State, Write, format::visible},
    ui::{
        table::{Cell, Row, Table},
        words,
    },
};

/// Where the output is no terminal.
const WIDTH: usize = 160;
const MAX_LABEL_PADDING: usize = 32;
const MAX_NAMED: usize = 10;

/// A plan's points, with whom they are bound to.
pub fn plan(points: &[Write], tables: &[Table]) -> String {
    if points.is_empty() {
        return "This plan has no points, so a commit of it sends nothing unasked.\n".into();
    }
    let mut users = BTreeMap::<_, usize>::new();
    points
        .iter()
        .for_each(|point| *users.entry(point.user.as_ref().map(ToString::to_string)).or_default() += 1);
    let users = users.iter().map(|(user, &count)| {
        let who = match count {
            _ if count == points.len() => "The plan is".into(),
            1 => "1 point is".into(),
            _ => format!("{count} points are"),
        };
        match user {
            Some(user) => format!("{who} bound to {}.\n", visible(user)),
            None => format!(
                "{who} {}: the gate can't tell who was signed in.\n",
                paint(STOP, "not bound to a user")
            ),
        }
    });
    let width = terminal_size::terminal_size_of(std::io::stdout()).map(|(width, _)| width.0.into());
    let links = super::chain::render(points).map(|links| format!("\n{links}\n")).unwrap_or_default();
    format!("{}\n{}{links}", render(tables, "point", width), users.collect::<String>())
}

/// Held writes, for a question on stderr.
pub(super) fn held(writes: &[Write]) -> String {
    let width = terminal_size::terminal_size_of(std::io::stderr()).map(|(width, _)| width.0.into());
    render(&crate::ui::table::tables(writes), "write", width)
}

fn render(tables: &[Table], noun: &str, width: Option<usize>) -> String {
    let counted = |count: usize| words::counted(count as u64, noun);
    let mut lines = Vec::new();
    for table in tables {
        let title = paint(BOLD, &table.title);
        lines.push(match &table.rows[..] {
            [only] => format!("{}  {title}{}", visible(&only.write.id), notes(only)),
            rows => format!("{title}  {}", paint(FAINT, counted(rows.len()))),
        });
        lines.extend(pairs(table.shared.iter().map(|(label, text)| (&**label, text.clone())).collect()));
        if table.rows.len() > 1 {
            lines.push(String::new());
            lines.extend(grid(table, width.unwrap_or(WIDTH)).unwrap_or_else(|| blocks(table)));
        }
        lines.push(String::new());
    }
    let rows = || tables.iter().flat_map(|table| &table.rows);
    let odd: Vec<_> =
        rows().filter(|row| !row.outliers.is_empty()).map(|row| visible(&row.write.id)).collect();
    let verdict = match odd.len() {
        0 => ".".into(),
        1 => format!(", and 1 stands out: {}", paint(BAD, &odd[0])),
        count @ ..=MAX_NAMED => format!(", and {count} stand out: {}", paint(BAD, odd.join(" "))),
        count => format!(", and {count} stand out, each marked with !"),
    };
    lines.push(counted(rows().count()) + &verdict);
    lines.join("\n")
}

/// `None` if the columns do not fit.
fn grid(table: &Table, width: usize) -> Option<Vec<String>> {
    let length = |text: &str| text.chars().count();
    let id_width = table.rows.iter().map(|row| length(&visible(&row.write.id))).max()?;
    let mut widths: Vec<_> = table.columns.iter().map(|label| length(label).max(length(NONE))).collect();
    for cell in table.rows.iter().flat_map(|row| &row.cells) {
        widths[cell.column] = widths[cell.column].max(length(&cell.text));
    }
    if widths.iter().fold(2 + id_width, |sum, width| sum + 2 + width) > width {
        return None;
    }
    let padding = |column: usize, text: &str| " ".repeat(widths[column] - length(text));
    let labels =
        table.columns.iter().enumerate().map(|(at, label)| format!("  {label}{}", padding(at, label)));
    let head = format!("  {:id_width$}{}", "id", labels.collect::<String>());
    let rows = table.rows.iter().map(|row| {
        let mut cells = row.cells.iter().peekable();
        let line = (0..widths.len()).map(|at| match cells.next_if(|cell| cell.column == at) {
            Some(cell) => format!("  {}{}", text(cell), padding(at, &cell.text)),
            None => format!("  {}{}", paint(FAINT, NONE), padding(at, NONE)),
        });
        let line =
            format!("  {:id_width$}{}{}", visible(&row.write.id), line.collect::<String>(), notes(row));
        line.trim_end().to_owned()
    });
    Some([paint(FAINT, head.trim_end())].into_iter().chain(rows).collect())
}

const NONE: &str = "(none)";

fn blocks(table: &Table) -> Vec<String> {
    let block = |row: &Row| {
        let cells = row.cells.iter().map(|cell| (&*table.columns[cell.column], text(cell))).collect();
        [vec![format!("  {}{}", visible(&row.write.id), notes(row))], pairs(cells)].concat()
    };
    table.rows.iter().flat_map(block).collect()
}

fn pairs(pairs: Vec<(&str, String)>) -> Vec<String> {
    let width =
        pairs.iter().map(|(label, _)| label.chars().count()).max().unwrap_or(0).min(MAX_LABEL_PADDING);
    pairs
        .iter()
        .map(|(label, text)| format!("    {}  {text}", paint(FAINT, format!("{label:width$}"))))
        .collect()
}

fn text(cell: &Cell) -> String {
    if cell.stands_out { paint(BAD, &cell.text) } else { cell.text.clone() }
}

fn notes(row: &Row) -> String {
    let outliers = row.outliers.iter().map(|outlier| format!("{} {}", outlier.name, outlier.why));
    // Such as that the same write has been sent already.
    let why_held = row.write.detail.as_deref().filter(|_| row.write.state == State::Held);
    let notes: Vec<_> = outliers.chain(why_held.map(|detail| visible(detail).into())).collect();
    if notes.is_empty() { String::new() } else { paint(BAD, format!("  ! {}", notes.join("; "))) }
}

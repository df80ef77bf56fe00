//! Formats a day's event lists as a text table.

use crate::{
    cli::output::{format_event_table, sanitize_for_terminal},
    service::{EventList, renderers::format_title},
};

/// Total width of all columns. It is exceeded if a column would be below `MIN_COLUMN_WIDTH_CHARS`.
const TABLE_WIDTH_CHARS: usize = 110;
const MIN_COLUMN_WIDTH_CHARS: usize = 24;

/// Formats a single list as a table, or several `lists` as side-by-side columns.
pub fn format_day_table(lists: &[EventList]) -> String {
    if let [list] = lists {
        let reason = list.empty_reason.reason.as_ref().map(|reason| format!("{reason}\n"));
        let body = reason.unwrap_or_else(|| format_event_table(&list.events));
        return format!("{} ({})\n{body}\n", list.to, list.method);
    }
    let width = (TABLE_WIDTH_CHARS / lists.len()).max(MIN_COLUMN_WIDTH_CHARS);
    let mut table = format!("{}\n", lists[0].to);
    table += &format_row("#", lists.iter().map(|list| list.method.to_string()), width);
    let row_count = lists.iter().map(|list| list.events.len()).fold(1, usize::max);
    for row_index in 0..row_count {
        let cells = lists.iter().map(|list| match list.events.get(row_index) {
            Some(event) => format!(
                "{} ({})",
                sanitize_for_terminal(&format_title(event)),
                event.report.tweet_count
            ),
            None => list.empty_reason.reason.clone().filter(|_| row_index == 0).unwrap_or_default(),
        });
        table += &format_row(&(row_index + 1).to_string(), cells, width);
    }
    table + "\n"
}

/// Formats a row of `label` and `cells`, wrapping each cell to `width` characters.
fn format_row(label: &str, cells: impl Iterator<Item = String>, width: usize) -> String {
    let cells = Vec::from_iter(cells.map(|cell| wrap_text(&cell, width)));
    let format_line = |line_index| {
        let mut line = format!("{:>3}", if line_index == 0 { label } else { "" });
        for cell in &cells {
            line += &format!(" | {:width$}", cell.get(line_index).map_or("", String::as_str));
        }
        format!("{}\n", line.trim_end())
    };
    (0..cells.iter().map(Vec::len).max().unwrap_or(0)).map(format_line).collect()
}

/// Splits `text` into lines of at most `width` characters, at word boundaries where possible.
fn wrap_text(text: &str, width: usize) -> Vec<String> {
    let mut lines: Vec<Vec<char>> = Vec::new();
    for word in text.split_whitespace() {
        for chunk in Vec::from_iter(word.chars()).chunks(width) {
            match lines.last_mut() {
                Some(line) if line.len() + chunk.len() < width => {
                    line.extend([' '].iter().chain(chunk))
                }
                _ => lines.push(chunk.to_vec()),
            }
        }
    }
    lines.into_iter().map(String::from_iter).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cells_wrap_within_their_columns() {
        let cells = ["café au lait", "", "unbreakable"].map(str::to_owned);
        let expected = "  1 | café au |         | unbreak\n    | lait    |         | able\n";
        assert_eq!(format_row("1", cells.into_iter(), 7), expected);
    }
}

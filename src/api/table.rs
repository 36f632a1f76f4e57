//! Reports as CSV, for spreadsheets.

use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Response};
use csv::{QuoteStyle, WriterBuilder};

/// Some cells of text, and then some numbers.
pub trait Row {
    /// The headings that every table of such rows ends with.
    const COLUMNS: &[&str];

    fn texts(&self) -> Vec<Option<&str>>;
    fn numbers(&self) -> Vec<Option<i64>>;
}

/// Whether `Accept` names CSV, and ranks JSON no higher.
pub fn is_wanted(headers: &HeaderMap) -> bool {
    let ranges = headers.get_all(header::ACCEPT).iter().flat_map(|line| line.to_str().unwrap_or_default().split(','));
    let ranges: Vec<_> = ranges.map(|range| range.to_ascii_lowercase().replace([' ', '\t'], "")).collect();
    let quality = |media_type: &str| {
        let range = ranges.iter().find(|range| range.split(';').next() == Some(media_type));
        range
            .map_or(0.0, |range| range.split(';').find_map(|part| part.strip_prefix("q=")?.parse().ok()).unwrap_or(1.0))
    };
    quality("text/csv") > 0.0_f32 && quality("text/csv") >= quality("application/json")
}

pub fn csv<T: Row>(first_columns: &[String], rows: &[T]) -> Response {
    let write = || {
        // Text is quoted even without a comma, for spreadsheets that split at semicolons or tabs.
        let mut table = WriterBuilder::new().quote_style(QuoteStyle::NonNumeric).from_writer(Vec::new());
        let headings = first_columns.iter().map(String::as_str).chain(T::COLUMNS.iter().copied());
        table.write_record(headings.map(inert))?;
        for row in rows {
            let texts = row.texts().into_iter().map(|text| inert(text.unwrap_or_default()));
            let numbers = row.numbers().into_iter().map(|number| number.map(|it| it.to_string()).unwrap_or_default());
            table.write_record(texts.chain(numbers))?;
        }
        table.into_inner().map_err(|error| csv::Error::from(error.into_error()))
    };
    let table = write().expect("every row has a cell for each heading, and memory takes all bytes");
    ([(header::CONTENT_TYPE, "text/csv; charset=utf-8")], table).into_response()
}

/// Puts an apostrophe before what a spreadsheet would take for a formula, at the start or after a character at which it
/// may split the cell.
fn inert(text: &str) -> String {
    const SPLITS: [char; 4] = [';', '\t', '\r', '\n'];
    let is_formula = |part: &str| {
        let part = part.trim_start_matches(|c: char| c == '"' || c.is_whitespace() || c.is_control());
        part.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
    };
    let parts = text.split_inclusive(SPLITS).flat_map(|part| [if is_formula(part) { "'" } else { "" }, part]);
    text.starts_with(SPLITS).then_some("'").into_iter().chain(parts).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_cell_can_act_as_a_formula() {
        let cases = [
            ("=1+1", "'=1+1"),
            (" @A1", "' @A1"),
            ("\t-2", "'\t'-2"),
            ("a;=B2", "a;'=B2"),
            ("1-2;x", "1-2;x"),
            ("", ""),
        ];
        assert_eq!(cases.map(|(text, _)| inert(text)), cases.map(|(_, written)| written));
    }

    #[test]
    fn the_accept_header_chooses() {
        let cases = [
            ("text/csv", true),
            ("Text/CSV; charset=utf-8, */*;q=0.1", true),
            ("application/json, text/csv;q=0.5", false),
            ("text/csv;q=0", false),
            ("*/*", false),
        ];
        for (accept, is_csv) in cases {
            assert_eq!(
                is_wanted(&HeaderMap::from_iter([(header::ACCEPT, accept.parse().unwrap())])),
                is_csv,
                "{accept}"
            );
        }
    }
}

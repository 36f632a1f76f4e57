//! Arrival times from the CSV that a ticket system has exported.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, bail, ensure};
use csv::{Reader, ReaderBuilder, StringRecord, Trim};
use jiff::fmt::strtime;
use jiff::tz::Offset;
use jiff::{Timestamp, civil};

use super::file::Export;
use crate::value::{Span, Time, When, excerpt};

/// How far down the header may be, below titles and notes.
const TITLE_ROWS: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Row {
    pub arrival: Time,
    pub allowed: Option<Span>,
}

/// The row of a ticket, or of one event in it.
#[derive(Clone, Copy)]
struct Event {
    at: Time,
    deadline: Option<When>,
}

/// Where the cells that matter are.
struct Columns {
    width: usize,
    arrival: usize,
    deadline: Option<usize>,
    case: Option<usize>,
}

/// One for each ticket.
pub fn rows(bytes: &[u8], export: &Export) -> Result<Vec<Row>> {
    let text = encoding_rs::UTF_8.decode(bytes).0;
    let (mut reader, header) = below_header(&text, &export.arrival)?;
    let optional = |name: &Option<String>| name.as_deref().map(|name| column(&header, name)).transpose();
    let columns = Columns {
        width: header.len(),
        arrival: column(&header, &export.arrival)?,
        deadline: optional(&export.deadline)?,
        case: optional(&export.case)?,
    };
    let mut clock = Clock { format: export.format.as_deref(), has_offsets: None };
    let (mut rows, mut cases) = (Vec::new(), BTreeMap::<String, Vec<Event>>::new());
    for record in reader.records() {
        let record = record?;
        if record.iter().all(str::is_empty) || record == header {
            continue;
        }
        let line = || format!("line {}", record.position().map_or(0, csv::Position::line));
        match event(&record, &columns, &mut clock).with_context(line)? {
            (Some(case), event) => cases.entry(case.to_owned()).or_default().push(event),
            (None, event) => rows.extend(ticket(&[event])),
        }
    }
    rows.extend(cases.values().filter_map(|events| ticket(events)));
    ensure!(!rows.is_empty(), "there are no rows below the header");
    Ok(rows)
}

/// It arrives with its first event, and has the deadline of the first that has one. A duration counts from its arrival.
fn ticket(events: &[Event]) -> Option<Row> {
    let arrival = events.iter().map(|event| event.at).min()?;
    let deadlines = events.iter().filter_map(|event| Some((event.at, event.deadline?.counted_from(arrival))));
    Some(Row { arrival, allowed: deadlines.min().map(|(_, deadline)| deadline - arrival) })
}

/// The header is the first row that names the column, and the separator is the one under which it does.
fn below_header<'a>(text: &'a str, name: &str) -> Result<(Reader<&'a [u8]>, StringRecord)> {
    for delimiter in *b",;\t|" {
        let mut builder = ReaderBuilder::new();
        builder.delimiter(delimiter).has_headers(false).flexible(true).trim(Trim::All);
        let mut reader = builder.from_reader(text.as_bytes());
        let names_it = |record: &StringRecord| record.iter().any(|cell| is_named(cell, name));
        if let Some(header) = reader.records().take(TITLE_ROWS).flatten().find(names_it) {
            return Ok((reader, header));
        }
    }
    let first = text.lines().find(|line| !line.trim().is_empty()).unwrap_or_default();
    bail!("no header names a column {name:?}; the file begins with {:?}", excerpt(first, 200))
}

fn is_named(cell: &str, name: &str) -> bool {
    cell.to_lowercase() == name.trim().to_lowercase()
}

fn column(header: &StringRecord, name: &str) -> Result<usize> {
    let mut named = header.iter().enumerate().filter(|(_, cell)| is_named(cell, name));
    match (named.next(), named.next()) {
        (Some((index, _)), None) => Ok(index),
        (Some(_), Some(_)) => bail!("two columns are named {name:?}"),
        (None, _) => bail!("there is no column {name:?}, only {:?}", header.iter().collect::<Vec<_>>()),
    }
}

/// With the name of its case, if the file has a column for that.
fn event<'a>(record: &'a StringRecord, columns: &Columns, clock: &mut Clock) -> Result<(Option<&'a str>, Event)> {
    let fits = record.iter().skip(columns.width).all(str::is_empty);
    ensure!(fits, "it has more cells than the header; quote the cells that hold the separator");
    let cell = |index| record.get(index).filter(|cell| !cell.is_empty());
    let case = columns.case.map(|index| cell(index).context("its case is empty")).transpose()?;
    let at = clock.read(cell(columns.arrival).context("its arrival time is empty")?)?;
    let deadline = columns.deadline.and_then(cell).map(|text| match text.parse::<Span>() {
        Ok(allowed) => Ok(When::In(allowed)),
        Err(_) => clock.read(text).map(When::At),
    });
    Ok((case, Event { at, deadline: deadline.transpose()? }))
}

/// Reads the times of one file. Only their differences matter, so they need no offset, if none has one.
struct Clock<'a> {
    format: Option<&'a str>,
    has_offsets: Option<bool>,
}

impl Clock<'_> {
    fn read(&mut self, text: &str) -> Result<Time> {
        let shown = excerpt(text, 64);
        let (zoned, local) = match self.format {
            Some(format) => {
                let parsed = strtime::parse(format, text);
                let parsed =
                    parsed.map_err(|cause| anyhow!("{shown:?} does not have the format {format:?}: {cause}"))?;
                (parsed.to_timestamp(), parsed.to_datetime())
            }
            None => (text.parse::<Timestamp>(), text.parse::<civil::DateTime>()),
        };
        let has_offset = zoned.is_ok();
        let time = zoned.or_else(|_| Offset::UTC.to_timestamp(local?)).map_err(|_| {
            anyhow!(
                "{shown:?} is not a time such as 2027-01-31 09:30:00; \
                 for other times give a `format`, such as \"%d/%m/%Y %H:%M\", or \"%s\" for Unix time"
            )
        })?;
        let is_consistent = *self.has_offsets.get_or_insert(has_offset) == has_offset;
        ensure!(is_consistent, "{shown:?} and the first time cannot be compared: only one has an offset from UTC");
        Ok(Time::from_micros(time.as_microsecond()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each row's seconds after the first, and seconds allowed.
    fn read(bytes: impl AsRef<[u8]>, format: Option<&str>) -> Result<Vec<(i64, Option<i64>)>, String> {
        read_as(bytes, &Export { format: format.map(String::from), ..export() })
    }

    fn read_log(text: &str) -> Result<Vec<(i64, Option<i64>)>, String> {
        read_as(text, &Export { case: Some("Case".into()), ..export() })
    }

    fn export() -> Export {
        Export {
            file: String::new(),
            arrival: "Created".into(),
            deadline: Some("Due".into()),
            case: None,
            format: None,
        }
    }

    fn read_as(bytes: impl AsRef<[u8]>, export: &Export) -> Result<Vec<(i64, Option<i64>)>, String> {
        let rows = rows(bytes.as_ref(), export).map_err(|error| format!("{error:#}"))?;
        let seconds = |span: Span| span.millis() / 1000;
        Ok(rows.iter().map(|row| (seconds(row.arrival - rows[0].arrival), row.allowed.map(seconds))).collect())
    }

    #[test]
    fn exports_read_the_same_however_they_were_saved() {
        let clean = "id,Created,Due\n1,2027-01-31 09:00:00,2027-01-31 09:01:00\n2,2027-01-31 09:00:30,2h\n3,2027-01-31T09:02,\n";
        let utf16: Vec<u8> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let saved = [
            clean.into(),
            format!("\u{feff}{}", clean.replace('\n', "\r\n")).into_bytes(),
            format!("sep=;\nOpen tickets\n\n{};;\n", clean.replace(',', ";")).into_bytes(),
            clean.replace(',', "\t").replace("Created", " CREATED ").into_bytes(),
            utf16,
        ];
        for bytes in saved {
            assert_eq!(read(bytes, None), Ok(vec![(0, Some(60)), (30, Some(7200)), (120, None)]));
        }
    }

    #[test]
    fn offsets_and_formats_are_obeyed() {
        assert_eq!(read("Created,Due\n2027-01-31T09:00:00Z,2027-01-31T10:00:05+01:00", None), Ok(vec![(0, Some(5))]));
        let days = "Created,Due\n01/02/2027 09:00,02/02/2027 09:00";
        assert_eq!(read(days, Some("%d/%m/%Y %H:%M")), Ok(vec![(0, Some(86_400))]));
        assert_eq!(read("Created,Due\n1800000000,1800000007", Some("%s")), Ok(vec![(0, Some(7))]));
    }

    #[test]
    fn an_event_log_gives_one_ticket_for_each_case_in_any_order_of_rows() {
        let mut events = [
            "a,2027-01-31 09:00,",
            "b,2027-01-31 09:01,",
            "a,2027-01-31 09:02,2027-01-31 09:10",
            "c,2027-01-31 09:03,",
            "a,2027-01-31 09:04,2027-01-31 09:05",
            "b,2027-01-31 09:05,1h",
            "b,2027-01-31 09:05,2h",
            "c,2027-01-31 09:06,",
        ];
        for seed in 0..20 {
            let log = format!("Case,Created,Due\n{}", events.join("\n"));
            assert_eq!(read_log(&log), Ok(vec![(0, Some(600)), (60, Some(3600)), (180, None)]), "{log}");
            fastrand::Rng::with_seed(seed).shuffle(&mut events);
        }
    }

    #[test]
    fn every_event_needs_its_case() {
        assert_eq!(read_log("Case,Created,Due\n,2027-01-31 09:00,"), Err("line 2: its case is empty".into()));
        assert!(read_log("Created,Due\n2027-01-31 09:00,").unwrap_err().starts_with("there is no column \"Case\""));
    }

    #[test]
    fn what_is_ambiguous_is_refused_with_its_line() {
        let cases = [
            ("Created,Due\n01/02/2027 09:00,", "line 2: \"01/02/2027 09:00\" is not a time"),
            ("Created,Due\n2027-01-31 09:00Z,\n2027-01-31 09:00,", "line 3: \"2027-01-31 09:00\" and the first"),
            ("Created,Due\n,2h", "line 2: its arrival time is empty"),
            ("Created,Due\n2027-01-31 09:00,2h,x", "line 2: it has more cells"),
            ("Created,created,Due\n", "two columns"),
            ("Opened,Due\n", "no header names a column \"Created\""),
        ];
        for (text, cause) in cases {
            assert!(read(text, None).unwrap_err().starts_with(cause), "{text}: {:?}", read(text, None));
        }
    }
}

//! What calendars, cron expressions and open hours may be written as.

use serde_json::json;

use super::*;

#[test]
fn a_bad_calendar_is_refused_with_the_cause() {
    let cases = [
        ("zone", json!("Europe/Pariss"), "not a time zone"),
        ("zone", json!("Etc/Unknown"), "not a time zone"),
        ("hours", json!({"mon": []}), "never open"),
        ("hours", json!({"monday": ["09:00-17:00"]}), "unknown variant"),
        ("hours", json!({"mon": ["09:00-24:01"]}), "not a span"),
        ("hours", json!({"mon": ["09:60-17:00"]}), "not a span"),
        ("hours", json!({"mon": ["9-17"]}), "not a span"),
        ("hours", json!({"mon": ["24:00-03:00"]}), "next day"),
        ("hours", json!({"mon": ["09:00-09:00"]}), "whole day"),
        ("hours", json!({"mon": vec!["09:00-10:00"; 49]}), "at most 48"),
        ("holidays", json!(["2027-02-29"]), "not a date"),
        ("holidays", json!(["2027-02-01T10:00"]), "not a date"),
        ("holidays", json!(["2200-01-01"]), "to 2199"),
    ];
    for (field, value, cause) in cases {
        let mut calendar = json!({"zone": "UTC", "hours": {"mon": ["09:00-17:00"]}});
        calendar[field] = value;
        let error = serde_json::from_value::<CalendarDefinition>(calendar).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_bad_cron_expression_is_refused_with_the_cause() {
    let cases = [
        ("* * * *", "five fields"),
        ("0 0 0 * * *", "five fields"),
        ("60 * * * *", "minute \"60\""),
        ("0 0 0 * *", "from 1 to 31"),
        ("0 0 L * *", "from 1 to 31"),
        ("0,,5 * * * *", "minute \"\""),
        ("*/0 * * * *", "step"),
        ("*/90 * * * *", "step from 1 to 60"),
        ("5/10 * * * *", "without a range"),
        ("0 22-2 * * *", "two ranges"),
        ("0 0 31 apr,jun *", "never fires"),
    ];
    for (text, cause) in cases {
        let error = text.parse::<Cron>().unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn days_are_no_measure_of_open_hours() {
    for (text, is_ambiguous) in [("48h", false), ("PT90M", false), ("2d", true), ("1w", true), ("P1DT2H", true)] {
        let span: OpenSpan = text.parse().unwrap();
        assert_eq!(span.in_open_hours().is_err(), is_ambiguous, "{text}");
        assert_eq!(span.to_string().parse(), Ok(span));
    }
}

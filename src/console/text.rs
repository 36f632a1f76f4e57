//! Values as people read them.

use maud::{Markup, html};
use serde::{Serialize, Serializer};

use crate::calendar::Zone;
use crate::value::{Json, Span, Time, excerpt};

/// One of the API's own words, such as `no_free_slot`, with spaces.
pub fn of(variant: &impl Serialize) -> String {
    Json::of(variant).text().trim_matches('"').replace('_', " ")
}

/// Messages start in lower case, as they are written to follow other text.
pub fn sentence(message: &str) -> String {
    let mut rest = message.chars();
    rest.next().map(|first| format!("{}{}.", first.to_uppercase(), rest.as_str())).unwrap_or_default()
}

/// A member's name as a label: `unit_price` and `unitPrice` both give "Unit price".
pub fn label(name: &str) -> String {
    let mut label = String::new();
    let mut letters = name.chars().peekable();
    while let Some(letter) = letters.next() {
        let starts_word = label.ends_with(char::is_lowercase) && letters.peek().is_some_and(|next| next.is_lowercase());
        match letter {
            '_' => label.push(' '),
            _ if label.is_empty() => label.extend(letter.to_uppercase()),
            _ if letter.is_uppercase() && starts_word => label.extend([' '].into_iter().chain(letter.to_lowercase())),
            _ => label.push(letter),
        }
    }
    label
}

/// A name or a key, whole. A long one may break anywhere, so that it cannot widen a table. A short one never breaks.
pub fn name(name: &str) -> Markup {
    const SHORT_CHARS: usize = 24;
    html! { bdi.(if name.chars().count() > SHORT_CHARS { "long" } else { "tight" }) { (name) } }
}

pub fn yes_or_no(yes: bool) -> &'static str {
    if yes { "Yes" } else { "No" }
}

pub fn number(number: u64) -> String {
    match number / 1000 {
        0 => number.to_string(),
        thousands => format!("{},{:03}", self::number(thousands), number % 1000),
    }
}

pub fn counted(count: u64, thing: &str) -> String {
    format!("{} {thing}{}", number(count), if count == 1 { "" } else { "s" })
}

/// The length of a span, whatever its sign, to two or three figures.
pub fn span(span: Span) -> String {
    let millis = span.millis().unsigned_abs();
    let (seconds, minutes, hours) = (millis / 1000, millis / 60_000, millis / 3_600_000);
    let (whole, unit, rest, small) = match seconds {
        0 => return format!("{millis} ms"),
        1..60 => return format!("{} s", (millis / 100) as f64 / 10.0),
        60..3600 => (minutes, "min", seconds % 60, "s"),
        3600..86_400 => (hours, "h", minutes % 60, "min"),
        _ => (hours / 24, "d", hours % 24, "h"),
    };
    if rest == 0 { format!("{whole} {unit}") } else { format!("{whole} {unit} {rest} {small}") }
}

/// The same without days, which would be ambiguous for open hours.
pub fn hours(span: Span) -> String {
    let minutes = span.millis().unsigned_abs() / 60_000;
    match (minutes / 60, minutes % 60) {
        (0, _) => self::span(span),
        (hours, 0) => format!("{} h", number(hours)),
        (hours, minutes) => format!("{} h {minutes} min", number(hours)),
    }
}

/// With the day of the week, which is what matters about a deadline in office hours.
pub fn local(time: Time, zone: &Zone) -> String {
    format!("{} {}", zone.local(time).strftime("%a %-d %b %Y, %H:%M:%S"), zone.abbreviation(time))
}

pub fn millis(millis: i64) -> String {
    span(Span::from_millis(millis))
}

pub fn utc(time: Time) -> String {
    format!("{} UTC", excerpt(&time.to_string(), "2027-01-02T10:00:00".len()).replace('T', " "))
}

/// How long ago or ahead, with the moment itself as a tooltip.
pub fn relative(time: Time, now: Time) -> Markup {
    html! {
        time datetime=(time) title=(utc(time)) {
            @if time > now { "in " (span(time - now)) } @else { (span(now - time)) " ago" }
        }
    }
}

/// Indented, with every number and string spelled as it was sent, and cut off at about `max_bytes`.
pub fn json(value: &Json, max_bytes: usize) -> Markup {
    let indented = (value.bytes() <= max_bytes).then(|| serde_json::to_string_pretty(&Unfolded(value)).ok()).flatten();
    let indented = indented.filter(|text| text.len() <= 4 * max_bytes);
    html! {
        pre tabindex="0" { (indented.as_deref().unwrap_or(excerpt(value.text(), max_bytes))) }
        @if value.bytes() > max_bytes {
            p.faint { "The start of " (counted(value.bytes() as u64, "byte")) ". The API gives all of it." }
        }
    }
}

/// Has the serializer lay out objects and lists, which [`Json`] would pass through as they are.
struct Unfolded<'a>(&'a Json);

impl Serialize for Unfolded<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if let Some(members) = self.0.members() {
            return serializer.collect_map(members.iter().map(|(name, value)| (name, Unfolded(value))));
        }
        match serde_json::from_str::<Vec<Json>>(self.0.text()) {
            Ok(elements) => serializer.collect_seq(elements.iter().map(Unfolded)),
            Err(_) => self.0.serialize(serializer),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_and_numbers_read_well() {
        let spans = [0, -999, 1000, 59_999, 61_000, 3_600_000, 90_000_000].map(millis);
        assert_eq!(spans, ["0 ms", "999 ms", "1 s", "59.9 s", "1 min 1 s", "1 h", "1 d 1 h"]);
        assert_eq!([0, 999, 1000, 2_000_050].map(number), ["0", "999", "1,000", "2,000,050"]);
    }

    #[test]
    fn json_is_indented_with_its_digits_and_cut_between_characters() {
        let shown = |text: &str, bytes| json(&text.parse().unwrap(), bytes).into_string();
        let list = shown("[123456789012345678901234567890,[1.10]]", 100);
        assert!(list.contains("[\n  123456789012345678901234567890,\n  [\n    1.10\n  ]\n]"), "{list}");
        assert!(shown("\"ééé\"", 4).contains("&quot;é</pre>"));
    }
}

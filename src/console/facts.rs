//! JSON for people who do not read JSON: labels and values, with nothing left out.

use maud::{Markup, html};

use super::text;
use crate::calendar::Zone;
use crate::ticket::Input;
use crate::value::{Json, Time};

/// Past these bounds, a part is shown as the JSON that it is.
const MAX_VALUES: usize = 2_000;
const MAX_DEPTH: usize = 6;

/// None if there is nothing to tell.
pub fn of_input(input: &Input, zone: &Zone) -> Option<Markup> {
    let mut writer = Writer { zone, values_left: MAX_VALUES };
    let parts: Vec<_> = sections(input).into_iter().filter(|(_, value)| !is_blank(value)).collect();
    (!parts.is_empty()).then(|| {
        html! {
            @for (title, value) in &parts {
                div.facts { @if let Some(title) = title { h3 { (title) } } (writer.value(value, 0)) }
            }
        }
    })
}

/// The wrapping that an input has when its task maps none means nothing to a person.
fn sections(input: &Input) -> Vec<(Option<&'static str>, Json)> {
    match input {
        Input::Mapped(input) => vec![(None, input.clone())],
        Input::Default { data, outputs, errors, item, .. } => vec![
            (Some("This item"), item.clone().unwrap_or_else(Json::null)),
            (item.as_ref().map(|_| "The ticket"), data.clone()),
            (Some("From earlier steps"), Json::of(outputs)),
            (Some("What went wrong earlier"), errors.clone().unwrap_or_else(Json::null)),
        ],
        Input::Undo { input, output } => {
            sections(input).into_iter().chain([(Some("The result that is to be undone"), output.clone())]).collect()
        }
    }
}

fn is_blank(value: &Json) -> bool {
    matches!(value.text(), "null" | "{}" | "[]" | "\"\"")
}

struct Writer<'a> {
    zone: &'a Zone,
    values_left: usize,
}

impl Writer<'_> {
    fn value(&mut self, value: &Json, depth: usize) -> Markup {
        if is_blank(value) {
            return html! { span.faint { "None" } };
        }
        if let Ok(yes) = value.text().parse() {
            return html! { (text::yes_or_no(yes)) };
        }
        if let Ok(said) = serde_json::from_str::<String>(value.text()) {
            return match said.parse::<Time>() {
                // Anything before 1970 is read as its start.
                Ok(time) if time.micros() > 0 => {
                    html! { time datetime=(time) title=(said) { (text::local(time, self.zone)) } }
                }
                _ => html! { span.said { (said) } },
            };
        }
        if depth < MAX_DEPTH {
            if let Some(members) = value.members().filter(|members| self.has_room_for(members.len())) {
                return html! {
                    dl { @for (name, member) in &members { div { dt { (text::label(name)) } dd { (self.value(member, depth + 1)) } } } }
                };
            }
            let items = serde_json::from_str::<Vec<Json>>(value.text()).ok();
            if let Some(items) = items.filter(|items| self.has_room_for(items.len())) {
                return html! { ol { @for item in &items { li { (self.value(item, depth + 1)) } } } };
            }
        }
        html! { span.said { (value.text()) } }
    }

    fn has_room_for(&mut self, values: usize) -> bool {
        self.values_left.checked_sub(values).map(|left| self.values_left = left).is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(input: &str) -> String {
        of_input(&Input::Mapped(input.parse().unwrap()), &"Asia/Tokyo".parse().unwrap()).unwrap().into_string()
    }

    #[test]
    fn values_are_labelled_and_keep_their_digits() {
        let page =
            shown(r#"{"unitPrice":1.10,"is_paid":false,"due":"2027-01-04T00:30:00Z","day":"2027-01-04","to":null}"#);
        for part in
            ["<dt>Unit price</dt>", ">1.10<", "<dd>No</dd>", "Mon 4 Jan 2027, 09:30:00 JST", ">2027-01-04<", "None"]
        {
            assert!(page.contains(part), "{part} is not in {page}");
        }
        assert!(of_input(&Input::Mapped(Json::empty_object()), &Zone::default()).is_none());
    }

    #[test]
    fn what_is_too_long_or_deep_to_lay_out_is_still_shown() {
        let long = shown(&format!("[{}\"last\"]", "0,".repeat(MAX_VALUES)));
        assert!(long.contains("last") && !long.contains("<li>"));
        let deep = shown(&format!("{}\"innermost\"{}", "[".repeat(40), "]".repeat(40)));
        assert!(deep.contains("innermost"));
        assert_eq!(deep.matches("<ol>").count(), MAX_DEPTH);
    }
}

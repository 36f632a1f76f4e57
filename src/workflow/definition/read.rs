//! From bytes to a [`Definition`].

use std::cell::RefCell;

use super::document::{Document, past_limit};
use super::fields::{Cursor, Faults};
use super::*;
use crate::value::limits;
use crate::workflow::Workflow;

impl Definition {
    /// Reads a definition whose JSON form, which is what gets stored, is sure to be read back.
    pub fn parse(bytes: &[u8], format: Format) -> Result<Self, ParseError> {
        Self::read(&Document::parse(bytes, format)?, format)
    }

    /// The same, from a document that was written in `format`.
    pub fn read(document: &Document, format: Format) -> Result<Self, ParseError> {
        let faults = RefCell::default();
        let definition = definition(&Cursor::root(document, format, &faults)).unwrap_or_default();
        let Faults { report, affect_graph } = faults.into_inner();
        let can_check_graph = !affect_graph && !report.is_full();
        if let Err(mut violations) = report.finish() {
            if can_check_graph {
                violations.extend(Workflow::compile(&definition).err().unwrap_or_default());
            }
            return Err(ParseError::Invalid(violations));
        }
        Json::of(&definition).check(limits::DEFINITION_BYTES).map_err(past_limit)?;
        Ok(definition)
    }

    /// Reads a definition as it was stored, and applies no rule.
    pub fn load(stored_json: &str) -> Result<Self, String> {
        serde_json::from_str(stored_json).map_err(|error| format!("the stored definition is damaged: {error}"))
    }
}

fn definition(cursor: &Cursor<'_>) -> Option<Definition> {
    cursor.object("a map with `name` and `tasks`", |fields| {
        Some(Definition {
            name: fields.required("name", |it| it.text()).unwrap_or_default(),
            description: fields.optional("description", |it| it.text()),
            deadline: fields.optional("deadline", |it| it.span()),
            sla: fields.optional("sla", sla::slas).unwrap_or_default(),
            value: fields.optional("value", |it| it.ticket_value()),
            when_late: fields.optional("when_late", |it| it.choice()),
            on_failure: fields.optional("on_failure", |it| it.choice()),
            data_schema: fields.optional("data_schema", |it| it.schema()),
            events: fields.list("events", event),
            tasks: fields.optional("tasks", tasks).unwrap_or_default(),
        })
    })
}

fn event(cursor: &Cursor<'_>) -> Option<EventDefinition> {
    cursor.object("an event, such as {id: approved}", |fields| {
        let id = fields.required("id", |it| it.text());
        let description = fields.optional("description", |it| it.text());
        let kind = fields.optional("kind", |it| it.choice());
        let fail = fields.optional("fail", |it| it.flag());
        Some(EventDefinition { id: id?, description, kind, fail })
    })
}

fn tasks(cursor: &Cursor<'_>) -> Option<Vec<TaskDefinition>> {
    const LIMIT: usize = limits::DEFINITION_TASKS;
    match cursor.value {
        Document::List(tasks) if tasks.len() > LIMIT => {
            cursor.refuse(format_args!("{} are more than the limit of {LIMIT}; use `for_each` or `call`", tasks.len()))
        }
        _ => cursor.list(task),
    }
}

fn task(cursor: &Cursor<'_>) -> Option<TaskDefinition> {
    cursor.object("a task, such as {id: pay}", |fields| {
        let id = fields.required("id", |it| it.text());
        Some(TaskDefinition {
            description: fields.optional("description", |it| it.text()),
            pool: fields.optional("pool", pool),
            manual: fields.optional("manual", |it| it.flag()),
            assignee: fields.optional("assignee", |it| it.expression()),
            after: fields.list("after", |it| it.text()),
            awaits: fields.list("awaits", |it| it.text()),
            join: fields.optional("join", |it| it.choice()),
            until: fields.list("until", |it| it.text()),
            bypass_if: fields.optional("bypass_if", |it| it.expression()),
            for_each: fields.optional("for_each", |it| it.expression()),
            tolerate: fields.optional("tolerate", tolerance),
            input: fields.optional("input", |it| it.map(|it| it.expression())),
            request: fields.optional("request", |it| it.text()),
            output_schema: fields.optional("output_schema", |it| it.schema()),
            limit: fields.optional("limit", limit),
            signal: fields.optional("signal", signal),
            sleep: fields.optional("sleep", sleep),
            call: fields.optional("call", call),
            duration: fields.optional("duration", duration),
            interval: fields.optional("interval", interval),
            elasticity: fields.optional("elasticity", |it| it.number()),
            deadline: fields.optional("deadline", |it| it.span()),
            timeout: fields.optional("timeout", |it| it.span()),
            retry: fields.optional("retry", retry),
            undo: fields.optional("undo", undo),
            emits: fields.list("emits", emit),
            id: id?,
        })
    })
}

fn emit(cursor: &Cursor<'_>) -> Option<EmitDefinition> {
    if !cursor.is_map() {
        return cursor.text().map(EmitDefinition::Plain);
    }
    if !cursor.has_field("event") && (cursor.has_field("back_to") || cursor.has_field("at_most")) {
        return back_to(cursor).map(EmitDefinition::Return);
    }
    cursor.object("a map", |fields| {
        let event = fields.required("event", |it| it.text());
        Some(EmitDefinition::Branch(BranchDefinition {
            when: fields.optional("when", |it| it.expression()),
            otherwise: fields.optional("otherwise", |it| it.flag()),
            on_error: fields.optional("on_error", |it| it.flag()),
            event: event?,
        }))
    })
}

fn back_to(cursor: &Cursor<'_>) -> Option<ReturnDefinition> {
    cursor.object("a map", |fields| {
        let back_to = fields.required("back_to", |it| it.text());
        let when = fields.optional("when", |it| it.expression());
        let on_error = fields.optional("on_error", |it| it.flag());
        let at_most = fields.required("at_most", |it| it.count());
        Some(ReturnDefinition { back_to: back_to?, when, on_error, at_most: at_most? })
    })
}

fn pool(cursor: &Cursor<'_>) -> Option<PoolDefinition> {
    if !cursor.is_map() {
        return cursor.text().map(PoolDefinition::Named);
    }
    cursor.object("a map", |fields| {
        let choose = fields.required("choose", |it| it.expression());
        let from = fields.required("from", |it| it.list(|it| it.text()));
        Some(PoolDefinition::Chosen { choose: choose?, from: from? })
    })
}

fn sleep(cursor: &Cursor<'_>) -> Option<SleepDefinition> {
    if !cursor.is_map() {
        return cursor.span().map(SleepDefinition::For);
    }
    cursor.object("a map", |fields| {
        let at = fields.optional("at", |it| it.expression());
        let span = fields.optional("for", |it| it.duration::<OpenSpan>());
        let calendar = fields.optional("calendar", |it| it.text());
        let sla = fields.optional("sla", |it| it.percent());
        match ["at", "for", "calendar", "sla"].map(|field| cursor.gives(field)) {
            [true, false, false, false] => Some(SleepDefinition::Until { at: at? }),
            [false, true, false, false] => Some(SleepDefinition::For(span?.span)),
            [false, true, true, false] => Some(SleepDefinition::Open { span: span?, calendar: calendar? }),
            [false, false, false, true] => Some(SleepDefinition::Sla { sla: sla? }),
            _ => {
                cursor.refuse("give a duration, or one of {at: data.time}, {for: 4h, calendar: office} and {sla: 80%}")
            }
        }
    })
}

fn tolerance(cursor: &Cursor<'_>) -> Option<Tolerance> {
    match cursor.value {
        Document::Number(number) => match number.as_u64().and_then(|count| count.try_into().ok()) {
            Some(count) => Some(Tolerance::Items(count)),
            None => cursor.refuse(format_args!("{number} is neither a whole number of items nor a share such as 10%")),
        },
        _ => cursor.percent().map(Tolerance::Share),
    }
}

fn limit(cursor: &Cursor<'_>) -> Option<LimitDefinition> {
    cursor.object("a map such as {key: data.customer, at_most: 1}", |fields| {
        let key = fields.required("key", |it| it.expression());
        let at_most = fields.required("at_most", |it| it.count());
        Some(LimitDefinition { key: key?, at_most: at_most? })
    })
}

fn duration(cursor: &Cursor<'_>) -> Option<DurationDefinition> {
    if !cursor.is_map() {
        return cursor.span().map(DurationDefinition::Fixed);
    }
    cursor.object("a map", |fields| {
        let min = fields.required("min", |it| it.span());
        let max = fields.required("max", |it| it.span());
        Some(DurationDefinition::Range { min: min?, max: max? })
    })
}

fn interval(cursor: &Cursor<'_>) -> Option<Interval> {
    cursor.object("a map such as {min: 100ms, max: 1m}", |fields| {
        let min = fields.optional("min", |it| it.span());
        let max = fields.optional("max", |it| it.span());
        Some(Interval { min, max })
    })
}

fn retry(cursor: &Cursor<'_>) -> Option<RetryDefinition> {
    cursor.object("a map such as {attempts: 3}", |fields| {
        Some(RetryDefinition {
            attempts: fields.optional("attempts", |it| it.count()),
            backoff: fields.optional("backoff", |it| it.span()),
            max_backoff: fields.optional("max_backoff", |it| it.span()),
        })
    })
}

fn signal(cursor: &Cursor<'_>) -> Option<SignalDefinition> {
    cursor.object("a map such as {name: decision}", |fields| {
        let name = fields.required("name", |it| it.text());
        let timeout = fields.optional("timeout", |it| it.span());
        let early = fields.optional("early", |it| it.flag());
        let stop_clock = fields.optional("stop_clock", |it| it.flag());
        Some(SignalDefinition { name: name?, timeout, early, stop_clock })
    })
}

fn call(cursor: &Cursor<'_>) -> Option<CallDefinition> {
    cursor.object("a map such as {workflow: shipment}", |fields| {
        Some(CallDefinition { workflow: fields.required("workflow", |it| it.text())? })
    })
}

fn undo(cursor: &Cursor<'_>) -> Option<UndoDefinition> {
    cursor.object("a map such as {task: refund}", |fields| {
        // An API is not told the task's name, so there none is needed.
        let task = match cursor.has_field("request") {
            true => fields.optional("task", |it| it.text()),
            false => Some(fields.required("task", |it| it.text()).unwrap_or_else(|| "undo".into())),
        };
        let pool = fields.optional("pool", |it| it.text());
        let input = fields.optional("input", |it| it.map(|it| it.expression()));
        let request = fields.optional("request", |it| it.text());
        Some(UndoDefinition { task, pool, input, request })
    })
}

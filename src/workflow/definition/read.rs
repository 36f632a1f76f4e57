//! From bytes to a [`Definition`].

use super::document::{Document, past_limit};
use super::fields::{Place, Reader};
use super::*;
use crate::value::limits;
use crate::workflow::Workflow;

impl Definition {
    /// Reads a definition whose JSON form, which is what gets stored, is sure to be read back.
    pub fn parse(bytes: &[u8], format: Format) -> Result<Self, ParseError> {
        let reader = Reader::new(format);
        let definition = definition(&reader.root(&Document::parse(bytes, format)?)).unwrap_or_default();
        let graph_is_intact = reader.graph_is_intact();
        if let Err(mut violations) = reader.finish() {
            if graph_is_intact {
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

fn definition(place: &Place<'_>) -> Option<Definition> {
    place.object("a map with `name` and `tasks`", |fields| {
        Some(Definition {
            name: fields.required("name", |it| it.text()).unwrap_or_default(),
            description: fields.optional("description", |it| it.text()),
            deadline: fields.optional("deadline", |it| it.span()),
            when_late: fields.optional("when_late", |it| it.choice()),
            on_failure: fields.optional("on_failure", |it| it.choice()),
            data_schema: fields.optional("data_schema", |it| it.schema()),
            events: fields.list("events", event),
            tasks: fields.optional("tasks", tasks).unwrap_or_default(),
        })
    })
}

fn event(place: &Place<'_>) -> Option<EventDefinition> {
    place.object("an event, such as {id: approved}", |fields| {
        let id = fields.required("id", |it| it.text());
        let description = fields.optional("description", |it| it.text());
        let kind = fields.optional("kind", |it| it.choice());
        let fail = fields.optional("fail", |it| it.flag());
        Some(EventDefinition { id: id?, description, kind, fail })
    })
}

fn tasks(place: &Place<'_>) -> Option<Vec<TaskDefinition>> {
    const LIMIT: usize = limits::DEFINITION_TASKS;
    match place.value {
        Document::List(tasks) if tasks.len() > LIMIT => {
            place.refuse(format_args!("{} are more than the limit of {LIMIT}; use `for_each` or `call`", tasks.len()))
        }
        _ => place.list(task),
    }
}

fn task(place: &Place<'_>) -> Option<TaskDefinition> {
    place.object("a task, such as {id: pay}", |fields| {
        let id = fields.required("id", |it| it.text());
        Some(TaskDefinition {
            description: fields.optional("description", |it| it.text()),
            pool: fields.optional("pool", |it| it.text()),
            after: fields.list("after", |it| it.text()),
            awaits: fields.list("awaits", |it| it.text()),
            join: fields.optional("join", |it| it.choice()),
            bypass_if: fields.optional("bypass_if", |it| it.expression()),
            for_each: fields.optional("for_each", |it| it.expression()),
            input: fields.optional("input", |it| it.map(|it| it.expression())),
            signal: fields.optional("signal", signal),
            sleep: fields.optional("sleep", |it| it.span()),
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

fn emit(place: &Place<'_>) -> Option<EmitDefinition> {
    if !matches!(place.value, Document::Map(_)) {
        return place.text().map(EmitDefinition::Plain);
    }
    place.object("a map", |fields| {
        let event = fields.required("event", |it| it.text());
        Some(EmitDefinition::Branch(BranchDefinition {
            when: fields.optional("when", |it| it.expression()),
            otherwise: fields.optional("otherwise", |it| it.flag()),
            on_error: fields.optional("on_error", |it| it.flag()),
            event: event?,
        }))
    })
}

fn duration(place: &Place<'_>) -> Option<DurationDefinition> {
    if !matches!(place.value, Document::Map(_)) {
        return place.span().map(DurationDefinition::Fixed);
    }
    place.object("a map", |fields| {
        let (min, max) = (fields.required("min", |it| it.span()), fields.required("max", |it| it.span()));
        Some(DurationDefinition::Range { min: min?, max: max? })
    })
}

fn interval(place: &Place<'_>) -> Option<IntervalDefinition> {
    place.object("a map such as {min: 100ms, max: 1m}", |fields| {
        let (min, max) = (fields.optional("min", |it| it.span()), fields.optional("max", |it| it.span()));
        Some(IntervalDefinition { min, max })
    })
}

fn retry(place: &Place<'_>) -> Option<RetryDefinition> {
    place.object("a map such as {attempts: 3}", |fields| {
        Some(RetryDefinition {
            attempts: fields.optional("attempts", |it| it.count()),
            backoff: fields.optional("backoff", |it| it.span()),
            max_backoff: fields.optional("max_backoff", |it| it.span()),
        })
    })
}

fn signal(place: &Place<'_>) -> Option<SignalDefinition> {
    place.object("a map such as {name: decision}", |fields| {
        let name = fields.required("name", |it| it.text());
        let timeout = fields.optional("timeout", |it| it.span());
        let early = fields.optional("early", |it| it.flag());
        Some(SignalDefinition { name: name?, timeout, early })
    })
}

fn call(place: &Place<'_>) -> Option<CallDefinition> {
    place.object("a map such as {workflow: shipment}", |fields| {
        Some(CallDefinition { workflow: fields.required("workflow", |it| it.text())? })
    })
}

fn undo(place: &Place<'_>) -> Option<UndoDefinition> {
    place.object("a map such as {task: refund}", |fields| {
        let (task, pool) = (fields.required("task", |it| it.text()), fields.optional("pool", |it| it.text()));
        Some(UndoDefinition { task: task?, pool })
    })
}

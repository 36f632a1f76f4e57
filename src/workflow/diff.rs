//! What differs between two versions of a workflow.

use std::hash::Hash;

use indexmap::IndexMap;
use serde::Serialize;
use utoipa::ToSchema;

use super::{Condition, Definition, Event, Return, TaskIndex, Workflow};
use crate::value::Json;

/// What differs between two versions. Tasks and events match by id, whatever their order.
#[derive(Debug, PartialEq, Serialize, ToSchema)]
pub struct Diff {
    /// The fields at the top of the definition.
    pub settings: Vec<FieldChange>,
    #[schema(inline)]
    pub tasks: Changes<String, NodeChange>,
    #[schema(inline)]
    pub events: Changes<String, NodeChange>,
    #[schema(inline)]
    pub edges: Changes<Edge, EdgeChange>,
}

#[derive(Debug, PartialEq, Serialize, ToSchema)]
pub struct Changes<Item, Change> {
    pub added: Vec<Item>,
    pub removed: Vec<Item>,
    pub changed: Vec<Change>,
}

/// A task or an event that is in both versions, with the fields that differ.
#[derive(Debug, PartialEq, Serialize, ToSchema)]
pub struct NodeChange {
    pub id: String,
    pub fields: Vec<FieldChange>,
}

/// A field's value in each version; null where it is absent.
#[derive(Debug, PartialEq, Serialize, ToSchema)]
pub struct FieldChange {
    pub field: String,
    pub old: Option<Json>,
    pub new: Option<Json>,
}

/// A way from one task to the next.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, ToSchema)]
pub struct Edge {
    /// Null from a start event.
    pub from: Option<String>,
    /// Null to an end event.
    pub to: Option<String>,
    /// Null for `after` and `back_to`.
    pub event: Option<String>,
    /// `when …`, `otherwise`, `on error`, or null.
    pub condition: Option<String>,
    /// Only a `back_to` has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at_most: Option<u32>,
}

/// An edge whose condition or `at_most` differs.
#[derive(Debug, PartialEq, Serialize, ToSchema)]
pub struct EdgeChange {
    pub old: Edge,
    pub new: Edge,
}

impl Diff {
    pub fn between(old: &Definition, old_graph: &Workflow, new: &Definition, new_graph: &Workflow) -> Self {
        let mut settings = changed_fields(old, new);
        settings.retain(|change| !matches!(change.field.as_str(), "tasks" | "events"));
        let edge_change = |old: &Edge, new: &Edge| EdgeChange { old: old.clone(), new: new.clone() };
        // Several returns may join the same two tasks, and only their conditions tell them apart.
        let ends = |edge: &Edge| {
            (edge.from.clone(), edge.to.clone(), edge.event.clone(), edge.at_most.map(|_| edge.condition.clone()))
        };
        Self {
            settings,
            tasks: node_changes(&old.tasks, &new.tasks, |task| task.id.clone()),
            events: node_changes(&old.events, &new.events, |event| event.id.clone()),
            edges: changes(&edges(old_graph), &edges(new_graph), ends, Edge::clone, edge_change),
        }
    }
}

fn changes<T: PartialEq, Key: Hash + Eq, Item, Change>(
    old: &[T],
    new: &[T],
    key: impl Fn(&T) -> Key,
    item: impl Fn(&T) -> Item,
    change: impl Fn(&T, &T) -> Change,
) -> Changes<Item, Change> {
    let [old, new] = [old, new].map(|side| side.iter().map(|it| (key(it), it)).collect::<IndexMap<_, _>>());
    let only_in = |this: &IndexMap<Key, &T>, other: &IndexMap<Key, &T>| {
        this.iter().filter(|(key, _)| !other.contains_key(*key)).map(|(_, it)| item(it)).collect()
    };
    let in_both = new.iter().filter_map(|(key, new)| Some((*old.get(key)?, *new)));
    Changes {
        added: only_in(&new, &old),
        removed: only_in(&old, &new),
        changed: in_both.filter(|(old, new)| old != new).map(|(old, new)| change(old, new)).collect(),
    }
}

fn node_changes<T: PartialEq + Serialize>(old: &[T], new: &[T], id: fn(&T) -> String) -> Changes<String, NodeChange> {
    changes(old, new, id, id, |old, new| NodeChange { id: id(new), fields: changed_fields(old, new) })
}

fn changed_fields<T: Serialize>(old: &T, new: &T) -> Vec<FieldChange> {
    let [old, new] = [old, new].map(|side| Json::of(side).members().expect("a struct serialises to an object"));
    let fields = old.keys().chain(new.keys().filter(|&field| !old.contains_key(field)));
    let both = |field: &String| FieldChange {
        field: field.clone(),
        old: old.get(field).cloned(),
        new: new.get(field).cloned(),
    };
    fields.map(both).filter(|change| change.old != change.new).collect()
}

fn edges(workflow: &Workflow) -> Vec<Edge> {
    let id = |task: Option<TaskIndex>| task.map(|task| workflow[task].id.to_string());
    let edge = |(event, condition): (&Event, &Condition)| Edge {
        from: id(event.emitter),
        to: id(event.awaiter),
        event: (!event.private).then(|| event.id.to_string()),
        condition: condition.describe(),
        at_most: None,
    };
    let return_edge = |from, back: &Return| Edge {
        from: id(Some(from)),
        to: id(Some(back.target)),
        event: None,
        condition: back.condition.describe(),
        at_most: Some(back.at_most),
    };
    let returns =
        workflow.indexed_tasks().flat_map(|(from, task)| task.returns.iter().map(move |back| return_edge(from, back)));
    workflow.written_events().map(edge).chain(returns).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::workflow::accepted;

    #[test]
    fn a_diff_lists_what_changed_and_ignores_order() {
        let (old, old_graph) = accepted(
            "name: w\ndeadline: 1h\nevents: [{id: big, kind: end}, {id: rest, kind: end}]\ntasks:
            - {id: a, emits: [{event: big, when: data.n > 1}, {event: rest, otherwise: true}]}
            - {id: same, deadline: 60s}
            - {id: gone, after: [same]}",
        );
        let (new, new_graph) = accepted(
            "name: w\nevents: [{id: big, kind: end, fail: true}, {id: rest, kind: end}]\ntasks:
            - {id: same, deadline: 1m}
            - {id: fresh, after: [same]}
            - {id: a, emits: [{event: big, when: data.n > 2}, {event: rest, otherwise: true}]}",
        );
        let diff = json!(Diff::between(&old, &old_graph, &new, &new_graph));
        assert_eq!(diff["settings"], json!([{"field": "deadline", "old": "1h", "new": null}]));
        assert_eq!([&diff["tasks"]["added"], &diff["tasks"]["removed"]], [&json!(["fresh"]), &json!(["gone"])]);
        assert_eq!(diff["tasks"]["changed"].as_array().unwrap().len(), 1);
        let fail = json!({"field": "fail", "old": null, "new": true});
        assert_eq!(diff["events"], json!({"added": [], "removed": [], "changed": [{"id": "big", "fields": [fail]}]}));
        let after = |to| json!({"from": "same", "to": to, "event": null, "condition": null});
        let big = |condition| json!({"from": "a", "to": null, "event": "big", "condition": condition});
        let changed = json!({"old": big("when data.n > 1"), "new": big("when data.n > 2")});
        assert_eq!(diff["edges"], json!({"added": [after("fresh")], "removed": [after("gone")], "changed": [changed]}));
    }

    #[test]
    fn a_return_is_an_edge_and_an_until_is_a_field() {
        let version = |at_most, until| {
            accepted(&format!(
                "name: w\ntasks:
                - {{id: a, emits: [{{back_to: a, when: data.x, at_most: {at_most}}}, {{back_to: a, when: data.y, at_most: 1}}]}}
                - {{id: nap, sleep: 1h, until: [{until}]}}"
            ))
        };
        let ((old, old_graph), (new, new_graph)) = (version(2, ""), version(3, "a"));
        let diff = json!(Diff::between(&old, &old_graph, &new, &new_graph));
        let back =
            |at_most| json!({"from": "a", "to": "a", "event": null, "condition": "when data.x", "at_most": at_most});
        assert_eq!(diff["edges"], json!({"added": [], "removed": [], "changed": [{"old": back(2), "new": back(3)}]}));
        assert_eq!(diff["tasks"]["changed"][1]["fields"], json!([{"field": "until", "old": null, "new": ["a"]}]));
    }
}

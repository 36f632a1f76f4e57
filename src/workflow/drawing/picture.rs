//! What a drawing shows, whatever its format.

use crate::value::Span;
use crate::workflow::{Condition, Event, Join, Kind, Paths, Return, Task, TaskIndex, Workflow};

pub struct Picture<'a> {
    pub name: &'a str,
    /// The tasks by position, then the declared start and end events.
    pub nodes: Vec<PictureNode>,
    pub edges: Vec<PictureEdge>,
}

pub struct PictureNode {
    pub kind: NodeKind,
    /// The id, then any details.
    pub lines: Vec<String>,
    /// Every edge but a return leads to a greater layer.
    pub layer: usize,
    pub critical: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NodeKind {
    Task(TaskIndex),
    Start,
    End,
    FailingEnd,
}

pub struct PictureEdge {
    pub from: usize,
    pub to: usize,
    /// The event and the condition, where there is one.
    pub lines: Vec<String>,
    pub on_error: bool,
    /// A `back_to`. It leads to a smaller layer, or to the node that it leaves.
    pub is_return: bool,
    pub critical: bool,
}

impl<'a> Picture<'a> {
    pub fn of(workflow: &'a Workflow) -> Self {
        let paths = Paths::new(workflow, |task| workflow[task].planned_duration());
        // With no durations every task is critical, which says nothing.
        let critical = |task| paths.length() > Span::ZERO && paths.is_critical(task);
        let has_no_gap = |from, to| paths.earliest_end(from) == paths.earliest_start(to);
        let layers = layers(workflow);
        let nodes = workflow.indexed_tasks().zip(layers).map(|((index, task), layer)| PictureNode {
            kind: NodeKind::Task(index),
            lines: describe(workflow, task),
            layer,
            critical: critical(index),
        });
        let mut picture = Self { name: &workflow.name, nodes: nodes.collect(), edges: Vec::new() };
        for (event, condition) in workflow.written_events() {
            let ends = event.emitter.zip(event.awaiter);
            picture.add(event, condition, ends.is_some_and(|(a, b)| critical(a) && critical(b) && has_no_gap(a, b)));
        }
        for (index, task) in workflow.indexed_tasks() {
            picture.edges.extend(task.returns.iter().map(|back| return_edge(index, back)));
        }
        picture
    }

    fn add(&mut self, event: &Event, condition: &Condition, critical: bool) {
        let mut lines = Vec::new();
        let (from, to) = match [event.emitter, event.awaiter].map(|task| task.map(|task| task.0 as usize)) {
            [Some(from), Some(to)] => {
                lines.extend((!event.private).then(|| event.id.to_string()));
                (from, to)
            }
            [None, Some(to)] => (self.add_event(event, NodeKind::Start, self.nodes[to].layer - 1), to),
            [Some(from), None] => {
                let kind = if event.fails_ticket { NodeKind::FailingEnd } else { NodeKind::End };
                (from, self.add_event(event, kind, self.nodes[from].layer + 1))
            }
            [None, None] => return,
        };
        lines.extend(condition.describe().map(|text| printable(&text)));
        self.edges.push(PictureEdge {
            from,
            to,
            lines,
            on_error: matches!(condition, Condition::OnError),
            is_return: false,
            critical,
        });
    }

    fn add_event(&mut self, event: &Event, kind: NodeKind, layer: usize) -> usize {
        self.nodes.push(PictureNode { kind, lines: vec![event.id.to_string()], layer, critical: false });
        self.nodes.len() - 1
    }
}

impl PictureEdge {
    /// Its ends, from top to bottom.
    pub fn upper_and_lower(&self) -> (usize, usize) {
        if self.is_return { (self.to, self.from) } else { (self.from, self.to) }
    }
}

fn return_edge(from: TaskIndex, back: &Return) -> PictureEdge {
    let bound = format!("back, at most {}×", back.at_most);
    PictureEdge {
        from: from.0 as usize,
        to: back.target.0 as usize,
        lines: [bound].into_iter().chain(back.condition.describe().map(|text| printable(&text))).collect(),
        on_error: matches!(back.condition, Condition::OnError),
        is_return: true,
        critical: false,
    }
}

/// Each task just below its lowest predecessor, or a root just above its highest successor. Layer 0 is left free.
fn layers(workflow: &Workflow) -> Vec<usize> {
    let depths = Paths::new(workflow, |_| Span::from_micros(1));
    let depth = |task| depths.earliest_start(task).micros() as usize;
    let layer = |(index, task): (TaskIndex, &Task)| match task.successors.iter().map(|&next| depth(next)).min() {
        Some(next) if task.predecessors.is_empty() => next,
        _ => depth(index) + 1,
    };
    workflow.indexed_tasks().map(layer).collect()
}

fn describe(workflow: &Workflow, task: &Task) -> Vec<String> {
    let kind = match &task.kind {
        Kind::Engine { .. } => Some(task.pools().join(" or ")).filter(|pools| pools != "default"),
        Kind::Signal { name, .. } => Some(format!("signal {name}")),
        Kind::Sleep(sleep) => Some(printable(&format!("sleep {sleep}"))),
        Kind::Call { workflow } => Some(format!("call {workflow}")),
    };
    let duration =
        task.duration.map(|it| if it.min < it.max { format!("{}–{}", it.min, it.max) } else { it.max.to_string() });
    let traits = [
        (task.awaits.len() > 1 && task.join == Join::Any, "join any"),
        (task.manual, "manual"),
        (task.for_each.is_some(), "for each"),
        (task.bypass_if.is_some(), "optional"),
        (task.undo.is_some(), "undo"),
    ];
    let work: Vec<_> = kind.into_iter().chain(duration).collect();
    let traits: Vec<_> = traits.into_iter().filter_map(|(has, word)| has.then_some(word)).collect();
    // An `until` often names a task in the same layer or a later one, where an edge would read as an order.
    let until: Vec<_> = task.until.iter().map(|&named| &*workflow[named].id).collect();
    let lines = [
        Some(task.id.to_string()),
        Some(work.join(" · ")),
        task.request.as_ref().map(|request| printable(&request.to_string())),
        task.limit.as_ref().map(|limit| printable(&format!("{} at a time per {}", limit.at_most, limit.key.source()))),
        Some(traits.join(" · ")),
        (!until.is_empty()).then(|| format!("until {}", until.join(" or "))),
    ];
    lines.into_iter().flatten().filter(|line| !line.is_empty()).collect()
}

/// One line, without the characters that XML forbids.
fn printable(text: &str) -> String {
    let words = text.split(|c: char| c.is_control() || c.is_whitespace() || matches!(c, '\u{fffe}' | '\u{ffff}'));
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

/// The start of a line, to fit a node or an edge.
pub fn shorten(line: &str) -> String {
    const MAX_CHARS: usize = 36;
    match line.chars().nth(MAX_CHARS) {
        Some(_) => line.chars().take(MAX_CHARS - 1).chain(['…']).collect(),
        None => line.into(),
    }
}

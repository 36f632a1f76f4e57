//! An expression as a tree, in which every variable and function is known to exist.

use std::sync::Arc;

use super::functions::Function;
use super::patterns::Pattern;
use super::scope::Fact;
use super::value::Value;
use crate::value::Name;

#[derive(Debug)]
pub struct Tree {
    pub root: Node,
    pub reads: Vec<(Fact, Name)>,
}

#[derive(Debug)]
pub enum Node {
    Constant(Value),
    Variable(Variable),
    Field { owner: Box<Node>, name: String, is_optional: bool },
    Has(Box<Node>, String),
    List(Vec<Element>),
    Map(Vec<(Node, Element)>),
    And(Box<[Node; 2]>),
    Or(Box<[Node; 2]>),
    Conditional(Box<[Node; 3]>),
    OptionalOr(Box<[Node; 2]>),
    OptionalOrValue(Box<[Node; 2]>),
    Loop(Box<Loop>),
    Matches(Box<Node>, Arc<Pattern>),
    Call(&'static Function, Vec<Node>),
}

/// A value in a list or a map. An optional one, as in `[?data.?note]`, is left out if it is absent.
#[derive(Debug)]
pub struct Element {
    pub value: Node,
    pub is_optional: bool,
}

#[derive(Debug, PartialEq)]
pub enum Variable {
    Data,
    Ticket,
    Item,
    Index,
    Now,
    Output,
    Task(Fact, Name),
    /// A loop's variable, by the depth of its loop. The outermost is 0.
    Local(usize),
}

/// A macro such as `range.all(x, body)`.
#[derive(Debug)]
pub struct Loop {
    pub range: Node,
    pub kind: LoopKind,
    pub body: Node,
}

/// Named as in CEL. `filter` is a `Map` whose body is the loop's variable.
#[derive(Debug)]
pub enum LoopKind {
    All,
    Exists,
    ExistsOne,
    Map { filter: Option<Node> },
    SortBy,
    OptMap,
    OptFlatMap,
}

impl Node {
    /// Whether publishing can evaluate it: it reads no variable but those of its own loops, within `outer` others.
    pub fn is_constant(&self, outer: usize) -> bool {
        let all = |nodes: &[Self]| nodes.iter().all(|node| node.is_constant(outer));
        match self {
            Self::Constant(_) => true,
            Self::Variable(variable) => matches!(variable, Variable::Local(position) if *position >= outer),
            Self::Field { owner, .. } | Self::Has(owner, _) | Self::Matches(owner, _) => owner.is_constant(outer),
            Self::List(items) => items.iter().all(|item| item.value.is_constant(outer)),
            Self::Map(entries) => entries.iter().all(|(key, it)| key.is_constant(outer) && it.value.is_constant(outer)),
            // Evaluating these as a whole could pass over an operand that can never work.
            Self::And(_) | Self::Or(_) | Self::OptionalOr(_) | Self::OptionalOrValue(_) | Self::Conditional(_) => false,
            Self::Call(_, operands) => all(operands),
            Self::Loop(fold) => {
                let filter = if let LoopKind::Map { filter } = &fold.kind { filter.as_slice() } else { &[] };
                fold.range.is_constant(outer) && all(filter) && fold.body.is_constant(outer)
            }
        }
    }
}

//! An expression as a tree, in which every variable and function is known to exist.

use std::sync::Arc;

use super::functions::Function;
use super::patterns::Pattern;
use super::value::Value;
use crate::value::Name;

#[derive(Debug)]
pub struct Tree {
    pub root: Node,
    pub tasks_read: Vec<Name>,
}

#[derive(Debug)]
pub enum Node {
    Constant(Value),
    Variable(Variable),
    Field {
        owner: Box<Node>,
        name: String,
        is_optional: bool,
    },
    Has(Box<Node>, String),
    List(Vec<Entry>),
    Map(Vec<(Node, Entry)>),
    /// `||` if the deciding value is true, `&&` if it is false.
    Logic {
        deciding: bool,
        operands: Box<[Node; 2]>,
    },
    Conditional(Box<[Node; 3]>),
    /// `orValue` if it unwraps, or else `or`.
    Fallback {
        unwraps: bool,
        operands: Box<[Node; 2]>,
    },
    Loop(Box<Loop>),
    Matches(Box<Node>, Arc<Pattern>),
    Call(&'static Function, Vec<Node>),
}

/// A value in a list or a map. An optional one, as in `[?data.?note]`, is left out if it is absent.
#[derive(Debug)]
pub struct Entry {
    pub value: Node,
    pub is_optional: bool,
}

#[derive(Debug, PartialEq)]
pub enum Variable {
    Data,
    Ticket,
    Item,
    Index,
    Output(Name),
    Budget(Name),
    /// That of a loop, counted from the outermost.
    Local(usize),
}

#[derive(Debug)]
pub struct Loop {
    pub range: Node,
    pub body: Body,
}

#[derive(Debug)]
pub enum Body {
    /// `exists` if the deciding value is true, `all` if it is false.
    Quantifier {
        deciding: bool,
        test: Node,
    },
    ExistsOne(Node),
    /// `map` and `filter`.
    Collect {
        test: Option<Node>,
        element: Node,
    },
    /// `sortBy`, with its key.
    Sort(Node),
    /// `optMap` if it wraps the element, or else `optFlatMap`.
    Optional {
        wraps: bool,
        element: Node,
    },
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
            Self::Logic { .. } | Self::Fallback { .. } | Self::Conditional(_) => false,
            Self::Call(_, operands) => all(operands),
            Self::Loop(fold) => {
                let (test, last) = match &fold.body {
                    Body::Collect { test, element } => (test.as_slice(), element),
                    Body::Quantifier { test: only, .. }
                    | Body::ExistsOne(only)
                    | Body::Sort(only)
                    | Body::Optional { element: only, .. } => (&[][..], only),
                };
                fold.range.is_constant(outer) && all(test) && last.is_constant(outer)
            }
        }
    }
}

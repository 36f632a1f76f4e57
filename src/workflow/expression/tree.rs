//! From CEL's syntax tree to ours, in which every variable and function is known to exist.

use std::sync::Arc;

use cel::common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr, IdedExpr, LiteralValue, operators as op};
use cel::parser::PrattParser;
use regex::Regex;

use super::functions::Function;
use super::number::Number;
use super::patterns::Patterns;
use super::value::{Shape, Value};
use crate::value::{Name, excerpt, limits};
use crate::workflow::violation::{quote, suggestion};

/// How deep brackets may nest.
const MOST_BRACKETS: u16 = 32;
/// How deep the tree may be, and so how deep evaluation recurses. A chain such as `a + b + c` nests too.
const MOST_DEPTH: usize = 100;
const VARIABLES: [&str; 6] = ["data", "ticket", "outputs", "budgets", "item", "index"];
const TYPES: [&str; 8] = ["bool", "int", "double", "string", "bytes", "list", "map", "null_type"];

#[derive(Debug)]
pub struct Tree {
    pub root: Node,
    pub tasks_read: Vec<Name>,
    pub reads_item: bool,
}

#[derive(Debug)]
pub enum Node {
    Constant(Value),
    Variable(Variable),
    Field(Box<Node>, String),
    Has(Box<Node>, String),
    List(Vec<Node>),
    Map(Vec<[Node; 2]>),
    /// `||` if the deciding value is true, `&&` if it is false.
    Logic {
        deciding: bool,
        operands: Box<[Node; 2]>,
    },
    Conditional(Box<[Node; 3]>),
    Loop(Box<Loop>),
    Matches(Box<Node>, Arc<Regex>),
    Call(Function, Vec<Node>),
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
}

impl Tree {
    pub fn parse(source: &str, patterns: &mut Patterns) -> Result<Self, String> {
        if source.len() > limits::EXPRESSION_BYTES {
            let (bytes, limit) = (source.len(), limits::EXPRESSION_BYTES >> 10);
            return Err(format!("an expression of {bytes} bytes is longer than the limit of {limit} KiB; shorten it"));
        }
        // The crate's default parser is many times slower, which tells on 20,000 expressions.
        let parser = PrattParser::new().max_recursion_depth(MOST_BRACKETS);
        let syntax = parser.parse(source).map_err(|errors| explain(source, &errors))?;
        let mut builder = Builder { reads_item: false, patterns, locals: Vec::new(), tasks_read: Vec::new(), depth: 0 };
        let root = builder.node(&syntax)?;
        Ok(Self { root, tasks_read: builder.tasks_read, reads_item: builder.reads_item })
    }
}

struct Builder<'a> {
    reads_item: bool,
    patterns: &'a mut Patterns,
    locals: Vec<&'a str>,
    tasks_read: Vec<Name>,
    depth: usize,
}

impl<'a> Builder<'a> {
    fn node(&mut self, syntax: &'a IdedExpr) -> Result<Node, String> {
        if self.depth == MOST_DEPTH {
            return Err(format!("operations nest deeper than the limit of {MOST_DEPTH}; let an engine do this work"));
        }
        self.depth += 1;
        let node = match &syntax.expr {
            Expr::Literal(literal) => Ok(Node::Constant(constant(literal))),
            Expr::Ident(name) => self.variable(name),
            Expr::Select(select) => self.select(&select.operand, &select.field, select.test),
            Expr::List(list) => self.nodes(&list.elements).map(Node::List),
            Expr::Map(map) => {
                map.entries.iter().map(|it| self.entry(&it.expr)).collect::<Result<_, _>>().map(Node::Map)
            }
            Expr::Call(call) => self.call(call),
            Expr::Comprehension(comprehension) => self.comprehension(comprehension),
            Expr::Struct(_) | Expr::Unspecified => Err(unsupported()),
        };
        self.depth -= 1;
        node
    }

    fn nodes(&mut self, syntax: impl IntoIterator<Item = &'a IdedExpr>) -> Result<Vec<Node>, String> {
        // `collect` would leave room for four, and most nodes have two operands.
        let syntax = syntax.into_iter();
        let mut nodes = Vec::with_capacity(syntax.size_hint().0);
        for syntax in syntax {
            nodes.push(self.node(syntax)?);
        }
        Ok(nodes)
    }

    fn array<const N: usize>(&mut self, syntax: [&'a IdedExpr; N]) -> Result<Box<[Node; N]>, String> {
        self.nodes(syntax)?.try_into().map_err(|_| unsupported())
    }

    fn entry(&mut self, entry: &'a EntryExpr) -> Result<[Node; 2], String> {
        let EntryExpr::MapEntry(entry) = entry else { return Err(unsupported()) };
        Ok(*self.array([&entry.key, &entry.value])?)
    }

    fn variable(&mut self, name: &str) -> Result<Node, String> {
        let variable = match (self.locals.iter().rposition(|&local| local == name), name) {
            (Some(position), _) => Variable::Local(position),
            (_, "data") => Variable::Data,
            (_, "ticket") => Variable::Ticket,
            (_, "item") => Variable::Item,
            (_, "index") => Variable::Index,
            (_, "outputs" | "budgets") => {
                return Err(format!("`{name}` must name its task, as in {name}.assess or {name}['risk-check']"));
            }
            _ if TYPES.contains(&name) => return Ok(Node::Constant(Value::text(name))),
            _ => {
                let guess = suggestion(name, VARIABLES.into_iter().chain(self.locals.iter().copied()));
                let advice = "start from data, ticket, outputs or budgets, put text in quotes, \
                    and write a name that has `-` as in outputs['risk-check']";
                return Err(format!("{} is not a variable{guess}; {advice}", quote(name)));
            }
        };
        self.reads_item |= matches!(variable, Variable::Item | Variable::Index);
        Ok(Node::Variable(variable))
    }

    /// `outputs.task` or `budgets.task`, if that is what this is.
    fn task_variable(&mut self, owner: &IdedExpr, task: &str) -> Option<Node> {
        let variable = match &owner.expr {
            Expr::Ident(name) if self.locals.contains(&name.as_str()) => return None,
            Expr::Ident(name) if name == "outputs" => Variable::Output,
            Expr::Ident(name) if name == "budgets" => Variable::Budget,
            _ => return None,
        };
        let task = Name::from(task);
        if !self.tasks_read.contains(&task) {
            self.tasks_read.push(task.clone());
        }
        Some(Node::Variable(variable(task)))
    }

    fn select(&mut self, owner: &'a IdedExpr, field: &str, is_has: bool) -> Result<Node, String> {
        Ok(match self.task_variable(owner, field) {
            Some(variable) if is_has => Node::Call(Function::NotEquals, vec![variable, Node::Constant(Value::NULL)]),
            Some(variable) => variable,
            None if is_has => Node::Has(Box::new(self.node(owner)?), field.into()),
            None => Node::Field(Box::new(self.node(owner)?), field.into()),
        })
    }

    fn call(&mut self, call: &'a CallExpr) -> Result<Node, String> {
        let operands: Vec<_> = call.target.as_deref().into_iter().chain(&call.args).collect();
        match (call.func_name.as_str(), operands.as_slice()) {
            (op::CONDITIONAL, &[test, yes, no]) => self.array([test, yes, no]).map(Node::Conditional),
            (name @ (op::LOGICAL_OR | op::LOGICAL_AND), &[a, b]) => {
                Ok(Node::Logic { deciding: name == op::LOGICAL_OR, operands: self.array([a, b])? })
            }
            (op::INDEX, &[owner, IdedExpr { expr: Expr::Literal(LiteralValue::String(field)), .. }]) => {
                self.select(owner, field.inner(), false)
            }
            ("matches", &[text, IdedExpr { expr: Expr::Literal(LiteralValue::String(pattern)), .. }]) => {
                Ok(Node::Matches(Box::new(self.node(text)?), self.patterns.compile(pattern.inner())?))
            }
            // One from a ticket's data could take seconds to compile or to match.
            ("matches", [_, _]) => Err("the pattern of `matches` must be written out in quotes".into()),
            (name, _) => {
                let function = Function::named(name, call.target.is_some(), operands.len())?;
                Ok(Node::Call(function, self.nodes(operands)?))
            }
        }
    }

    fn comprehension(&mut self, comprehension: &'a ComprehensionExpr) -> Result<Node, String> {
        let range = self.node(&comprehension.iter_range)?;
        self.locals.push(&comprehension.iter_var);
        let body = self.body(&comprehension.loop_step)?;
        self.locals.pop();
        Ok(Node::Loop(Box::new(Loop { range, body })))
    }

    /// The parser expands each macro to a fold. Knowing which it was, `map` need not copy its list at every step.
    fn body(&mut self, step: &'a IdedExpr) -> Result<Body, String> {
        let Expr::Call(call) = &step.expr else { return Err(unsupported()) };
        match (call.func_name.as_str(), call.args.as_slice()) {
            (name @ (op::LOGICAL_OR | op::LOGICAL_AND), [_, test]) => {
                Ok(Body::Quantifier { deciding: name == op::LOGICAL_OR, test: self.node(test)? })
            }
            (op::CONDITIONAL, [test, step, _]) => match appended(step) {
                Some(element) => Ok(Body::Collect { test: Some(self.node(test)?), element: self.node(element)? }),
                None => Ok(Body::ExistsOne(self.node(test)?)),
            },
            _ => Ok(Body::Collect { test: None, element: self.node(appended(step).ok_or_else(unsupported)?)? }),
        }
    }
}

/// The element in a fold's step of the form `list + [element]`.
fn appended(step: &IdedExpr) -> Option<&IdedExpr> {
    let Expr::Call(add) = &step.expr else { return None };
    let Expr::List(list) = &add.args.last()?.expr else { return None };
    list.elements.first()
}

fn explain(source: &str, errors: &cel::ParseErrors) -> String {
    let Some(cel::ParseError { msg, pos: (line, column), .. }) = errors.errors.first() else { return String::new() };
    let mut message = excerpt(msg.trim_start_matches("Syntax error: "), 256).replace(char::is_control, " ");
    match line {
        ..=0 => {}
        1 => message += &format!(" at column {column}"),
        _ => message += &format!(" at line {line}, column {column}"),
    }
    if !source.is_ascii() {
        message += "; write a name with other letters than A to Z as in outputs['größe'], and use plain quotes";
    }
    message
}

fn constant(literal: &LiteralValue) -> Value {
    match literal {
        LiteralValue::Null => Value::NULL,
        LiteralValue::Boolean(truth) => Shape::Bool(*truth.inner()).into(),
        LiteralValue::Int(int) => Value::int(*int.inner()),
        LiteralValue::UInt(int) => Value::int(*int.inner()),
        LiteralValue::Double(double) => Shape::Number(Number::Double(*double.inner())).into(),
        LiteralValue::String(text) => Value::text(text.inner()),
        LiteralValue::Bytes(bytes) => Shape::Other(cel::Value::Bytes(Arc::new(bytes.inner().to_vec()))).into(),
    }
}

fn unsupported() -> String {
    "message literals are not supported; write a map, as in {'a': 1}".into()
}

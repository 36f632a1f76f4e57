//! From an expression's text to its tree, by way of the `cel` crate's parser.

use cel::common::ast::{CallExpr, EntryExpr, Expr, IdedExpr, LiteralValue, operators as op};
use cel::parser::PrattParser;

use super::functions::Function;
use super::number::Number;
use super::patterns::Patterns;
use super::scope::Fact;
use super::tree::{Element, Loop, LoopKind, Node, Tree, Variable};
use super::value::{Shape, Value};
use crate::value::{Name, excerpt, limits};
use crate::workflow::violation::{quote, suggestion};

/// How deep brackets may nest.
const MAX_BRACKETS: u16 = 32;
/// How deep the tree may be, and so how deep evaluation recurses. A chain such as `a + b + c` nests too.
const MAX_DEPTH: usize = 100;
const VARIABLES: [&str; 5] = ["data", "ticket", "item", "index", "now"];
const NAMESPACES: [&str; 3] = ["lists", "math", "optional"];
const TYPES: [&str; 8] = ["bool", "int", "double", "string", "bytes", "list", "map", "null_type"];

impl Tree {
    pub fn parse(source: &str, patterns: &mut Patterns) -> Result<Self, String> {
        if source.len() > limits::EXPRESSION_BYTES {
            let (bytes, limit) = (source.len(), limits::EXPRESSION_BYTES >> 10);
            return Err(format!("an expression of {bytes} bytes is longer than the limit of {limit} KiB; shorten it"));
        }
        // The crate's default parser is many times slower, which matters in a definition with 20,000 expressions.
        let parser = PrattParser::new().max_recursion_depth(MAX_BRACKETS).enable_optional_syntax(true);
        let syntax = parser.parse(source).map_err(|errors| explain(source, &errors))?;
        let mut builder = TreeBuilder { patterns, locals: Vec::new(), reads: Vec::new(), depth: 0 };
        let root = builder.node(&syntax)?;
        Ok(Self { root, reads: builder.reads })
    }
}

struct TreeBuilder<'a> {
    patterns: &'a mut Patterns,
    locals: Vec<&'a str>,
    reads: Vec<(Fact, Name)>,
    depth: usize,
}

impl<'a> TreeBuilder<'a> {
    fn node(&mut self, syntax: &'a IdedExpr) -> Result<Node, String> {
        if self.depth == MAX_DEPTH {
            return Err(format!("operations nest deeper than the limit of {MAX_DEPTH}; let an engine do this work"));
        }
        self.depth += 1;
        let node = match &syntax.expr {
            Expr::Literal(literal) => Ok(Node::Constant(constant(literal))),
            Expr::Ident(name) => self.variable(name),
            Expr::Select(select) if select.test => self.has(&select.operand, &select.field),
            Expr::Select(select) => self.select(&select.operand, &select.field, false),
            Expr::List(list) => self.list(&list.elements, &list.optional_indices),
            Expr::Map(map) => {
                map.entries.iter().map(|it| self.entry(&it.expr)).collect::<Result<_, _>>().map(Node::Map)
            }
            Expr::Call(call) => self.call(call),
            Expr::Comprehension(it) => self.fold(&it.iter_range, &it.iter_var, |this| this.body(&it.loop_step)),
            Expr::Struct(_) | Expr::Unspecified => Err(unsupported()),
        };
        self.depth -= 1;
        node
    }

    fn nodes(&mut self, syntax: impl IntoIterator<Item = &'a IdedExpr>) -> Result<Vec<Node>, String> {
        // `collect` would allocate for four, and most nodes have two operands.
        let syntax = syntax.into_iter();
        let mut nodes = Vec::with_capacity(syntax.size_hint().0);
        for syntax in syntax {
            nodes.push(self.node(syntax)?);
        }
        Ok(nodes)
    }

    fn array<const N: usize>(&mut self, syntax: [&'a IdedExpr; N]) -> Result<Box<[Node; N]>, String> {
        Ok(self.nodes(syntax)?.try_into().expect("each operand gives one node"))
    }

    fn list(&mut self, items: &'a [IdedExpr], optional: &[usize]) -> Result<Node, String> {
        let entry = |(position, value)| Element { value, is_optional: optional.contains(&position) };
        Ok(Node::List(self.nodes(items)?.into_iter().enumerate().map(entry).collect()))
    }

    fn entry(&mut self, entry: &'a EntryExpr) -> Result<(Node, Element), String> {
        let EntryExpr::MapEntry(entry) = entry else { return Err(unsupported()) };
        Ok((self.node(&entry.key)?, Element { value: self.node(&entry.value)?, is_optional: entry.optional }))
    }

    fn variable(&self, name: &str) -> Result<Node, String> {
        let variable = match (self.locals.iter().rposition(|&local| local == name), name) {
            (Some(position), _) => Variable::Local(position),
            (_, "data") => Variable::Data,
            (_, "ticket") => Variable::Ticket,
            (_, "item") => Variable::Item,
            (_, "index") => Variable::Index,
            (_, "now") => Variable::Now,
            (_, "output") => Variable::Output,
            _ if Fact::of_variable(name).is_some() => {
                return Err(format!("`{name}` must name its task, as in {name}.assess or {name}['risk-check']"));
            }
            _ if TYPES.contains(&name) => return Ok(Node::Constant(Value::text(name))),
            _ => {
                let variables = VARIABLES.into_iter().chain(Fact::ALL.map(Fact::variable));
                let guess = suggestion(name, variables.chain(self.locals.iter().copied()));
                let advice = "start from a variable such as data, ticket or outputs, put text in quotes, \
                    and write a name that has `-` as in outputs['risk-check']";
                return Err(format!("{} is not a variable{guess}; {advice}", quote(name)));
            }
        };
        Ok(Node::Variable(variable))
    }

    /// A fact about a task, such as `outputs.task`, if that is what this is.
    fn task_variable(&mut self, owner: &IdedExpr, task: &str) -> Option<Node> {
        let read = match &owner.expr {
            Expr::Ident(name) if !self.locals.contains(&name.as_str()) => (Fact::of_variable(name)?, Name::from(task)),
            _ => return None,
        };
        if !self.reads.contains(&read) {
            self.reads.push(read.clone());
        }
        let (fact, task) = read;
        Some(Node::Variable(Variable::Task(fact, task)))
    }

    fn has(&mut self, owner: &'a IdedExpr, field: &str) -> Result<Node, String> {
        match self.task_variable(owner, field) {
            Some(variable) => operation(op::NOT_EQUALS, vec![variable, Node::Constant(Value::NULL)]),
            None => Ok(Node::Has(Box::new(self.node(owner)?), field.into())),
        }
    }

    fn select(&mut self, owner: &'a IdedExpr, field: &str, is_optional: bool) -> Result<Node, String> {
        match self.task_variable(owner, field) {
            Some(variable) if is_optional => {
                let present = operation("optional.of", vec![variable])?;
                let absent = Node::Constant(None.into());
                Ok(Node::Conditional(Box::new([self.has(owner, field)?, present, absent])))
            }
            Some(variable) => Ok(variable),
            None => Ok(Node::Field { owner: Box::new(self.node(owner)?), name: field.into(), is_optional }),
        }
    }

    /// A call such as `math.round(x)`, which the parser takes for a method of `math`.
    fn namespaced(&mut self, namespace: &str, call: &'a CallExpr) -> Result<Node, String> {
        let name = format!("{namespace}.{}", call.func_name);
        let operands = match name.as_str() {
            "math.least" | "math.greatest" if call.args.len() > 1 => vec![self.list(&call.args, &[])?],
            _ => self.nodes(&call.args)?,
        };
        operation(&name, operands)
    }

    fn call(&mut self, call: &'a CallExpr) -> Result<Node, String> {
        if let Some(IdedExpr { expr: Expr::Ident(name), .. }) = call.target.as_deref()
            && NAMESPACES.contains(&name.as_str())
            && !self.locals.contains(&name.as_str())
        {
            return self.namespaced(name, call);
        }
        let is_method = call.target.is_some();
        let operands: Vec<_> = call.target.as_deref().into_iter().chain(&call.args).collect();
        match (call.func_name.as_str(), operands.as_slice()) {
            (op::CONDITIONAL, &[test, yes, no]) => self.array([test, yes, no]).map(Node::Conditional),
            (op::LOGICAL_AND, &[a, b]) => self.array([a, b]).map(Node::And),
            (op::LOGICAL_OR, &[a, b]) => self.array([a, b]).map(Node::Or),
            (
                name @ (op::INDEX | op::OPT_INDEX | op::OPT_SELECT),
                &[owner, IdedExpr { expr: Expr::Literal(LiteralValue::String(field)), .. }],
            ) => self.select(owner, field.inner(), name != op::INDEX),
            ("or", &[optional, other]) if is_method => self.array([optional, other]).map(Node::OptionalOr),
            ("orValue", &[optional, other]) if is_method => self.array([optional, other]).map(Node::OptionalOrValue),
            // The parser does not know these three macros, and takes them for methods.
            ("sortBy", &[range, IdedExpr { expr: Expr::Ident(local), .. }, body]) if is_method => {
                self.fold(range, local, |this| Ok((LoopKind::SortBy, this.node(body)?)))
            }
            ("optMap", &[range, IdedExpr { expr: Expr::Ident(local), .. }, body]) if is_method => {
                self.fold(range, local, |this| Ok((LoopKind::OptMap, this.node(body)?)))
            }
            ("optFlatMap", &[range, IdedExpr { expr: Expr::Ident(local), .. }, body]) if is_method => {
                self.fold(range, local, |this| Ok((LoopKind::OptFlatMap, this.node(body)?)))
            }
            ("matches", &[text, IdedExpr { expr: Expr::Literal(LiteralValue::String(pattern)), .. }]) => {
                Ok(Node::Matches(Box::new(self.node(text)?), self.patterns.compile(pattern.inner())?))
            }
            // A pattern from a ticket's data could take seconds to compile or to match.
            ("matches", [_, _]) => Err("the pattern of `matches` must be written out in quotes".into()),
            (name, _) => {
                let function = Function::named(name, is_method, operands.len())?;
                Ok(Node::Call(function, self.nodes(operands)?))
            }
        }
    }

    fn fold(
        &mut self,
        range: &'a IdedExpr,
        local: &'a str,
        body: impl FnOnce(&mut Self) -> Result<(LoopKind, Node), String>,
    ) -> Result<Node, String> {
        let range = self.node(range)?;
        self.locals.push(local);
        let (kind, body) = body(self)?;
        self.locals.pop();
        Ok(Node::Loop(Box::new(Loop { range, kind, body })))
    }

    /// The parser expands each macro to a fold. Knowing which it was, `map` need not copy its list at every step.
    fn body(&mut self, step: &'a IdedExpr) -> Result<(LoopKind, Node), String> {
        let Expr::Call(call) = &step.expr else { return Err(unsupported()) };
        match (call.func_name.as_str(), call.args.as_slice()) {
            (op::LOGICAL_AND, [_, test]) => Ok((LoopKind::All, self.node(test)?)),
            (op::LOGICAL_OR, [_, test]) => Ok((LoopKind::Exists, self.node(test)?)),
            (op::CONDITIONAL, [test, step, _]) => match appended(step) {
                Some(element) => Ok((LoopKind::Map { filter: Some(self.node(test)?) }, self.node(element)?)),
                None => Ok((LoopKind::ExistsOne, self.node(test)?)),
            },
            _ => Ok((LoopKind::Map { filter: None }, self.node(appended(step).ok_or_else(unsupported)?)?)),
        }
    }
}

fn operation(name: &str, operands: Vec<Node>) -> Result<Node, String> {
    Ok(Node::Call(Function::named(name, false, operands.len())?, operands))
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
        LiteralValue::Bytes(bytes) => Shape::Bytes(bytes.inner().into()).into(),
    }
}

fn unsupported() -> String {
    "message literals are not supported; write a map, as in {'a': 1}".into()
}

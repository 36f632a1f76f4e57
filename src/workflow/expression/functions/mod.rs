//! Operators and functions, as tables of overloads. The same rows serve to check a call and to make it.

mod collections;
mod conversions;
mod math;
mod operators;
mod optionals;
mod overload;
mod strings;
mod times;

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use self::overload::{FunctionCall, Overload};
use super::fuel::Fuel;
use super::types::{ANY, Types};
use super::value::Value;
use crate::workflow::violation::{quote, suggestion};

/// The functions that have no overloads, because they take a variable or a pattern, or leave an operand unevaluated.
const SPECIAL_FORMS: [&str; 12] = [
    "has",
    "all",
    "exists",
    "exists_one",
    "map",
    "filter",
    "sortBy",
    "matches",
    "or",
    "orValue",
    "optMap",
    "optFlatMap",
];

static FUNCTIONS: LazyLock<FxHashMap<(&str, bool, usize), Function>> = LazyLock::new(|| {
    let mut functions = FxHashMap::<_, Function>::default();
    for overload in overloads() {
        let Overload { name, is_method, parameters, .. } = *overload;
        let function = functions.entry((name, is_method, parameters.len()));
        function.or_insert(Function { name, overloads: Vec::new() }).overloads.push(overload);
    }
    functions
});

fn overloads() -> impl Iterator<Item = &'static Overload> {
    let tables = [
        operators::OVERLOADS,
        collections::OVERLOADS,
        conversions::OVERLOADS,
        math::OVERLOADS,
        optionals::OVERLOADS,
        strings::OVERLOADS,
        times::OVERLOADS,
    ];
    tables.into_iter().flatten()
}

/// The overloads that are called alike, and differ only in the types of their operands.
#[derive(Debug)]
pub struct Function {
    pub name: &'static str,
    overloads: Vec<&'static Overload>,
}

impl Function {
    /// `operands` counts a method's receiver.
    pub fn named(name: &str, is_method: bool, operands: usize) -> Result<&'static Self, String> {
        let names = || overloads().map(|overload| overload.name).chain(SPECIAL_FORMS);
        let Some(name) = names().find(|&known| known == name) else {
            let guess = match names().find(|known| known.split_once('.').is_some_and(|(_, short)| short == name)) {
                Some(full) => format!(" (did you mean `{full}`?)"),
                None => suggestion(name, names()),
            };
            return Err(format!("{} is not a function{guess}", quote(name)));
        };
        (FUNCTIONS.get(&(name, is_method, operands)))
            .ok_or_else(|| format!("`{name}` is not called in this way; check its receiver and its arguments"))
    }

    /// What it may give for operands that may be of these types.
    pub fn result(&self, operands: &[Types]) -> Result<Types, String> {
        self.fitting(operands).map(|overload| overload.result).reduce(Types::or).ok_or_else(|| self.mismatch(operands))
    }

    pub fn apply(&self, values: &[Value], fuel: &Fuel) -> Result<Value, String> {
        let shapes = values.iter().map(|value| value.shape(fuel)).collect::<Result<SmallVec<[_; 4]>, _>>()?;
        let types: SmallVec<[_; 4]> = shapes.iter().map(|shape| shape.types()).collect();
        let overload = self.fitting(&types).next().ok_or_else(|| self.mismatch(&types))?;
        let looked_into = shapes.iter().zip(overload.parameters).filter(|&(_, &parameter)| parameter != ANY);
        fuel.spend_on_bytes(looked_into.map(|(shape, _)| shape.bytes()).sum())?;
        (overload.body)(&FunctionCall { values, shapes: &shapes, fuel })
    }

    fn fitting(&self, operands: &[Types]) -> impl Iterator<Item = &Overload> {
        let fits =
            move |it: &&Overload| it.parameters.iter().zip(operands).all(|(wanted, &given)| wanted.overlaps(given));
        self.overloads.iter().copied().filter(fits)
    }

    fn mismatch(&self, operands: &[Types]) -> String {
        let types: Vec<_> = operands.iter().map(Types::to_string).collect();
        format!("`{}` does not work on {}", self.name.replace(['_', '@'], ""), types.join(" and "))
    }
}

//! Boolean formulas as a reduced, ordered binary decision diagram: equivalent formulas are the same value.
//!
//! The newest variable is tested first, so one more decision on a path costs one node, and so does merging
//! its branches again. Contrived graphs can still make a diagram explode, so the effort is bounded: a result
//! that costs too much is replaced by a new variable, about which nothing is known.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

/// The steps that every operation may take, which is enough to branch or merge.
const FREE_STEPS: u32 = 16;
/// The further steps that all operations share.
const SHARED_STEPS: u32 = 500_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Formula(u32);

impl Formula {
    pub const NEVER: Self = Self(0);
    pub const ALWAYS: Self = Self(1);
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Decision {
    /// Zero in the two constants.
    variable: u32,
    if_false: Formula,
    if_true: Formula,
}

pub struct Formulas {
    nodes: IndexSet<Decision, FxBuildHasher>,
    /// Earlier results, by operator and operands. An operator goes by its absorbing constant: `NEVER` is `and`.
    results: FxHashMap<(Formula, Formula, Formula), Formula>,
    variables: u32,
    shared_steps: u32,
}

impl Formulas {
    pub fn new() -> Self {
        let constants = [Formula::NEVER, Formula::ALWAYS].map(|it| Decision { variable: 0, if_false: it, if_true: it });
        let nodes = constants.into_iter().collect();
        Self { nodes, results: FxHashMap::default(), variables: 0, shared_steps: SHARED_STEPS }
    }

    /// A new variable, and its negation.
    pub fn choice(&mut self) -> (Formula, Formula) {
        self.variables += 1;
        let mut node = |if_false, if_true| self.intern(Decision { variable: self.variables, if_false, if_true });
        (node(Formula::NEVER, Formula::ALWAYS), node(Formula::ALWAYS, Formula::NEVER))
    }

    pub fn and(&mut self, a: Formula, b: Formula) -> Formula {
        self.combine(Formula::NEVER, a, b)
    }

    pub fn or(&mut self, a: Formula, b: Formula) -> Formula {
        self.combine(Formula::ALWAYS, a, b)
    }

    fn intern(&mut self, node: Decision) -> Formula {
        if node.if_false == node.if_true { node.if_true } else { Formula(self.nodes.insert_full(node).0 as u32) }
    }

    fn known(&self, absorbing: Formula, a: Formula, b: Formula) -> Option<Formula> {
        match (a.min(b), a.max(b)) {
            (low, high) if low == absorbing || high == absorbing => Some(absorbing),
            (low, high) if low == high || (low <= Formula::ALWAYS && high > Formula::ALWAYS) => Some(high),
            (low, high) => self.results.get(&(absorbing, low, high)).copied(),
        }
    }

    /// Bryant's `apply`, with an explicit stack in place of recursion. Out of steps, it gives a new variable.
    fn combine(&mut self, absorbing: Formula, a: Formula, b: Formula) -> Formula {
        let mut pending = vec![(a, b)];
        let mut steps = 0;
        while let (Some(&(a, b)), None) = (pending.last(), self.known(absorbing, a, b)) {
            steps += 1;
            if steps > FREE_STEPS {
                if self.shared_steps == 0 {
                    let (unknown, _negation) = self.choice();
                    return unknown;
                }
                self.shared_steps -= 1;
            }
            let variable = self.nodes[a.0 as usize].variable.max(self.nodes[b.0 as usize].variable);
            let ((a_false, a_true), (b_false, b_true)) = (self.split(a, variable), self.split(b, variable));
            match (self.known(absorbing, a_false, b_false), self.known(absorbing, a_true, b_true)) {
                (None, _) => pending.push((a_false, b_false)),
                (_, None) => pending.push((a_true, b_true)),
                (Some(if_false), Some(if_true)) => {
                    let result = self.intern(Decision { variable, if_false, if_true });
                    self.results.insert((absorbing, a.min(b), a.max(b)), result);
                    pending.pop();
                }
            }
        }
        self.known(absorbing, a, b).expect("the loop ends once the result is known")
    }

    fn split(&self, formula: Formula, variable: u32) -> (Formula, Formula) {
        let node = self.nodes[formula.0 as usize];
        if node.variable == variable { (node.if_false, node.if_true) } else { (formula, formula) }
    }
}

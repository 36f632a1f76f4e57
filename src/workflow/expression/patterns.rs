//! The regular expressions of one definition. Each can take megabytes, so they are shared and counted.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use regex::{Regex, RegexBuilder};
use regex_automata::hybrid::dfa::{Cache, DFA};
use regex_automata::{Input, MatchKind};
use regex_syntax::hir::{Hir, HirKind};
use rustc_hash::FxHashMap;

use super::fuel::Fuel;
use super::re2;

const MAX_PATTERNS: usize = 64;
const MAX_BYTES: usize = 1 << 20;
/// A pattern up to this width is searched for in little time whatever the text. Every search pays for this much.
const NARROW_WIDTH: usize = 32;
const STATES_PER_STEP: usize = 16;

#[derive(Default)]
pub struct Patterns(FxHashMap<String, Result<Arc<Pattern>, String>>);

/// A pattern's width is the number of positions in it that a search may have to follow at once. A wide pattern can
/// cost its width for each byte, but few texts come near that. So its DFA is built lazily, and each new transition
/// is paid for.
#[derive(Debug)]
pub enum Pattern {
    Narrow(Regex),
    Wide { automaton: Box<DFA>, width: usize },
}

/// What one evaluation has built of each wide pattern, by its address. Sharing more would make costs differ by replica.
#[derive(Default)]
pub struct Transitions(FxHashMap<usize, Cache>);

impl Patterns {
    pub(super) fn compile(&mut self, pattern: &str) -> Result<Arc<Pattern>, String> {
        if self.0.len() == MAX_PATTERNS && !self.0.contains_key(pattern) {
            return Err(format!("the workflow has more different patterns than the limit of {MAX_PATTERNS}"));
        }
        self.0.entry(pattern.into()).or_insert_with(|| Pattern::new(&re2::translate(pattern)).map(Arc::new)).clone()
    }
}

impl Pattern {
    fn new(pattern: &str) -> Result<Self, String> {
        let regex = RegexBuilder::new(pattern).size_limit(MAX_BYTES).build().map_err(explain)?;
        let syntax = regex_syntax::parse(pattern).map_err(|error| error.to_string())?;
        let width = width(&syntax);
        if width <= NARROW_WIDTH {
            return Ok(Self::Narrow(regex));
        }
        let config = DFA::config().match_kind(MatchKind::All).cache_capacity(MAX_BYTES).skip_cache_capacity_check(true);
        let automaton = DFA::builder().configure(config).build(pattern).map_err(|error| error.to_string())?;
        Ok(Self::Wide { automaton: Box::new(automaton), width })
    }

    pub fn is_match(&self, text: &str, built: &mut Transitions, fuel: &Fuel) -> Result<bool, String> {
        fuel.spend_on_bytes(NARROW_WIDTH.saturating_mul(text.len()))?;
        let (automaton, width) = match self {
            Self::Narrow(regex) => return Ok(regex.is_match(text)),
            Self::Wide { automaton, width } => (automaton, width),
        };
        let cache = match built.0.entry(std::ptr::from_ref(self).addr()) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                fuel.spend(automaton.get_nfa().states().len() / STATES_PER_STEP)?;
                entry.insert(automaton.create_cache())
            }
        };
        let mut state = automaton.start_state_forward(cache, &Input::new(text)).map_err(|error| error.to_string())?;
        for (offset, byte) in text.bytes().enumerate() {
            let known = (!state.is_tagged()).then(|| automaton.next_state_untagged(cache, state, byte));
            state = match known.filter(|next| !next.is_unknown()) {
                Some(next) => next,
                None => {
                    fuel.spend(1 + width / NARROW_WIDTH)?;
                    automaton.next_state(cache, state, byte).map_err(|error| error.to_string())?
                }
            };
            // A match shows one byte after its end. An empty one within a character does not count.
            if state.is_dead() || (state.is_match() && text.is_char_boundary(offset)) {
                return Ok(state.is_match());
            }
        }
        Ok(automaton.next_eoi_state(cache, state).map_err(|error| error.to_string())?.is_match())
    }
}

/// Its size with every count written out. The parser has bounded its depth.
fn width(syntax: &Hir) -> usize {
    match syntax.kind() {
        HirKind::Literal(literal) => literal.0.len(),
        HirKind::Repetition(it) => width(&it.sub).saturating_mul(it.max.unwrap_or(it.min).max(1) as usize),
        other => other.subs().iter().map(width).fold(0, usize::saturating_add).max(1),
    }
}

fn explain(error: regex::Error) -> String {
    match error {
        regex::Error::CompiledTooBig(_) => "the pattern is too large; repeat less, or use smaller classes".into(),
        _ => format!("the pattern is faulty: {}", error.to_string().rsplit("error: ").next().unwrap_or_default()),
    }
}

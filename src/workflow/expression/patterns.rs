//! The regular expressions of one definition. Each can take megabytes, so they are shared and counted.

use std::sync::Arc;

use regex::{Regex, RegexBuilder};
use regex_syntax::hir::{Hir, HirKind};
use rustc_hash::FxHashMap;

use super::fuel::Fuel;
use super::re2;

const MOST_PATTERNS: usize = 64;
const MOST_BYTES: usize = 1 << 20;
/// Even the shortest pattern is paid for as one of this width.
const LEAST_WIDTH: usize = 32;

#[derive(Default)]
pub struct Patterns(FxHashMap<String, Result<Arc<Pattern>, String>>);

#[derive(Debug)]
pub struct Pattern {
    regex: Regex,
    /// How many places in it a search may have to follow at once, for each byte of the text.
    width: usize,
}

impl Patterns {
    pub(super) fn compile(&mut self, pattern: &str) -> Result<Arc<Pattern>, String> {
        if self.0.len() == MOST_PATTERNS && !self.0.contains_key(pattern) {
            return Err(format!("the workflow has more different patterns than the limit of {MOST_PATTERNS}"));
        }
        self.0.entry(pattern.into()).or_insert_with(|| Pattern::new(&re2::translate(pattern)).map(Arc::new)).clone()
    }
}

impl Pattern {
    fn new(pattern: &str) -> Result<Self, String> {
        let regex = RegexBuilder::new(pattern).size_limit(MOST_BYTES).build().map_err(explain)?;
        let syntax = regex_syntax::parse(pattern).map_err(|error| error.to_string())?;
        Ok(Self { regex, width: width(&syntax).max(LEAST_WIDTH) })
    }

    pub fn is_match(&self, text: &str, fuel: &Fuel) -> Result<bool, String> {
        fuel.spend_on_bytes(self.width.saturating_mul(text.len())).map(|()| self.regex.is_match(text))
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

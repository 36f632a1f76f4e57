//! The regular expressions of one definition. Each can take megabytes, so they are shared and counted.

use std::sync::Arc;

use regex::{Regex, RegexBuilder};
use rustc_hash::FxHashMap;

const MOST_PATTERNS: usize = 64;
const MOST_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct Patterns(FxHashMap<String, Result<Arc<Regex>, String>>);

impl Patterns {
    pub(super) fn compile(&mut self, pattern: &str) -> Result<Arc<Regex>, String> {
        if self.0.len() == MOST_PATTERNS && !self.0.contains_key(pattern) {
            return Err(format!("the workflow has more different patterns than the limit of {MOST_PATTERNS}"));
        }
        let compile = || RegexBuilder::new(pattern).size_limit(MOST_BYTES).build().map(Arc::new).map_err(explain);
        self.0.entry(pattern.into()).or_insert_with(compile).clone()
    }
}

fn explain(error: regex::Error) -> String {
    match error {
        regex::Error::CompiledTooBig(_) => {
            r"the pattern is too large; repeat less, or write [a-z] for \w, which covers every script".into()
        }
        _ => format!("the pattern is faulty: {}", error.to_string().rsplit("error: ").next().unwrap_or_default()),
    }
}

//! A part of a round, bounded in time and in what it adds to the commit.

use crate::ticket::Quota;
use crate::value::Span;

/// Reads a clock that only goes forward. The service gives a real one, because no count of steps foresees every cost.
pub type Stopwatch<'a> = &'a dyn Fn() -> Span;

/// Until a slice has used this much time or added this many bytes, its transitions get a full quota.
const FRESH_TIME: Span = Span::from_millis(10);
const FRESH_BYTES: usize = 2 << 20;
/// After that they get a small quota, so that ordinary tickets still get through, until the slice ends here.
const MAX_TIME: Span = Span::from_millis(30);
const MAX_BYTES: usize = 8 << 20;

pub(super) struct Slice<'a> {
    stopwatch: Stopwatch<'a>,
    began: Span,
    bytes: usize,
    /// However slow the machine, a slice gets one thing done.
    is_unused: bool,
}

impl<'a> Slice<'a> {
    pub fn start(stopwatch: Stopwatch<'a>) -> Self {
        Self { stopwatch, began: stopwatch(), bytes: 0, is_unused: true }
    }

    pub fn restart(&mut self) {
        *self = Self::start(self.stopwatch);
    }

    pub fn charge(&mut self, bytes: usize) {
        self.bytes += bytes;
        self.is_unused = false;
    }

    pub fn is_fresh(&self) -> bool {
        self.is_within(FRESH_TIME, FRESH_BYTES)
    }

    pub fn is_over(&self) -> bool {
        !self.is_within(MAX_TIME, MAX_BYTES)
    }

    pub fn quota(&self) -> Quota {
        if self.is_fresh() { Quota::FULL } else { Quota::SMALL }
    }

    fn is_within(&self, time: Span, bytes: usize) -> bool {
        self.is_unused || (self.bytes < bytes && (self.stopwatch)() - self.began < time)
    }
}

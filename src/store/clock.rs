//! The database's clock, carried forward by the local monotonic one.

use std::sync::atomic::{AtomicI64, Ordering};

use tokio::time::Instant;

use crate::value::{Span, Time};

#[derive(Debug)]
pub struct Clock {
    origin: Instant,
    /// The database's time at `origin`, in microseconds.
    offset: AtomicI64,
}

impl Default for Clock {
    fn default() -> Self {
        Self { origin: Instant::now(), offset: AtomicI64::new(0) }
    }
}

impl Clock {
    pub fn now(&self) -> Time {
        Time::from_micros(self.offset.load(Ordering::Relaxed)) + self.uptime()
    }

    pub fn uptime(&self) -> Span {
        self.origin.elapsed().into()
    }

    /// The database read `reading` at some moment since `asked_at`. The clock moves only if that rules it out.
    pub(super) fn correct(&self, reading: Time, asked_at: Instant) {
        let offset_if_read_at = |moment: Instant| (reading - Span::from(moment - self.origin)).micros();
        let (earliest, latest) = (offset_if_read_at(Instant::now()), offset_if_read_at(asked_at));
        self.offset.store(self.offset.load(Ordering::Relaxed).clamp(earliest, latest), Ordering::Relaxed);
    }
}

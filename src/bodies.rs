//! What the bodies of requests and of engines' answers have in common: a bound on the memory that all hold at once.

use std::sync::Arc;

use bytes::Bytes;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// A body of up to this size needs no reservation, so it never waits.
pub const FREE_BYTES: usize = 32 << 10;

/// Memory for large bodies. When it is full they wait, first come first served.
///
/// A body reserves all that it may need at once. Otherwise half-read bodies could fill the pool and deadlock.
#[derive(Debug)]
pub struct MemoryPool {
    free: Arc<Semaphore>,
    bytes: usize,
}

/// A body's part of one or more pools, held for as long as what was read from it is in use.
#[derive(Debug, Default)]
pub struct Reservation(Vec<OwnedSemaphorePermit>);

impl MemoryPool {
    pub fn new(bytes: usize) -> Self {
        Self { free: Semaphore::new(bytes).into(), bytes }
    }

    pub async fn reserve(&self, bytes: usize) -> Reservation {
        let permit = self.free.clone().acquire_many_owned(bytes.min(self.bytes) as u32).await;
        Reservation(vec![permit.expect("the semaphore is never closed")])
    }

    pub fn is_unused(&self) -> bool {
        self.free.available_permits() == self.bytes
    }
}

impl Reservation {
    pub fn is_taken(&self) -> bool {
        !self.0.is_empty()
    }

    pub fn and(mut self, other: Self) -> Self {
        self.0.extend(other.0);
        self
    }

    /// Gives back what a body of unknown length has turned out not to need.
    pub fn shrink_to(&mut self, bytes: usize) {
        for permit in &mut self.0 {
            drop(permit.split(permit.num_permits().saturating_sub(bytes)));
        }
    }
}

/// A body that keeps `guard` until its last byte has been written, or it is given up.
pub fn guarded(body: Vec<u8>, guard: Option<impl Send + 'static>) -> Bytes {
    struct Guarded<G>(Vec<u8>, G);
    impl<G> AsRef<[u8]> for Guarded<G> {
        fn as_ref(&self) -> &[u8] {
            &self.0
        }
    }
    match guard {
        Some(guard) => Bytes::from_owner(Guarded(body, guard)),
        None => body.into(),
    }
}

/// JSON has no byte order mark, but .NET and Windows tools write one, and RFC 8259 lets a reader skip it.
pub fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}

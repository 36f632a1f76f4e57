//! Memory for engines' large answers, from their first byte until they are committed.
//!
//! An answer that finds no room stays unread, so TCP holds it at the engine. No engine gets more than a
//! share of the common room, and each has room for one answer beside it, so slow ones cannot stop the others.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::bodies::{MemoryPool, Reservation};
use crate::value::{Name, limits};

const COMMON_BYTES: usize = 64 << 20;
const SHARE_BYTES: usize = COMMON_BYTES / 4;

pub(super) struct AnswerMemory {
    common: MemoryPool,
    engines: Mutex<HashMap<Name, Arc<EngineMemory>>>,
}

struct EngineMemory {
    share: MemoryPool,
    reserve: MemoryPool,
}

impl AnswerMemory {
    pub fn new() -> Self {
        Self { common: MemoryPool::new(COMMON_BYTES), engines: Mutex::default() }
    }

    pub async fn reserve(&self, engine: &Name, bytes: usize) -> Reservation {
        let own = self.of(engine);
        tokio::select! {
            biased;
            place = async { own.share.reserve(bytes).await.and(self.common.reserve(bytes).await) } => place,
            place = own.reserve.reserve(bytes) => place,
        }
    }

    fn of(&self, engine: &Name) -> Arc<EngineMemory> {
        let mut engines = self.engines.lock();
        engines.get(engine).cloned().unwrap_or_else(|| {
            engines.retain(|_, own| Arc::strong_count(own) > 1 || !own.share.is_empty() || !own.reserve.is_empty());
            let own = Arc::new(EngineMemory {
                share: MemoryPool::new(SHARE_BYTES),
                reserve: MemoryPool::new(limits::PAYLOAD_BYTES),
            });
            engines.insert(engine.clone(), own.clone());
            own
        })
    }
}

#[cfg(test)]
pub(super) mod tests {
    use futures_util::FutureExt;
    use tokio::task::unconstrained;

    use super::*;

    /// All the places for the largest answers that an engine gets without waiting.
    pub fn fill(rooms: &AnswerMemory, engine: &str) -> Vec<Reservation> {
        std::iter::from_fn(|| unconstrained(rooms.reserve(&engine.into(), limits::PAYLOAD_BYTES)).now_or_never())
            .collect()
    }

    #[test]
    fn the_total_is_bounded_and_no_engine_is_shut_out() {
        let rooms = AnswerMemory::new();
        let mut held = ["a", "b", "c", "d", "e", "f", "a"].map(|engine| fill(&rooms, engine));
        assert_eq!(held.each_ref().map(Vec::len), [17, 17, 17, 17, 1, 1, 0]);
        held[0].iter_mut().for_each(|place| place.shrink_to(limits::PAYLOAD_BYTES / 2));
        assert_eq!(fill(&rooms, "e").len(), 8);
        drop(held);
        assert_eq!(fill(&rooms, "f").len(), 17);
    }
}

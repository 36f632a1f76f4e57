//! Memory for engines' large answers, from their first byte until they are committed.
//!
//! An answer that finds no room stays unread, so TCP holds it at the engine. No engine gets more than a
//! share of the common room, and each has room for one answer beside it, so slow ones cannot stop the others.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::bodies::{Place, Room};
use crate::value::{Name, limits};

const COMMON_BYTES: usize = 64 << 20;
const SHARE_BYTES: usize = COMMON_BYTES / 4;

pub(super) struct Rooms {
    common: Room,
    engines: Mutex<HashMap<Name, Arc<EngineRooms>>>,
}

struct EngineRooms {
    share: Room,
    reserve: Room,
}

impl Rooms {
    pub fn new() -> Self {
        Self { common: Room::new(COMMON_BYTES), engines: Mutex::default() }
    }

    pub async fn enter(&self, engine: &Name, bytes: usize) -> Place {
        let own = self.of(engine);
        tokio::select! {
            biased;
            place = async { own.share.enter(bytes).await.and(self.common.enter(bytes).await) } => place,
            place = own.reserve.enter(bytes) => place,
        }
    }

    fn of(&self, engine: &Name) -> Arc<EngineRooms> {
        let mut engines = self.engines.lock();
        engines.get(engine).cloned().unwrap_or_else(|| {
            engines.retain(|_, own| Arc::strong_count(own) > 1 || !own.share.is_empty() || !own.reserve.is_empty());
            let own =
                Arc::new(EngineRooms { share: Room::new(SHARE_BYTES), reserve: Room::new(limits::PAYLOAD_BYTES) });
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
    pub fn fill(rooms: &Rooms, engine: &str) -> Vec<Place> {
        std::iter::from_fn(|| unconstrained(rooms.enter(&engine.into(), limits::PAYLOAD_BYTES)).now_or_never())
            .collect()
    }

    #[test]
    fn the_total_is_bounded_and_no_engine_is_shut_out() {
        let rooms = Rooms::new();
        let mut held = ["a", "b", "c", "d", "e", "f", "a"].map(|engine| fill(&rooms, engine));
        assert_eq!(held.each_ref().map(Vec::len), [17, 17, 17, 17, 1, 1, 0]);
        held[0].iter_mut().for_each(|place| place.shrink_to(limits::PAYLOAD_BYTES / 2));
        assert_eq!(fill(&rooms, "e").len(), 8);
        drop(held);
        assert_eq!(fill(&rooms, "f").len(), 17);
    }
}

//! Memory for engines' large answers, from their first byte until they are committed.
//!
//! An answer that gets no reservation stays unread, so TCP holds it back at the engine. An engine may use only a share
//! of the common pool. It also has a private pool for one answer, so that slow engines cannot block the others.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::bodies::{MemoryPool, Reservation};
use crate::value::{Name, limits};

const COMMON_BYTES: usize = 64 << 20;
const SHARE_BYTES: usize = COMMON_BYTES / 4;

pub(super) struct ResponseMemory {
    common: MemoryPool,
    engines: Mutex<HashMap<Name, Arc<EngineMemory>>>,
}

struct EngineMemory {
    share: MemoryPool,
    private: MemoryPool,
}

impl ResponseMemory {
    pub fn new() -> Self {
        Self { common: MemoryPool::new(COMMON_BYTES), engines: Mutex::default() }
    }

    pub async fn reserve(&self, engine: &Name, bytes: usize) -> Reservation {
        let own = self.of_engine(engine);
        tokio::select! {
            biased;
            reservation = async { own.share.reserve(bytes).await.and(self.common.reserve(bytes).await) } => reservation,
            reservation = own.private.reserve(bytes) => reservation,
        }
    }

    fn of_engine(&self, engine: &Name) -> Arc<EngineMemory> {
        let mut engines = self.engines.lock();
        engines.get(engine).cloned().unwrap_or_else(|| {
            // Forgetting idle engines here keeps the map from growing as engines come and go.
            engines.retain(|_, own| Arc::strong_count(own) > 1 || !own.share.is_unused() || !own.private.is_unused());
            let own = Arc::new(EngineMemory {
                share: MemoryPool::new(SHARE_BYTES),
                private: MemoryPool::new(limits::PAYLOAD_BYTES),
            });
            engines.insert(engine.clone(), own.clone());
            own
        })
    }
}

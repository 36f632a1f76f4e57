//! Loads versions, and keeps one copy of each for as long as any ticket uses it.

use std::collections::BTreeSet;
use std::collections::hash_map::Entry;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use sqlx::PgPool;

use super::{ByteCache, Result, StoreError, byte_cache};
use crate::replica::MaybeVersion;
use crate::round::catch_panic;
use crate::value::VersionId;
use crate::workflow::{Version, Workflow};

/// Versions that no ticket in memory uses are kept up to this size in all.
const CACHED_BYTES: u64 = 96 << 20;
/// Roughly what a version takes in memory: so much for each task, and so many times the size of its definition.
const BYTES_PER_TASK: usize = 600;
const BYTES_PER_DEFINITION_BYTE: usize = 8;
/// One read takes the smallest definitions first, and stops after the one that takes it past this size.
const READ_BYTES: i64 = 1 << 20;

const READ: &str = "
    SELECT id, number, CASE WHEN sum(bytes) OVER (ORDER BY bytes, id) - bytes < $2 THEN definition END
    FROM (SELECT id, number, definition, octet_length(definition) AS bytes FROM versions WHERE id = ANY ($1)) asked";

#[derive(Debug)]
pub(super) struct Versions {
    recent: ByteCache<VersionId, Weighed<Arc<Version>>>,
    in_use: Mutex<FxHashMap<VersionId, Weighed<Weak<Version>>>>,
    /// Requests load one after another, so that a crowd does not build one version many times over.
    request_turn: tokio::sync::Mutex<()>,
}

#[derive(Clone, Debug)]
struct Weighed<V> {
    version: V,
    bytes: usize,
}

/// What has been found of some versions.
pub(super) type VersionMap = FxHashMap<VersionId, MaybeVersion>;

impl Versions {
    pub fn new() -> Self {
        let recent = byte_cache(2_000, CACHED_BYTES, |weighed: &Weighed<_>| weighed.bytes);
        Self { recent, in_use: Mutex::default(), request_turn: Default::default() }
    }

    fn get(&self, id: VersionId) -> Option<Arc<Version>> {
        self.recent.get(&id).map(|weighed| weighed.version).or_else(|| {
            let Weighed { version, bytes } = self.in_use.lock().get(&id)?.clone();
            let version = version.upgrade()?;
            self.recent.insert(id, Weighed { version: version.clone(), bytes });
            Some(version)
        })
    }

    fn keep(&self, Weighed { version, bytes }: Weighed<Version>) -> Arc<Version> {
        let (id, mut in_use) = (version.id, self.in_use.lock());
        let version = in_use.get(&id).and_then(|known| known.version.upgrade()).unwrap_or_else(|| Arc::new(version));
        in_use.insert(id, Weighed { version: Arc::downgrade(&version), bytes });
        self.recent.insert(id, Weighed { version: version.clone(), bytes });
        version
    }

    /// Adds those of the versions that are in memory or fit in one read. Returns whether that was all of them.
    pub async fn load_some(
        &self,
        pool: &PgPool,
        ids: impl IntoIterator<Item = VersionId>,
        found: &mut VersionMap,
    ) -> Result<bool> {
        let mut missing = BTreeSet::new();
        for id in ids {
            if let Entry::Vacant(unknown) = found.entry(id) {
                match self.get(id) {
                    Some(version) => _ = unknown.insert(Ok(version)),
                    None => _ = missing.insert(id.0),
                }
            }
        }
        if missing.is_empty() {
            return Ok(true);
        }
        let read = sqlx::query_as(READ).bind(Vec::from_iter(missing.iter().copied())).bind(READ_BYTES);
        let rows: Vec<(i32, i32, Option<String>)> = read.fetch_all(pool).await?;
        rows.iter().for_each(|(id, ..)| _ = missing.remove(id));
        let absent = |id| (VersionId(id), Err(format!("the version with id {id} is missing")));
        found.extend(missing.into_iter().map(absent));

        let is_all = rows.iter().all(|(.., definition)| definition.is_some());
        let build_all =
            move || rows.into_iter().filter_map(|(id, number, text)| Some(build(id, number, &text?))).collect();
        let built: Vec<_> = tokio::task::spawn_blocking(build_all).await.map_err(|_| StoreError::timed_out())?;
        found.extend(built.into_iter().map(|(id, version)| (id, version.map(|version| self.keep(version)))));
        Ok(is_all)
    }

    pub async fn load_all(&self, pool: &PgPool, ids: &[VersionId], found: &mut VersionMap) -> Result<()> {
        while !self.load_some(pool, ids.iter().copied(), found).await? {}
        Ok(())
    }

    /// Requests wait for each other here. The driver does not: it has connections of its own.
    pub async fn load_for_request(&self, pool: &PgPool, ids: &[VersionId]) -> Result<VersionMap> {
        let mut found: VersionMap = ids.iter().filter_map(|&id| Some((id, Ok(self.get(id)?)))).collect();
        if found.len() < ids.len() {
            let _turn = self.request_turn.lock().await;
            self.load_all(pool, ids, &mut found).await?;
        }
        Ok(found)
    }
}

fn build(id: i32, number: i32, definition: &str) -> (VersionId, Result<Weighed<Version>, String>) {
    let (id, number) = (VersionId(id), number.cast_unsigned());
    let workflow = catch_panic(|| Workflow::load(definition)).flatten();
    let damage = |cause| format!("version {number} of its workflow is damaged: {cause}");
    let weighed = workflow.map(|workflow| Weighed {
        bytes: BYTES_PER_TASK * (workflow.tasks.len() + 4) + BYTES_PER_DEFINITION_BYTE * definition.len(),
        version: Version { id, number, workflow },
    });
    (id, weighed.map_err(damage))
}

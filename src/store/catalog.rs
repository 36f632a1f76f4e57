//! Reads the catalog, and keeps compiled versions.

use std::sync::Arc;

use quick_cache::sync::{Cache, DefaultLifecycle};
use quick_cache::{OptionsBuilder, Weighter};
use rustc_hash::FxBuildHasher;
use serde::Deserialize;
use serde::de::IntoDeserializer;

use super::{Store, StoreError};
use crate::round::{Catalog, Engine, Published, Secret, Subscription, Topic};
use crate::value::{Name, Time, VersionId};
use crate::workflow::{Version, Workflow};

/// Compiled versions are kept up to this many tasks in all.
const CACHED_TASKS: u64 = 100_000;

pub(super) type VersionCache = Cache<VersionId, Arc<Version>, ByTasks, FxBuildHasher>;

#[derive(Clone)]
pub(super) struct ByTasks;

impl Weighter<VersionId, Arc<Version>> for ByTasks {
    fn weight(&self, _: &VersionId, version: &Arc<Version>) -> u64 {
        version.workflow.tasks.len() as u64 + 4
    }
}

pub(super) fn version_cache() -> VersionCache {
    // One shard, because a version that outweighs its shard would not be kept.
    let options = OptionsBuilder::new().shards(1).estimated_items_capacity(2_000).weight_capacity(CACHED_TASKS).build();
    let options = options.expect("both capacities are given");
    Cache::with_options(options, ByTasks, FxBuildHasher, DefaultLifecycle::default())
}

type WorkflowRow = (String, i32, Vec<i32>);
type EngineRow = (String, String, String, i32, String, Option<String>, Option<i64>, bool);
type SubscriptionRow = (String, String, Vec<String>, Option<String>, String);

/// One statement, so that the parts agree with the revision.
const CATALOG: &str = "
    SELECT catalog_revision,
        ARRAY(SELECT (name, default_version, ARRAY(SELECT id FROM versions WHERE workflow = name ORDER BY number))
              FROM workflows),
        ARRAY(SELECT (name, url, pool, slots, secret, previous_secret, rotated_at, draining) FROM engines),
        ARRAY(SELECT (name, url, events, workflow, secret) FROM subscriptions)
    FROM installation";

impl Store {
    pub async fn catalog(&self) -> Result<Catalog, StoreError> {
        let (revision, workflows, engines, subscriptions): (_, Vec<WorkflowRow>, Vec<EngineRow>, Vec<SubscriptionRow>) =
            sqlx::query_as(CATALOG).fetch_one(&self.keyed).await?;
        let workflows = workflows.into_iter().map(|(name, default, versions)| {
            let versions = versions.into_iter().map(VersionId).collect();
            (name.into(), Published { default: default.cast_unsigned(), versions })
        });
        let engines = engines.into_iter().map(|row| engine(row).map(|engine| (engine.name.clone(), engine.into())));
        Ok(Catalog {
            revision,
            workflows: workflows.collect(),
            engines: engines.collect::<Result<_, _>>()?,
            subscriptions: subscriptions.into_iter().map(subscription).collect::<Result<_, _>>()?,
        })
    }

    pub async fn version(&self, id: VersionId) -> Result<Arc<Version>, StoreError> {
        self.versions.get_or_insert_async(&id, self.compile_version(id)).await
    }

    async fn compile_version(&self, id: VersionId) -> Result<Arc<Version>, StoreError> {
        let query = sqlx::query_as("SELECT number, definition FROM versions WHERE id = $1").bind(id.0);
        let (number, definition): (i32, String) = query.fetch_one(&self.keyed).await?;
        let compile = move || Workflow::load(&definition).ok();
        let workflow = tokio::task::spawn_blocking(compile).await.ok().flatten();
        let workflow = workflow.ok_or_else(|| unreadable(format!("the version with id {} does not compile", id.0)))?;
        Ok(Arc::new(Version { id, number: number.cast_unsigned(), workflow }))
    }
}

fn engine((name, url, pool, slots, secret, previous, rotated_at, draining): EngineRow) -> Result<Engine, StoreError> {
    Ok(Engine {
        name: name.into(),
        url: url.parse().map_err(unreadable)?,
        pool: pool.into(),
        slots: slots.cast_unsigned(),
        secret: Secret(secret),
        previous_secret: previous.map(Secret).zip(rotated_at.map(Time::from_micros)),
        draining,
    })
}

fn subscription((name, url, events, workflow, secret): SubscriptionRow) -> Result<Subscription, StoreError> {
    let events: Result<Vec<Topic>, serde_json::Error> = Vec::deserialize(events.into_deserializer());
    Ok(Subscription {
        name: name.into(),
        url: url.parse().map_err(unreadable)?,
        events: events?,
        workflow: workflow.map(Name::from),
        secret: Secret(secret),
    })
}

fn unreadable(cause: impl ToString) -> StoreError {
    StoreError::Unreadable(cause.to_string())
}

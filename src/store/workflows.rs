//! Workflows and their versions.

use std::collections::HashMap;

use sqlx::{FromRow, Row};

use super::rows::from_row;
use super::{CatalogChange, Result, Store, texts};
use crate::replica::MaybeVersion;
use crate::ticket::PERMITS_POOL;
use crate::value::{Scope, VersionId};
use crate::workflow::Workflow;

#[derive(Debug, serde::Serialize, utoipa::ToSchema)]
pub struct WorkflowSummary {
    pub name: String,
    /// The version that new tickets get.
    pub default_version: i32,
    pub newest_version: i32,
}

from_row!(WorkflowSummary { name, newest_version, default_version });

#[derive(Debug)]
pub struct VersionRow {
    pub workflow: WorkflowSummary,
    pub number: i32,
    /// None while it is only proposed.
    pub published_at: Option<i64>,
    pub published_by: String,
}

from_row!(VersionRow { number, published_at, published_by; ..workflow });

macro_rules! select_versions {
    ($more:literal, $rest:literal) => {
        concat!(
            "SELECT name, newest_version, default_version, number, published_at, published_by",
            $more,
            " FROM workflows JOIN versions ON workflow = name WHERE name = $1 AND ",
            $rest
        )
    };
}

impl Store {
    pub async fn workflows(&self, scope: &Scope, after: &str, limit: usize) -> Result<Vec<WorkflowSummary>> {
        let sql = "SELECT name, newest_version, default_version FROM workflows
                   WHERE name > $1 AND (name = ANY ($3) OR $3 IS NULL) ORDER BY name LIMIT $2";
        let (_, workflows) = scope.texts();
        Ok(sqlx::query_as(sql).bind(after).bind(limit as i64).bind(workflows).fetch_all(&self.pool).await?)
    }

    pub async fn workflow(&self, name: &str) -> Result<Option<WorkflowSummary>> {
        let sql = "SELECT name, newest_version, default_version FROM workflows WHERE name = $1";
        Ok(sqlx::query_as(sql).bind(name).fetch_optional(&self.pool).await?)
    }

    pub async fn version(&self, id: VersionId) -> Result<MaybeVersion> {
        let mut found = self.versions.load_for_request(&self.keyed, &[id]).await?;
        Ok(found.remove(&id).expect("every version is found or damaged"))
    }

    /// Oldest first.
    pub async fn versions(&self, workflow: &str, after: u32, limit: usize) -> Result<Vec<VersionRow>> {
        let query = sqlx::query_as(select_versions!("", "number > $2 ORDER BY number LIMIT $3"));
        Ok(query.bind(workflow).bind(i64::from(after)).bind(limit as i64).fetch_all(&self.pool).await?)
    }

    /// The version with this number, or else the default one, and its definition as JSON.
    pub async fn definition(&self, name: &str, number: Option<u32>) -> Result<Option<(VersionRow, String)>> {
        let query = sqlx::query(select_versions!(", definition", "number = coalesce($2, default_version)"));
        let row = query.bind(name).bind(number.map(i64::from)).fetch_optional(&self.pool).await?;
        row.map(|row| Ok((VersionRow::from_row(&row)?, row.try_get("definition")?))).transpose()
    }
}

impl CatalogChange {
    /// The newest version, and whether it has this definition.
    pub async fn newest(&mut self, name: &str, definition: &str) -> Result<Option<(VersionRow, bool)>> {
        let query = sqlx::query(select_versions!(", definition = $2 AS same", "number = newest_version"));
        let row = query.bind(name).bind(definition).fetch_optional(&mut *self.0).await?;
        row.map(|row| Ok((VersionRow::from_row(&row)?, row.try_get("same")?))).transpose()
    }

    /// The workflows that each workflow's default version calls, where it calls any.
    pub async fn calls(&mut self) -> Result<HashMap<String, Vec<String>>> {
        let sql = "SELECT name, calls FROM workflows JOIN versions ON workflow = name AND number = default_version
                   WHERE calls <> '{}'";
        Ok(sqlx::query_as(sql).fetch_all(&mut *self.0).await?.into_iter().collect())
    }

    /// Stores the workflow's newest version, and returns when that was.
    pub async fn add_version(&mut self, new: &VersionRow, definition: &str, workflow: &Workflow) -> Result<i64> {
        let mut pools = workflow.pools();
        pools.extend(workflow.has_limits().then_some(PERMITS_POOL));
        self.name_pools(&texts(&pools)).await?;
        let sql = "WITH head AS (
                       INSERT INTO workflows (name, newest_version, default_version) VALUES ($1, $2, $3)
                       ON CONFLICT (name) DO UPDATE SET newest_version = $2, default_version = $3
                   )
                   INSERT INTO versions (workflow, number, definition, calls, published_by, calendars)
                   VALUES ($1, $2, $4, $5, $6, $7) RETURNING published_at";
        let WorkflowSummary { name, newest_version, default_version } = &new.workflow;
        let calls = workflow.calls();
        let query = sqlx::query_scalar(sql).bind(name).bind(newest_version).bind(default_version);
        let query = query.bind(definition).bind(texts(&calls)).bind(&new.published_by);
        Ok(query.bind(texts(&workflow.calendars)).fetch_one(&mut *self.0).await?)
    }

    pub async fn set_default(&mut self, name: &str, number: u32) -> Result<WorkflowSummary> {
        let sql =
            "UPDATE workflows SET default_version = $2 WHERE name = $1 RETURNING name, newest_version, default_version";
        Ok(sqlx::query_as(sql).bind(name).bind(i64::from(number)).fetch_one(&mut *self.0).await?)
    }
}

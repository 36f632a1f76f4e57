//! Reading workflows: their versions, graphs and differences.

use std::sync::Arc;

use axum::Json;
use axum::http::header;
use axum::response::IntoResponse;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::extract::{Path, Query};
use super::response::time;
use super::{Api, Page, Paging, Problem, Result, Viewer};
use crate::store::{VersionRow, WorkflowSummary, with_db_timeout};
use crate::value::{self, Rfc3339};
use crate::workflow::{Definition, Diff, Drawing, Plan, Version, draw};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct WorkflowPath {
    /// The workflow's name.
    #[param(example = "refund")]
    pub name: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct VersionPath {
    /// The workflow's name.
    #[param(example = "refund")]
    name: String,
    /// The version's number.
    #[param(minimum = 1, example = 1)]
    version: u32,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct GraphQuery {
    /// SVG if none is given.
    #[param(inline)]
    format: Option<Drawing>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct DiffQuery {
    /// The version to compare from.
    #[param(minimum = 1, example = 1)]
    from: u32,
    /// The version to compare to.
    #[param(minimum = 1, example = 1)]
    to: u32,
}

#[derive(Serialize, ToSchema)]
pub struct VersionSummary {
    pub name: String,
    pub version: i32,
    pub is_default: bool,
    pub published_at: Option<Rfc3339>,
    /// The name of the key that published it.
    pub published_by: String,
}

#[derive(Serialize, ToSchema)]
pub struct WorkflowVersion {
    pub name: String,
    pub version: i32,
    /// The version that new tickets get.
    pub default_version: i32,
    pub newest_version: i32,
    /// Null after a dry run.
    pub published_at: Option<Rfc3339>,
    /// The name of the key that published it.
    pub published_by: String,
    #[schema(value_type = Definition)]
    pub definition: value::Json,
    pub plan: Plan,
}

impl From<VersionRow> for VersionSummary {
    fn from(VersionRow { workflow, number, published_at, published_by }: VersionRow) -> Self {
        let is_default = workflow.default_version == number;
        Self { name: workflow.name, version: number, is_default, published_at: published_at.map(time), published_by }
    }
}

impl WorkflowVersion {
    pub(super) fn new(row: VersionRow, definition: value::Json, plan: Plan) -> Self {
        let VersionRow { workflow, number: version, published_at, published_by } = row;
        let WorkflowSummary { name, newest_version, default_version } = workflow;
        let published_at = published_at.map(time);
        Self { name, version, default_version, newest_version, published_at, published_by, definition, plan }
    }
}

impl Api {
    pub async fn workflows(&self, by: &Viewer, paging: &Paging) -> Result<Page<WorkflowSummary>> {
        let (after, rows) = paging.after_and_rows()?;
        let rows = with_db_timeout(self.store.workflows(by.scope(), after, rows)).await?;
        paging.page(rows.into_iter(), |workflow| workflow.name.clone())
    }

    pub async fn versions(&self, _: &Viewer, name: &str, paging: &Paging) -> Result<Page<VersionSummary>> {
        let after = paging.cursor()?.unwrap_or(0);
        let rows = paging.limit()? + 1;
        with_db_timeout(self.store.workflow(name)).await?.ok_or_else(|| Problem::not_found("workflow", name))?;
        let rows = with_db_timeout(self.store.versions(name, after, rows)).await?;
        paging.page(rows.into_iter().map(VersionSummary::from), |summary| summary.version.to_string())
    }

    /// The version with this number, or else the default one.
    pub async fn workflow(&self, by: &Viewer, name: &str, number: Option<u32>) -> Result<WorkflowVersion> {
        let (row, definition) = self.definition(name, number).await?;
        let version = self.compiled_version(by, name, row.number.cast_unsigned()).await?;
        let (definition, plan) = self.compute(move || (definition.parse(), Plan::of(&version.workflow))).await?;
        Ok(WorkflowVersion::new(row, definition.map_err(Problem::internal)?, plan))
    }

    /// It comes from this replica's copy of the catalog, and so may lag a little.
    pub fn newest_version(&self, _: &Viewer, name: &str) -> u32 {
        self.runtime.catalog().workflows.get(name).map_or(0, |published| published.versions.len() as u32)
    }

    pub async fn compiled_version(&self, _: &Viewer, name: &str, number: u32) -> Result<Arc<Version>> {
        Ok(self.runtime.version(name, Some(number)).await?)
    }

    pub async fn diff(&self, by: &Viewer, name: &str, from: u32, to: u32) -> Result<Diff> {
        let old = self.compiled_version(by, name, from).await?;
        let new = self.compiled_version(by, name, to).await?;
        let (_, old_text) = self.definition(name, Some(from)).await?;
        let (_, new_text) = self.definition(name, Some(to)).await?;
        let load = |text: String| Definition::load(&text).map_err(Problem::internal);
        let compare = move || Ok(Diff::between(&load(old_text)?, &old.workflow, &load(new_text)?, &new.workflow));
        self.compute(compare).await?
    }

    async fn definition(&self, name: &str, number: Option<u32>) -> Result<(VersionRow, String)> {
        with_db_timeout(self.store.definition(name, number)).await?.ok_or_else(|| match number {
            Some(number) => Problem::not_found(&format!("version {number} of the workflow"), name),
            None => Problem::not_found("workflow", name),
        })
    }
}

/// List workflows
#[utoipa::path(get, path = "/v1/workflows", tag = "workflows", security(("key" = ["viewer"])), params(Paging),
    responses((status = 200, description = "A page of workflows, by name.", body = Page<WorkflowSummary>)))]
pub async fn list_workflows(api: Api, by: Viewer, Query(paging): Query<Paging>) -> Result<Json<Page<WorkflowSummary>>> {
    api.workflows(&by, &paging).await.map(Json)
}

/// Read a workflow
#[utoipa::path(get, path = "/v1/workflows/{name}", tag = "workflows", security(("key" = ["viewer"])),
    params(WorkflowPath), responses((status = 200, description = "Its default version.", body = WorkflowVersion)))]
pub async fn get_workflow(api: Api, by: Viewer, Path(path): Path<WorkflowPath>) -> Result<Json<WorkflowVersion>> {
    api.workflow(&by, &path.name, None).await.map(Json)
}

/// List a workflow's versions
#[utoipa::path(get, path = "/v1/workflows/{name}/versions", tag = "workflows", security(("key" = ["viewer"])),
    params(WorkflowPath, Paging),
    responses((status = 200, description = "A page of versions, oldest first.", body = Page<VersionSummary>)))]
pub async fn list_versions(
    api: Api,
    by: Viewer,
    Path(path): Path<WorkflowPath>,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<VersionSummary>>> {
    api.versions(&by, &path.name, &paging).await.map(Json)
}

/// Read a version
#[utoipa::path(get, path = "/v1/workflows/{name}/versions/{version}", tag = "workflows", security(("key" = ["viewer"])),
    params(VersionPath), responses((status = 200, description = "The version.", body = WorkflowVersion)))]
pub async fn get_version(api: Api, by: Viewer, Path(path): Path<VersionPath>) -> Result<Json<WorkflowVersion>> {
    api.workflow(&by, &path.name, Some(path.version)).await.map(Json)
}

/// Draw a version
#[utoipa::path(get, path = "/v1/workflows/{name}/versions/{version}/graph", tag = "workflows",
    security(("key" = ["viewer"])), params(VersionPath, GraphQuery),
    responses((status = 200, description = "Its graph, with the critical path marked.",
               content((String = "image/svg+xml"), (String = "text/vnd.graphviz"), (String = "text/plain")))))]
pub async fn draw_version(
    api: Api,
    by: Viewer,
    Path(path): Path<VersionPath>,
    Query(query): Query<GraphQuery>,
) -> Result<impl IntoResponse> {
    let version = api.compiled_version(&by, &path.name, path.version).await?;
    let format = query.format.unwrap_or(Drawing::Svg);
    Ok(([(header::CONTENT_TYPE, format.media_type())], api.compute(move || draw(&version.workflow, format)).await?))
}

/// Compare two versions
#[utoipa::path(get, path = "/v1/workflows/{name}/diff", tag = "workflows", security(("key" = ["viewer"])),
    params(WorkflowPath, DiffQuery),
    responses((status = 200, description = "The tasks, events and edges that differ.", body = Diff)))]
pub async fn diff_versions(
    api: Api,
    by: Viewer,
    Path(path): Path<WorkflowPath>,
    Query(query): Query<DiffQuery>,
) -> Result<Json<Diff>> {
    api.diff(&by, &path.name, query.from, query.to).await.map(Json)
}

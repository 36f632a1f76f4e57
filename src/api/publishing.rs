//! Publishing versions, and choosing the default one.

use axum::body::Body;
use axum::http::{HeaderMap, header};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::body::Limit;
use super::extract::{DryRun, Path, Query};
use super::response::{Put, Written};
use super::workflows::WorkflowPath;
use super::{Admin, Api, Code, Problem, Result, WorkflowVersion};
use crate::store::{CatalogChange, VersionRow, WorkflowSummary};
use crate::value;
use crate::workflow::{Definition, Format, ParseError, Plan, Workflow, call_cycle};

const YAML_EXAMPLE: &str = "\
name: refund
deadline: 1h
tasks:
  - {id: assess, duration: {min: 50ms, max: 400ms}}
  - {id: approve, after: [assess], signal: {name: decision}, bypass_if: data.amount < 500}
  - {id: pay, after: [approve]}
";

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct PublishOptions {
    /// Check everything, and store nothing.
    #[param(default = false)]
    dry_run: Option<bool>,
    /// Make this the default version.
    #[param(default = true)]
    activate: Option<bool>,
    /// Refuse unless this is the newest version, or with 0, unless there is none.
    base_version: Option<u32>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct DefaultVersion {
    #[schema(minimum = 1, example = 1)]
    version: u32,
}

/// A definition that has passed every check that needs no other workflow.
struct Candidate {
    definition: value::Json,
    workflow: Workflow,
    plan: Plan,
}

impl Candidate {
    fn read(source: &[u8], format: Format) -> Result<Self> {
        let definition = Definition::parse(source, format).map_err(|error| match error {
            ParseError::Invalid(violations) => Problem::invalid_definition(violations),
            ParseError::Malformed(why) => {
                let advice = match format {
                    Format::Json => " (YAML needs `Content-Type: application/yaml`)",
                    Format::Yaml if source.contains(&b'\n') => "",
                    Format::Yaml => {
                        " (it came as one line: `curl -d` drops line breaks, and `--data-binary` keeps them)"
                    }
                };
                Problem::new(Code::Malformed, why + advice)
            }
        })?;
        let workflow = Workflow::compile(&definition).map_err(Problem::invalid_definition)?;
        Ok(Self { definition: value::Json::of(&definition), plan: Plan::of(&workflow), workflow })
    }
}

impl Api {
    async fn publish(&self, by: &Admin, candidate: &Candidate, options: PublishOptions) -> Result<Written<VersionRow>> {
        let Candidate { definition, workflow, .. } = candidate;
        let mut change = self.store.change_catalog().await?;
        let newest = change.newest(&workflow.name, definition.text()).await?;
        let newest_number = newest.as_ref().map_or(0, |(newest, _)| newest.number);
        if let Some(base) = options.base_version.filter(|&base| i64::from(base) != i64::from(newest_number)) {
            let detail = format!("the newest version is {newest_number}, not {base}");
            return Err(Problem::new(Code::VersionConflict, detail));
        }
        refuse_call_cycle(&mut change, workflow).await?;
        let calendars = change.calendars_among(&workflow.calendars).await?;
        workflow.check_calendars(|name| calendars.iter().any(|it| it == name)).map_err(Problem::invalid_definition)?;
        let was_default = newest.as_ref().map(|(newest, _)| newest.workflow.default_version);
        // A definition that equals the newest version makes no new one, but may still become the default.
        let (mut row, is_new) = match newest {
            Some((newest, true)) => (newest, false),
            _ => (unpublished(&workflow.name, newest_number + 1, by), true),
        };
        row.workflow.default_version = was_default.filter(|_| options.activate == Some(false)).unwrap_or(row.number);
        if options.dry_run == Some(true) || was_default == Some(row.workflow.default_version) && !is_new {
            return Ok(Written { value: row, created: false });
        }
        if is_new {
            row.published_at = Some(change.add_version(&row, definition.text(), workflow).await?);
        } else {
            change.set_default(&workflow.name, row.number.cast_unsigned()).await?;
        }
        change.commit().await?;
        let default = row.workflow.default_version;
        tracing::info!(by = %by.name(), workflow = %workflow.name, version = row.number, default, "published");
        Ok(Written { value: row, created: is_new })
    }
}

fn unpublished(name: &str, number: i32, by: &Admin) -> VersionRow {
    let workflow = WorkflowSummary { name: name.into(), newest_version: number, default_version: number };
    VersionRow { workflow, number, published_at: None, published_by: by.name().to_string() }
}

/// A child ticket runs on its workflow's default version, so those are the ones that can close a cycle.
async fn refuse_call_cycle(change: &mut CatalogChange, workflow: &Workflow) -> Result<()> {
    let calls = change.calls().await?;
    let calls_of = |name: &str| calls.get(name).into_iter().flatten().map(|callee| callee.as_str().into()).collect();
    call_cycle(workflow, calls_of).map_or(Ok(()), |cycle| Err(Problem::invalid_definition(vec![cycle])))
}

/// Publish a workflow
///
/// Stores the definition as the workflow's next version, unless it equals the newest. Running tickets stay on
/// their own versions. A definition that breaks a rule is refused with every violation, and how to mend each.
#[utoipa::path(post, path = "/v1/workflows", tag = "workflows", security(("key" = ["admin"])), params(PublishOptions),
    request_body(content(
        (Definition = "application/json", example = json!({"name": "refund", "deadline": "1h", "tasks": [
            {"id": "assess", "duration": {"min": "50ms", "max": "400ms"}},
            {"id": "approve", "after": ["assess"], "signal": {"name": "decision"}, "bypass_if": "data.amount < 500"},
            {"id": "pay", "after": ["approve"]}]})),
        (Definition = "application/yaml", example = json!(YAML_EXAMPLE)))),
    responses((status = 201, description = "A version was made.", body = WorkflowVersion),
              (status = 200, description = "It equals the newest version, or this was a dry run.", body = WorkflowVersion),
              (status = 409, description = "`base_version` is not the newest version.")))]
pub async fn publish_workflow(
    api: Api,
    by: Admin,
    Query(options): Query<PublishOptions>,
    headers: HeaderMap,
    body: Body,
) -> Result<Written<WorkflowVersion>> {
    let media_type = headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let format = if media_type.to_ascii_lowercase().contains("yaml") { Format::Yaml } else { Format::Json };
    let (source, _reservation) = api.bodies.read(body, Limit::DEFINITION).await?;
    let candidate = api.compute(move || Candidate::read(&source, format)).await??;
    let Written { value: row, created } = api.update_catalog(api.publish(&by, &candidate, options)).await?;
    Ok(Written { value: WorkflowVersion::new(row, candidate.definition, candidate.plan), created })
}

/// Roll forward or back
///
/// Sets the version that new tickets get. Running tickets stay on their own.
#[utoipa::path(put, path = "/v1/workflows/{name}/default", tag = "workflows", security(("key" = ["admin"])),
    params(WorkflowPath, DryRun),
    request_body(content = DefaultVersion, example = json!({"version": 1})),
    responses((status = 200, description = "The default version was set.", body = WorkflowSummary)))]
pub async fn set_default_version(
    api: Api,
    by: Admin,
    Path(path): Path<WorkflowPath>,
    Query(DryRun { dry_run }): Query<DryRun>,
    body: Body,
) -> Result<Put<WorkflowSummary>> {
    let (DefaultVersion { version }, _) = api.bodies.object(body, Limit::SETTINGS).await?;
    let compiled = api.runtime.version(&path.name, Some(version)).await?;
    api.update_catalog(async {
        let mut change = api.store.change_catalog().await?;
        refuse_call_cycle(&mut change, &compiled.workflow).await?;
        let (newest, _) =
            change.newest(&path.name, "").await?.ok_or_else(|| Problem::not_found("workflow", &path.name))?;
        if dry_run {
            let stored = DefaultVersion { version: newest.workflow.default_version.cast_unsigned() };
            return Ok(Put::tried(Some(&stored), &DefaultVersion { version }));
        }
        let value = change.set_default(&path.name, version).await?;
        change.commit().await?;
        tracing::info!(by = %by.name(), workflow = path.name, version, "moved the default version");
        Ok(Put::Written(Written { value, created: false }))
    })
    .await
}

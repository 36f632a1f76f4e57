//! `hooke apply`: makes a service match files.
//!
//! It first makes a plan, which checks every document and changes nothing. Only a plan without a fault is carried out.

mod settings;
mod workflows;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use reqwest::Method;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue};
use serde::de::{DeserializeOwned, IgnoredAny};
use url::Url;

use super::env::variable;
use super::files::{self, Entry, Faults, Kind, without_position};
use super::http::{self, Failure};
use crate::value::Json;

#[derive(clap::Args)]
pub struct ApplyArgs {
    /// YAML or JSON files, or folders of them: workflows, and documents with a `kind` and a `name`
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Check everything and print what differs, but change nothing
    #[arg(long)]
    dry_run: bool,
    /// Where Hooke is. An admin's key is read from HOOKE_KEY
    #[arg(long, env = "HOOKE_URL", default_value = "http://127.0.0.1:8080", value_parser = super::serve::public_url)]
    url: Url,
}

/// One request that the service needs to match a document.
struct Step {
    kind: Kind,
    name: String,
    is_new: bool,
    /// What differs, in words. It holds no value, since one may be a secret.
    summary: String,
    method: Method,
    path: String,
    body: Json,
}

struct Service {
    http: reqwest::Client,
    url: String,
    key: HeaderValue,
}

/// Why the service would not take a document.
struct Refusal {
    status: u16,
    detail: String,
    field: Option<String>,
}

impl Service {
    /// The outer error is one that would meet every other document too.
    async fn send<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: Option<&Json>,
    ) -> Result<Result<T, Refusal>> {
        let mut request = self.http.request(method, format!("{}/v1/{path}", self.url)).header(AUTHORIZATION, &self.key);
        if let Some(body) = body {
            request = request.header(CONTENT_TYPE, "application/json").body(body.text().to_owned());
        }
        match http::send(request).await {
            Ok(answer) => Ok(Ok(answer)),
            Err(Failure::Refused { status: 401 | 403, detail, .. }) => bail!("HOOKE_KEY: {detail}"),
            Err(Failure::Refused { status: ..=399, detail, .. }) => bail!("HOOKE_URL does not lead to Hooke: {detail}"),
            Err(Failure::Refused { status, detail, field }) => {
                Ok(Err(Refusal { status, detail: without_position(&detail).into(), field }))
            }
            Err(Failure::Passing(error)) => Err(error),
        }
    }

    async fn get<T: DeserializeOwned>(&self, kind: Kind, name: &str) -> Result<Option<T>> {
        match self.send(Method::GET, &format!("{kind}s/{name}"), None).await? {
            Ok(found) => Ok(Some(found)),
            Err(Refusal { status: 404, .. }) => Ok(None),
            Err(Refusal { detail, .. }) => bail!("the {kind} {name} cannot be read: {detail}"),
        }
    }
}

#[tokio::main(flavor = "current_thread")]
pub async fn run(args: ApplyArgs) -> Result<ExitCode> {
    let key = http::bearer(&variable("HOOKE_KEY").context("set HOOKE_KEY to an admin's key")?)?;
    let service = Service { http: http::client()?, url: args.url.as_str().trim_end_matches('/').into(), key };
    let mut faults = Faults::default();
    let mut entries = files::read(&args.paths, &mut faults);
    entries.retain(|entry| entry.kind != Kind::Test);
    let count = entries.len();
    if count == 0 && faults.0.is_empty() {
        bail!("there is nothing to apply: no YAML or JSON file there holds a workflow or a document with a `kind`");
    }
    let steps = plan(&service, entries, &mut faults).await;
    faults.0.iter().for_each(|fault| eprintln!("{fault}"));
    let steps = steps.context("nothing was changed")?;
    if !faults.0.is_empty() {
        bail!("nothing was changed");
    }

    for Step { kind, name, is_new, summary, method, path, body } in &steps {
        if !args.dry_run {
            let sent = service.send::<IgnoredAny>(method.clone(), path, Some(body)).await;
            let sent = sent.and_then(|answer| answer.map_err(|refusal| anyhow::anyhow!(refusal.detail)));
            sent.with_context(|| format!("stopped at the {kind} {name}; apply again to do the rest"))?;
        }
        let (sign, colon) = (if *is_new { '+' } else { '~' }, if summary.is_empty() { "" } else { ": " });
        // A reader that has gone must not stop the changes half way.
        writeln!(io::stdout(), "{sign} {kind} {name}{colon}{summary}").ok();
    }
    let new = steps.iter().filter(|step| step.is_new).count();
    let (changed, same) = (steps.len() - new, count - steps.len());
    let tense = if args.dry_run { "to be " } else { "" };
    writeln!(io::stdout(), "{new} {tense}created, {changed} {tense}changed, {same} unchanged")?;
    Ok(ExitCode::SUCCESS)
}

/// The steps, each after those that it needs.
async fn plan(service: &Service, mut entries: Vec<Entry>, faults: &mut Faults) -> Result<Vec<Step>> {
    entries.sort_by_key(|entry| entry.kind);
    let (definitions, settings): (Vec<_>, Vec<_>) = entries.into_iter().partition(|entry| entry.kind == Kind::Workflow);
    let calendars = settings.iter().filter(|entry| entry.kind == Kind::Calendar).map(|entry| entry.name.clone());
    let mut ahead = settings::Ahead { calendars: calendars.collect(), ..Default::default() };
    let mut steps = workflows::plan(service, &definitions, &mut ahead, faults).await?;
    for mut entry in settings {
        let filled_in = entry.fill_in_variables();
        if faults.keep(&entry.origin, filled_in).is_some() {
            let step = settings::plan(service, &entry, &ahead).await?;
            steps.extend(faults.keep(&entry.origin, step).flatten());
        }
    }
    steps.sort_by_key(|step| step.kind);
    Ok(steps)
}

//! A scenario that has been checked: workflows, what their tasks do, engines, and every arrival.

use std::collections::BTreeSet;

use anyhow::{Context, Result, anyhow, bail, ensure};
use fastrand::Rng;
use rustc_hash::FxHashMap;
use serde_json::Value;

use super::arrivals::{Arrival, arrivals};
use super::file::{EngineModel, ReadFile, ScenarioFile};
use super::hours::OfficeHours;
use crate::value::{Json, Name, Span, Time, check_name};
use crate::workflow::{Definition, Format, Kind, ParseError, Paths, Task, Workflow, call_cycle};

pub const MAX_SLOTS: u32 = 1_000_000;
const PERSONS_TIMEOUT: Span = Span::from_secs(365 * 86_400);

pub struct Scenario {
    pub target: f64,
    pub seed: u64,
    pub(super) workflows: Vec<Modelled>,
    pub(super) engines: Vec<EngineModel>,
    pub(super) tenants: Vec<Name>,
    pub(super) arrivals: Vec<Arrival>,
    pub(super) overhead: Span,
    pub(super) hours: OfficeHours,
    /// All other times count from this.
    pub(super) start: Time,
}

/// A workflow, and what the world does about its tasks.
pub struct Modelled {
    pub definition: Definition,
    pub workflow: Workflow,
    /// By the name that each is dispatched under.
    pub tasks: FxHashMap<Name, Behaviour>,
    pub signals: FxHashMap<Name, Behaviour>,
    /// By the true mean times.
    pub paths: Paths,
}

#[derive(Clone, Default)]
pub struct Behaviour {
    pub takes: Span,
    pub spread: Option<f64>,
    pub fails: f64,
    /// The declared `duration.max`.
    pub full_budget_ms: Option<i64>,
    pub outputs: Vec<Json>,
}

impl Behaviour {
    /// One time that it takes: log-normal if it has a `spread`, and else within `jitter` of the mean either way.
    pub fn draw(&self, jitter: f64, rng: &mut Rng) -> Span {
        self.takes.times(match self.spread {
            Some(sigma) => {
                // Box and Muller's transform.
                let normal = (-2.0 * (1.0 - rng.f64()).ln()).sqrt() * (std::f64::consts::TAU * rng.f64()).cos();
                (sigma * normal - sigma * sigma / 2.0).exp()
            }
            None => 1.0 + jitter * (2.0 * rng.f64() - 1.0),
        })
    }
}

impl Scenario {
    /// Reads YAML or JSON.
    pub fn load(bytes: &[u8], read: ReadFile) -> Result<Self> {
        let options = serde_saphyr::options! { strict_booleans: true, with_snippet: false };
        let mut file: ScenarioFile = serde_saphyr::from_str_with_options(&encoding_rs::UTF_8.decode(bytes).0, options)
            .map_err(|error| anyhow!(error.render_with_formatter(&serde_saphyr::UserMessageFormatter)))?;
        file.engines.extend(file.workers.iter().map(|worker| EngineModel { is_worker: true, ..worker.clone() }));
        let mut workflows = Vec::new();
        for (index, source) in file.workflows.iter().enumerate() {
            let context = || source.as_str().map_or_else(|| format!("workflows[{index}]"), String::from);
            workflows.push(model(definition(source, read).with_context(context)?, &file).with_context(context)?);
        }
        check_workflows(&workflows, &file)?;
        check_engines(&file.engines)?;
        let target = file.target.unwrap_or(0.99);
        check_target(target)?;
        let graphs: Vec<_> = workflows.iter().map(|modelled| &modelled.workflow).collect();
        let hours = OfficeHours::new(&file, &graphs)?;
        let tenants: BTreeSet<_> = file.arrivals.iter().filter_map(|source| source.tenant.clone()).collect();
        let tenants = Vec::from_iter(tenants);
        let (start, arrivals) = arrivals(&file, &graphs, &tenants, &hours.calendars, read)?;
        Ok(Self {
            arrivals,
            tenants,
            hours,
            start,
            workflows,
            engines: file.engines,
            overhead: file.overhead.unwrap_or(Span::from_millis(1)),
            target,
            seed: file.seed,
        })
    }

    /// Each pool with the slots that its engines have at their largest.
    pub(super) fn pools(&self) -> Vec<(Name, u32)> {
        let names: BTreeSet<_> = self.engines.iter().map(|engine| &engine.pool).collect();
        let slots = |pool: &Name| {
            let engines = self.engines.iter().filter(|engine| engine.pool == *pool);
            engines.map(EngineModel::most_slots).fold(0, u32::saturating_add)
        };
        names.into_iter().map(|pool| (pool.clone(), slots(pool))).collect()
    }
}

impl EngineModel {
    pub fn most_slots(&self) -> u32 {
        self.changes.iter().filter_map(|change| change.slots).fold(self.slots, u32::max)
    }
}

pub fn check_target(target: f64) -> Result<()> {
    ensure!(target > 0.0 && target <= 1.0, "target is {target}, but must be a share above 0 and up to 1, such as 0.99");
    Ok(())
}

fn definition(source: &Value, read: ReadFile) -> Result<Definition> {
    Ok(match source {
        Value::String(path) => Definition::parse(&read(path)?, Format::of_file(path.as_ref()))?,
        inline => Definition::parse(inline.to_string().as_bytes(), Format::Json)?,
    })
}

fn model(mut definition: Definition, file: &ScenarioFile) -> Result<Modelled> {
    let workflow = Workflow::compile(&definition).map_err(ParseError::Invalid)?;
    // Without workers, engines stand for people too: any of them takes any task, for as long as it needs.
    for task in definition.tasks.iter_mut().filter(|task| task.manual == Some(true) && file.workers.is_empty()) {
        (task.manual, task.assignee) = (None, None);
        task.timeout.get_or_insert(PERSONS_TIMEOUT);
    }
    let (mut tasks, mut signals) = (FxHashMap::default(), FxHashMap::default());
    for task in &workflow.tasks {
        let behaviour = |name| behaviour(&workflow, task, name, file);
        match &task.kind {
            Kind::Engine { .. } => _ = tasks.insert(task.id.clone(), behaviour(&task.id)?),
            Kind::Signal { .. } => _ = signals.insert(task.id.clone(), behaviour(&task.id)?),
            Kind::Sleep(_) | Kind::Call { .. } => {}
        }
        // A compensation that is not described takes as long as its task, or no time.
        if let Some(undo) = &task.undo {
            let like_its_task = || tasks.get(&task.id).cloned().unwrap_or_default();
            let undoing = behaviour(&undo.task).unwrap_or_else(|_| like_its_task());
            tasks.entry(undo.task.clone()).or_insert(undoing);
        }
    }
    let paths = Paths::new(&workflow, |task| {
        let task = &workflow[task];
        tasks.get(&task.id).map_or(task.planned_duration(), |it| it.takes.times((1.0 - it.fails).max(0.01).recip()))
    });
    Ok(Modelled { definition, workflow, tasks, signals, paths })
}

fn behaviour(workflow: &Workflow, task: &Task, name: &str, file: &ScenarioFile) -> Result<Behaviour> {
    let model = file.tasks.get(&format!("{}.{name}", workflow.name)).or(file.tasks.get(name));
    let declared = task.duration.map(|bounds| bounds.max);
    let Some(takes) = model.and_then(|model| model.takes).or(declared) else {
        bail!("task {name:?} declares no duration; say how long it takes, as in `tasks: {{{name}: {{takes: 2s}}}}`");
    };
    let outputs = model.iter().flat_map(|model| &model.outputs).map(Json::of).collect();
    let (spread, fails) = model.map_or((None, 0.0), |model| (model.spread, model.fails));
    ensure!(spread.is_none_or(|sigma| (0.0..=5.0).contains(&sigma)), "the spread of task {name:?} must be from 0 to 5");
    ensure!((0.0..=1.0).contains(&fails), "`fails` of task {name:?} must be a share from 0 to 1");
    Ok(Behaviour { takes, spread, fails, full_budget_ms: declared.map(Span::millis), outputs })
}

fn check_workflows(workflows: &[Modelled], file: &ScenarioFile) -> Result<()> {
    let mut by_name = FxHashMap::default();
    for Modelled { workflow, .. } in workflows {
        ensure!(by_name.insert(&*workflow.name, workflow).is_none(), "workflow {:?} is listed twice", workflow.name);
    }
    for Modelled { workflow, .. } in workflows {
        let name = &workflow.name;
        for called in workflow.calls() {
            ensure!(by_name.contains_key(&*called), "{name:?} calls {called:?}, which is not among the workflows");
        }
        if let Some(cycle) = call_cycle(workflow, |name| by_name.get(name).map(|w| w.calls()).unwrap_or_default()) {
            bail!(cycle.message);
        }
        for pool in workflow.pools() {
            let is_served = file.engines.iter().any(|engine| engine.pool == pool && engine.most_slots() > 0);
            ensure!(is_served, "{name:?} uses pool {pool:?}, in which no engine or worker has a slot");
        }
    }
    for key in file.tasks.keys() {
        let (only_in, task) =
            key.split_once('.').map_or((None, key.as_str()), |(workflow, task)| (Some(workflow), task));
        let has_it = |modelled: &Modelled| {
            only_in.is_none_or(|name| *name == *modelled.workflow.name)
                && (modelled.tasks.contains_key(task) || modelled.workflow.task_named(task).is_some())
        };
        ensure!(workflows.iter().any(has_it), "tasks: no workflow has a task {key:?}");
    }
    Ok(())
}

fn check_engines(engines: &[EngineModel]) -> Result<()> {
    let mut names = BTreeSet::new();
    for engine in engines {
        let (kind, name) = (if engine.is_worker { "worker" } else { "engine" }, &engine.name);
        check_name(name).and(check_name(&engine.pool)).map_err(|cause| anyhow!("{kind}s: {cause}"))?;
        ensure!(names.insert(name), "{kind} {name:?} is listed twice");
        ensure!(engine.most_slots() <= MAX_SLOTS, "{kind} {name:?} has more than the limit of {MAX_SLOTS} slots");
        ensure!((0.0..=1.0).contains(&engine.jitter), "the jitter of {kind} {name:?} must be from 0 to 1");
        ensure!(engine.autoscale != Some(Span::ZERO), "{kind} {name:?} must autoscale at an interval above 0");
        let mut slowdowns = engine.changes.iter().filter_map(|change| change.slowdown).chain([engine.slowdown]);
        ensure!(slowdowns.all(|by| by > 0.0 && by.is_finite()), "the slowdown of {kind} {name:?} must be above 0");
    }
    Ok(())
}

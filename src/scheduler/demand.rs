//! How many slots the work of a pool asks for.

use super::shares::by_workflow;
use super::shedding::Job;
use super::step_queue::{StepQueue, Tier};
use super::tuning::*;
use crate::value::Time;

/// How many queued entries are weighed one by one.
const MAX_JOBS: usize = 8_192;

/// Sets each queue's demand: the greater of what arrives and of the pace that its backlog needs. Returns the backlog.
pub fn measure(queues: &mut [&mut StepQueue], now: Time) -> Vec<Job> {
    let depth = (MAX_JOBS / queues.iter().filter(|queue| !queue.is_empty()).count().max(1)).max(4);
    let (mut jobs, mut index) = (Vec::new(), 0);
    for workflow in by_workflow(queues) {
        let (mut visits, mut unlimited) = (Vec::new(), 0.0_f64);
        // The queues of one step differ only in their assignee or in a tenant of the crowd, and are too sparse alone.
        for step in workflow.chunk_by_mut(|a, b| (a.key.version, a.key.step) == (b.key.version, b.key.step)) {
            let first = jobs.len();
            for queue in step.iter() {
                Job::sample(index, queue, Tier::Kept, depth, &mut jobs);
                Job::sample(index, queue, Tier::Shed, depth, &mut jobs);
                index += 1;
            }
            let queue = &*step[0];
            let backlog = || jobs[first..].iter().map(|job| (time_to_do(job, queue, now), job));
            let own_work = |job: &Job| job.work.full - job.entries * queue.path.visit_work.full;
            let arriving: f64 = step.iter().map(|queue| queue.arriving()).sum();
            let timely = arriving.max(pace(backlog().map(|(time, job)| (time, own_work(job))).collect()));
            if queue.interval.min.is_none() {
                visits.extend(backlog().map(|(time, job)| (time, job.work.full)));
                unlimited += timely;
            }
            let weight = |queue: &StepQueue| (1 + queue.runs(Tier::Kept) + queue.runs(Tier::Shed)) as f64;
            let total: f64 = step.iter().map(|queue| weight(queue)).sum();
            step.iter_mut().for_each(|queue| queue.tension.timely = timely * (weight(queue) / total));
        }
        // The backlog also brings the work of later tasks, which their queues have yet to see.
        let scale = if unlimited > 0.0 { (pace(visits) / unlimited).max(1.0) } else { 1.0 };
        for queue in workflow {
            let newest_late = queue.tier(Tier::Late).values().next_back();
            let catch_up =
                newest_late.map_or(0.0, |entry| f64::from(entry.allowed)).max(FEW_TASKS * queue.service.full);
            let limit = queue.interval.min.map_or(f64::INFINITY, |min| queue.service.full / min.secs_f64().max(1e-6));
            queue.tension.timely = (queue.tension.timely * scale).min(limit);
            queue.tension.demand = (queue.tension.timely + late_work(queue) / catch_up.max(1e-3)).min(limit);
        }
    }
    jobs
}

/// Those that new work keeps busy, and those that clear the backlog beside it. New work counts only as far as it gets
/// slots, or a batch that has just arrived would count twice.
pub fn slots_to_keep_up(jobs: &[Job], queues: &[&mut StepQueue], now: Time) -> f64 {
    let arriving: f64 = queues.iter().map(|queue| queue.arriving()).sum();
    let running: f64 = queues.iter().map(|queue| f64::from(queue.running)).sum();
    let backlog = jobs.iter().filter(|job| queues[job.queue].interval.min.is_none());
    arriving.min(running) + pace(backlog.map(|job| (time_to_do(job, queues[job.queue], now), job.work.full)).collect())
}

/// The seconds in which the rest of a job's visit should be done. It counts from when the task became ready, however
/// old its ticket is.
fn time_to_do(job: &Job, queue: &StepQueue, now: Time) -> f64 {
    let slack = queue.seconds(now, job.position.due) - queue.service.full;
    let paced = queue.service.full + queue.path.visit_path + SLACK_USED * slack.max(0.0);
    paced.max(CATCH_UP * f64::from(job.entry.allowed)).max(1e-3)
}

/// The fewest slots that get each piece of work done in its time.
fn pace(mut backlog: Vec<(f64, f64)>) -> f64 {
    backlog.sort_unstable_by(|(a, _), (b, _)| a.total_cmp(b));
    let (mut total, mut slots) = (0.0, 0.0_f64);
    for (time, work) in backlog {
        total += work;
        slots = slots.max(total / time);
    }
    slots
}

pub fn late_work(queue: &StepQueue) -> f64 {
    queue.service.full * queue.runs(Tier::Late) as f64
        + queue.path.visit_work.full * queue.tier(Tier::Late).len() as f64
}

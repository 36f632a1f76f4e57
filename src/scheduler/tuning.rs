//! Every figure that shapes what the scheduler decides, each with its reason. Bounds on memory stay with their data.

use crate::value::Span;

// When not everything fits.

/// A slot goes to the best of this many of the most urgent entries. Looking further gains nothing, because load
/// shedding has already cleared the poor ones out of the way.
pub const WINDOW: usize = 16;
/// An entry's priority falls by a factor of e for each this many service times of slack. Less is nearer to earliest
/// deadline first, which suits a brief peak, and more is nearer to best value first, which suits a long overload.
pub const PATIENCE: f64 = 10.0;
/// Above 1, because the slot time of a ticket that ends late is lost to all the others as well.
pub const CHANCE_EXPONENT: f64 = 2.0;
/// Below this chance a ticket counts as late. Serving it would waste the slot nineteen times in twenty.
pub const HOPELESS: f64 = 0.05;
/// Load shedding plans for each ticket to have this many standard deviations of its remaining time in hand.
pub const SAFETY: f64 = 1.4;
/// In a sustained overload, a new ticket is kept only if it fits in this part of the slots. The rest is
/// a reserve against bad luck, so that few tickets are given up late, when they have had work and no warning.
pub const ADMISSION: f64 = 0.6;
/// An entry is new for this part of its time. It is over a half, so that most verdicts are in by half time.
pub const NEW_FOR: f64 = 0.6;
/// No ticket is shed for one that has this many times longer: much can change by then.
pub const HORIZON: f64 = 8.0;
/// A shed ticket counts for this much against one that is kept, so that the two do not keep changing places.
pub const STICKINESS: f64 = 0.4;
/// The part of the slot time that late work always gets. Every point of it is a point fewer on time.
pub const LATE_SHARE: f64 = 0.0025;
/// Below this load there is time to make up for a late ticket that goes first.
pub const SPARE_LOAD: f64 = 0.75;

// Springs and shares.

/// The part of the slots that budgets aim to fill. At 1, queues would never drain.
pub const TARGET_LOAD: f64 = 0.95;
/// Queued work is paced to use this part of its slack, and a task near its deadline gets this part of the time left.
/// The rest absorbs what cannot be foreseen.
pub const SLACK_USED: f64 = 0.7;
pub const BUDGET_OF_TIME_LEFT: f64 = 0.85;
/// Overdue work is paced to catch up within this part of the time that it was allowed.
pub const CATCH_UP: f64 = 0.2;
/// The part of a pool that rigid work can keep, so that it starves nothing.
pub const RIGID_PART: f64 = 0.9;
/// A workflow is flooded by one that asks for this many times as much. It then has up to this many times its own load
/// reserved, since that comes in bursts. The others have their shares divided by its square, and compete for the rest.
pub const HEADROOM: f64 = 2.0;

// Forecasts. These are fitted, so that of the tickets with a given chance about that share is on time.

/// The standard deviation of a planned wait, as a part of it.
pub const WAIT_SPREAD: f64 = 0.3;
/// That of the load of a pool with one slot. With more slots it falls as the square root.
pub const LOAD_SPREAD: f64 = 0.45;
/// A ticket that has been kept, or has begun, still loses to this part of the load that is its equal.
pub const RIVALS_OF_KEPT: f64 = 0.58;
/// One that still waits has met more than the usual load of those that outrank it.
pub const BETTERS_OF_KEPT: f64 = 1.19;
/// Only a ticket that waits until tomorrow has tonight's arrivals as rivals, so they count for this part of their load.
pub const OVERNIGHT_RIVALS: f64 = 0.7;
/// A warning stands until the chance is back at this, or it would come and go with every task that ends.
pub const ALL_CLEAR: f64 = 0.6;

// Learning.

/// Over fewer tasks than this, a rate is only noise. So is a time that has not been measured for this many of itself.
pub const FEW_TASKS: f64 = 16.0;
/// A mean remembers enough samples to be right within this part: few of a steady task, and up to [`FEW_TASKS`] times
/// as many of an erratic one.
pub const PRECISION: f64 = 0.05;
pub const MIN_MEMORY: f64 = 32.0;
/// Engines are compared over few attempts, so that one that slows down soon loses its place.
pub const ENGINE_MEMORY: u32 = 6;
/// Keeps the relation between budget and time invertible for engines that ignore budgets.
pub const MIN_SENSITIVITY: f64 = 0.02;
/// What is known of that relation weighs no more than this, so that it can still change.
pub const MAX_EVIDENCE: f64 = 3.0;

// Engines.

/// How many failures in a row it takes to blame the engine.
pub const STREAK: usize = 3;
pub const FIRST_COOLDOWN: Span = Span::from_millis(250);
pub const MAX_COOLDOWN: Span = Span::from_secs(5);
/// Failures that are all over within this time are no cause for alarm.
pub const BLIP: Span = Span::from_millis(1_500);
/// The same for a pool without an engine, and for a new ticket in a pool that is down. An engine may be about to
/// register, or to take the ticket as its probe.
pub const GRACE: Span = Span::from_secs(2);
/// How long excuses hold after the engine last took a ticket. An outage can give the same error as a broken task.
pub const EXCUSES_HOLD: Span = Span::from_secs(60);
/// A ticket that backs off looks the same here as one that has failed for good. It is taken not to come back after
/// four times its longest pause so far, which allows for doubling and jitter, but after this long at most.
pub const MAX_LAPSE: Span = Span::from_secs(90);
/// Once this many different tasks have failed, no other is tried until the cooldown is over.
pub const CONCLUSIVE_TASKS: usize = 8;
/// How long a probe has the engine to itself, and how long a refusal counts against it.
pub const DOUBT: Span = Span::from_secs(1);
/// A heartbeat may still count attempts that ended this recently.
pub const HEARTBEAT_LAG: Span = Span::from_millis(100);
/// A reported load holds for three heartbeats, within these bounds.
pub const MIN_REPORT_AGE: Span = Span::from_secs(10);
pub const MAX_REPORT_AGE: Span = Span::from_secs(300);

// Workers.

/// A worker's slots count for this long after its last claim or attempt, which bridges the pause before its next claim.
pub const WORKER_LINGERS: Span = Span::from_secs(10);
/// A run goes to the best of this many workers, those that have waited longest. More would slow down every claim.
pub const COMPARED_WORKERS: usize = 16;

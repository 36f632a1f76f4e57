//! The stated limits on what users send.

use super::Span;

const MIB: usize = 1 << 20;

/// Ticket data, a signal's body, or one output.
pub const PAYLOAD_BYTES: usize = MIB;
/// All outputs of one `for_each` task or of one child ticket, or one input made by expressions.
pub const COLLECTED_BYTES: usize = 16 * MIB;
/// The outputs of all of a ticket's tasks, which one answer has to hold.
pub const TICKET_OUTPUT_BYTES: usize = 64 * MIB;
pub const DEFINITION_BYTES: usize = 8 * MIB;
pub const DEFINITION_TASKS: usize = 20_000;
/// All expressions of a definition, which take some thirty times their size in memory.
pub const DEFINITION_EXPRESSION_BYTES: usize = 2 * MIB;
pub const BATCH_TICKETS: usize = 1_000;
/// The tasks of all tickets in a batch, each of which its answer lists.
pub const BATCH_TASKS: usize = 500_000;
pub const BATCH_BYTES: usize = 16 * MIB;
pub const JSON_DEPTH: usize = 100;
pub const EXPRESSION_BYTES: usize = 4096;
/// The steps of all `input` expressions of one run together, of all `when` expressions of one task, and of all that
/// one migration evaluates.
pub const TASK_STEPS: usize = 5_000_000;
pub const FOR_EACH_ITEMS: usize = 10_000;
/// The items of all of a ticket's `for_each` tasks.
pub const TICKET_ITEMS: usize = 100_000;
/// All that the `input` expressions of one `for_each` task make.
pub const FOR_EACH_INPUT_BYTES: usize = 256 * MIB;
/// The `at_most` of a `back_to`.
pub const RETURNS: u32 = 100_000;
/// The tasks that one `until` names, and the pools that one task chooses from.
pub const LISTED_NAMES: usize = 100;
/// The different `output_schema`s of one definition. Together they may be as large as one payload.
pub const OUTPUT_SCHEMAS: usize = 500;
/// The path and query of a task's `request`. Servers commonly refuse more.
pub const REQUEST_PATH_BYTES: usize = 8 << 10;
/// The SLAs of one definition, and the different calendars that it names.
pub const SLAS: usize = 100;
pub const CHILD_DEPTH: u8 = 16;
/// Signals that one ticket keeps for tasks that do not wait yet.
pub const EARLY_SIGNALS: usize = 1_000;
pub const NAME_CHARS: usize = 128;
/// A ticket's key, a signal's `Idempotency-Key`, or a label's name or value.
pub const KEY_BYTES: usize = 512;
pub const LABELS: usize = 64;
/// How much of an engine's error text is kept.
pub const ERROR_BYTES: usize = 2048;
/// The `reason` of a command.
pub const REASON_BYTES: usize = 2048;
pub const PAGE_ITEMS: usize = 1_000;
/// The longest that a request may ask to wait for a ticket.
pub const WAIT: Span = Span::from_secs(300);
/// The attempts that one worker holds in a pool, and the results of one claim.
pub const WORKER_SLOTS: u32 = 1_000;

//! All SQL.
//!
//! Statements name the columns that they return: a prepared `SELECT *` fails once a later release adds a column.

mod byte_cache;
mod calendars;
mod catalog;
mod clock;
mod commit;
mod connections;
mod database;
pub mod deliveries;
mod engines;
mod erasure;
mod error;
mod keys;
mod notifications;
mod people;
mod poll;
pub mod private;
mod relay;
mod reports;
mod retention;
mod rows;
mod schedules;
mod schema;
mod search;
mod session;
mod spent;
mod staffing;
mod stats;
mod status_key;
mod subscriptions;
mod tickets;
mod upkeep;
pub mod url;
mod versions;
mod workflows;

pub use byte_cache::{ByteCache, byte_cache};
pub use calendars::{CalendarEdit, CalendarRow};
pub use catalog::CatalogChange;
pub use clock::Clock;
pub use connections::Store;
pub use engines::{EngineRow, EngineSettings};
pub use error::{DB_TIMEOUT, SchemaError, StoreError, with_db_timeout};
pub use keys::{KeyRow, Role};
pub use notifications::Notification;
pub use reports::{Dimension, Group, MAX_GROUPS, ReportFilter};
pub use schedules::{FiringOutcome, FiringRecord, ScheduleRow};
pub use search::{Position, ResultPage, TicketSearch};
pub use session::{Lease, Session};
pub use stats::{Count, Stats};
pub use status_key::StatusKey;
pub use subscriptions::{Backlog, SubscriptionRow};
pub use tickets::Fetched;
pub use workflows::{VersionRow, WorkflowSummary};

use error::Result;
use rows::texts;

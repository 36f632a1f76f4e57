//! Plain data: the parts of a ticket, and what goes into and out of one. Their serde forms are the stored format.

mod claim;
mod clock;
mod dispatch;
mod failure;
mod forecast;
mod header;
mod history;
mod message;
mod reply;
mod request;
mod run;
mod task;
mod trace;
mod work;

pub use claim::*;
pub use clock::*;
pub use dispatch::*;
pub use failure::*;
pub use forecast::*;
pub use header::*;
pub use history::*;
pub use message::*;
pub use reply::*;
pub use request::*;
pub use run::*;
pub use task::*;
pub use trace::*;
pub use work::*;

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

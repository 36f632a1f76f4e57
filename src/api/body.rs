//! Request bodies: bounded in size, in time, and in the bytes that all of them hold at once.

use std::pin::Pin;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use http_body_util::BodyExt;
use serde::de::{DeserializeOwned, IgnoredAny};
use tokio::time::timeout;

use super::{Api, Code, Problem};
use crate::bodies::{FREE_BYTES, MemoryPool, Reservation, without_bom};
use crate::runtime::holding;
use crate::value::{Json, limits};

const ROOM_BYTES: usize = 48 << 20;
const ROOM_PATIENCE: Duration = Duration::from_secs(10);
/// By then a write is committed or refused, and what remains is waiting.
const MAX_STAY: Duration = Duration::from_secs(5);
const MAX_PAUSE: Duration = Duration::from_secs(10);
const MAX_READ: Duration = Duration::from_secs(60);

/// The most bytes that a body may have, and how to tell its sender.
#[derive(Clone, Copy)]
pub struct Limit(usize, &'static str, usize);

impl Limit {
    /// Too little to need room, as it is read before its sender is known.
    pub const NOTHING: Self = Self::of("this body", FREE_BYTES);
    pub const SETTINGS: Self = Self::of("this body", limits::PAYLOAD_BYTES);
    pub const PAYLOAD: Self = Self::of("a payload", limits::PAYLOAD_BYTES);
    pub const BATCH: Self = Self::of("a batch", limits::BATCH_BYTES);
    pub const DEFINITION: Self = Self::of("a definition", limits::DEFINITION_BYTES);
    /// A rename can name every task of a definition.
    pub const MIGRATION: Self = Self::of("a migration", limits::DEFINITION_BYTES);
    /// With a margin for the fields around the data.
    pub const TICKET: Self = Self(limits::PAYLOAD_BYTES * 3 / 2, "a ticket's data", limits::PAYLOAD_BYTES);

    const fn of(what: &'static str, bytes: usize) -> Self {
        Self(bytes, what, bytes)
    }

    fn check(self, bytes: usize) -> Result<(), Problem> {
        let Self(most, what, stated) = self;
        if bytes > most {
            return Err(Problem::new(Code::PastLimit, format!("the limit for {what} is {} MiB", stated >> 20)));
        }
        Ok(())
    }
}

/// Reads bodies into one room. A body needs a place there only once it has grown large, so a stalled one holds none.
pub struct Reader(MemoryPool);

impl Reader {
    pub fn new() -> Self {
        Self(MemoryPool::new(ROOM_BYTES))
    }

    pub async fn read(&self, body: Body, limit: Limit) -> Result<(Vec<u8>, Reservation), Problem> {
        timeout(MAX_READ, self.collect(body, limit)).await.map_err(|_| too_slow())?
    }

    /// Reads one of the API's own objects.
    pub async fn object<T: DeserializeOwned>(&self, body: Body, limit: Limit) -> Result<(T, Reservation), Problem> {
        let (bytes, place) = self.read(body, limit).await?;
        Ok((parse(&bytes)?, place))
    }

    pub async fn optional<T: DeserializeOwned + Default>(&self, body: Body, limit: Limit) -> Result<T, Problem> {
        let (bytes, _place) = self.read(body, limit).await?;
        if matches!(without_bom(&bytes).trim_ascii(), b"" | b"null") { Ok(T::default()) } else { parse(&bytes) }
    }

    /// Reads any JSON value, as a signal or an output.
    pub async fn payload(&self, body: Body) -> Result<(Json, Reservation), Problem> {
        let (bytes, place) = self.read(body, Limit::PAYLOAD).await?;
        Ok((Json::from_body(without_bom(&bytes))?, place))
    }

    async fn collect(&self, mut body: Body, limit: Limit) -> Result<(Vec<u8>, Reservation), Problem> {
        let declared = body.size_hint().exact().map(|bytes| usize::try_from(bytes).unwrap_or(usize::MAX));
        limit.check(declared.unwrap_or(0))?;
        let (mut bytes, mut place) = (Vec::new(), Reservation::default());
        while let Some(frame) = timeout(MAX_PAUSE, body.frame()).await.map_err(|_| too_slow())? {
            let frame = frame.map_err(|error| Problem::new(Code::Malformed, format!("the body broke off: {error}")))?;
            let Some(chunk) = frame.data_ref() else { continue };
            limit.check(bytes.len() + chunk.len())?;
            if !place.is_taken() && bytes.len() + chunk.len() > FREE_BYTES {
                place = self.reserve(declared.unwrap_or(limit.0)).await?;
                bytes.reserve_exact(declared.unwrap_or(0).saturating_sub(bytes.len()));
            }
            bytes.extend_from_slice(chunk);
        }
        place.shrink_to(bytes.capacity());
        Ok((bytes, place))
    }

    async fn reserve(&self, bytes: usize) -> Result<Reservation, Problem> {
        let full = |_| Problem::new(Code::Overloaded, "too many large requests are under way; try again shortly");
        timeout(ROOM_PATIENCE, self.0.reserve(bytes)).await.map_err(full)
    }
}

impl Api {
    /// Reads the fields of an HTML form.
    pub async fn form<T: DeserializeOwned>(&self, body: Body) -> Result<T, Problem> {
        let (bytes, _place) = self.room.read(body, Limit::SETTINGS).await?;
        Ok(serde_path_to_error::deserialize(serde_html_form::Deserializer::from_bytes(&bytes))?)
    }
}

/// Keeps the place while `work` writes, but not through a long wait after it.
pub async fn keeping<T>(place: Reservation, work: Pin<&mut impl Future<Output = T>>) -> T {
    holding(Some(place).filter(Reservation::is_taken), MAX_STAY, work).await
}

fn too_slow() -> Problem {
    let (pause, all) = (MAX_PAUSE.as_secs(), MAX_READ.as_secs());
    Problem::new(Code::TooSlow, format!("a body must arrive within {all} s, with no pause of {pause} s"))
}

fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Problem> {
    let bytes = without_bom(bytes);
    // Serde would also read a struct from a list of its fields.
    let is_object = bytes.trim_ascii_start().starts_with(b"{");
    if is_object && let Ok(object) = serde_json::from_slice(bytes) {
        return Ok(object);
    }
    // Only a refusal pays for finding out where the fault is.
    let malformed =
        |error: &dyn std::fmt::Display| Problem::new(Code::Malformed, format!("the body is not JSON: {error}"));
    let text = str::from_utf8(bytes).map_err(|error| malformed(&error))?;
    serde_json::from_str::<IgnoredAny>(text).map_err(|error| malformed(&error))?;
    if !is_object {
        return Err(Problem::new(Code::Invalid, "the body must be a JSON object"));
    }
    Ok(serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(text))?)
}

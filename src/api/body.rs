//! Request bodies: bounded in size, in time, and in the bytes that all of them hold at once.

use std::pin::Pin;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use http_body_util::BodyExt;
use serde::de::{DeserializeOwned, IgnoredAny};
use tokio::time::timeout;

use super::{Code, Problem, Result};
use crate::bodies::{FREE_BYTES, MemoryPool, Reservation, without_bom};
use crate::runtime::holding;
use crate::value::{Json, limits};

const POOL_BYTES: usize = 48 << 20;
const RESERVE_TIMEOUT: Duration = Duration::from_secs(10);
/// After this long a write has been committed or refused, and its request is only waiting for the ticket to finish.
const MAX_HOLD: Duration = Duration::from_secs(5);
const MAX_PAUSE: Duration = Duration::from_secs(10);
const MAX_READ: Duration = Duration::from_secs(60);

/// The largest body that an operation takes.
#[derive(Clone, Copy)]
pub struct Limit {
    max_bytes: usize,
    /// What the refusal calls the body, and the limit that it states.
    subject: &'static str,
    stated_bytes: usize,
}

impl Limit {
    /// For a body that is read before its sender is known, and so must not be able to reserve memory.
    pub const NOTHING: Self = Self::of("this body", FREE_BYTES);
    pub const SETTINGS: Self = Self::of("this body", limits::PAYLOAD_BYTES);
    pub const PAYLOAD: Self = Self::of("a payload", limits::PAYLOAD_BYTES);
    pub const BATCH: Self = Self::of("a batch", limits::BATCH_BYTES);
    pub const CLAIM: Self = Self::of("a claim", limits::BATCH_BYTES);
    pub const DEFINITION: Self = Self::of("a definition", limits::DEFINITION_BYTES);
    /// A rename can name every task of a definition.
    pub const MIGRATION: Self = Self::of("a migration", limits::DEFINITION_BYTES);
    /// With a margin for the fields around the data.
    pub const TICKET: Self =
        Self { max_bytes: limits::PAYLOAD_BYTES * 3 / 2, subject: "a ticket's data", ..Self::PAYLOAD };

    const fn of(subject: &'static str, bytes: usize) -> Self {
        Self { max_bytes: bytes, subject, stated_bytes: bytes }
    }

    fn check(self, bytes: usize) -> Result<()> {
        if bytes > self.max_bytes {
            let detail = format!("the limit for {} is {} MiB", self.subject, self.stated_bytes >> 20);
            return Err(Problem::new(Code::PastLimit, detail));
        }
        Ok(())
    }
}

/// Reads bodies into one memory pool. A body reserves memory only once it has grown large, so an idle one holds none.
pub struct BodyReader(MemoryPool);

impl BodyReader {
    pub(super) fn new() -> Self {
        Self(MemoryPool::new(POOL_BYTES))
    }

    pub async fn read(&self, body: Body, limit: Limit) -> Result<(Vec<u8>, Reservation)> {
        timeout(MAX_READ, self.collect(body, limit)).await.map_err(|_| too_slow())?
    }

    /// Reads one of the API's own objects.
    pub async fn object<T: DeserializeOwned>(&self, body: Body, limit: Limit) -> Result<(T, Reservation)> {
        let (bytes, reservation) = self.read(body, limit).await?;
        Ok((parse(&bytes)?, reservation))
    }

    pub async fn optional<T: DeserializeOwned + Default>(&self, body: Body, limit: Limit) -> Result<T> {
        Ok(self.optional_object(body, limit).await?.0)
    }

    /// An empty body, or `null`, is the default.
    pub async fn optional_object<T: DeserializeOwned + Default>(
        &self,
        body: Body,
        limit: Limit,
    ) -> Result<(T, Reservation)> {
        let (bytes, reservation) = self.read(body, limit).await?;
        let is_empty = matches!(without_bom(&bytes).trim_ascii(), b"" | b"null");
        Ok((if is_empty { T::default() } else { parse(&bytes)? }, reservation))
    }

    /// Reads any JSON value, as a signal or an output.
    pub async fn payload(&self, body: Body) -> Result<(Json, Reservation)> {
        let (bytes, reservation) = self.read(body, Limit::PAYLOAD).await?;
        Ok((Json::from_body(without_bom(&bytes))?, reservation))
    }

    /// Reads the fields of an HTML form.
    pub async fn form<T: DeserializeOwned>(&self, body: Body) -> Result<T> {
        let (bytes, _reservation) = self.read(body, Limit::SETTINGS).await?;
        Ok(serde_path_to_error::deserialize(serde_html_form::Deserializer::from_bytes(&bytes))?)
    }

    async fn collect(&self, mut body: Body, limit: Limit) -> Result<(Vec<u8>, Reservation)> {
        let declared = body.size_hint().exact().map(|bytes| usize::try_from(bytes).unwrap_or(usize::MAX));
        limit.check(declared.unwrap_or(0))?;
        let mut bytes = Vec::new();
        let mut reservation = Reservation::default();
        while let Some(frame) = timeout(MAX_PAUSE, body.frame()).await.map_err(|_| too_slow())? {
            let frame = frame.map_err(|error| Problem::new(Code::Malformed, format!("the body broke off: {error}")))?;
            let Some(chunk) = frame.data_ref() else { continue };
            limit.check(bytes.len() + chunk.len())?;
            if !reservation.is_taken() && bytes.len() + chunk.len() > FREE_BYTES {
                reservation = self.reserve(declared.unwrap_or(limit.max_bytes)).await?;
                bytes.reserve_exact(declared.unwrap_or(0).saturating_sub(bytes.len()));
            }
            bytes.extend_from_slice(chunk);
        }
        reservation.shrink_to(bytes.capacity());
        Ok((bytes, reservation))
    }

    async fn reserve(&self, bytes: usize) -> Result<Reservation> {
        let full = |_| Problem::new(Code::Overloaded, "too many large requests are under way; try again shortly");
        timeout(RESERVE_TIMEOUT, self.0.reserve(bytes)).await.map_err(full)
    }
}

/// Keeps the reservation while `work` writes, but for no longer than [`MAX_HOLD`].
pub async fn with_reservation<T>(reservation: Reservation, work: Pin<&mut impl Future<Output = T>>) -> T {
    holding(Some(reservation).filter(Reservation::is_taken), MAX_HOLD, work).await
}

fn too_slow() -> Problem {
    let (pause, all) = (MAX_PAUSE.as_secs(), MAX_READ.as_secs());
    Problem::new(Code::TooSlow, format!("a body must arrive within {all} s, with no pause of {pause} s"))
}

fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let bytes = without_bom(bytes);
    // Serde would also read a struct from a list of its fields.
    let is_object = bytes.trim_ascii_start().starts_with(b"{");
    if is_object && let Ok(object) = serde_json::from_slice(bytes) {
        return Ok(object);
    }
    // The body is parsed again to find where the fault is. That is slower, so only a bad body pays for it.
    let malformed =
        |error: &dyn std::fmt::Display| Problem::new(Code::Malformed, format!("the body is not JSON: {error}"));
    let text = str::from_utf8(bytes).map_err(|error| malformed(&error))?;
    serde_json::from_str::<IgnoredAny>(text).map_err(|error| malformed(&error))?;
    if !is_object {
        return Err(Problem::new(Code::Invalid, "the body must be a JSON object"));
    }
    Ok(serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(text))?)
}

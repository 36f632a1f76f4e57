//! Makes a form act once, however often it is sent.
//!
//! On a double click the browser gives up its first request and shows the answer to the second. So the first must
//! run to its end, and the second must be told what came of it.

use std::sync::Arc;

use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use indexmap::IndexMap;
use parking_lot::Mutex;
use serde::Serialize;
use tokio::sync::OnceCell;

use crate::api::{Problem, Result};
use crate::value::Json;

const REMEMBERED_FORMS: usize = 256;

/// The outcomes of the latest forms that this replica was sent, by their fingerprints.
pub struct Outcomes<T>(Mutex<IndexMap<String, Arc<OnceCell<T>>>>);

impl<T: Clone + Send + Sync + 'static> Outcomes<T> {
    pub fn new() -> Self {
        Self(Mutex::default())
    }

    /// Acts, unless the same form has done so. One that was refused may try again.
    pub async fn once(&self, form: &str, act: impl Future<Output = Result<T>> + Send + 'static) -> Result<T> {
        let outcome = {
            let mut outcomes = self.0.lock();
            let outcome = Arc::clone(outcomes.entry(form.into()).or_default());
            if outcomes.len() > REMEMBERED_FORMS {
                outcomes.shift_remove_index(0);
            }
            outcome
        };
        tokio::spawn(async move { outcome.get_or_try_init(|| act).await.cloned() }).await.map_err(Problem::internal)?
    }

    pub fn get(&self, form: &str) -> Option<T> {
        self.0.lock().get(form)?.get().cloned()
    }
}

/// Sets a form apart from every other.
pub fn nonce() -> u64 {
    fastrand::u64(..)
}

pub fn fingerprint(value: &impl Serialize) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(&digest(&SHA256, Json::of(value).text().as_bytes()).as_ref()[..18])
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use tokio::sync::oneshot;

    use super::*;

    #[tokio::test]
    async fn a_repeat_gets_the_outcome_of_a_request_that_was_given_up() {
        let (outcomes, (finish, finished)) = (Outcomes::new(), oneshot::channel());
        assert!(outcomes.once("form", async { Ok(finished.await.unwrap()) }).now_or_never().is_none());
        finish.send(7).unwrap();
        assert_eq!(outcomes.once("form", async { Ok(0) }).await.unwrap(), 7);
        assert!(outcomes.once("other", async { Err(Problem::invalid("version", "no")) }).await.is_err());
        assert_eq!(outcomes.once("other", async { Ok(1) }).await.unwrap(), 1);
    }
}

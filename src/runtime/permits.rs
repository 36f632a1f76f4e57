//! Permits that are given up when the work that they admitted turns into waiting.

use std::pin::Pin;
use std::time::Duration;

use tokio::sync::SemaphorePermit;
use tokio::time::timeout;

/// Does `work`, and keeps the permit for no more than the `longest` time of it.
pub async fn holding<T>(
    permit: Option<SemaphorePermit<'_>>,
    longest: Duration,
    mut work: Pin<&mut impl Future<Output = T>>,
) -> T {
    if let Some(_permit) = permit
        && let Ok(done) = timeout(longest, &mut work).await
    {
        return done;
    }
    work.await
}

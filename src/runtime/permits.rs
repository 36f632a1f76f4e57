//! Permits that are given up when the work that they admitted turns into waiting.

use std::pin::Pin;
use std::time::Duration;

use tokio::time::timeout;

/// Does `work`, and keeps the permit for no more than the `longest` time of it.
pub async fn holding<T>(
    permit: Option<impl Sized>,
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

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use tokio::sync::Semaphore;

    use super::*;

    #[tokio::test]
    async fn the_permit_is_given_up_while_the_work_goes_on() {
        let permits = Semaphore::new(1);
        let needs_the_permit = pin!(permits.acquire());
        let work = holding(permits.acquire().await.ok(), Duration::from_millis(1), needs_the_permit);
        assert!(timeout(Duration::from_secs(60), work).await.is_ok());
    }
}

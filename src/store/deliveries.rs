//! Webhooks that have yet to be accepted.
//!
//! Statements on this table are planned at each use: it swings between empty and millions of rows,
//! and a plan kept from when it was empty would scan it whole.

use super::rows::from_row;
use super::{Result, Store};
use crate::value::Span;

/// A webhook that this replica has claimed.
#[derive(Debug)]
pub struct Delivery {
    pub id: i64,
    pub webhook_id: String,
    pub subscription: String,
    /// Counting this one.
    pub attempts: i32,
    pub created_at: i64,
    pub claimed_at: i64,
    pub body: String,
}

from_row!(Delivery { id, webhook_id, subscription, attempts, created_at, claimed_at, body });

/// How much more can be on its way to one subscriber.
#[derive(Debug)]
pub struct Capacity<'a> {
    pub subscription: &'a str,
    pub deliveries: usize,
    /// The last delivery claimed may go past this.
    pub bytes: usize,
}

#[derive(Debug)]
pub struct DeliveryOutcome {
    pub id: i64,
    /// None when there is no more to do.
    pub retry_in: Option<Span>,
}

const CLAIM: &str = "
    WITH clock AS MATERIALIZED (SELECT now_micros() AS now)
    UPDATE deliveries SET due_at = (SELECT now FROM clock) + $4, attempts = attempts + 1
    WHERE id = ANY (ARRAY(
        SELECT due.id
        FROM unnest($1::text[], $2::bigint[], $3::bigint[]) AS capacity (subscription, deliveries, bytes),
        LATERAL (
            SELECT id, sum(bytes) OVER (ORDER BY due_at, id) - bytes AS bytes_before
            FROM (
                SELECT id, due_at, octet_length(body) + coalesce((
                    SELECT octet_length(body) FROM webhook_tails WHERE (ticket, revision) = (tail_ticket, tail_revision)
                ), 0) AS bytes
                FROM deliveries
                WHERE subscription = capacity.subscription AND due_at <= (SELECT now FROM clock)
                ORDER BY due_at LIMIT capacity.deliveries FOR UPDATE SKIP LOCKED
            ) locked
        ) due
        WHERE due.bytes_before < capacity.bytes
    ))
    RETURNING id, webhook_id::text, subscription, attempts, created_at, due_at - $4 AS claimed_at,
        body || coalesce((SELECT body FROM webhook_tails WHERE (ticket, revision) = (tail_ticket, tail_revision)), '')
            AS body";

const SETTLE: &str = "
    WITH done AS (DELETE FROM deliveries WHERE id = ANY ($1))
    UPDATE deliveries SET due_at = now_micros() + again.delay
    FROM unnest($2::bigint[], $3::bigint[]) AS again (id, delay) WHERE deliveries.id = again.id";

/// Steps through the index from one subscription to the next, without reading their backlogs.
const DROP_UNSUBSCRIBED: &str = "
    WITH RECURSIVE named (subscription) AS (
        SELECT min(subscription) FROM deliveries
        UNION ALL
        SELECT (SELECT min(subscription) FROM deliveries WHERE subscription > named.subscription)
        FROM named WHERE subscription IS NOT NULL
    )
    DELETE FROM deliveries WHERE id = ANY (ARRAY(
        SELECT id FROM named, LATERAL (
            SELECT id FROM deliveries WHERE subscription = named.subscription
            ORDER BY due_at LIMIT 1000 FOR UPDATE SKIP LOCKED
        ) page
        WHERE named.subscription NOT IN (SELECT name FROM subscriptions)
    ))";

impl Store {
    /// Takes the deliveries that have been due longest. They fall due again after `lease`.
    pub async fn claim_deliveries(&self, capacities: &[Capacity<'_>], lease: Span) -> Result<Vec<Delivery>> {
        let claim = sqlx::query_as(CLAIM)
            .persistent(false)
            .bind(capacities.iter().map(|capacity| capacity.subscription).collect::<Vec<_>>())
            .bind(capacities.iter().map(|capacity| capacity.deliveries as i64).collect::<Vec<_>>())
            .bind(capacities.iter().map(|capacity| capacity.bytes as i64).collect::<Vec<_>>())
            .bind(lease.micros());
        Ok(claim.fetch_all(&self.pool).await?)
    }

    pub async fn settle_deliveries(&self, outcomes: &[DeliveryOutcome]) -> Result<()> {
        let done: Vec<_> = outcomes.iter().filter(|outcome| outcome.retry_in.is_none()).map(|done| done.id).collect();
        let (again, delays): (Vec<_>, Vec<_>) =
            outcomes.iter().filter_map(|outcome| Some((outcome.id, outcome.retry_in?.micros()))).unzip();
        sqlx::query(SETTLE).persistent(false).bind(done).bind(again).bind(delays).execute(&self.pool).await?;
        Ok(())
    }

    /// A tail is stored together with all of its webhooks, so one that has none left will get no more.
    pub async fn drop_unused_webhook_tails(&self) -> Result<()> {
        const DROP: &str = "
            DELETE FROM webhook_tails WHERE NOT EXISTS (
                SELECT FROM deliveries WHERE (tail_ticket, tail_revision) = (ticket, revision)
            )";
        sqlx::query(DROP).persistent(false).execute(&self.pool).await?;
        Ok(())
    }

    /// Removes a batch of the deliveries whose subscription is gone, and says whether there were any.
    pub async fn drop_unsubscribed_deliveries(&self) -> Result<bool> {
        Ok(sqlx::query(DROP_UNSUBSCRIBED).persistent(false).execute(&self.pool).await?.rows_affected() > 0)
    }
}

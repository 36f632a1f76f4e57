//! The table through which replicas pass requests to each other, and answers back.

use super::{Result, Store};
use crate::value::ReplicaId;

const PAGE_ROWS: usize = 1_000;
const PAGE_BYTES: usize = 8 << 20;

/// A page has at most `$4` rows and about `$3` bytes. With `$2`, it includes the rows for replicas that are gone.
const TAKE: &str = "
    WITH page AS (
        SELECT row, sum(bytes) OVER (ORDER BY id) - bytes AS bytes_before FROM (
            SELECT ctid AS row, id, octet_length(body) AS bytes FROM relay
            WHERE recipient = ANY ($1::integer || ARRAY(SELECT recipient FROM relay WHERE $2 EXCEPT SELECT id FROM replicas))
            ORDER BY recipient, id LIMIT $4 FOR UPDATE SKIP LOCKED
        ) oldest
    ), taken AS (
        DELETE FROM relay WHERE ctid = ANY (ARRAY(SELECT row FROM page WHERE bytes_before < $3))
        RETURNING id, recipient, body
    )
    SELECT recipient, body FROM taken ORDER BY id";

impl Store {
    /// Each recipient gets its rows in this order.
    pub async fn relay(&self, rows: Vec<(ReplicaId, String)>) -> Result<()> {
        let (recipients, bodies): (Vec<_>, Vec<_>) = rows.into_iter().map(|(to, body)| (to.0, body)).unzip();
        let insert = sqlx::query("INSERT INTO relay (recipient, body) SELECT * FROM unnest($1::integer[], $2::text[])");
        insert.bind(recipients).bind(bodies).execute(&self.keyed).await?;
        Ok(())
    }

    /// Removes and returns a page of a replica's rows, and with `orphans` also of those that nobody else will take.
    /// Also returns whether the page is full.
    pub async fn take_relayed(&self, replica: ReplicaId, orphans: bool) -> Result<(Vec<(ReplicaId, String)>, bool)> {
        let take = sqlx::query_as(TAKE).bind(replica.0).bind(orphans).bind(PAGE_BYTES as i64).bind(PAGE_ROWS as i64);
        let rows: Vec<(i32, String)> = take.fetch_all(&self.keyed).await?;
        let is_full = rows.len() == PAGE_ROWS || rows.iter().map(|(_, body)| body.len()).sum::<usize>() >= PAGE_BYTES;
        Ok((rows.into_iter().map(|(to, body)| (ReplicaId(to), body)).collect(), is_full))
    }
}

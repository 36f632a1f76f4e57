//! The table through which replicas pass requests to each other, and answers back.

use super::{Result, Store};
use crate::value::ReplicaId;

/// A page has at most 1,000 rows and about 8 MB. With `$2`, it includes the rows for replicas that are gone.
const TAKE: &str = "
    WITH page AS (
        SELECT row, sum(bytes) OVER (ORDER BY id) - bytes AS bytes_before FROM (
            SELECT ctid AS row, id, octet_length(body) AS bytes FROM relay
            WHERE recipient = ANY ($1::integer || ARRAY(SELECT recipient FROM relay WHERE $2 EXCEPT SELECT id FROM replicas))
            ORDER BY recipient, id LIMIT 1000 FOR UPDATE SKIP LOCKED
        ) oldest
    ), taken AS (
        DELETE FROM relay WHERE ctid = ANY (ARRAY(SELECT row FROM page WHERE bytes_before < 8000000))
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
    pub async fn take_relayed(&self, replica: ReplicaId, orphans: bool) -> Result<Vec<(ReplicaId, String)>> {
        let rows: Vec<(i32, String)> =
            sqlx::query_as(TAKE).bind(replica.0).bind(orphans).fetch_all(&self.keyed).await?;
        Ok(rows.into_iter().map(|(to, body)| (ReplicaId(to), body)).collect())
    }
}

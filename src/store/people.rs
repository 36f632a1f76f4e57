//! What the pages for people look up.

use std::collections::HashMap;

use super::{Result, Store};
use crate::ticket::Summary;
use crate::value::TicketId;

impl Store {
    /// Of those that have one.
    pub async fn ticket_keys(&self, ids: &[TicketId]) -> Result<HashMap<TicketId, String>> {
        let sql = "SELECT id, key FROM tickets WHERE id = ANY($1) AND key IS NOT NULL";
        let query = sqlx::query_as(sql).persistent(false).bind(ids.iter().map(|id| id.0).collect::<Vec<_>>());
        let rows: Vec<(i64, String)> = query.fetch_all(&self.pool).await?;
        Ok(rows.into_iter().map(|(id, key)| (TicketId(id), key)).collect())
    }

    /// The names of the keys that name this pool, and that may see the ticket if there is one.
    pub async fn worker_names(&self, pool: &str, ticket: Option<&Summary>, limit: usize) -> Result<Vec<String>> {
        let sql = "SELECT DISTINCT name FROM api_keys WHERE $1 = ANY(pools) AND ($4::text IS NULL
                       OR (tenant IS NULL OR tenant = $3) AND (workflows IS NULL OR $4 = ANY(workflows)))
                   ORDER BY name LIMIT $2";
        let (tenant, workflow) = ticket.map(|ticket| (ticket.tenant.as_deref(), ticket.workflow.as_str())).unzip();
        let query = sqlx::query_scalar(sql).bind(pool).bind(limit as i64).bind(tenant.flatten()).bind(workflow);
        Ok(query.fetch_all(&self.pool).await?)
    }
}

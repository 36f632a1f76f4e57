//! Erases tickets with their descendants, and deletes workflows.
//!
//! A family goes in pieces, from its last generation up. So no statement is long, and whatever an interruption leaves
//! is found again from the ticket that was asked for.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Result, StatusKey, Store, with_db_timeout};
use crate::ticket::Refusal;
use crate::value::TicketId;

const ERASED_AT_A_TIME: usize = 100;
const READ_AT_A_TIME: usize = 5_000;

/// For each ticket: its family, its status key unless that allows erasing, whether the family's root still needs it,
/// and whether it may have children.
const ASKED: &str = "
    SELECT id, coalesce(root, id), CASE WHEN finished_at IS NULL AND cause IS NULL THEN standing END,
        cause IS NULL AND EXISTS (
            SELECT FROM tickets top WHERE top.id = asked.root AND top.finished_at IS NULL
                AND NOT EXISTS (SELECT FROM quarantine WHERE ticket = top.id)
        ),
        root IS NULL OR EXISTS (SELECT FROM versions WHERE workflow = asked.workflow AND calls <> '{}')
    FROM tickets asked LEFT JOIN quarantine ON ticket = id WHERE id = ANY ($1)";

const DESCENDANTS: &str = r#"
    SELECT root, id, substring(head FROM '"parent":\{"ticket":"([0-9a-f]{16})"'),
        finished_at IS NOT NULL OR EXISTS (SELECT FROM quarantine WHERE ticket = id)
    FROM tickets WHERE root = ANY ($1) AND (root, id) > ($2, $3) ORDER BY root, id LIMIT $4"#;

type AskedRow = (i64, i64, Option<String>, bool, bool);
/// The children of each ticket, and whether each can be erased.
type Children = FxHashMap<i64, Vec<(i64, bool)>>;

impl Store {
    /// What has come of each ticket that exists.
    pub async fn erase(&self, tickets: &[TicketId], dry_run: bool) -> Result<Vec<Result<(), Refusal>>> {
        let ids: Vec<_> = tickets.iter().map(|id| id.0).collect();
        let asked =
            async { Result::<Vec<AskedRow>>::Ok(sqlx::query_as(ASKED).bind(ids).fetch_all(&self.keyed).await?) };
        let asked = with_db_timeout(asked).await?;
        let roots = asked.iter().filter(|(_, _, status, is_needed, calls)| status.is_none() && !is_needed && *calls);
        let children = self.children(roots.map(|&(_, root, ..)| root).collect()).await?;
        let mut families: Vec<_> = asked.into_iter().map(|row| generations(row, &children)).collect();
        let depth = families.iter().flatten().map(Vec::len).max().filter(|_| !dry_run).unwrap_or(0);
        for generation in (0..depth).rev() {
            let members = families.iter().flatten().filter_map(|family| family.get(generation));
            let kept = self.erase_rows(members.flatten().copied().collect()).await?;
            for family in &mut families {
                let members = family.iter().filter_map(|family| family.get(generation)).flatten();
                if let Some(&id) = members.into_iter().find(|id| kept.contains(id)) {
                    *family = Err(Refusal::InUse(format!("ticket {} has changed in the meantime", TicketId(id))));
                }
            }
        }
        Ok(families.into_iter().map(|family| family.map(drop)).collect())
    }

    async fn children(&self, roots: Vec<i64>) -> Result<Children> {
        let (mut children, mut after) = (Children::default(), (!roots.is_empty()).then_some((0_i64, 0_i64)));
        let mut members = FxHashMap::<i64, Vec<_>>::default();
        while let Some((root, id)) = after {
            let page = sqlx::query_as(DESCENDANTS).bind(&roots).bind(root).bind(id).bind(READ_AT_A_TIME as i64);
            let page =
                async { Result::<Vec<(i64, i64, Option<String>, bool)>>::Ok(page.fetch_all(&self.keyed).await?) };
            let page = with_db_timeout(page).await?;
            after = page.get(READ_AT_A_TIME - 1).map(|&(root, id, ..)| (root, id));
            for (root, id, parent, is_erasable) in page {
                let parent = parent.and_then(|parent| parent.parse().ok()).map(|TicketId(parent)| parent);
                members.entry(root).or_default().push((id, parent, is_erasable));
            }
        }
        for (root, family) in members {
            // One whose parent is unknown or gone still goes with the root.
            let exists = |parent: &i64| family.binary_search_by_key(parent, |&(id, ..)| id).is_ok();
            for &(id, parent, is_erasable) in &family {
                children.entry(parent.filter(exists).unwrap_or(root)).or_default().push((id, is_erasable));
            }
        }
        Ok(children)
    }

    /// Returns those that are still there.
    async fn erase_rows(&self, mut tickets: Vec<i64>) -> Result<FxHashSet<i64>> {
        tickets.sort_unstable();
        let mut kept = FxHashSet::default();
        for some in tickets.chunks(ERASED_AT_A_TIME) {
            let erase = sqlx::query_scalar("SELECT erase_tickets($1)").bind(some);
            kept.extend(with_db_timeout(async { Result::<Vec<i64>>::Ok(erase.fetch_one(&self.keyed).await?) }).await?);
        }
        Ok(kept)
    }

    /// Deletes it, or else returns one thing that needs it, in words.
    pub async fn delete_workflow(&self, name: &str) -> Result<Option<String>> {
        Ok(sqlx::query_scalar("SELECT delete_workflow($1)").bind(name).fetch_one(&self.pool).await?)
    }
}

/// The ticket, then its children, and so on, if all of them can be erased.
fn generations((id, root, status, is_needed, _): AskedRow, children: &Children) -> Result<Vec<Vec<i64>>, Refusal> {
    if let Some(status) = status {
        let status = StatusKey::named(&status).map(|key| key.status).unwrap_or_default();
        return Err(Refusal::WrongStatus { status, why: "and only a finished or quarantined one can be erased" });
    }
    if is_needed {
        return Err(Refusal::InUse(format!("it is part of ticket {}, which has not finished", TicketId(root))));
    }
    let mut generations = vec![vec![id]];
    let mut seen = FxHashSet::from_iter([id]);
    loop {
        let next = generations.last().into_iter().flatten().filter_map(|parent| children.get(parent)).flatten();
        let erasable = |&(child, is_erasable): &(i64, bool)| {
            let why = || format!("its descendant {} has not finished; cancel that first", TicketId(child));
            if is_erasable { Ok(child) } else { Err(Refusal::InUse(why())) }
        };
        // Damaged rows could name each other as parents.
        let next: Vec<_> = next.filter(|(child, _)| seen.insert(*child)).map(erasable).collect::<Result<_, _>>()?;
        if next.is_empty() {
            return Ok(generations);
        }
        generations.push(next);
    }
}

//! Commits a round. If the database refuses it, halves it until the tickets at fault are found, and commits the rest.

use super::{CommitResponse, Database};
use crate::round::{CommitOutcome, LeftOut, Round};

/// It borrows nothing of the replica, which can answer queries meanwhile.
pub async fn commit<D: Database>(database: &mut D, round: &Round) -> Result<CommitOutcome, D::Error> {
    if round.is_empty() {
        return Ok(CommitOutcome::Committed(LeftOut::default()));
    }
    Ok(match database.commit(round, None).await? {
        CommitResponse::Done(conflicts) => {
            CommitOutcome::Committed(LeftOut { conflicts: conflicts.into_iter().collect(), ..LeftOut::default() })
        }
        CommitResponse::Stale => CommitOutcome::Failed,
        CommitResponse::Refused { .. } => CommitOutcome::Committed(bisect(database, round).await?),
    })
}

/// A part is blamed only when it is refused on its own, so a passing fault costs no ticket.
async fn bisect<D: Database>(database: &mut D, round: &Round) -> Result<LeftOut, D::Error> {
    let (parts, mut left_out) = (round.parts(), LeftOut::default());
    let mut to_try = Vec::from(halves(&parts));
    while let Some(parts) = to_try.pop() {
        let Some(&first) = parts.iter().flatten().next() else { continue };
        let tickets = parts.iter().flatten().copied().collect();
        match database.commit(round, Some(&tickets)).await? {
            CommitResponse::Done(conflicts) => left_out.conflicts.extend(conflicts),
            CommitResponse::Refused { .. } if parts.len() > 1 => to_try.extend(halves(parts)),
            // Another replica has taken the key, or has made the same child.
            CommitResponse::Refused { is_duplicate: true, .. } if round.creates(first) => {
                left_out.conflicts.extend(tickets)
            }
            CommitResponse::Refused { cause, .. } => {
                left_out.refused.extend(tickets.into_iter().map(|id| (id, cause.clone())))
            }
            CommitResponse::Stale => left_out.conflicts.extend(tickets),
        }
    }
    Ok(left_out)
}

pub fn halves<T>(items: &[T]) -> [&[T]; 2] {
    items.split_at(items.len() / 2).into()
}

//! Schedules: which ticket each firing makes, and what to do about one that is due.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::calendar::{CatchUp, Cron, Recurrence, Zone};
use crate::ticket::{NewTicket, Refusal};
use crate::value::{Json, Span, TicketId, Time, When};

/// The label that a schedule gives its tickets, with its name as the value.
pub const LABEL: &str = "schedule";
const MIN_EVERY: Span = Span::from_secs(1);
/// Hundreds of schedules are read at a time.
const MAX_TICKET_BYTES: usize = 64 << 10;
/// A firing that could not be made for this long, say because a pool was full, counts as missed.
const MAX_DELAY: Span = Span::from_secs(60);

/// Makes a ticket at each firing. Give `cron` or `every`.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ScheduleDefinition {
    /// Minute, hour, day of the month, month and day of the week, as in Vixie cron.
    #[schema(value_type = Option<String>, example = "30 2 * * mon-fri")]
    pub cron: Option<Cron>,
    /// Where `cron` is read. UTC if absent.
    pub zone: Option<Zone>,
    /// At least `1s`. It fires at each multiple of this since 1970, so `1h` fires on the hour.
    pub every: Option<Span>,
    /// Without `key`, which is made from the firing's time.
    pub ticket: NewTicket,
    #[serde(default)]
    pub catch_up: CatchUp,
    #[serde(default)]
    pub overlap: Overlap,
    /// Firings that pass while it is paused are not made up for.
    #[serde(default)]
    pub paused: bool,
}

/// Whether a firing makes a ticket while the schedule's last one is unfinished.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Overlap {
    #[default]
    Allow,
    Skip,
}

/// The newest ticket that has a schedule's label.
#[derive(Clone, Debug)]
pub struct LastTicket {
    pub id: TicketId,
    pub key: Option<String>,
    pub is_finished: bool,
}

/// What to do about a schedule that is due.
#[derive(Debug)]
pub enum Firing {
    /// Every firing that is due was missed, and none is made up for.
    Missed,
    Skip,
    /// An earlier try has made the ticket, and ended before it could say so.
    Made,
    Make(Box<NewTicket>),
}

impl ScheduleDefinition {
    pub fn recurrence(&self) -> Result<Recurrence, Refusal> {
        let invalid = |field, cause: &str| Err(Refusal::Invalid { field, cause: cause.into() });
        match (&self.cron, self.every) {
            (Some(cron), None) => Ok(Recurrence::Cron(cron.clone(), self.zone.clone().unwrap_or_default())),
            (None, Some(_)) if self.zone.is_some() => invalid("zone", "it goes with `cron`, and not with `every`"),
            (None, Some(every)) if every < MIN_EVERY => invalid("every", "the least is 1s"),
            (None, Some(every)) => Ok(Recurrence::Every(every)),
            (Some(_), Some(_)) | (None, None) => invalid("cron", "give either `cron` or `every`"),
        }
    }

    /// Refuses what would suit one ticket only.
    pub fn check_ticket(&self) -> Result<(), Refusal> {
        let (ticket, invalid) =
            (&self.ticket, |field, cause: &str| Err(Refusal::Invalid { field, cause: cause.into() }));
        if ticket.key.is_some() {
            return invalid("ticket.key", "each firing's ticket gets a key of its own; leave it out");
        }
        if matches!(ticket.deadline, Some(When::At(_))) {
            return invalid("ticket.deadline", "give a duration, which counts from each firing");
        }
        if ticket.opened_at.is_some() {
            return invalid("ticket.opened_at", "each firing's ticket is opened when it is made; leave it out");
        }
        if ticket.labels.as_ref().is_some_and(|labels| labels.contains_key(LABEL)) {
            return invalid("ticket.labels", "the label `schedule` is set to the schedule's name; leave it out");
        }
        if Json::of(ticket).bytes() > MAX_TICKET_BYTES {
            return Err(Refusal::PastLimit { field: "ticket", cause: "the limit in a schedule is 64 KiB".into() });
        }
        Ok(())
    }

    /// The request of one firing. Its key makes it safe to repeat, on any replica.
    pub fn request(&self, name: &str, firing: Time) -> NewTicket {
        let mut request = NewTicket { key: Some(format!("{LABEL}:{name}:{firing}")), ..self.ticket.clone() };
        request.labels.get_or_insert_default().insert(LABEL.into(), name.into());
        request
    }

    /// Deals with one firing, given the first that is open, and returns the one after it.
    /// No replica was looking for due schedules before `watched_since`.
    pub fn fire(
        &self,
        name: &str,
        next: Time,
        last: Option<&LastTicket>,
        watched_since: Time,
        now: Time,
    ) -> Result<(Firing, Option<Time>), Refusal> {
        let recurrence = self.recurrence()?;
        if last.is_some_and(|last| last.key == self.request(name, next).key) {
            return Ok((Firing::Made, recurrence.next_after(next)));
        }
        let at = match recurrence.resume(next, watched_since.max(now - MAX_DELAY), self.catch_up) {
            Some(at) if at <= now => at,
            later => return Ok((Firing::Missed, later)),
        };
        let request = self.request(name, at);
        let firing = match last {
            Some(last) if last.key == request.key => Firing::Made,
            Some(last) if !last.is_finished && self.overlap == Overlap::Skip => Firing::Skip,
            _ => Firing::Make(request.into()),
        };
        Ok((firing, recurrence.next_after(at)))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn second(count: i64) -> Time {
        Time::default() + Span::from_secs(count)
    }

    fn every_ten_seconds(catch_up: &str, overlap: &str) -> ScheduleDefinition {
        let schedule = json!({"every": "10s", "ticket": {"workflow": "w"}, "catch_up": catch_up, "overlap": overlap});
        serde_json::from_str(&schedule.to_string()).unwrap()
    }

    /// The seconds for which tickets are made by second 55, if 10 is the first firing that is open.
    fn made(schedule: &ScheduleDefinition, watched_since: i64) -> Vec<i64> {
        let (mut next, mut made) = (second(10), Vec::new());
        while next <= second(55) {
            let (firing, later) = schedule.fire("s", next, None, second(watched_since), second(55)).unwrap();
            if let Firing::Make(request) = firing {
                made.extend((0..60).find(|&at| request.key == schedule.request("s", second(at)).key));
            }
            next = later.unwrap();
        }
        made
    }

    #[test]
    fn catch_up_decides_only_about_firings_in_an_outage() {
        for (catch_up, expected) in [("all", &[10, 20, 30, 40, 50][..]), ("latest", &[30, 40, 50]), ("none", &[40, 50])]
        {
            let schedule = every_ten_seconds(catch_up, "allow");
            assert_eq!(made(&schedule, 35), expected, "{catch_up}");
            assert_eq!(made(&schedule, 5), [10, 20, 30, 40, 50], "{catch_up}");
        }
    }

    #[test]
    fn a_firing_does_not_overlap_with_its_own_ticket() {
        let schedule = every_ten_seconds("latest", "skip");
        let last = LastTicket { id: TicketId(1), key: schedule.request("s", second(10)).key, is_finished: false };
        let fire = |next| schedule.fire("s", second(next), Some(&last), second(0), second(21)).unwrap();
        assert!(matches!(fire(10), (Firing::Made, Some(next)) if next == second(20)));
        assert!(matches!(fire(20), (Firing::Skip, Some(next)) if next == second(30)));
    }
}

ALTER TABLE tickets
    -- The name of its SLA.
    ADD COLUMN sla text,
    -- What a finished ticket's clock shows, in microseconds, unless that is simply the time since it was made.
    ADD COLUMN used bigint,
    -- Where a finished ticket's time went. `src/store/spent.rs` has the form.
    ADD COLUMN spent bytea;
CREATE INDEX tickets_by_sla ON tickets (sla, id) WHERE sla IS NOT NULL;

-- When a pool's team works.
ALTER TABLE staffing ADD COLUMN calendar text REFERENCES calendars;

-- Part of the catalog.
CREATE TABLE calendars (
    name             text PRIMARY KEY,
    definition       text NOT NULL,
    -- Counts the edits. By that a ticket tells whether its deadlines have to be worked out again.
    revision         integer NOT NULL DEFAULT 1,
    -- The revision that has reached every unfinished ticket.
    applied_revision integer NOT NULL DEFAULT 1,
    -- Until then one replica is taking an edit to the tickets, and the others leave it be.
    claimed_until    bigint NOT NULL DEFAULT 0
);
CREATE TRIGGER revise BEFORE INSERT OR UPDATE OF definition OR DELETE ON calendars EXECUTE FUNCTION revise_catalog();

-- The calendars that it names.
ALTER TABLE versions ADD COLUMN calendars text[] NOT NULL DEFAULT '{}';

-- Not part of the catalog: no round reads them, and there may be very many.
CREATE TABLE schedules (
    name       text PRIMARY KEY,
    workflow   text NOT NULL,
    definition text NOT NULL,
    -- The first firing that has not been dealt with. Null while it is paused.
    next_at    bigint,
    -- When a replica next takes it up: at that firing, or once another's claim on it has run out.
    wake_at    bigint,
    -- Its firings, by what came of them.
    fired      bigint NOT NULL DEFAULT 0,
    skipped    bigint NOT NULL DEFAULT 0,
    refused    bigint NOT NULL DEFAULT 0,
    last_error text,
    CONSTRAINT wakes_unless_paused CHECK ((next_at IS NULL) = (wake_at IS NULL))
);
CREATE INDEX schedules_due ON schedules (wake_at) WHERE wake_at IS NOT NULL;

-- Since when some replica has been looking for due schedules without a gap. Firings before that were missed.
-- It is written every second, so it is not logged. A crash of the database empties it, and is a gap too.
CREATE UNLOGGED TABLE schedule_watch (
    single  boolean PRIMARY KEY DEFAULT true CONSTRAINT one_row CHECK (single),
    since   bigint NOT NULL,
    seen_at bigint NOT NULL
);

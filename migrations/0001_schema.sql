-- Times that Hooke decides on are microseconds since the epoch, on this clock.
CREATE FUNCTION now_micros() RETURNS bigint LANGUAGE sql VOLATILE
    AS $$ SELECT (date_part('epoch', clock_timestamp()) * 1e6)::bigint $$;

-- JSON is kept as text throughout: jsonb would refuse \u0000 and respell numbers.

-- The catalog: what admins set up. Every replica holds a copy, and no round commits on a stale one.

CREATE TABLE installation (
    single           boolean PRIMARY KEY DEFAULT true CONSTRAINT one_row CHECK (single),
    catalog_revision bigint NOT NULL DEFAULT 1,
    -- Signs callback tokens.
    secret           bytea NOT NULL DEFAULT uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid())
);
INSERT INTO installation DEFAULT VALUES;

CREATE TABLE workflows (
    name            text PRIMARY KEY,
    newest_version  integer NOT NULL,
    default_version integer NOT NULL,
    CONSTRAINT default_is_published CHECK (default_version BETWEEN 1 AND newest_version)
);

CREATE TABLE versions (
    id           integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    workflow     text NOT NULL REFERENCES workflows,
    number       integer NOT NULL,
    definition   text NOT NULL,
    -- The workflows that it calls.
    calls        text[] NOT NULL,
    published_at bigint NOT NULL DEFAULT now_micros(),
    published_by text NOT NULL,
    UNIQUE (workflow, number)
);

CREATE TABLE engines (
    name            text PRIMARY KEY,
    url             text NOT NULL,
    pool            text NOT NULL,
    slots           integer NOT NULL CONSTRAINT has_slots CHECK (slots > 0),
    secret          text NOT NULL,
    -- After a rotation calls are signed with both secrets for a while.
    previous_secret text,
    rotated_at      bigint,
    draining        boolean NOT NULL DEFAULT false
);

CREATE TABLE subscriptions (
    name     text PRIMARY KEY,
    url      text NOT NULL,
    events   text[] NOT NULL,
    workflow text,
    secret   text NOT NULL
);

CREATE TABLE api_keys (
    id         text PRIMARY KEY,
    name       text NOT NULL,
    role       text NOT NULL CONSTRAINT known_role CHECK (role IN ('viewer', 'client', 'admin')),
    hash       bytea NOT NULL UNIQUE,
    created_at bigint NOT NULL DEFAULT now_micros()
);

CREATE FUNCTION revise_catalog() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE installation SET catalog_revision = catalog_revision + 1;
    RETURN NULL;
END $$;

-- Before the statement, so that every writer of the catalog takes this lock first.
CREATE TRIGGER revise BEFORE INSERT OR UPDATE OR DELETE ON workflows EXECUTE FUNCTION revise_catalog();
CREATE TRIGGER revise BEFORE INSERT OR UPDATE OR DELETE ON engines EXECUTE FUNCTION revise_catalog();
CREATE TRIGGER revise BEFORE INSERT OR UPDATE OR DELETE ON subscriptions EXECUTE FUNCTION revise_catalog();

-- The load that each engine last reported.
CREATE TABLE heartbeats (
    engine  text PRIMARY KEY REFERENCES engines ON DELETE CASCADE,
    running integer NOT NULL,
    at      bigint NOT NULL DEFAULT now_micros()
);

-- Leases. Removing a replica's row frees its pools and fences all its later rounds.

CREATE TABLE replicas (
    id      integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    -- Counts its connections, so that a commit sent on an abandoned one can no longer take effect.
    session integer NOT NULL DEFAULT 1,
    seen_at bigint NOT NULL DEFAULT now_micros(),
    -- A leaving replica finishes its open calls and takes no pools.
    leaving boolean NOT NULL DEFAULT false
);

-- One row for each pool that an engine or a version names.
CREATE TABLE pools (
    name        text PRIMARY KEY,
    owner       integer REFERENCES replicas ON DELETE SET NULL,
    -- The owner's last word on its load and on what it has learned.
    report      text,
    reported_at bigint NOT NULL DEFAULT 0
);

-- Tickets. A ticket is its row here and the changes in its journal, replayed in order.

CREATE TABLE tickets (
    id          bigint PRIMARY KEY,
    -- The columns down to `awaiting` repeat parts of the state, to search by.
    finished_at bigint,
    -- No timer of the ticket is due earlier.
    wake_at     bigint,
    -- The ticket at the top of a child's line of parents.
    root        bigint,
    version     integer NOT NULL,
    workflow    text NOT NULL,
    -- The status, with ", at risk" or ", late" after it if that holds.
    standing    text COLLATE "C" NOT NULL,
    key         text,
    labels      text[],
    awaiting    text[],
    head        text NOT NULL,
    data        text NOT NULL
);
CREATE INDEX tickets_by_workflow ON tickets (workflow, version, standing, id);
CREATE INDEX tickets_by_standing ON tickets (standing, id);
CREATE UNIQUE INDEX tickets_by_key ON tickets (key, workflow) WHERE key IS NOT NULL;
CREATE INDEX tickets_by_timer ON tickets (wake_at) WHERE wake_at IS NOT NULL;

-- An index of each ticket's labels and awaited signals. GIN could not yield the newest first.
CREATE TABLE ticket_tags (
    tag text COLLATE "C" NOT NULL,
    id  bigint NOT NULL,
    PRIMARY KEY (tag, id)
);

CREATE FUNCTION index_tags() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    had text[] := OLD.labels || OLD.awaiting || '{}';
    has text[] := NEW.labels || NEW.awaiting || '{}';
BEGIN
    IF NOT has @> had THEN
        DELETE FROM ticket_tags WHERE tag = ANY (had) AND id = OLD.id AND tag <> ALL (has);
    END IF;
    IF NOT had @> has THEN
        INSERT INTO ticket_tags SELECT DISTINCT tag, NEW.id FROM unnest(has) AS tag WHERE tag <> ALL (had);
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER tag AFTER INSERT ON tickets FOR EACH ROW
    WHEN (NEW.labels IS NOT NULL OR NEW.awaiting IS NOT NULL) EXECUTE FUNCTION index_tags();
CREATE TRIGGER retag AFTER UPDATE ON tickets FOR EACH ROW
    WHEN ((OLD.labels, OLD.awaiting) IS DISTINCT FROM (NEW.labels, NEW.awaiting)) EXECUTE FUNCTION index_tags();
CREATE TRIGGER untag AFTER DELETE ON tickets FOR EACH ROW
    WHEN (OLD.labels IS NOT NULL OR OLD.awaiting IS NOT NULL) EXECUTE FUNCTION index_tags();

-- Of two replicas that change the same revision of a ticket, the primary key lets one win.
CREATE TABLE journal (
    ticket   bigint NOT NULL,
    revision integer NOT NULL,
    changes  text NOT NULL,
    -- What people are told about those changes: a list, or null.
    history  text,
    PRIMARY KEY (ticket, revision)
);

-- Queued steps and open attempts, from which a pool's new owner rebuilds its books.
CREATE TABLE work (
    ticket bigint NOT NULL,
    place  integer NOT NULL,
    pool   text NOT NULL,
    -- Set for an open attempt.
    engine text,
    body   text NOT NULL,
    PRIMARY KEY (ticket, place)
) WITH (vacuum_truncate = false);

-- Changes of work, made by replicas that do not own the pool, for the one that does.
CREATE TABLE inbox (
    id       bigint GENERATED ALWAYS AS IDENTITY,
    ticket   bigint NOT NULL,
    revision integer NOT NULL,
    pool     text NOT NULL,
    body     text NOT NULL,
    PRIMARY KEY (pool, id)
) WITH (vacuum_truncate = false);

-- Between parents and children. A message goes in the commit that acts on it.
CREATE TABLE messages (
    id        bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    recipient bigint NOT NULL,
    body      text NOT NULL
) WITH (vacuum_truncate = false);

-- Webhooks that have yet to be accepted.
CREATE TABLE deliveries (
    id           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    due_at       bigint NOT NULL DEFAULT now_micros(),
    created_at   bigint NOT NULL DEFAULT now_micros(),
    attempts     integer NOT NULL DEFAULT 0,
    -- By this a subscriber drops repeats, so no other installation or restored backup may reuse it.
    webhook_id   uuid NOT NULL DEFAULT gen_random_uuid(),
    subscription text NOT NULL,
    body         text NOT NULL
) WITH (vacuum_truncate = false);
CREATE INDEX deliveries_due ON deliveries (subscription, due_at);

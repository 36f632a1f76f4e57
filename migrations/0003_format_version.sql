-- From here on Hooke's objects are in the schema `hooke`, which is all of every connection's search path.

-- The version of the stored format: the oldest Hooke that can read all that is stored here has this format.
-- A release that stores something new raises it, and replicas of earlier releases then stop.
ALTER TABLE installation ADD COLUMN format integer NOT NULL DEFAULT 2;

-- So that the triggers also work for an operator's session.
ALTER FUNCTION revise_catalog() SET search_path = hooke;
ALTER FUNCTION index_tags() SET search_path = hooke;

-- Retention spares a failed ticket with work that has not been compensated.
ALTER TABLE tickets ADD COLUMN owes_compensation boolean NOT NULL DEFAULT false;

-- Only a ticket's journal tells that exactly, so of those that have failed already, all that might are spared.
UPDATE tickets SET owes_compensation = true
WHERE standing IN ('failed', 'failed, late')
    AND (head !~ '"undo_ends_in":"(failed|cancelled)"' OR head LIKE '%"code":"compensation_failed"%')
    AND (head LIKE '%"former_versions":[%' OR (workflow, version) IN (
        SELECT workflow, number FROM versions WHERE calls <> '{}' OR definition LIKE '%"undo":%'
    ));

-- A ticket that cannot be read, decided or committed. Nothing of it changes while it has a row here.
CREATE TABLE quarantine (
    ticket bigint PRIMARY KEY,
    cause  text NOT NULL,
    since  bigint NOT NULL DEFAULT now_micros()
);

-- A notice with no body tells a pool's owner that the ticket has been quarantined.
ALTER TABLE inbox ALTER COLUMN body DROP NOT NULL;

ALTER TABLE tickets
    -- The revision from which the journal is replayed. Earlier entries keep only their history.
    ADD COLUMN snapshot integer NOT NULL DEFAULT 1,
    -- Whether its timers can only change its forecast and mark it late.
    ADD COLUMN bookkeeping_only boolean NOT NULL DEFAULT false,
    -- The full pool for which a new child waits.
    ADD COLUMN held_for text;
ALTER TABLE journal ALTER COLUMN changes DROP NOT NULL;
CREATE INDEX tickets_held ON tickets (held_for, id) WHERE held_for IS NOT NULL;

-- With the id, so that a search can go on in the middle of many timers for one moment.
DROP INDEX tickets_by_timer;
CREATE INDEX tickets_by_timer ON tickets (wake_at, id) WHERE wake_at IS NOT NULL;

-- Large outputs and inputs, which the journal refers to.
CREATE TABLE blobs (
    ticket bigint NOT NULL,
    id     integer NOT NULL,
    body   text NOT NULL,
    PRIMARY KEY (ticket, id)
);

-- The senders' workflows take turns. Each sender's messages stay in order.
ALTER TABLE messages ADD COLUMN workflow text NOT NULL DEFAULT '';
UPDATE messages SET workflow = sender.workflow FROM tickets sender WHERE sender.id = (
    'x' || coalesce(substring(body FROM '^\{"\w+":\{"(?:parent|child)":(?:\{"ticket":)?"([0-9a-f]{16})"'), '0')
)::bit(64)::bigint;
-- Set while the recipient is in quarantine, so that polls need not pass over the message.
ALTER TABLE messages ADD COLUMN parked boolean NOT NULL DEFAULT false;
CREATE INDEX messages_by_workflow ON messages (workflow, id) WHERE NOT parked;
CREATE INDEX messages_parked ON messages (recipient) WHERE parked;

-- The common end of the bodies of all webhooks that one revision of a ticket has caused, if that is large.
CREATE TABLE webhook_tails (
    ticket   bigint NOT NULL,
    revision integer NOT NULL,
    body     text NOT NULL,
    PRIMARY KEY (ticket, revision)
);
ALTER TABLE deliveries ADD COLUMN tail_ticket bigint, ADD COLUMN tail_revision integer;
CREATE INDEX deliveries_by_tail ON deliveries (tail_ticket, tail_revision) WHERE tail_ticket IS NOT NULL;

-- Its queued tasks, as its owner last counted them.
ALTER TABLE pools ADD COLUMN backlog bigint NOT NULL DEFAULT 0;

-- This makes `session` part of a key. So a new session waits for a commit's FOR KEY SHARE, and a renewal does not.
ALTER TABLE replicas ADD UNIQUE (id, session);

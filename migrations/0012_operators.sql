-- Lists by deadline, and by the time of finishing. A ticket pays for each index only once it has that time.
ALTER TABLE tickets ADD COLUMN deadline bigint;
-- No other field of that name in a header holds a number, and within a string the quotes would be escaped.
UPDATE tickets SET deadline = substring(head FROM '[,{]"deadline":(-?\d{1,18})[,}]')::bigint
WHERE head LIKE '%"deadline":%';
CREATE INDEX tickets_by_deadline ON tickets (standing, deadline, id) WHERE deadline IS NOT NULL;
CREATE INDEX tickets_by_finish ON tickets (finished_at) WHERE finished_at IS NOT NULL;

-- Erasing a ticket has to find its descendants and its webhooks.
CREATE INDEX tickets_by_root ON tickets (root, id) WHERE root IS NOT NULL;
ALTER TABLE deliveries ADD COLUMN ticket bigint;
UPDATE deliveries SET ticket = coalesce(
    tail_ticket, ('x' || substring(body FROM '"ticket":\{"id":"([0-9a-f]{16})"'))::bit(64)::bigint
);
CREATE INDEX deliveries_by_ticket ON deliveries (ticket);

-- Why the last call to a subscriber failed, if it did. It is apart from the catalog, which every change reloads.
CREATE TABLE subscription_errors (
    subscription text PRIMARY KEY REFERENCES subscriptions ON DELETE CASCADE,
    cause        text NOT NULL
);

-- Erases those of the tickets that are finished or quarantined, and returns those that are still there.
CREATE FUNCTION erase_tickets(asked bigint[]) RETURNS bigint[] LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    fenced bigint[];
    gone   bigint[];
BEGIN
    -- Taking each one's next revision waits for a round that is changing it, and makes any later round lose.
    WITH fence AS (
        INSERT INTO journal (ticket, revision)
        SELECT id, coalesce((SELECT max(revision) FROM journal WHERE ticket = id), 0) + 1
        FROM tickets WHERE id = ANY (asked) ORDER BY id
        ON CONFLICT DO NOTHING RETURNING ticket
    )
    SELECT coalesce(array_agg(ticket), '{}') INTO fenced FROM fence;

    WITH removed AS (
        DELETE FROM tickets WHERE id = ANY (fenced)
            AND (finished_at IS NOT NULL OR (SELECT true FROM quarantine WHERE ticket = id))
        RETURNING id
    )
    SELECT coalesce(array_agg(id), '{}') INTO gone FROM removed;
    DELETE FROM journal WHERE ticket = ANY (gone);
    -- The fences of those that stay.
    DELETE FROM journal WHERE ctid = ANY (ARRAY(
        SELECT (SELECT ctid FROM journal WHERE ticket = kept ORDER BY revision DESC LIMIT 1) FROM unnest(fenced) kept
    ));
    DELETE FROM blobs WHERE ticket = ANY (gone);
    DELETE FROM quarantine WHERE ticket = ANY (gone);
    -- A `start` holds the data of a child that has yet to be made.
    DELETE FROM messages WHERE recipient = ANY (gone) OR (
        'x' || substring(substr(body, 1, 64) FROM '^\{"start":\{"parent":\{"ticket":"([0-9a-f]{16})"')
    )::bit(64)::bigint = ANY (gone);
    -- A subscriber's refusal may quote the webhook.
    WITH unsent AS (DELETE FROM deliveries WHERE ticket = ANY (gone) RETURNING subscription)
    DELETE FROM subscription_errors WHERE subscription = ANY (ARRAY(SELECT subscription FROM unsent));
    DELETE FROM webhook_tails WHERE ticket = ANY (gone);
    -- A finished ticket may still have an attempt open. As after a quarantine, its pool's owner is told to forget it.
    WITH held AS (DELETE FROM work WHERE ticket = ANY (gone) RETURNING ticket, pool),
        unheard AS (DELETE FROM inbox WHERE ticket = ANY (gone) RETURNING ticket, pool)
    INSERT INTO inbox (ticket, revision, pool)
    SELECT ticket, 0, pool FROM (SELECT * FROM held UNION SELECT * FROM unheard) known;
    RETURN ARRAY(SELECT id FROM tickets WHERE id = ANY (asked));
END $$;

-- Deletes a workflow and its versions, or else returns one thing that needs it, in words.
CREATE FUNCTION delete_workflow(doomed text) RETURNS text LANGUAGE plpgsql
SET enable_seqscan = off SET lock_timeout = '1s' AS $$
DECLARE
    needed_by text;
BEGIN
    PERFORM FROM installation WHERE single FOR NO KEY UPDATE;
    SELECT who INTO needed_by FROM (
        SELECT 'its tickets' AS who FROM tickets WHERE workflow = doomed
        UNION ALL
        SELECT 'the schedule ' || name FROM schedules WHERE workflow = doomed
        UNION ALL
        SELECT format('version %s of the workflow %s', number, name) FROM workflows JOIN versions ON workflow = name
        WHERE doomed = ANY (calls) AND name <> doomed
            AND (number = default_version OR (SELECT true FROM tickets WHERE workflow = name AND version = number LIMIT 1))
    ) users LIMIT 1;
    IF FOUND THEN
        RETURN needed_by;
    END IF;
    -- A round that is being committed may be making a ticket of it. This waits for those rounds, and the next ones
    -- wait the moment until they can see that their catalog is stale.
    LOCK TABLE replicas IN EXCLUSIVE MODE;
    IF EXISTS (SELECT FROM tickets WHERE workflow = doomed) THEN
        RETURN 'its tickets';
    END IF;
    DELETE FROM versions WHERE workflow = doomed;
    DELETE FROM workflows WHERE name = doomed;
    RETURN NULL;
END $$;

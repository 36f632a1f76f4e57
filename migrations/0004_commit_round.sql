-- Writes one round in one statement. It holds no rule about tickets: it only checks who may write.
--
-- Its arguments have types of their own, and it names the columns that it writes. So a later migration can add
-- columns while replicas of this release run. Such a release adds a function beside this one, and leaves this one be.

DROP FUNCTION commit_round;

CREATE TYPE ticket_write AS (
    id bigint, finished_at bigint, wake_at bigint, root bigint, version integer, workflow text, standing text,
    key text, labels text[], awaiting text[], owes_compensation boolean, head text, data text
);
CREATE TYPE journal_write AS (ticket bigint, revision integer, changes text, history text);
CREATE TYPE work_write AS (ticket bigint, place integer, pool text, engine text, body text);

-- Returns the tickets that another replica changed first; nothing that belongs to them is written.
-- Returns null, having written nothing, if the replica is fenced, its catalog is stale or its format is too old.
-- Arrays come in the order of ticket ids, so concurrent rounds take their locks in one order.
CREATE FUNCTION commit_round(
    replica       integer,
    its_session   integer,
    its_catalog   bigint,
    its_format    integer,
    created       ticket_write[],
    entries       journal_write[],
    changed       ticket_write[],
    checks        ticket_mark[],
    old_work      ticket_mark[],
    new_work      work_write[],
    notices       new_notice[],
    read_messages ticket_mark[],
    sent_messages new_message[],
    webhooks      new_delivery[]
) RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    won     bigint[];
    lost    bigint[] := '{}';
    updated integer;
BEGIN
    PERFORM FROM replicas
    WHERE id = replica AND session = its_session
        AND (SELECT catalog_revision = its_catalog AND format <= its_format FROM installation WHERE single)
    FOR SHARE;
    IF NOT FOUND THEN
        RETURN NULL;
    END IF;

    -- Starting a statement costs more than a row does, so those with no rows are passed over.
    IF cardinality(created) > 0 THEN
        INSERT INTO tickets (
            id, finished_at, wake_at, root, version, workflow, standing, key, labels, awaiting, owes_compensation, head, data
        ) SELECT * FROM unnest(created);
    END IF;

    WITH written AS (
        INSERT INTO journal (ticket, revision, changes, history) SELECT * FROM unnest(entries) entry
        WHERE (SELECT true FROM tickets WHERE id = entry.ticket)
        ON CONFLICT DO NOTHING RETURNING ticket
    )
    SELECT coalesce(array_agg(ticket), '{}') INTO won FROM written;
    IF cardinality(won) < cardinality(entries) THEN
        lost := ARRAY(SELECT ticket FROM unnest(entries) EXCEPT SELECT unnest(won));
    END IF;

    IF cardinality(checks) > 0 THEN
        lost := lost || ARRAY(
            SELECT mark.ticket FROM unnest(checks) mark
            WHERE mark.number IS DISTINCT FROM (SELECT max(revision) FROM journal WHERE ticket = mark.ticket)
        );
    END IF;

    IF cardinality(changed) > 0 THEN
        UPDATE tickets SET
            (finished_at, wake_at, version, standing, labels, awaiting, owes_compensation, head, data) =
            (next.finished_at, next.wake_at, next.version, next.standing, next.labels, next.awaiting,
             next.owes_compensation, next.head, coalesce(next.data, tickets.data))
        FROM unnest(changed) next WHERE tickets.id = next.id AND next.id <> ALL (lost);
        GET DIAGNOSTICS updated = ROW_COUNT;
        IF updated < cardinality(changed) THEN
            IF updated < (SELECT count(*) FROM unnest(changed) WHERE id <> ALL (lost)) THEN
                RAISE serialization_failure USING MESSAGE = 'retention removed a ticket during the round';
            END IF;
        END IF;
    END IF;

    -- No joins with the queues: one planned while its queue was empty compares every row with every mark.
    IF cardinality(old_work) > 0 THEN
        DELETE FROM work WHERE ctid = ANY (ARRAY(
            SELECT (SELECT ctid FROM work WHERE ticket = mark.ticket AND place = mark.number)
            FROM unnest(old_work) mark WHERE mark.ticket <> ALL (lost)
        ));
    END IF;
    IF cardinality(new_work) > 0 THEN
        INSERT INTO work (ticket, place, pool, engine, body) SELECT * FROM unnest(new_work) WHERE ticket <> ALL (lost);
    END IF;
    IF cardinality(notices) > 0 THEN
        INSERT INTO inbox (ticket, revision, pool, body) SELECT * FROM unnest(notices) WHERE ticket <> ALL (lost);
    END IF;
    IF cardinality(read_messages) > 0 THEN
        DELETE FROM messages WHERE id = ANY (ARRAY(SELECT number FROM unnest(read_messages) WHERE ticket <> ALL (lost)));
    END IF;
    IF cardinality(sent_messages) > 0 THEN
        INSERT INTO messages (recipient, body)
        SELECT recipient, body FROM unnest(sent_messages) WHERE ticket <> ALL (lost);
    END IF;
    IF cardinality(webhooks) > 0 THEN
        INSERT INTO deliveries (subscription, body)
        SELECT subscription, body FROM unnest(webhooks) WHERE ticket <> ALL (lost);
    END IF;
    RETURN lost;
END $$;

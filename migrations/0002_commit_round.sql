-- Writes one round in one statement. It holds no rule about tickets: it only checks who may write.

CREATE TYPE ticket_mark AS (ticket bigint, number bigint);
CREATE TYPE new_notice AS (ticket bigint, revision integer, pool text, body text);
CREATE TYPE new_message AS (ticket bigint, recipient bigint, body text);
CREATE TYPE new_delivery AS (ticket bigint, subscription text, body text);

-- Returns the tickets that another replica changed first; nothing that belongs to them is written.
-- Returns null, having written nothing, if the replica is fenced or its catalog is stale.
-- Arrays come in the order of ticket ids, so concurrent rounds take their locks in one order.
CREATE FUNCTION commit_round(
    replica       integer,
    its_session   integer,
    its_catalog   bigint,
    created       tickets[],
    entries       journal[],
    changed       tickets[],
    checks        ticket_mark[],
    old_work      ticket_mark[],
    new_work      work[],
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
    WHERE id = replica AND session = its_session AND its_catalog = (SELECT catalog_revision FROM installation WHERE single)
    FOR SHARE;
    IF NOT FOUND THEN
        RETURN NULL;
    END IF;

    -- Starting a statement costs more than a row does, so those with no rows are passed over.
    IF cardinality(created) > 0 THEN
        INSERT INTO tickets SELECT * FROM unnest(created);
    END IF;

    WITH written AS (
        INSERT INTO journal SELECT * FROM unnest(entries) entry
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
            (finished_at, wake_at, version, standing, labels, awaiting, head, data) =
            (next.finished_at, next.wake_at, next.version, next.standing, next.labels, next.awaiting,
             next.head, coalesce(next.data, tickets.data))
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
        INSERT INTO work SELECT * FROM unnest(new_work) WHERE ticket <> ALL (lost);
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

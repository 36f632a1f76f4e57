-- Writes one round in one statement. It holds no rule about tickets: it only checks who may write.
--
-- Its arguments have types of their own, and it names the columns that it writes. So a later migration can add
-- columns while replicas of this release run. Such a release adds a function beside this one, and leaves this one be.

DROP FUNCTION commit_round;
DROP TYPE ticket_mark, new_notice, new_message, new_delivery;

CREATE TYPE ticket_write AS (
    id bigint, finished_at bigint, wake_at bigint, root bigint, version integer, bookkeeping_only boolean,
    owes_compensation boolean, workflow text, standing text, key text, held_for text, labels text[], awaiting text[],
    head text, data text, sla text, used bigint, spent bytea, deadline bigint, tenant text
);
CREATE TYPE journal_write AS (ticket bigint, revision integer, changes text, history text);
CREATE TYPE work_write AS (ticket bigint, place integer, pool text, engine text, body text);
CREATE TYPE notice_write AS (ticket bigint, revision integer, pool text, body text);
CREATE TYPE message_write AS (ticket bigint, recipient bigint, workflow text, body text);
CREATE TYPE delivery_write AS (ticket bigint, tail_revision integer, subscription text, body text);
CREATE TYPE ticket_number AS (ticket bigint, number bigint);
CREATE TYPE ticket_text AS (ticket bigint, number integer, body text);

-- Returns the tickets that another replica changed or quarantined first; nothing that belongs to them is written.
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
    checks        ticket_number[],
    snapshots     ticket_number[],
    old_blobs     ticket_number[],
    new_blobs     ticket_text[],
    old_work      ticket_number[],
    new_work      work_write[],
    notices       notice_write[],
    read_messages ticket_number[],
    sent_messages message_write[],
    webhooks      delivery_write[],
    tails         ticket_text[],
    quarantined   ticket_text[],
    -- Tickets that leave quarantine, and tickets that do not exist. Both lose the work that they have stored.
    released      bigint[],
    orphans       bigint[]
) RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    any_quarantined boolean;
    won             bigint[];
    overtaken       bigint[];
    lost            bigint[] := '{}';
    updated         integer;
BEGIN
    SELECT EXISTS (SELECT FROM quarantine) INTO any_quarantined FROM replicas
    WHERE id = replica AND session = its_session
        AND (SELECT catalog_revision = its_catalog AND format <= its_format FROM installation WHERE single)
    FOR KEY SHARE;
    IF NOT FOUND THEN
        RETURN NULL;
    END IF;

    -- Starting a statement costs more than a row does, so those with no rows are passed over.
    IF any_quarantined THEN
        lost := ARRAY(
            SELECT ticket FROM (SELECT ticket FROM unnest(entries) UNION ALL SELECT ticket FROM unnest(checks)) ours
            WHERE ticket <> ALL (released) AND (SELECT true FROM quarantine WHERE quarantine.ticket = ours.ticket)
        );
    END IF;

    IF cardinality(created) > 0 THEN
        INSERT INTO tickets (
            id, finished_at, wake_at, root, version, bookkeeping_only, owes_compensation, workflow, standing, key,
            held_for, labels, awaiting, head, data, sla, used, spent, deadline, tenant
        ) SELECT * FROM unnest(created) WHERE id <> ALL (lost);
    END IF;

    -- Of two replicas that write the same revision, the primary key lets one win.
    WITH written AS (
        INSERT INTO journal (ticket, revision, changes, history)
        SELECT * FROM unnest(entries) WHERE ticket <> ALL (lost)
        ON CONFLICT DO NOTHING RETURNING ticket
    )
    SELECT coalesce(array_agg(ticket), '{}') INTO won FROM written;
    IF cardinality(won) < cardinality(entries) THEN
        lost := lost || ARRAY(SELECT ticket FROM unnest(entries) EXCEPT SELECT unnest(won));
    END IF;

    -- That is not enough once a snapshot or retention has removed the winner's row. This is a statement of its own
    -- so that it sees whatever the insert waited for.
    IF cardinality(created) < cardinality(entries) THEN
        overtaken := ARRAY(
            SELECT ticket FROM unnest(entries) entry
            WHERE revision > 1 AND ticket <> ALL (lost) AND revision - 1 IS DISTINCT FROM (
                SELECT revision FROM journal WHERE ticket = entry.ticket AND revision <> entry.revision
                ORDER BY revision DESC LIMIT 1
            )
        );
        IF cardinality(overtaken) > 0 THEN
            DELETE FROM journal WHERE ctid = ANY (ARRAY(
                SELECT (SELECT ctid FROM journal WHERE ticket = entry.ticket AND revision = entry.revision)
                FROM unnest(entries) entry WHERE entry.ticket = ANY (overtaken)
            ));
            lost := lost || overtaken;
        END IF;
    END IF;

    IF cardinality(checks) > 0 THEN
        lost := lost || ARRAY(
            SELECT mark.ticket FROM unnest(checks) mark
            WHERE mark.number IS DISTINCT FROM (SELECT max(revision) FROM journal WHERE ticket = mark.ticket)
        );
    END IF;

    IF cardinality(changed) > 0 THEN
        UPDATE tickets SET
            (finished_at, wake_at, version, bookkeeping_only, owes_compensation, standing, held_for, labels, awaiting,
             head, data, sla, used, spent, deadline) =
            (next.finished_at, next.wake_at, next.version, next.bookkeeping_only, next.owes_compensation, next.standing,
             next.held_for, next.labels, next.awaiting, next.head, coalesce(next.data, tickets.data),
             next.sla, next.used, next.spent, next.deadline)
        FROM unnest(changed) next WHERE tickets.id = next.id AND next.id <> ALL (lost);
        GET DIAGNOSTICS updated = ROW_COUNT;
        IF updated < cardinality(changed) THEN
            IF updated < (SELECT count(*) FROM unnest(changed) WHERE id <> ALL (lost)) THEN
                RAISE serialization_failure USING MESSAGE = 'retention removed a ticket during the round';
            END IF;
        END IF;
    END IF;

    IF cardinality(snapshots) > 0 THEN
        PERFORM compact_journal(ticket, number::integer) FROM unnest(snapshots) WHERE ticket <> ALL (lost);
    END IF;

    -- No joins with the queues: one planned while its queue was empty compares every row with every mark.
    IF cardinality(old_blobs) > 0 THEN
        DELETE FROM blobs WHERE ctid = ANY (ARRAY(
            SELECT (SELECT ctid FROM blobs WHERE ticket = mark.ticket AND id = mark.number)
            FROM unnest(old_blobs) mark WHERE mark.ticket <> ALL (lost)
        ));
    END IF;
    IF cardinality(new_blobs) > 0 THEN
        INSERT INTO blobs (ticket, id, body) SELECT * FROM unnest(new_blobs) WHERE ticket <> ALL (lost);
    END IF;
    IF cardinality(released) + cardinality(orphans) > 0 THEN
        DELETE FROM quarantine WHERE ticket = ANY (released) AND ticket <> ALL (lost);
        UPDATE messages SET parked = false WHERE parked AND recipient = ANY (released) AND recipient <> ALL (lost);
        DELETE FROM work WHERE ticket = ANY (released || orphans) AND ticket <> ALL (lost);
    END IF;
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
        INSERT INTO messages (recipient, workflow, body)
        SELECT recipient, workflow, body FROM unnest(sent_messages) WHERE ticket <> ALL (lost);
    END IF;
    IF cardinality(webhooks) > 0 THEN
        INSERT INTO deliveries (ticket, subscription, body, tail_ticket, tail_revision)
        SELECT ticket, subscription, body, CASE WHEN tail_revision IS NOT NULL THEN ticket END, tail_revision
        FROM unnest(webhooks) WHERE ticket <> ALL (lost);
    END IF;
    IF cardinality(tails) > 0 THEN
        INSERT INTO webhook_tails (ticket, revision, body) SELECT * FROM unnest(tails) WHERE ticket <> ALL (lost);
    END IF;
    IF cardinality(quarantined) > 0 THEN
        INSERT INTO quarantine (ticket, cause) SELECT ticket, body FROM unnest(quarantined) ON CONFLICT DO NOTHING;
        INSERT INTO inbox (ticket, revision, pool)
        SELECT DISTINCT ticket, 0, pool FROM work WHERE ticket = ANY (ARRAY(SELECT ticket FROM unnest(quarantined)));
    END IF;
    RETURN lost;
END $$;

-- Drops the changes that a new snapshot replaces, and the entries that then hold nothing.
CREATE FUNCTION compact_journal(of_ticket bigint, new_snapshot integer) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    old_snapshot integer := (SELECT snapshot FROM tickets WHERE id = of_ticket);
BEGIN
    DELETE FROM journal
    WHERE ticket = of_ticket AND revision >= old_snapshot AND revision < new_snapshot AND history IS NULL;
    UPDATE journal SET changes = NULL WHERE ticket = of_ticket AND revision >= old_snapshot AND revision < new_snapshot;
    UPDATE tickets SET snapshot = new_snapshot WHERE id = of_ticket;
END $$;

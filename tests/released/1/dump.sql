--
-- PostgreSQL database dump
--


-- Dumped from database version 15.18 (Debian 15.18-0+deb12u1)
-- Dumped by pg_dump version 15.18 (Debian 15.18-0+deb12u1)

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

--
-- Name: new_delivery; Type: TYPE; Schema: public; Owner: -
--

CREATE TYPE public.new_delivery AS (
	ticket bigint,
	subscription text,
	body text
);


--
-- Name: new_message; Type: TYPE; Schema: public; Owner: -
--

CREATE TYPE public.new_message AS (
	ticket bigint,
	recipient bigint,
	body text
);


--
-- Name: new_notice; Type: TYPE; Schema: public; Owner: -
--

CREATE TYPE public.new_notice AS (
	ticket bigint,
	revision integer,
	pool text,
	body text
);


--
-- Name: ticket_mark; Type: TYPE; Schema: public; Owner: -
--

CREATE TYPE public.ticket_mark AS (
	ticket bigint,
	number bigint
);


SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: journal; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.journal (
    ticket bigint NOT NULL,
    revision integer NOT NULL,
    changes text NOT NULL,
    history text
);


--
-- Name: tickets; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.tickets (
    id bigint NOT NULL,
    finished_at bigint,
    wake_at bigint,
    root bigint,
    version integer NOT NULL,
    workflow text NOT NULL,
    standing text NOT NULL COLLATE pg_catalog."C",
    key text,
    labels text[],
    awaiting text[],
    head text NOT NULL,
    data text NOT NULL
);


--
-- Name: work; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.work (
    ticket bigint NOT NULL,
    place integer NOT NULL,
    pool text NOT NULL,
    engine text,
    body text NOT NULL
)
WITH (vacuum_truncate='false');


--
-- Name: commit_round(integer, integer, bigint, public.tickets[], public.journal[], public.tickets[], public.ticket_mark[], public.ticket_mark[], public.work[], public.new_notice[], public.ticket_mark[], public.new_message[], public.new_delivery[]); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.commit_round(replica integer, its_session integer, its_catalog bigint, created public.tickets[], entries public.journal[], changed public.tickets[], checks public.ticket_mark[], old_work public.ticket_mark[], new_work public.work[], notices public.new_notice[], read_messages public.ticket_mark[], sent_messages public.new_message[], webhooks public.new_delivery[]) RETURNS bigint[]
    LANGUAGE plpgsql
    AS $$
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


--
-- Name: index_tags(); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.index_tags() RETURNS trigger
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    AS $$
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


--
-- Name: now_micros(); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.now_micros() RETURNS bigint
    LANGUAGE sql
    AS $$ SELECT (date_part('epoch', clock_timestamp()) * 1e6)::bigint $$;


--
-- Name: revise_catalog(); Type: FUNCTION; Schema: public; Owner: -
--

CREATE FUNCTION public.revise_catalog() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    UPDATE installation SET catalog_revision = catalog_revision + 1;
    RETURN NULL;
END $$;


--
-- Name: _sqlx_migrations; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public._sqlx_migrations (
    version bigint NOT NULL,
    description text NOT NULL,
    installed_on timestamp with time zone DEFAULT now() NOT NULL,
    success boolean NOT NULL,
    checksum bytea NOT NULL,
    execution_time bigint NOT NULL
);


--
-- Name: api_keys; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.api_keys (
    id text NOT NULL,
    name text NOT NULL,
    role text NOT NULL,
    hash bytea NOT NULL,
    created_at bigint DEFAULT public.now_micros() NOT NULL,
    CONSTRAINT known_role CHECK ((role = ANY (ARRAY['viewer'::text, 'client'::text, 'admin'::text])))
);


--
-- Name: deliveries; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.deliveries (
    id bigint NOT NULL,
    due_at bigint DEFAULT public.now_micros() NOT NULL,
    created_at bigint DEFAULT public.now_micros() NOT NULL,
    attempts integer DEFAULT 0 NOT NULL,
    webhook_id uuid DEFAULT gen_random_uuid() NOT NULL,
    subscription text NOT NULL,
    body text NOT NULL
)
WITH (vacuum_truncate='false');


--
-- Name: deliveries_id_seq; Type: SEQUENCE; Schema: public; Owner: -
--

ALTER TABLE public.deliveries ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.deliveries_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: engines; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.engines (
    name text NOT NULL,
    url text NOT NULL,
    pool text NOT NULL,
    slots integer NOT NULL,
    secret text NOT NULL,
    previous_secret text,
    rotated_at bigint,
    draining boolean DEFAULT false NOT NULL,
    CONSTRAINT has_slots CHECK ((slots > 0))
);


--
-- Name: heartbeats; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.heartbeats (
    engine text NOT NULL,
    running integer NOT NULL,
    at bigint DEFAULT public.now_micros() NOT NULL
);


--
-- Name: inbox; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.inbox (
    id bigint NOT NULL,
    ticket bigint NOT NULL,
    revision integer NOT NULL,
    pool text NOT NULL,
    body text NOT NULL
)
WITH (vacuum_truncate='false');


--
-- Name: inbox_id_seq; Type: SEQUENCE; Schema: public; Owner: -
--

ALTER TABLE public.inbox ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.inbox_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: installation; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.installation (
    single boolean DEFAULT true NOT NULL,
    catalog_revision bigint DEFAULT 1 NOT NULL,
    secret bytea DEFAULT (uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid())) NOT NULL,
    CONSTRAINT one_row CHECK (single)
);


--
-- Name: messages; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.messages (
    id bigint NOT NULL,
    recipient bigint NOT NULL,
    body text NOT NULL
)
WITH (vacuum_truncate='false');


--
-- Name: messages_id_seq; Type: SEQUENCE; Schema: public; Owner: -
--

ALTER TABLE public.messages ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.messages_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: pools; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.pools (
    name text NOT NULL,
    owner integer,
    report text,
    reported_at bigint DEFAULT 0 NOT NULL
);


--
-- Name: replicas; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.replicas (
    id integer NOT NULL,
    session integer DEFAULT 1 NOT NULL,
    seen_at bigint DEFAULT public.now_micros() NOT NULL,
    leaving boolean DEFAULT false NOT NULL
);


--
-- Name: replicas_id_seq; Type: SEQUENCE; Schema: public; Owner: -
--

ALTER TABLE public.replicas ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.replicas_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: subscriptions; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.subscriptions (
    name text NOT NULL,
    url text NOT NULL,
    events text[] NOT NULL,
    workflow text,
    secret text NOT NULL
);


--
-- Name: ticket_tags; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.ticket_tags (
    tag text NOT NULL COLLATE pg_catalog."C",
    id bigint NOT NULL
);


--
-- Name: versions; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.versions (
    id integer NOT NULL,
    workflow text NOT NULL,
    number integer NOT NULL,
    definition text NOT NULL,
    calls text[] NOT NULL,
    published_at bigint DEFAULT public.now_micros() NOT NULL,
    published_by text NOT NULL
);


--
-- Name: versions_id_seq; Type: SEQUENCE; Schema: public; Owner: -
--

ALTER TABLE public.versions ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.versions_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);


--
-- Name: workflows; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.workflows (
    name text NOT NULL,
    newest_version integer NOT NULL,
    default_version integer NOT NULL,
    CONSTRAINT default_is_published CHECK (((default_version >= 1) AND (default_version <= newest_version)))
);


--
-- Data for Name: _sqlx_migrations; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public._sqlx_migrations VALUES (1, 'schema', '2027-01-02 19:03:30.508114+00', true, '\xd2f21b671632735002deec6061b5deaab46cfdb79b45cefd53e20971ac63a7d902d7df8a7fbdd31a93223d16916892f3', 38759710);
INSERT INTO public._sqlx_migrations VALUES (2, 'commit round', '2027-01-02 19:03:30.547543+00', true, '\xd988e52e2dc4cafb3cafa36359bb618b79d915cb1374d1b46e7572868b7be3d747ddc8999260e1829606d4f6d6465a42', 1866133);


--
-- Data for Name: api_keys; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.api_keys VALUES ('c1fc5268-8cea-4620-959a-defc362c6112', 'reader', 'viewer', '\x38b1e974bd75ff3475b66d3f1fe165478cc01f2e9df8e4d4cd4b18a16d6baf6c', 1798916611658597);


--
-- Data for Name: deliveries; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.deliveries OVERRIDING SYSTEM VALUE VALUES (1, 1798916612679679, 1798916610724145, 1, '30ea1d29-1999-421f-bfcf-0483a6a430dd', 'all', '{"type":"ticket.completed","timestamp":"2027-01-02T19:03:30.722886Z","data":{"ticket":{"id":"3320d74c7ebe1001","key":"completed","workflow":"order","version":1,"status":"completed","data":{"text": "\u00fc\u0000", "big": 12345678901234567891},"labels":{"team":"é"},"created_at":"2027-01-02T19:03:30.709442Z","deadline":"2099-01-01T00:00:00.000000Z","finished_at":"2027-01-02T19:03:30.722886Z","late":false,"outcome":["pay"],"error":null,"forecast":{"finish_at":"2027-01-02T19:03:30.722886Z","at_risk":false},"parent":null}}}');
INSERT INTO public.deliveries OVERRIDING SYSTEM VALUE VALUES (2, 1798916612808840, 1798916610950109, 1, '701eb4cc-3f48-4b80-9aa8-f941eb12db62', 'all', '{"type":"ticket.completed","timestamp":"2027-01-02T19:03:30.949577Z","data":{"ticket":{"id":"3320d74c9b93c801","key":"undone","workflow":"order","version":1,"status":"completed","data":{},"labels":{"team":"é"},"created_at":"2027-01-02T19:03:30.945657Z","deadline":"2099-01-01T00:00:00.000000Z","finished_at":"2027-01-02T19:03:30.949577Z","late":false,"outcome":["pay"],"error":null,"forecast":{"finish_at":"2027-01-02T19:03:30.949577Z","at_risk":false},"parent":null}}}');
INSERT INTO public.deliveries OVERRIDING SYSTEM VALUE VALUES (3, 1798916612953220, 1798916611059588, 1, '57f5b803-0c53-4625-a743-e5af3ddfb0ff', 'all', '{"type":"ticket.completed","timestamp":"2027-01-02T19:03:31.059167Z","data":{"ticket":{"id":"3320d74ca8ff5801","key":"compensation failed","workflow":"order","version":1,"status":"completed","data":{"unbook": 400},"labels":{"team":"é"},"created_at":"2027-01-02T19:03:31.055595Z","deadline":"2099-01-01T00:00:00.000000Z","finished_at":"2027-01-02T19:03:31.059167Z","late":false,"outcome":["pay"],"error":null,"forecast":{"finish_at":"2027-01-02T19:03:31.059167Z","at_risk":false},"parent":null}}}');
INSERT INTO public.deliveries OVERRIDING SYSTEM VALUE VALUES (4, 1798916613008056, 1798916611279023, 1, '3ebb63a4-61b7-412f-ba7a-7efb3228addd', 'all', '{"type":"ticket.completed","timestamp":"2027-01-02T19:03:31.278630Z","data":{"ticket":{"id":"3320d74cc3d10001","key":"undoing","workflow":"order","version":1,"status":"completed","data":{"unbook": 0},"labels":{"team":"é"},"created_at":"2027-01-02T19:03:31.275296Z","deadline":"2099-01-01T00:00:00.000000Z","finished_at":"2027-01-02T19:03:31.278630Z","late":false,"outcome":["pay"],"error":null,"forecast":{"finish_at":"2027-01-02T19:03:31.278630Z","at_risk":false},"parent":null}}}');


--
-- Data for Name: engines; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.engines VALUES ('main', 'http://127.0.0.1:36641/', 'default', 50, 'whsec_5IWvXwWJTlpFybLgDQ567e2D3qVr9G9T82Q3gXf4N3I=', NULL, NULL, false);


--
-- Data for Name: heartbeats; Type: TABLE DATA; Schema: public; Owner: -
--



--
-- Data for Name: inbox; Type: TABLE DATA; Schema: public; Owner: -
--



--
-- Data for Name: installation; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.installation VALUES (true, 25, '\xd598c115526042a384ac68bb54f8435e5de20ef05c564e9697f59204e4b7aa88');


--
-- Data for Name: journal; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.journal VALUES (3684181218732937217, 1, '[{"serial":2},{"task":[0,{"phase":"active","ready_at":1798916610709442,"due":4070908800000000,"deadline":4070908800000000,"started_at":1798916610709442,"rank":2,"released":1,"left":1}]},{"run":[[[0,false],0],{"state":{"open":{"pool":"default","started_at":1798916610709442,"custody":{"sender":1}}},"attempts":1,"serial":1,"key":"1.0.0.0","engine":"main"}]}]', '[{"at":"2027-01-02T19:03:30.709442Z","type":"created","by":"admin"},{"at":"2027-01-02T19:03:30.709442Z","type":"dispatched","by":"hooke","task":"book","attempt":1,"engine":"main","reason":"only_free"}]');
INSERT INTO public.journal VALUES (3684181218732937217, 2, '[{"serial":4},{"task":[0,{"phase":"succeeded","passed":{"onward":[]},"ready_at":1798916610709442,"deadline":4070908800000000,"started_at":1798916610709442,"finished_at":1798916610721028,"rank":2,"released":1}]},{"task":[1,{"phase":"active","ready_at":1798916610721028,"due":4070908800000000,"deadline":4070908800000000,"started_at":1798916610721028,"rank":4,"released":1,"left":1}]},{"run":[[[0,false],0],{"state":"succeeded","attempts":1,"serial":1,"key":"1.0.0.0","engine":"main"}]},{"run":[[[1,false],0],{"state":{"open":{"pool":"default","started_at":1798916610721028,"custody":{"sender":1}}},"attempts":1,"serial":3,"key":"1.1.0.0","engine":"main"}]},{"payload":[{"of":[0,"output"]},{"price":1.10}]}]', '[{"at":"2027-01-02T19:03:30.721028Z","type":"succeeded","by":"main","task":"book","attempt":1},{"at":"2027-01-02T19:03:30.721028Z","type":"dispatched","by":"hooke","task":"pay","attempt":1,"engine":"main","reason":"only_free"}]');
INSERT INTO public.journal VALUES (3684181218732937217, 3, '[{"task":[1,{"phase":"succeeded","passed":{"onward":[]},"ready_at":1798916610721028,"deadline":4070908800000000,"started_at":1798916610721028,"finished_at":1798916610722886,"rank":4,"released":1}]},{"run":[[[1,false],0],{"state":"succeeded","attempts":1,"serial":3,"key":"1.1.0.0","engine":"main"}]},{"payload":[{"of":[1,"output"]},{"price":1.10}]}]', '[{"at":"2027-01-02T19:03:30.722886Z","type":"succeeded","by":"main","task":"pay","attempt":1},{"at":"2027-01-02T19:03:30.722886Z","type":"completed","by":"hooke"}]');
INSERT INTO public.journal VALUES (3684181218868547585, 1, '[{"serial":2},{"task":[0,{"phase":"active","ready_at":1798916610775658,"due":4070908799998142,"deadline":4070908799998142,"started_at":1798916610775658,"rank":2,"released":1,"left":1}]},{"run":[[[0,false],0],{"state":{"open":{"pool":"default","started_at":1798916610775658,"custody":{"sender":1}}},"attempts":1,"serial":1,"key":"1.0.0.0","engine":"main"}]}]', '[{"at":"2027-01-02T19:03:30.775658Z","type":"created","by":"admin"},{"at":"2027-01-02T19:03:30.775658Z","type":"dispatched","by":"hooke","task":"book","attempt":1,"engine":"main","reason":"only_free"}]');
INSERT INTO public.journal VALUES (3684181218868547585, 2, '[{"serial":4},{"task":[0,{"phase":"succeeded","passed":{"onward":[]},"ready_at":1798916610775658,"deadline":4070908799998142,"started_at":1798916610775658,"finished_at":1798916610778145,"rank":2,"released":1}]},{"task":[1,{"phase":"active","ready_at":1798916610778145,"due":4070908800000000,"deadline":4070908800000000,"started_at":1798916610778145,"rank":4,"released":1,"left":1}]},{"run":[[[0,false],0],{"state":"succeeded","attempts":1,"serial":1,"key":"1.0.0.0","engine":"main"}]},{"run":[[[1,false],0],{"state":{"open":{"pool":"default","started_at":1798916610778145,"custody":{"sender":1}}},"attempts":1,"serial":3,"key":"1.1.0.0","engine":"main"}]},{"payload":[{"of":[0,"output"]},{"price":1.10}]}]', '[{"at":"2027-01-02T19:03:30.778145Z","type":"succeeded","by":"main","task":"book","attempt":1},{"at":"2027-01-02T19:03:30.778145Z","type":"dispatched","by":"hooke","task":"pay","attempt":1,"engine":"main","reason":"only_free"}]');
INSERT INTO public.journal VALUES (3684181218868547585, 3, '[{"task":[1,{"phase":"failed","ready_at":1798916610778145,"deadline":4070908800000000,"started_at":1798916610778145,"finished_at":1798916610779585,"rank":4,"released":1,"left":1,"error":{"code":"engine_rejected","message":"the engine answered 400: {\"price\":1.10}","status":400}}]},{"run":[[[1,false],0],{"state":"failed","attempts":1,"serial":3,"key":"1.1.0.0","engine":"main","error":{"code":"engine_rejected","message":"the engine answered 400: {\"price\":1.10}","status":400}}]}]', '[{"at":"2027-01-02T19:03:30.779585Z","type":"attempt_failed","by":"main","task":"pay","attempt":1,"error":{"code":"engine_rejected","message":"the engine answered 400: {\"price\":1.10}","status":400}},{"at":"2027-01-02T19:03:30.779585Z","type":"task_failed","by":"hooke","task":"pay","error":{"code":"engine_rejected","message":"the engine answered 400: {\"price\":1.10}","status":400}},{"at":"2027-01-02T19:03:30.779585Z","type":"failed","by":"hooke","error":{"code":"engine_rejected","message":"the engine answered 400: {\"price\":1.10}","status":400,"task":"pay"}}]');
INSERT INTO public.journal VALUES (3684181218982719489, 1, '[{"serial":2},{"task":[0,{"phase":"active","ready_at":1798916610831406,"due":4070908799998142,"deadline":4070908799998142,"started_at":1798916610831406,"rank":2,"released":1,"left":1}]},{"run":[[[0,false],0],{"state":{"open":{"pool":"default","started_at":1798916610831406,"custody":{"sender":1}}},"attempts":1,"serial":1,"key":"1.0.0.0","engine":"main"}]}]', '[{"at":"2027-01-02T19:03:30.831406Z","type":"created","by":"admin"},{"at":"2027-01-02T19:03:30.831406Z","type":"dispatched","by":"hooke","task":"book","attempt":1,"engine":"main","reason":"only_free"}]');
INSERT INTO public.journal VALUES (3684181218982719489, 2, '[{"serial":4},{"task":[0,{"phase":"succeeded","passed":{"onward":[]},"ready_at":1798916610831406,"deadline":4070908799998142,"started_at":1798916610831406,"finished_at":1798916610834003,"rank":2,"released":1}]},{"task":[1,{"phase":"active","ready_at":1798916610834003,"due":4070908800000000,"deadline":4070908800000000,"started_at":1798916610834003,"rank":4,"released":1,"left":1}]},{"run":[[[0,false],0],{"state":"succeeded","attempts":1,"serial":1,"key":"1.0.0.0","engine":"main"}]},{"run":[[[1,false],0],{"state":{"open":{"pool":"default","started_at":1798916610834003,"custody":{"sender":1}}},"attempts":1,"serial":3,"key":"1.1.0.0","engine":"main"}]},{"payload":[{"of":[0,"output"]},{"price":1.10}]}]', '[{"at":"2027-01-02T19:03:30.834003Z","type":"succeeded","by":"main","task":"book","attempt":1},{"at":"2027-01-02T19:03:30.834003Z","type":"dispatched","by":"hooke","task":"pay","attempt":1,"engine":"main","reason":"only_free"}]');
INSERT INTO public.journal VALUES (3684181218982719489, 3, '[{"task":[1,{"phase":"failed","ready_at":1798916610834003,"deadline":4070908800000000,"started_at":1798916610834003,"finished_at":1798916610835203,"rank":4,"released":1,"left":1,"error":{"code":"engine_rejected","message":"the engine answered 400: {\"price\":1.10}","status":400}}]},{"run":[[[1,false],0],{"state":"failed","attempts":1,"serial":3,"key":"1.1.0.0","engine":"main","error":{"code":"engine_rejected","message":"the engine answered 400: {\"price\":1.10}","status":400}}]}]', '[{"at":"2027-01-02T19:03:30.835203Z","type":"attempt_failed","by":"main","task":"pay","attempt":1,"error":{"code":"engine_rejected","message":"the engine answered 400: {\"price\":1.10}","status":400}},{"at":"2027-01-02T19:03:30.835203Z","type":"task_failed","by":"hooke","task":"pay","error":{"code":"engine_rejected","message":"the engine answered 400: {\"price\":1.10}","status":400}},{"at":"2027-01-02T19:03:30.835203Z","type":"failed","by":"hooke","error":{"code":"engine_rejected","message":"the engine answered 400: {\"price\":1.10}","status":400,"task":"pay"}}]');
INSERT INTO public.journal VALUES (3684181220017557505, 1, '[{"task":[0,{"phase":"active","ready_at":1798916611336698,"due":4070908800000000,"deadline":4070908800000000,"left":1}]}]', '[{"at":"2027-01-02T19:03:31.336698Z","type":"created","by":"admin"},{"at":"2027-01-02T19:03:31.336698Z","type":"at_risk","by":"hooke"}]');
INSERT INTO public.journal VALUES (3684181220017557505, 2, '[]', '[{"at":"2027-01-02T19:03:31.337868Z","type":"paused","by":"admin"}]');
INSERT INTO public.journal VALUES (3684181220022591489, 2, '[]', '[{"at":"2027-01-02T19:03:31.340106Z","type":"paused","by":"admin","detail":"with its clock stopped"}]');
INSERT INTO public.journal VALUES (3684181218982719489, 4, '[{"serial":5},{"task":[0,{"phase":"undoing","passed":{"onward":[]},"ready_at":1798916610831406,"deadline":4070908799998142,"started_at":1798916610831406,"finished_at":1798916610834003,"rank":2,"released":1,"left":1}]},{"run":[[[0,true],0],{"state":{"open":{"pool":"default","started_at":1798916610890184,"custody":{"sender":1}}},"attempts":1,"serial":5,"key":"1.0u.0.0","engine":"main"}]}]', '[{"at":"2027-01-02T19:03:30.890184Z","type":"cancel_requested","by":"admin"},{"at":"2027-01-02T19:03:30.890184Z","type":"dispatched","by":"hooke","task":"book","undo":true,"attempt":1,"engine":"main","reason":"only_free"}]');
INSERT INTO public.journal VALUES (3684181218982719489, 5, '[{"task":[0,{"phase":"undone","passed":{"onward":[]},"ready_at":1798916610831406,"deadline":4070908799998142,"started_at":1798916610831406,"finished_at":1798916610834003,"rank":2,"released":1}]},{"run":[[[0,true],0],{"state":"succeeded","attempts":1,"serial":5,"key":"1.0u.0.0","engine":"main"}]}]', '[{"at":"2027-01-02T19:03:30.892807Z","type":"succeeded","by":"main","task":"book","undo":true,"attempt":1},{"at":"2027-01-02T19:03:30.892807Z","type":"task_undone","by":"hooke","task":"book"},{"at":"2027-01-02T19:03:30.892807Z","type":"cancelled","by":"hooke"}]');
INSERT INTO public.journal VALUES (3684181219216705537, 1, '[{"serial":2},{"task":[0,{"phase":"active","ready_at":1798916610945657,"due":4070908799998142,"deadline":4070908799998142,"started_at":1798916610945657,"rank":2,"released":1,"left":1}]},{"run":[[[0,false],0],{"state":{"open":{"pool":"default","started_at":1798916610945657,"custody":{"sender":1}}},"attempts":1,"serial":1,"key":"1.0.0.0","engine":"main"}]}]', '[{"at":"2027-01-02T19:03:30.945657Z","type":"created","by":"admin"},{"at":"2027-01-02T19:03:30.945657Z","type":"dispatched","by":"hooke","task":"book","attempt":1,"engine":"main","reason":"only_free"}]');
INSERT INTO public.journal VALUES (3684181219216705537, 2, '[{"serial":4},{"task":[0,{"phase":"succeeded","passed":{"onward":[]},"ready_at":1798916610945657,"deadline":4070908799998142,"started_at":1798916610945657,"finished_at":1798916610948048,"rank":2,"released":1}]},{"task":[1,{"phase":"active","ready_at":1798916610948048,"due":4070908800000000,"deadline":4070908800000000,"started_at":1798916610948048,"rank":4,"released":1,"left":1}]},{"run":[[[0,false],0],{"state":"succeeded","attempts":1,"serial":1,"key":"1.0.0.0","engine":"main"}]},{"run":[[[1,false],0],{"state":{"open":{"pool":"default","started_at":1798916610948048,"custody":{"sender":1}}},"attempts":1,"serial":3,"key":"1.1.0.0","engine":"main"}]},{"payload":[{"of":[0,"output"]},{"price":1.10}]}]', '[{"at":"2027-01-02T19:03:30.948048Z","type":"succeeded","by":"main","task":"book","attempt":1},{"at":"2027-01-02T19:03:30.948048Z","type":"dispatched","by":"hooke","task":"pay","attempt":1,"engine":"main","reason":"only_free"}]');
INSERT INTO public.journal VALUES (3684181219216705537, 3, '[{"task":[1,{"phase":"succeeded","passed":{"onward":[]},"ready_at":1798916610948048,"deadline":4070908800000000,"started_at":1798916610948048,"finished_at":1798916610949577,"rank":4,"released":1}]},{"run":[[[1,false],0],{"state":"succeeded","attempts":1,"serial":3,"key":"1.1.0.0","engine":"main"}]},{"payload":[{"of":[1,"output"]},{"price":1.10}]}]', '[{"at":"2027-01-02T19:03:30.949577Z","type":"succeeded","by":"main","task":"pay","attempt":1},{"at":"2027-01-02T19:03:30.949577Z","type":"completed","by":"hooke"}]');
INSERT INTO public.journal VALUES (3684181219216705537, 4, '[{"serial":5},{"task":[0,{"phase":"undoing","passed":{"onward":[]},"ready_at":1798916610945657,"deadline":4070908799998142,"started_at":1798916610945657,"finished_at":1798916610948048,"rank":2,"released":1,"left":1}]},{"run":[[[0,true],0],{"state":{"open":{"pool":"default","started_at":1798916611000779,"custody":{"sender":1}}},"attempts":1,"serial":5,"key":"1.0u.0.0","engine":"main"}]}]', '[{"at":"2027-01-02T19:03:31.000779Z","type":"undo_started","by":"admin"},{"at":"2027-01-02T19:03:31.000779Z","type":"dispatched","by":"hooke","task":"book","undo":true,"attempt":1,"engine":"main","reason":"only_free"}]');
INSERT INTO public.journal VALUES (3684181219216705537, 5, '[{"task":[0,{"phase":"undone","passed":{"onward":[]},"ready_at":1798916610945657,"deadline":4070908799998142,"started_at":1798916610945657,"finished_at":1798916610948048,"rank":2,"released":1}]},{"run":[[[0,true],0],{"state":"succeeded","attempts":1,"serial":5,"key":"1.0u.0.0","engine":"main"}]}]', '[{"at":"2027-01-02T19:03:31.003104Z","type":"succeeded","by":"main","task":"book","undo":true,"attempt":1},{"at":"2027-01-02T19:03:31.003104Z","type":"task_undone","by":"hooke","task":"book"},{"at":"2027-01-02T19:03:31.003104Z","type":"failed","by":"hooke","error":{"code":"undone","message":"undone by admin"}}]');
INSERT INTO public.journal VALUES (3684181219441858561, 1, '[{"serial":2},{"task":[0,{"phase":"active","ready_at":1798916611055595,"due":4070908799998142,"deadline":4070908799998142,"started_at":1798916611055595,"rank":2,"released":1,"left":1}]},{"run":[[[0,false],0],{"state":{"open":{"pool":"default","started_at":1798916611055595,"custody":{"sender":1}}},"attempts":1,"serial":1,"key":"1.0.0.0","engine":"main"}]}]', '[{"at":"2027-01-02T19:03:31.055595Z","type":"created","by":"admin"},{"at":"2027-01-02T19:03:31.055595Z","type":"dispatched","by":"hooke","task":"book","attempt":1,"engine":"main","reason":"only_free"}]');
INSERT INTO public.journal VALUES (3684181219441858561, 2, '[{"serial":4},{"task":[0,{"phase":"succeeded","passed":{"onward":[]},"ready_at":1798916611055595,"deadline":4070908799998142,"started_at":1798916611055595,"finished_at":1798916611057822,"rank":2,"released":1}]},{"task":[1,{"phase":"active","ready_at":1798916611057822,"due":4070908800000000,"deadline":4070908800000000,"started_at":1798916611057822,"rank":4,"released":1,"left":1}]},{"run":[[[0,false],0],{"state":"succeeded","attempts":1,"serial":1,"key":"1.0.0.0","engine":"main"}]},{"run":[[[1,false],0],{"state":{"open":{"pool":"default","started_at":1798916611057822,"custody":{"sender":1}}},"attempts":1,"serial":3,"key":"1.1.0.0","engine":"main"}]},{"payload":[{"of":[0,"output"]},{"price":1.10}]}]', '[{"at":"2027-01-02T19:03:31.057822Z","type":"succeeded","by":"main","task":"book","attempt":1},{"at":"2027-01-02T19:03:31.057822Z","type":"dispatched","by":"hooke","task":"pay","attempt":1,"engine":"main","reason":"only_free"}]');
INSERT INTO public.journal VALUES (3684181219441858561, 3, '[{"task":[1,{"phase":"succeeded","passed":{"onward":[]},"ready_at":1798916611057822,"deadline":4070908800000000,"started_at":1798916611057822,"finished_at":1798916611059167,"rank":4,"released":1}]},{"run":[[[1,false],0],{"state":"succeeded","attempts":1,"serial":3,"key":"1.1.0.0","engine":"main"}]},{"payload":[{"of":[1,"output"]},{"price":1.10}]}]', '[{"at":"2027-01-02T19:03:31.059167Z","type":"succeeded","by":"main","task":"pay","attempt":1},{"at":"2027-01-02T19:03:31.059167Z","type":"completed","by":"hooke"}]');
INSERT INTO public.journal VALUES (3684181219441858561, 4, '[{"serial":5},{"task":[0,{"phase":"undoing","passed":{"onward":[]},"ready_at":1798916611055595,"deadline":4070908799998142,"started_at":1798916611055595,"finished_at":1798916611057822,"rank":2,"released":1,"left":1}]},{"run":[[[0,true],0],{"state":{"open":{"pool":"default","started_at":1798916611110653,"custody":{"sender":1}}},"attempts":1,"serial":5,"key":"1.0u.0.0","engine":"main"}]}]', '[{"at":"2027-01-02T19:03:31.110653Z","type":"undo_started","by":"admin"},{"at":"2027-01-02T19:03:31.110653Z","type":"dispatched","by":"hooke","task":"book","undo":true,"attempt":1,"engine":"main","reason":"only_free"}]');
INSERT INTO public.journal VALUES (3684181220022591489, 1, '[{"serial":1},{"task":[0,{"phase":"active","ready_at":1798916611339156,"due":4070908800000000,"deadline":4070908800000000,"started_at":1798916611339156,"rank":1,"released":1,"left":1}]},{"run":[[[0,false],0],{"state":{"listening":{"signal":"go","until":null}}}]}]', '[{"at":"2027-01-02T19:03:31.339156Z","type":"created","by":"admin"},{"at":"2027-01-02T19:03:31.339156Z","type":"waiting","by":"hooke","task":"go","detail":"for the signal go"}]');
INSERT INTO public.journal VALUES (3684181219441858561, 5, '[{"task":[0,{"phase":"undoing","passed":{"onward":[]},"ready_at":1798916611055595,"deadline":4070908799998142,"started_at":1798916611055595,"finished_at":1798916611057822,"rank":2,"released":1,"left":1,"error":{"code":"compensation_failed","message":"compensation failed: the engine answered 400: {\"price\":1.10}","status":400}}]},{"run":[[[0,true],0],{"state":"failed","attempts":1,"serial":5,"key":"1.0u.0.0","engine":"main","error":{"code":"engine_rejected","message":"the engine answered 400: {\"price\":1.10}","status":400}}]}]', '[{"at":"2027-01-02T19:03:31.112731Z","type":"attempt_failed","by":"main","task":"book","undo":true,"attempt":1,"error":{"code":"engine_rejected","message":"the engine answered 400: {\"price\":1.10}","status":400}},{"at":"2027-01-02T19:03:31.112731Z","type":"failed","by":"hooke","error":{"code":"compensation_failed","message":"compensation failed: the engine answered 400: {\"price\":1.10}","status":400,"task":"book"}}]');
INSERT INTO public.journal VALUES (3684181219666624513, 1, '[{"serial":2},{"task":[0,{"phase":"active","ready_at":1798916611165344,"due":4070908799998142,"deadline":4070908799998142,"started_at":1798916611165344,"rank":2,"released":1,"left":1}]},{"run":[[[0,false],0],{"state":{"open":{"pool":"default","started_at":1798916611165344,"custody":{"sender":1}}},"attempts":1,"serial":1,"key":"1.0.0.0","engine":"main"}]}]', '[{"at":"2027-01-02T19:03:31.165344Z","type":"created","by":"admin"},{"at":"2027-01-02T19:03:31.165344Z","type":"dispatched","by":"hooke","task":"book","attempt":1,"engine":"main","reason":"only_free"}]');
INSERT INTO public.journal VALUES (3684181219666624513, 2, '[{"serial":4},{"task":[0,{"phase":"succeeded","passed":{"onward":[]},"ready_at":1798916611165344,"deadline":4070908799998142,"started_at":1798916611165344,"finished_at":1798916611168025,"rank":2,"released":1}]},{"task":[1,{"phase":"active","ready_at":1798916611168025,"due":4070908800000000,"deadline":4070908800000000,"started_at":1798916611168025,"rank":4,"released":1,"left":1}]},{"run":[[[0,false],0],{"state":"succeeded","attempts":1,"serial":1,"key":"1.0.0.0","engine":"main"}]},{"run":[[[1,false],0],{"state":{"open":{"pool":"default","started_at":1798916611168025,"custody":{"sender":1}}},"attempts":1,"serial":3,"key":"1.1.0.0","engine":"main"}]},{"payload":[{"of":[0,"output"]},{"price":1.10}]}]', '[{"at":"2027-01-02T19:03:31.168025Z","type":"succeeded","by":"main","task":"book","attempt":1},{"at":"2027-01-02T19:03:31.168025Z","type":"dispatched","by":"hooke","task":"pay","attempt":1,"engine":"main","reason":"only_free"}]');
INSERT INTO public.journal VALUES (3684181219666624513, 3, '[{"run":[[[1,false],0],{"state":{"open":{"pool":"default","started_at":1798916611168025,"custody":{"timer":4952516611169168}}},"attempts":1,"serial":3,"key":"1.1.0.0","engine":"main"}]}]', '[{"at":"2027-01-02T19:03:31.169168Z","type":"accepted","by":"main","task":"pay","attempt":1}]');
INSERT INTO public.journal VALUES (3684181219778742273, 1, '[{"serial":2},{"task":[0,{"phase":"active","ready_at":1798916611220089,"due":4070908799998423,"deadline":4070908799998423,"started_at":1798916611220089,"rank":2,"released":1,"left":1}]},{"run":[[[0,false],0],{"state":{"open":{"pool":"default","started_at":1798916611220089,"custody":{"sender":1}}},"attempts":1,"serial":1,"key":"1.0.0.0","engine":"main"}]}]', '[{"at":"2027-01-02T19:03:31.220089Z","type":"created","by":"admin"},{"at":"2027-01-02T19:03:31.220089Z","type":"dispatched","by":"hooke","task":"book","attempt":1,"engine":"main","reason":"only_free"}]');
INSERT INTO public.journal VALUES (3684181219778742273, 2, '[{"serial":4},{"task":[0,{"phase":"succeeded","passed":{"onward":[]},"ready_at":1798916611220089,"deadline":4070908799998423,"started_at":1798916611220089,"finished_at":1798916611222104,"rank":2,"released":1}]},{"task":[1,{"phase":"active","ready_at":1798916611222104,"due":4070908800000000,"deadline":4070908800000000,"started_at":1798916611222104,"rank":4,"released":1,"left":1}]},{"run":[[[0,false],0],{"state":"succeeded","attempts":1,"serial":1,"key":"1.0.0.0","engine":"main"}]},{"run":[[[1,false],0],{"state":{"open":{"pool":"default","started_at":1798916611222104,"custody":{"sender":1}}},"attempts":1,"serial":3,"key":"1.1.0.0","engine":"main"}]},{"payload":[{"of":[0,"output"]},{"price":1.10}]}]', '[{"at":"2027-01-02T19:03:31.222104Z","type":"succeeded","by":"main","task":"book","attempt":1},{"at":"2027-01-02T19:03:31.222104Z","type":"dispatched","by":"hooke","task":"pay","attempt":1,"engine":"main","reason":"only_free"}]');
INSERT INTO public.journal VALUES (3684181219891806209, 1, '[{"serial":2},{"task":[0,{"phase":"active","ready_at":1798916611275296,"due":4070908799998423,"deadline":4070908799998423,"started_at":1798916611275296,"rank":2,"released":1,"left":1}]},{"run":[[[0,false],0],{"state":{"open":{"pool":"default","started_at":1798916611275296,"custody":{"sender":1}}},"attempts":1,"serial":1,"key":"1.0.0.0","engine":"main"}]}]', '[{"at":"2027-01-02T19:03:31.275296Z","type":"created","by":"admin"},{"at":"2027-01-02T19:03:31.275296Z","type":"dispatched","by":"hooke","task":"book","attempt":1,"engine":"main","reason":"only_free"}]');
INSERT INTO public.journal VALUES (3684181219891806209, 2, '[{"serial":4},{"task":[0,{"phase":"succeeded","passed":{"onward":[]},"ready_at":1798916611275296,"deadline":4070908799998423,"started_at":1798916611275296,"finished_at":1798916611277355,"rank":2,"released":1}]},{"task":[1,{"phase":"active","ready_at":1798916611277355,"due":4070908800000000,"deadline":4070908800000000,"started_at":1798916611277355,"rank":4,"released":1,"left":1}]},{"run":[[[0,false],0],{"state":"succeeded","attempts":1,"serial":1,"key":"1.0.0.0","engine":"main"}]},{"run":[[[1,false],0],{"state":{"open":{"pool":"default","started_at":1798916611277355,"custody":{"sender":1}}},"attempts":1,"serial":3,"key":"1.1.0.0","engine":"main"}]},{"payload":[{"of":[0,"output"]},{"price":1.10}]}]', '[{"at":"2027-01-02T19:03:31.277355Z","type":"succeeded","by":"main","task":"book","attempt":1},{"at":"2027-01-02T19:03:31.277355Z","type":"dispatched","by":"hooke","task":"pay","attempt":1,"engine":"main","reason":"only_free"}]');
INSERT INTO public.journal VALUES (3684181219891806209, 3, '[{"task":[1,{"phase":"succeeded","passed":{"onward":[]},"ready_at":1798916611277355,"deadline":4070908800000000,"started_at":1798916611277355,"finished_at":1798916611278630,"rank":4,"released":1}]},{"run":[[[1,false],0],{"state":"succeeded","attempts":1,"serial":3,"key":"1.1.0.0","engine":"main"}]},{"payload":[{"of":[1,"output"]},{"price":1.10}]}]', '[{"at":"2027-01-02T19:03:31.278630Z","type":"succeeded","by":"main","task":"pay","attempt":1},{"at":"2027-01-02T19:03:31.278630Z","type":"completed","by":"hooke"}]');
INSERT INTO public.journal VALUES (3684181219891806209, 4, '[{"serial":5},{"task":[0,{"phase":"undoing","passed":{"onward":[]},"ready_at":1798916611275296,"deadline":4070908799998423,"started_at":1798916611275296,"finished_at":1798916611277355,"rank":2,"released":1,"left":1}]},{"run":[[[0,true],0],{"state":{"open":{"pool":"default","started_at":1798916611330665,"custody":{"sender":1}}},"attempts":1,"serial":5,"key":"1.0u.0.0","engine":"main"}]}]', '[{"at":"2027-01-02T19:03:31.330665Z","type":"undo_started","by":"admin"},{"at":"2027-01-02T19:03:31.330665Z","type":"dispatched","by":"hooke","task":"book","undo":true,"attempt":1,"engine":"main","reason":"only_free"}]');
INSERT INTO public.journal VALUES (3684181220011069441, 1, '[{"task":[0,{"phase":"active","ready_at":1798916611333530,"due":4070908800000000,"deadline":4070908800000000,"left":1}]}]', '[{"at":"2027-01-02T19:03:31.333530Z","type":"created","by":"admin"},{"at":"2027-01-02T19:03:31.333530Z","type":"at_risk","by":"hooke"}]');
INSERT INTO public.journal VALUES (3684181220014647297, 1, '[{"task":[0,{"phase":"active","ready_at":1798916611335277,"due":1577836800000000,"deadline":1577836800000000,"late":true,"left":1}]}]', '[{"at":"2027-01-02T19:03:31.335277Z","type":"created","by":"admin"},{"at":"2027-01-02T19:03:31.335277Z","type":"task_late","by":"hooke","task":"a"},{"at":"2027-01-02T19:03:31.335277Z","type":"late","by":"hooke"}]');
INSERT INTO public.journal VALUES (3684181220026585089, 1, '[{"serial":1},{"task":[0,{"phase":"active","ready_at":1798916611341106,"due":4070908800000000,"deadline":4070908800000000,"started_at":1798916611341106,"rank":1,"released":1,"left":1}]},{"run":[[[0,false],0],{"state":{"listening":{"signal":"go","until":null}}}]}]', '[{"at":"2027-01-02T19:03:31.341106Z","type":"created","by":"admin"},{"at":"2027-01-02T19:03:31.341106Z","type":"waiting","by":"hooke","task":"go","detail":"for the signal go"}]');
INSERT INTO public.journal VALUES (3684181220026585089, 2, '[{"serial":2},{"early_signal":[2,{"name":"then","body":{"ok": 1}}]},{"signal_key":"then once"}]', '[{"at":"2027-01-02T19:03:31.342057Z","type":"signalled","by":"admin","detail":"then"}]');
INSERT INTO public.journal VALUES (3684181220030824449, 1, '[{"serial":4},{"task":[0,{"phase":"active","ready_at":1798916611343176,"due":4070908800000000,"deadline":4070908800000000,"started_at":1798916611343176,"rank":2,"items":3,"released":3,"left":3,"input_bytes":61}]},{"run":[[[0,false],0],{"state":{"open":{"pool":"default","started_at":1798916611343176,"custody":{"sender":1}}},"attempts":1,"serial":1,"key":"1.0.0.0","engine":"main"}]},{"run":[[[0,false],1],{"state":{"open":{"pool":"default","started_at":1798916611343176,"custody":{"sender":1}}},"attempts":1,"serial":3,"key":"1.0.1.0","engine":"main"}]},{"run":[[[0,false],2],{"state":{"open":{"pool":"default","started_at":1798916611343176,"custody":{"sender":1}}},"attempts":1,"serial":4,"key":"1.0.2.0","engine":"main"}]},{"payload":[{"of":[0,"items"]},[{"pay": 200},{"pay": 202},{"pay": 0}]]},{"payload":[{"of":[0,{"input":0}]},{"data":{"pay": 200}}]},{"payload":[{"of":[0,{"input":1}]},{"data":{"pay": 202}}]},{"payload":[{"of":[0,{"input":2}]},{"data":{"pay": 0}}]}]', '[{"at":"2027-01-02T19:03:31.343176Z","type":"created","by":"admin"},{"at":"2027-01-02T19:03:31.343176Z","type":"dispatched","by":"hooke","task":"pay","item":0,"attempt":1,"engine":"main","reason":"only_free"},{"at":"2027-01-02T19:03:31.343176Z","type":"dispatched","by":"hooke","task":"pay","item":1,"attempt":1,"engine":"main","reason":"only_free"},{"at":"2027-01-02T19:03:31.343176Z","type":"dispatched","by":"hooke","task":"pay","item":2,"attempt":1,"engine":"main","reason":"only_free"}]');
INSERT INTO public.journal VALUES (3684181220030824449, 2, '[{"run":[[[0,false],1],{"state":{"open":{"pool":"default","started_at":1798916611343176,"custody":{"timer":4952516611345385}}},"attempts":1,"serial":3,"key":"1.0.1.0","engine":"main"}]}]', '[{"at":"2027-01-02T19:03:31.345385Z","type":"accepted","by":"main","task":"pay","item":1,"attempt":1}]');
INSERT INTO public.journal VALUES (3684181220030824449, 3, '[{"task":[0,{"phase":"active","ready_at":1798916611343176,"due":4070908800000000,"deadline":4070908800000000,"started_at":1798916611343176,"rank":2,"items":3,"released":3,"left":2,"result_bytes":14,"input_bytes":61}]},{"run":[[[0,false],0],{"state":"succeeded","attempts":1,"serial":1,"key":"1.0.0.0","engine":"main"}]},{"no_payload":{"of":[0,{"input":0}]}},{"payload":[{"of":[0,{"result":0}]},{"price":1.10}]}]', '[{"at":"2027-01-02T19:03:31.346779Z","type":"succeeded","by":"main","task":"pay","item":0,"attempt":1}]');
INSERT INTO public.journal VALUES (3684181220040601601, 1, '[{"serial":2},{"task":[0,{"phase":"active","ready_at":1798916611347950,"due":4070908799998423,"deadline":4070908799998423,"started_at":1798916611347950,"rank":2,"released":1,"left":1}]},{"run":[[[0,false],0],{"state":{"open":{"pool":"default","started_at":1798916611347950,"custody":{"sender":1}}},"attempts":1,"serial":1,"key":"1.0.0.0","engine":"main"}]}]', '[{"at":"2027-01-02T19:03:31.347950Z","type":"created","by":"admin"},{"at":"2027-01-02T19:03:31.347950Z","type":"dispatched","by":"hooke","task":"book","attempt":1,"engine":"main","reason":"only_free"}]');
INSERT INTO public.journal VALUES (3684181220040601601, 2, '[{"serial":4},{"task":[0,{"phase":"succeeded","passed":{"onward":[]},"ready_at":1798916611347950,"deadline":4070908799998423,"started_at":1798916611347950,"finished_at":1798916611351012,"rank":2,"released":1}]},{"task":[1,{"phase":"active","ready_at":1798916611351012,"due":4070908800000000,"deadline":4070908800000000,"started_at":1798916611351012,"rank":4,"released":1,"left":1}]},{"run":[[[0,false],0],{"state":"succeeded","attempts":1,"serial":1,"key":"1.0.0.0","engine":"main"}]},{"run":[[[1,false],0],{"state":{"open":{"pool":"default","started_at":1798916611351012,"custody":{"sender":1}}},"attempts":1,"serial":3,"key":"1.1.0.0","engine":"main"}]},{"payload":[{"of":[0,"output"]},{"price":1.10}]}]', '[{"at":"2027-01-02T19:03:31.351012Z","type":"succeeded","by":"main","task":"book","attempt":1},{"at":"2027-01-02T19:03:31.351012Z","type":"dispatched","by":"hooke","task":"pay","attempt":1,"engine":"main","reason":"only_free"}]');
INSERT INTO public.journal VALUES (3684181220158115841, 1, '[{"serial":1},{"task":[0,{"phase":"active","ready_at":1798916611405330,"due":4070908800000000,"deadline":4070908800000000,"started_at":1798916611405330,"rank":1,"released":1,"left":1}]},{"run":[[[0,false],0],{"state":"child","key":"1.0.0.0","child":"3320d74cd3b09801"}]},{"payload":[{"of":[0,{"input":0}]},{"pay":0}]}]', '[{"at":"2027-01-02T19:03:31.405330Z","type":"created","by":"admin"},{"at":"2027-01-02T19:03:31.405330Z","type":"child_started","by":"hooke","task":"sub","child":"3320d74cd3b09801"}]');
INSERT INTO public.journal VALUES (3684181220158117889, 1, '[{"serial":2},{"task":[0,{"phase":"active","ready_at":1798916611407734,"due":4070908799998423,"deadline":4070908799998423,"started_at":1798916611407734,"rank":2,"released":1,"left":1}]},{"run":[[[0,false],0],{"state":{"open":{"pool":"default","started_at":1798916611407734,"custody":{"sender":1}}},"attempts":1,"serial":1,"key":"1.0.0.0","engine":"main"}]}]', '[{"at":"2027-01-02T19:03:31.407734Z","type":"created","by":"3320d74cd3b09001"},{"at":"2027-01-02T19:03:31.407734Z","type":"dispatched","by":"hooke","task":"book","attempt":1,"engine":"main","reason":"only_free"}]');
INSERT INTO public.journal VALUES (3684181220158117889, 2, '[{"serial":4},{"task":[0,{"phase":"succeeded","passed":{"onward":[]},"ready_at":1798916611407734,"deadline":4070908799998423,"started_at":1798916611407734,"finished_at":1798916611409969,"rank":2,"released":1}]},{"task":[1,{"phase":"active","ready_at":1798916611409969,"due":4070908800000000,"deadline":4070908800000000,"started_at":1798916611409969,"rank":4,"released":1,"left":1}]},{"run":[[[0,false],0],{"state":"succeeded","attempts":1,"serial":1,"key":"1.0.0.0","engine":"main"}]},{"run":[[[1,false],0],{"state":{"open":{"pool":"default","started_at":1798916611409969,"custody":{"sender":1}}},"attempts":1,"serial":3,"key":"1.1.0.0","engine":"main"}]},{"payload":[{"of":[0,"output"]},{"price":1.10}]}]', '[{"at":"2027-01-02T19:03:31.409969Z","type":"succeeded","by":"main","task":"book","attempt":1},{"at":"2027-01-02T19:03:31.409969Z","type":"dispatched","by":"hooke","task":"pay","attempt":1,"engine":"main","reason":"only_free"}]');
INSERT INTO public.journal VALUES (3684181220169676801, 1, '[{"serial":1},{"task":[0,{"phase":"active","ready_at":1798916611410975,"due":4070908800000000,"deadline":4070908800000000,"started_at":1798916611410975,"rank":1,"released":1,"left":1}]},{"run":[[[0,false],0],{"state":"child","key":"1.0.0.0","child":"3320d74cd4610001"}]},{"payload":[{"of":[0,{"input":0}]},{"pay":400}]}]', '[{"at":"2027-01-02T19:03:31.410975Z","type":"created","by":"admin"},{"at":"2027-01-02T19:03:31.410975Z","type":"child_started","by":"hooke","task":"sub","child":"3320d74cd4610001"}]');
INSERT INTO public.journal VALUES (3684181220169678849, 1, '[{"serial":2},{"task":[0,{"phase":"active","ready_at":1798916611412939,"due":4070908799998423,"deadline":4070908799998423,"started_at":1798916611412939,"rank":2,"released":1,"left":1}]},{"run":[[[0,false],0],{"state":{"open":{"pool":"default","started_at":1798916611412939,"custody":{"sender":1}}},"attempts":1,"serial":1,"key":"1.0.0.0","engine":"main"}]}]', '[{"at":"2027-01-02T19:03:31.412939Z","type":"created","by":"3320d74cd460f801"},{"at":"2027-01-02T19:03:31.412939Z","type":"dispatched","by":"hooke","task":"book","attempt":1,"engine":"main","reason":"only_free"}]');
INSERT INTO public.journal VALUES (3684181220169678849, 2, '[{"serial":4},{"task":[0,{"phase":"succeeded","passed":{"onward":[]},"ready_at":1798916611412939,"deadline":4070908799998423,"started_at":1798916611412939,"finished_at":1798916611414623,"rank":2,"released":1}]},{"task":[1,{"phase":"active","ready_at":1798916611414623,"due":4070908800000000,"deadline":4070908800000000,"started_at":1798916611414623,"rank":4,"released":1,"left":1}]},{"run":[[[0,false],0],{"state":"succeeded","attempts":1,"serial":1,"key":"1.0.0.0","engine":"main"}]},{"run":[[[1,false],0],{"state":{"open":{"pool":"default","started_at":1798916611414623,"custody":{"sender":1}}},"attempts":1,"serial":3,"key":"1.1.0.0","engine":"main"}]},{"payload":[{"of":[0,"output"]},{"price":1.10}]}]', '[{"at":"2027-01-02T19:03:31.414623Z","type":"succeeded","by":"main","task":"book","attempt":1},{"at":"2027-01-02T19:03:31.414623Z","type":"dispatched","by":"hooke","task":"pay","attempt":1,"engine":"main","reason":"only_free"}]');
INSERT INTO public.journal VALUES (3684181220169678849, 3, '[{"task":[1,{"phase":"failed","ready_at":1798916611414623,"deadline":4070908800000000,"started_at":1798916611414623,"finished_at":1798916611415844,"rank":4,"released":1,"left":1,"error":{"code":"engine_rejected","message":"the engine answered 400: {\"price\":1.10}","status":400}}]},{"run":[[[1,false],0],{"state":"failed","attempts":1,"serial":3,"key":"1.1.0.0","engine":"main","error":{"code":"engine_rejected","message":"the engine answered 400: {\"price\":1.10}","status":400}}]}]', '[{"at":"2027-01-02T19:03:31.415844Z","type":"attempt_failed","by":"main","task":"pay","attempt":1,"error":{"code":"engine_rejected","message":"the engine answered 400: {\"price\":1.10}","status":400}},{"at":"2027-01-02T19:03:31.415844Z","type":"task_failed","by":"hooke","task":"pay","error":{"code":"engine_rejected","message":"the engine answered 400: {\"price\":1.10}","status":400}},{"at":"2027-01-02T19:03:31.415844Z","type":"failed","by":"hooke","error":{"code":"engine_rejected","message":"the engine answered 400: {\"price\":1.10}","status":400,"task":"pay"}}]');
INSERT INTO public.journal VALUES (3684181220169676801, 2, '[{"task":[0,{"phase":"failed","ready_at":1798916611410975,"deadline":4070908800000000,"started_at":1798916611410975,"finished_at":1798916611416762,"rank":1,"released":1,"left":1,"error":{"code":"child_failed","message":"the child 3320d74cd4610001 is failed: the engine answered 400: {\"price\":1.10}"}}]},{"run":[[[0,false],0],{"state":"failed","key":"1.0.0.0","error":{"code":"child_failed","message":"the child 3320d74cd4610001 is failed: the engine answered 400: {\"price\":1.10}"},"child":"3320d74cd4610001"}]}]', '[{"at":"2027-01-02T19:03:31.416762Z","type":"task_failed","by":"hooke","task":"sub","error":{"code":"child_failed","message":"the child 3320d74cd4610001 is failed: the engine answered 400: {\"price\":1.10}"}},{"at":"2027-01-02T19:03:31.416762Z","type":"failed","by":"hooke","error":{"code":"child_failed","message":"the child 3320d74cd4610001 is failed: the engine answered 400: {\"price\":1.10}","task":"sub"}}]');
INSERT INTO public.journal VALUES (3684181220281507841, 1, '[{"serial":3},{"task":[0,{"phase":"active","ready_at":1798916611465580,"due":4070908800000000,"deadline":4070908800000000,"started_at":1798916611465580,"rank":1,"released":1,"left":1}]},{"task":[3,{"phase":"active","ready_at":1798916611465580,"due":4070908800000000,"deadline":4070908800000000,"started_at":1798916611465580,"rank":1,"released":1,"left":1}]},{"task":[4,{"phase":"active","ready_at":1798916611465580,"due":4070908800000000,"deadline":4070908800000000,"started_at":1798916611465580,"rank":1,"released":1,"left":1}]},{"run":[[[0,false],0],{"state":{"open":{"pool":"default","started_at":1798916611465580,"custody":{"sender":1}}},"attempts":1,"serial":2,"key":"1.0.0.0","engine":"main"}]},{"run":[[[3,false],0],{"state":{"open":{"pool":"default","started_at":1798916611465580,"custody":{"sender":1}}},"attempts":1,"serial":3,"key":"1.3.0.0","engine":"main"}]},{"run":[[[4,false],0],{"state":{"listening":{"signal":"go","until":null}}}]}]', '[{"at":"2027-01-02T19:03:31.465580Z","type":"created","by":"admin"},{"at":"2027-01-02T19:03:31.465580Z","type":"waiting","by":"hooke","task":"go","detail":"for the signal go"},{"at":"2027-01-02T19:03:31.465580Z","type":"dispatched","by":"hooke","task":"ask","attempt":1,"engine":"main","reason":"only_free"},{"at":"2027-01-02T19:03:31.465580Z","type":"dispatched","by":"hooke","task":"pay","attempt":1,"engine":"main","reason":"only_free"}]');
INSERT INTO public.journal VALUES (3684181220281507841, 2, '[{"task":[0,{"phase":"succeeded","passed":{"onward":[0]},"ready_at":1798916611465580,"deadline":4070908800000000,"started_at":1798916611465580,"finished_at":1798916611468328,"rank":1,"released":1}]},{"task":[1,{"phase":"skipped","passed":"skipped"}]},{"task":[2,{"phase":"bypassed","passed":{"onward":[]},"finished_at":1798916611468328}]},{"task":[5,{"phase":"waiting","join":{"unheard":2,"any_fired":true,"any_skipped":false}}]},{"run":[[[0,false],0],{"state":"succeeded","attempts":1,"serial":2,"key":"1.0.0.0","engine":"main"}]},{"payload":[{"of":[0,"output"]},{"price":1.10}]}]', '[{"at":"2027-01-02T19:03:31.468328Z","type":"succeeded","by":"main","task":"ask","attempt":1},{"at":"2027-01-02T19:03:31.468328Z","type":"task_skipped","by":"hooke","task":"skipped"},{"at":"2027-01-02T19:03:31.468328Z","type":"task_bypassed","by":"hooke","task":"bypassed"}]');
INSERT INTO public.journal VALUES (3684181220281507841, 3, '[{"task":[3,{"phase":"failed","passed":"on_error","ready_at":1798916611465580,"deadline":4070908800000000,"started_at":1798916611465580,"finished_at":1798916611469814,"rank":1,"released":1,"left":1,"error":{"code":"engine_rejected","message":"the engine answered 400: {\"price\":1.10}","status":400}}]},{"task":[5,{"phase":"waiting","join":{"unheard":1,"any_fired":true,"any_skipped":false}}]},{"run":[[[3,false],0],{"state":"failed","attempts":1,"serial":3,"key":"1.3.0.0","engine":"main","error":{"code":"engine_rejected","message":"the engine answered 400: {\"price\":1.10}","status":400}}]}]', '[{"at":"2027-01-02T19:03:31.469814Z","type":"attempt_failed","by":"main","task":"pay","attempt":1,"error":{"code":"engine_rejected","message":"the engine answered 400: {\"price\":1.10}","status":400}},{"at":"2027-01-02T19:03:31.469814Z","type":"task_failed","by":"hooke","task":"pay","error":{"code":"engine_rejected","message":"the engine answered 400: {\"price\":1.10}","status":400}}]');
INSERT INTO public.journal VALUES (3684181220414171137, 1, '[{"serial":1},{"task":[0,{"phase":"active","ready_at":1798916611530357,"due":4070907000000000,"deadline":4070907000000000,"started_at":1798916611530357,"rank":1,"released":1,"left":1}]},{"run":[[[0,false],0],{"state":{"listening":{"signal":"go","until":null}}}]}]', '[{"at":"2027-01-02T19:03:31.530357Z","type":"created","by":"admin"},{"at":"2027-01-02T19:03:31.530357Z","type":"waiting","by":"hooke","task":"go","detail":"for the signal go"}]');
INSERT INTO public.journal VALUES (3684181220418572289, 1, '[{"serial":2},{"task":[0,{"phase":"active","ready_at":1798916611532506,"due":4070908800000000,"deadline":4070908800000000,"started_at":1798916611532506,"rank":2,"released":1,"left":1}]},{"run":[[[0,false],0],{"state":{"open":{"pool":"default","started_at":1798916611532506,"custody":{"sender":1}}},"attempts":1,"serial":1,"key":"1.0.0.0","engine":"main"}]}]', '[{"at":"2027-01-02T19:03:31.532506Z","type":"created","by":"admin"},{"at":"2027-01-02T19:03:31.532506Z","type":"dispatched","by":"hooke","task":"book","attempt":1,"engine":"main","reason":"only_free"}]');
INSERT INTO public.journal VALUES (3684181220418572289, 2, '[{"serial":3},{"task":[0,{"phase":"succeeded","passed":{"onward":[]},"ready_at":1798916611532506,"deadline":4070908800000000,"started_at":1798916611532506,"finished_at":1798916611534268,"rank":2,"released":1}]},{"task":[1,{"phase":"active","ready_at":1798916611534268,"due":4070908800000000,"deadline":4070908800000000,"started_at":1798916611534268,"rank":3,"released":1,"left":1}]},{"run":[[[0,false],0],{"state":"succeeded","attempts":1,"serial":1,"key":"1.0.0.0","engine":"main"}]},{"run":[[[1,false],0],{"state":{"listening":{"signal":"go","until":null}}}]},{"payload":[{"of":[0,"output"]},{"price":1.10}]}]', '[{"at":"2027-01-02T19:03:31.534268Z","type":"succeeded","by":"main","task":"book","attempt":1},{"at":"2027-01-02T19:03:31.534268Z","type":"waiting","by":"hooke","task":"go","detail":"for the signal go"}]');
INSERT INTO public.journal VALUES (3684181220418572289, 3, '[{"renumber":[[0,2],[1,1]]},{"serial":5},{"task":[0,{"phase":"active","ready_at":1798916611540304,"due":4070908800000000,"deadline":4070908800000000,"started_at":1798916611540304,"rank":5,"released":1,"left":1}]},{"task":[1,{"phase":"active","ready_at":1798916611534268,"due":4070908800000000,"deadline":4070908800000000,"started_at":1798916611534268,"rank":3,"released":1,"left":1}]},{"task":[2,{"phase":"succeeded","passed":{"onward":[]},"ready_at":1798916611532506,"deadline":4070908800000000,"started_at":1798916611532506,"finished_at":1798916611534268,"rank":2,"released":1,"retired":"book","undo_from":[7,0]}]},{"run":[[[0,false],0],{"state":{"open":{"pool":"default","started_at":1798916611540304,"custody":{"sender":1}}},"attempts":1,"serial":4,"key":"2.0.0.0","engine":"main"}]},{"payload":[{"of":[1,"upstream"]},{"book":{"price":1.10}}]},{"payload":[{"of":[2,"upstream"]},{}]}]', '[{"at":"2027-01-02T19:03:31.540304Z","type":"migrated","by":"admin","detail":"from version 1 to 2"},{"at":"2027-01-02T19:03:31.540304Z","type":"dispatched","by":"hooke","task":"other","attempt":1,"engine":"main","reason":"only_free"}]');
INSERT INTO public.journal VALUES (3684181220438528001, 1, '[{"serial":2},{"task":[0,{"phase":"active","ready_at":1798916611542250,"due":4070908799998423,"deadline":4070908799998423,"started_at":1798916611542250,"rank":2,"released":1,"left":1}]},{"run":[[[0,false],0],{"state":{"open":{"pool":"default","started_at":1798916611542250,"custody":{"sender":1}}},"attempts":1,"serial":1,"key":"1.0.0.0","engine":"main"}]}]', '[{"at":"2027-01-02T19:03:31.542250Z","type":"created","by":"admin"},{"at":"2027-01-02T19:03:31.542250Z","type":"dispatched","by":"hooke","task":"book","attempt":1,"engine":"main","reason":"only_free"}]');
INSERT INTO public.journal VALUES (3684181220418572289, 4, '[{"task":[0,{"phase":"succeeded","passed":{"onward":[]},"ready_at":1798916611540304,"deadline":4070908800000000,"started_at":1798916611540304,"finished_at":1798916611542822,"rank":5,"released":1}]},{"run":[[[0,false],0],{"state":"succeeded","attempts":1,"serial":4,"key":"2.0.0.0","engine":"main"}]},{"payload":[{"of":[0,"output"]},{"price":1.10}]}]', '[{"at":"2027-01-02T19:03:31.542822Z","type":"succeeded","by":"main","task":"other","attempt":1}]');
INSERT INTO public.journal VALUES (3684181220438528001, 2, '[{"serial":4},{"task":[0,{"phase":"succeeded","passed":{"onward":[]},"ready_at":1798916611542250,"deadline":4070908799998423,"started_at":1798916611542250,"finished_at":1798916611543978,"rank":2,"released":1}]},{"task":[1,{"phase":"active","ready_at":1798916611543978,"due":4070908800000000,"deadline":4070908800000000,"started_at":1798916611543978,"rank":4,"released":1,"left":1}]},{"run":[[[0,false],0],{"state":"succeeded","attempts":1,"serial":1,"key":"1.0.0.0","engine":"main"}]},{"run":[[[1,false],0],{"state":{"open":{"pool":"default","started_at":1798916611543978,"custody":{"sender":1}}},"attempts":1,"serial":3,"key":"1.1.0.0","engine":"main"}]},{"payload":[{"of":[0,"output"]},{"price":1.10}]}]', '[{"at":"2027-01-02T19:03:31.543978Z","type":"succeeded","by":"main","task":"book","attempt":1},{"at":"2027-01-02T19:03:31.543978Z","type":"dispatched","by":"hooke","task":"pay","attempt":1,"engine":"main","reason":"only_free"}]');
INSERT INTO public.journal VALUES (3684181220438528001, 3, '[{"payload":[{"data":0},{"pay": 0}]}]', '[{"at":"2027-01-02T19:03:31.596898Z","type":"patched","by":"admin","detail":"data"}]');
INSERT INTO public.journal VALUES (3684181220554217473, 1, '[{"serial":2},{"task":[0,{"phase":"active","ready_at":1798916611598739,"due":4070908799998423,"deadline":4070908799998423,"started_at":1798916611598739,"rank":2,"released":1,"left":1}]},{"run":[[[0,false],0],{"state":{"open":{"pool":"default","started_at":1798916611598739,"custody":{"sender":1}}},"attempts":1,"serial":1,"key":"1.0.0.0","engine":"main"}]}]', '[{"at":"2027-01-02T19:03:31.598739Z","type":"created","by":"admin"},{"at":"2027-01-02T19:03:31.598739Z","type":"dispatched","by":"hooke","task":"book","attempt":1,"engine":"main","reason":"only_free"}]');
INSERT INTO public.journal VALUES (3684181220554217473, 2, '[{"serial":4},{"task":[0,{"phase":"succeeded","passed":{"onward":[]},"ready_at":1798916611598739,"deadline":4070908799998423,"started_at":1798916611598739,"finished_at":1798916611601104,"rank":2,"released":1}]},{"task":[1,{"phase":"active","ready_at":1798916611601104,"due":4070908800000000,"deadline":4070908800000000,"started_at":1798916611601104,"rank":4,"released":1,"left":1}]},{"run":[[[0,false],0],{"state":"succeeded","attempts":1,"serial":1,"key":"1.0.0.0","engine":"main"}]},{"run":[[[1,false],0],{"state":{"open":{"pool":"default","started_at":1798916611601104,"custody":{"sender":1}}},"attempts":1,"serial":3,"key":"1.1.0.0","engine":"main"}]},{"payload":[{"of":[0,"output"]},{"price":1.10}]}]', '[{"at":"2027-01-02T19:03:31.601104Z","type":"succeeded","by":"main","task":"book","attempt":1},{"at":"2027-01-02T19:03:31.601104Z","type":"dispatched","by":"hooke","task":"pay","attempt":1,"engine":"main","reason":"only_free"}]');
INSERT INTO public.journal VALUES (3684181220554217473, 3, '[{"run":[[[1,false],0],{"state":{"backoff":1798916615952068},"attempts":1,"serial":3,"key":"1.1.0.0","unknown":true,"effect":true,"engine":"main","error":{"code":"attempt_failed","message":"the engine answered 500: {\"price\":1.10}","status":500}}]}]', '[{"at":"2027-01-02T19:03:31.602820Z","type":"attempt_failed","by":"main","task":"pay","attempt":1,"error":{"code":"attempt_failed","message":"the engine answered 500: {\"price\":1.10}","status":500}}]');
INSERT INTO public.journal VALUES (3684181220668067841, 1, '[{"serial":1},{"task":[0,{"phase":"active","ready_at":1798916611654330,"due":4070908800000000,"deadline":4070908800000000,"started_at":1798916611654330,"rank":1,"released":1,"left":1}]},{"run":[[[0,false],0],{"state":{"sleeping":1798916616654330}}]}]', '[{"at":"2027-01-02T19:03:31.654330Z","type":"created","by":"admin"},{"at":"2027-01-02T19:03:31.654330Z","type":"waiting","by":"hooke","task":"nap","detail":"for 5s"}]');


--
-- Data for Name: messages; Type: TABLE DATA; Schema: public; Owner: -
--



--
-- Data for Name: pools; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.pools VALUES ('default', 1, '{"view":{"name":"default","slots":50,"running":8,"ready":0,"overloaded":false,"springs":[{"workflow":"branch","task":"ask","demand":0.0,"load":0.0,"elasticity":1.0,"budget_ms":null,"interval_ms":null,"min_ms":null,"max_ms":null},{"workflow":"branch","task":"pay","demand":0.0,"load":0.0,"elasticity":1.0,"budget_ms":null,"interval_ms":null,"min_ms":null,"max_ms":null},{"workflow":"items","task":"pay","demand":0.0,"load":0.0,"elasticity":1.0,"budget_ms":null,"interval_ms":null,"min_ms":null,"max_ms":null},{"workflow":"moving","task":"book","demand":0.0,"load":0.0,"elasticity":1.0,"budget_ms":null,"interval_ms":null,"min_ms":null,"max_ms":null},{"workflow":"moving","task":"other","demand":0.0,"load":0.0,"elasticity":1.0,"budget_ms":null,"interval_ms":null,"min_ms":null,"max_ms":null},{"workflow":"order","task":"book","demand":0.0,"load":0.0,"elasticity":1.0,"budget_ms":null,"interval_ms":null,"min_ms":null,"max_ms":null},{"workflow":"order","task":"pay","demand":0.0,"load":0.0,"elasticity":1.0,"budget_ms":null,"interval_ms":null,"min_ms":null,"max_ms":null},{"workflow":"order","task":"unbook","demand":0.0,"load":0.0,"elasticity":1.0,"budget_ms":null,"interval_ms":null,"min_ms":null,"max_ms":null}],"engines":[{"name":"main","slots":50,"running":8,"resting":false,"reported":null,"time_ms":2.483}],"queue":[]},"records":[[{"workflow":"order","task":"pay"},{"timing":{"hold":0.00150175,"budget":null,"obedience":1.0,"evidence":0.1,"samples":4,"measured_at":1798916611278630},"engines":{"main":{"time":0.0016205,"failures":0.5370370370370371,"samples":6,"last_tried":13}},"last_dispatch":1798916611601104,"dispatches":13,"duration_ms":null,"elasticity":1.0,"is_rate_limited":false}],[{"workflow":"order","task":"book"},{"timing":{"hold":0.0022446999999999996,"budget":null,"obedience":1.0,"evidence":0.1,"samples":10,"measured_at":1798916611601104},"engines":{"main":{"time":0.0026560165865293014,"failures":0.0,"samples":6,"last_tried":13}},"last_dispatch":1798916611598739,"dispatches":13,"duration_ms":null,"elasticity":1.0,"is_rate_limited":false}],[{"workflow":"moving","task":"other"},{"timing":{"hold":0.002518,"budget":null,"obedience":1.0,"evidence":0.1,"samples":1,"measured_at":1798916611542822},"engines":{"main":{"time":0.002518,"failures":0.0,"samples":1,"last_tried":1}},"last_dispatch":1798916611540304,"dispatches":1,"duration_ms":null,"elasticity":1.0,"is_rate_limited":false}],[{"workflow":"moving","task":"book"},{"timing":{"hold":0.001762,"budget":null,"obedience":1.0,"evidence":0.1,"samples":1,"measured_at":1798916611534268},"engines":{"main":{"time":0.001762,"failures":0.0,"samples":1,"last_tried":1}},"last_dispatch":1798916611532506,"dispatches":1,"duration_ms":null,"elasticity":1.0,"is_rate_limited":false}],[{"workflow":"branch","task":"ask"},{"timing":{"hold":0.002748,"budget":null,"obedience":1.0,"evidence":0.1,"samples":1,"measured_at":1798916611468328},"engines":{"main":{"time":0.002748,"failures":0.0,"samples":1,"last_tried":1}},"last_dispatch":1798916611465580,"dispatches":1,"duration_ms":null,"elasticity":1.0,"is_rate_limited":false}],[{"workflow":"branch","task":"pay"},{"timing":null,"engines":{"main":{"time":null,"failures":1.0,"samples":1,"last_tried":1}},"last_dispatch":1798916611465580,"dispatches":1,"duration_ms":null,"elasticity":1.0,"is_rate_limited":false}],[{"workflow":"items","task":"pay"},{"timing":{"hold":0.003603,"budget":null,"obedience":1.0,"evidence":0.1,"samples":1,"measured_at":1798916611346779},"engines":{"main":{"time":0.003603,"failures":0.0,"samples":1,"last_tried":3}},"last_dispatch":1798916611343176,"dispatches":3,"duration_ms":null,"elasticity":1.0,"is_rate_limited":false}],[{"workflow":"order","task":"unbook"},{"timing":{"hold":0.0024739999999999996,"budget":null,"obedience":1.0,"evidence":0.1,"samples":2,"measured_at":1798916611003104},"engines":{"main":{"time":0.0024739999999999996,"failures":0.3333333333333333,"samples":3,"last_tried":4}},"last_dispatch":1798916611330665,"dispatches":4,"duration_ms":null,"elasticity":1.0,"is_rate_limited":false}]],"retry_after":[],"waits":{"shared":[],"flows":{},"slowdown":1.0}}', 1798916611710496);
INSERT INTO public.pools VALUES ('empty', 1, '{"view":{"name":"empty","slots":0,"running":0,"ready":2,"overloaded":false,"springs":[{"workflow":"queued","task":"a","demand":0.0,"load":0.0,"elasticity":1.0,"budget_ms":null,"interval_ms":null,"min_ms":null,"max_ms":null}],"engines":[],"queue":[{"ticket":"3320d74ccaecd001","workflow":"queued","task":"a","deadline":"2099-01-01T00:00:00.000000Z","runs":1,"yielded":false},{"ticket":"3320d74ccb236801","workflow":"queued","task":"a","deadline":"2020-01-01T00:00:00.000000Z","runs":1,"yielded":true}]},"records":[[{"workflow":"queued","task":"a"},{"timing":null,"engines":{},"last_dispatch":null,"dispatches":0,"duration_ms":null,"elasticity":1.0,"is_rate_limited":false}]],"retry_after":[],"waits":{"shared":[[[4070908800000000,"3320d74ccaecd001"],0.0],[[4070908800000000,"7fffffffffffffff"],0.0],[[4070908800000000,"7fffffffffffffff"],0.0]],"flows":{},"slowdown":1.0}}', 1798916611710539);


--
-- Data for Name: replicas; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.replicas OVERRIDING SYSTEM VALUE VALUES (1, 1, 1798916612711466, false);


--
-- Data for Name: subscriptions; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.subscriptions VALUES ('all', 'http://127.0.0.1:36641/', '{ticket.completed}', NULL, 'whsec_1QjJ18nWLp77WX0xsFllQbZ0CJGh9MTOyIG5zFt7ID8=');


--
-- Data for Name: ticket_tags; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.ticket_tags VALUES ('team=é', 3684181218732937217);
INSERT INTO public.ticket_tags VALUES ('team=é', 3684181218868547585);
INSERT INTO public.ticket_tags VALUES ('team=é', 3684181218982719489);
INSERT INTO public.ticket_tags VALUES ('team=é', 3684181219216705537);
INSERT INTO public.ticket_tags VALUES ('team=é', 3684181219441858561);
INSERT INTO public.ticket_tags VALUES ('team=é', 3684181219666624513);
INSERT INTO public.ticket_tags VALUES ('team=é', 3684181219778742273);
INSERT INTO public.ticket_tags VALUES ('team=é', 3684181219891806209);
INSERT INTO public.ticket_tags VALUES ('team=é', 3684181220011069441);
INSERT INTO public.ticket_tags VALUES ('team=é', 3684181220014647297);
INSERT INTO public.ticket_tags VALUES ('team=é', 3684181220017557505);
INSERT INTO public.ticket_tags VALUES ('go', 3684181220022591489);
INSERT INTO public.ticket_tags VALUES ('team=é', 3684181220022591489);
INSERT INTO public.ticket_tags VALUES ('go', 3684181220026585089);
INSERT INTO public.ticket_tags VALUES ('team=é', 3684181220026585089);
INSERT INTO public.ticket_tags VALUES ('team=é', 3684181220030824449);
INSERT INTO public.ticket_tags VALUES ('team=é', 3684181220040601601);
INSERT INTO public.ticket_tags VALUES ('team=é', 3684181220158115841);
INSERT INTO public.ticket_tags VALUES ('team=é', 3684181220169676801);
INSERT INTO public.ticket_tags VALUES ('go', 3684181220281507841);
INSERT INTO public.ticket_tags VALUES ('team=é', 3684181220281507841);
INSERT INTO public.ticket_tags VALUES ('go', 3684181220414171137);
INSERT INTO public.ticket_tags VALUES ('team=é', 3684181220414171137);
INSERT INTO public.ticket_tags VALUES ('team=é', 3684181220418572289);
INSERT INTO public.ticket_tags VALUES ('go', 3684181220418572289);
INSERT INTO public.ticket_tags VALUES ('team=é', 3684181220438528001);
INSERT INTO public.ticket_tags VALUES ('team=é', 3684181220554217473);
INSERT INTO public.ticket_tags VALUES ('team=é', 3684181220668067841);


--
-- Data for Name: tickets; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.tickets VALUES (3684181218732937217, 1798916610722886, NULL, NULL, 1, 'order', 'completed', 'completed', '{team=é}', NULL, '{"workflow":"order","version":1,"key":"completed","fingerprint":"3c8901ef67a6b0ac30434185bee2fa99","status":"completed","labels":{"team":"é"},"created_at":1798916610709442,"deadline":4070908800000000,"finished_at":1798916610722886,"outcome":["pay"]}', '{"text": "\u00fc\u0000", "big": 12345678901234567891}');
INSERT INTO public.tickets VALUES (3684181218868547585, 1798916610779585, NULL, NULL, 1, 'order', 'failed', 'failed', '{team=é}', NULL, '{"workflow":"order","version":1,"key":"failed","fingerprint":"c5f288eacf4a347f419678b7d9dfbda8","status":"failed","labels":{"team":"é"},"created_at":1798916610775658,"deadline":4070908800000000,"finished_at":1798916610779585,"error":{"code":"engine_rejected","message":"the engine answered 400: {\"price\":1.10}","status":400,"task":"pay"}}', '{"pay": 400}');
INSERT INTO public.tickets VALUES (3684181218982719489, 1798916610892807, NULL, NULL, 1, 'order', 'cancelled', 'cancelled', '{team=é}', NULL, '{"workflow":"order","version":1,"key":"cancelled","fingerprint":"c5f288eacf4a347f419678b7d9dfbda8","status":"cancelled","labels":{"team":"é"},"created_at":1798916610831406,"deadline":4070908800000000,"finished_at":1798916610892807,"undo_ends_in":"cancelled"}', '{"pay": 400}');
INSERT INTO public.tickets VALUES (3684181219216705537, 1798916611003104, NULL, NULL, 1, 'order', 'failed', 'undone', '{team=é}', NULL, '{"workflow":"order","version":1,"key":"undone","fingerprint":"6901d6f4dc3e573055434ce2fc38ea97","status":"failed","labels":{"team":"é"},"created_at":1798916610945657,"deadline":4070908800000000,"finished_at":1798916611003104,"outcome":["pay"],"error":{"code":"undone","message":"undone by admin"},"undo_ends_in":"failed"}', '{}');
INSERT INTO public.tickets VALUES (3684181219441858561, 1798916611112731, NULL, NULL, 1, 'order', 'failed', 'compensation failed', '{team=é}', NULL, '{"workflow":"order","version":1,"key":"compensation failed","fingerprint":"c48e19b20397445e7ea03df2bc30cdc1","status":"failed","labels":{"team":"é"},"created_at":1798916611055595,"deadline":4070908800000000,"finished_at":1798916611112731,"outcome":["pay"],"error":{"code":"compensation_failed","message":"compensation failed: the engine answered 400: {\"price\":1.10}","status":400,"task":"book"},"undo_ends_in":"failed"}', '{"unbook": 400}');
INSERT INTO public.tickets VALUES (3684181219666624513, NULL, 2253315048472576, NULL, 1, 'order', 'running', 'accepted', '{team=é}', NULL, '{"workflow":"order","version":1,"key":"accepted","fingerprint":"29d91e6c754c75211432f5d89605ba4f","status":"running","labels":{"team":"é"},"created_at":1798916611165344,"deadline":4070908800000000,"forecast":{"finish_at":1798916611169593,"at_risk":false},"review_at":2253315048472576}', '{"pay": 202}');
INSERT INTO public.tickets VALUES (3684181219778742273, NULL, 2253315048472576, NULL, 1, 'order', 'running', 'call open', '{team=é}', NULL, '{"workflow":"order","version":1,"key":"call open","fingerprint":"d15d9837f25a1789ae9192a7dc0838f4","status":"running","labels":{"team":"é"},"created_at":1798916611220089,"deadline":4070908800000000,"forecast":{"finish_at":1798916611224099,"at_risk":false},"review_at":2253315048472576}', '{"pay": 0}');
INSERT INTO public.tickets VALUES (3684181219891806209, NULL, 2253315048996864, NULL, 1, 'order', 'undoing', 'undoing', '{team=é}', NULL, '{"workflow":"order","version":1,"key":"undoing","fingerprint":"636880bbf904033f9e5ac8f708299b53","status":"undoing","labels":{"team":"é"},"created_at":1798916611275296,"deadline":4070908800000000,"outcome":["pay"],"error":{"code":"undone","message":"undone by admin"},"forecast":{"finish_at":1798916611330665,"at_risk":false},"review_at":2253315048996864,"undo_ends_in":"failed"}', '{"unbook": 0}');
INSERT INTO public.tickets VALUES (3684181220011069441, NULL, 2253315048996864, NULL, 1, 'queued', 'running, at risk', 'queued', '{team=é}', NULL, '{"workflow":"queued","version":1,"key":"queued","fingerprint":"02e6c59e72190b86e2efb3b890588df7","status":"running","labels":{"team":"é"},"created_at":1798916611333530,"deadline":4070908800000000,"when_late":"keep_place","forecast":{"finish_at":4070908800000001,"at_risk":true},"review_at":2253315048996864}', '{}');
INSERT INTO public.tickets VALUES (3684181220014647297, NULL, NULL, NULL, 1, 'queued', 'running, late', 'late', '{team=é}', NULL, '{"workflow":"queued","version":1,"key":"late","fingerprint":"792dda0224cbca21fd237cb271f00ff9","status":"running","labels":{"team":"é"},"created_at":1798916611335277,"deadline":1577836800000000,"late":true}', '{}');
INSERT INTO public.tickets VALUES (3684181220017557505, NULL, 2253315048996864, NULL, 1, 'queued', 'paused, at risk', 'paused', '{team=é}', NULL, '{"workflow":"queued","version":1,"key":"paused","fingerprint":"6901d6f4dc3e573055434ce2fc38ea97","status":"paused","labels":{"team":"é"},"created_at":1798916611336698,"deadline":4070908800000000,"forecast":{"finish_at":4070908800000001,"at_risk":true},"review_at":2253315048996864}', '{}');
INSERT INTO public.tickets VALUES (3684181220022591489, NULL, NULL, NULL, 1, 'approval', 'paused', 'clock stopped', '{team=é}', '{go}', '{"workflow":"approval","version":1,"key":"clock stopped","fingerprint":"6901d6f4dc3e573055434ce2fc38ea97","status":"paused","labels":{"team":"é"},"created_at":1798916611339156,"deadline":4070908800000000,"forecast":{"finish_at":1798916611339156,"at_risk":false},"review_at":2253315048996864,"clock_stopped_at":1798916611340106}', '{}');
INSERT INTO public.tickets VALUES (3684181220026585089, NULL, 2253315048996864, NULL, 1, 'approval', 'running', 'early signal', '{team=é}', '{go}', '{"workflow":"approval","version":1,"key":"early signal","fingerprint":"6901d6f4dc3e573055434ce2fc38ea97","status":"running","labels":{"team":"é"},"created_at":1798916611341106,"deadline":4070908800000000,"forecast":{"finish_at":1798916611341106,"at_risk":false},"review_at":2253315048996864}', '{}');
INSERT INTO public.tickets VALUES (3684181220030824449, NULL, 2253315048996864, NULL, 1, 'items', 'running', 'items', '{team=é}', NULL, '{"workflow":"items","version":1,"key":"items","fingerprint":"913c8868f70984a169737b83cc05971d","status":"running","labels":{"team":"é"},"created_at":1798916611343176,"deadline":4070908800000000,"forecast":{"finish_at":1798916611343176,"at_risk":false},"review_at":2253315048996864}', '{"lines": [{"pay": 200}, {"pay": 202}, {"pay": 0}]}');
INSERT INTO public.tickets VALUES (3684181220040601601, NULL, 2253315048996864, NULL, 1, 'order', 'running', 'large', '{team=é}', NULL, '{"workflow":"order","version":1,"key":"large","fingerprint":"2f7822178b21188e85f3fe472a052de7","status":"running","labels":{"team":"é"},"created_at":1798916611347950,"deadline":4070908800000000,"forecast":{"finish_at":1798916611351960,"at_risk":false},"review_at":2253315048996864}', '{"pay": 0, "text": "long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long "}');
INSERT INTO public.tickets VALUES (3684181220158115841, NULL, 2253315048996864, NULL, 1, 'parent', 'running', 'child running', '{team=é}', NULL, '{"workflow":"parent","version":1,"key":"child running","fingerprint":"d15d9837f25a1789ae9192a7dc0838f4","status":"running","labels":{"team":"é"},"created_at":1798916611405330,"deadline":4070908800000000,"forecast":{"finish_at":1798916611405330,"at_risk":false},"review_at":2253315048996864}', '{"pay": 0}');
INSERT INTO public.tickets VALUES (3684181220158117889, NULL, 2253315048996864, 3684181220158115841, 1, 'order', 'running', NULL, NULL, NULL, '{"workflow":"order","version":1,"status":"running","created_at":1798916611407734,"deadline":4070908800000000,"forecast":{"finish_at":1798916611411744,"at_risk":false},"review_at":2253315048996864,"parent":{"ticket":"3320d74cd3b09001","root":"3320d74cd3b09001","depth":1,"heard":1,"paused_it":false},"trace":"00-3320d74cd3b090015fa21b25b660c20b-f45ba5ccc96c0d4f-01"}', '{"pay":0}');
INSERT INTO public.tickets VALUES (3684181220169678849, 1798916611415844, NULL, 3684181220169676801, 1, 'order', 'failed', NULL, NULL, NULL, '{"workflow":"order","version":1,"status":"failed","created_at":1798916611412939,"deadline":4070908800000000,"finished_at":1798916611415844,"error":{"code":"engine_rejected","message":"the engine answered 400: {\"price\":1.10}","status":400,"task":"pay"},"parent":{"ticket":"3320d74cd460f801","root":"3320d74cd460f801","depth":1,"heard":1,"paused_it":false},"trace":"00-3320d74cd460f80113c773c5b5ad43e8-a880fe6cc8b88f2c-01"}', '{"pay":400}');
INSERT INTO public.tickets VALUES (3684181220169676801, 1798916611416762, NULL, NULL, 1, 'parent', 'failed', 'child failed', '{team=é}', NULL, '{"workflow":"parent","version":1,"key":"child failed","fingerprint":"c5f288eacf4a347f419678b7d9dfbda8","status":"failed","labels":{"team":"é"},"created_at":1798916611410975,"deadline":4070908800000000,"finished_at":1798916611416762,"error":{"code":"child_failed","message":"the child 3320d74cd4610001 is failed: the engine answered 400: {\"price\":1.10}","task":"sub"}}', '{"pay": 400}');
INSERT INTO public.tickets VALUES (3684181220281507841, NULL, 2253315048996864, NULL, 1, 'branch', 'running', 'branches', '{team=é}', '{go}', '{"workflow":"branch","version":1,"key":"branches","fingerprint":"c5f288eacf4a347f419678b7d9dfbda8","status":"running","labels":{"team":"é"},"created_at":1798916611465580,"deadline":4070908800000000,"forecast":{"finish_at":1798916611465580,"at_risk":false},"review_at":2253315048996864}', '{"pay": 400}');
INSERT INTO public.tickets VALUES (3684181220414171137, NULL, 2253315048996864, NULL, 1, 'dubious', 'running', 'dubious', '{team=é}', '{go}', '{"workflow":"dubious","version":1,"key":"dubious","fingerprint":"6901d6f4dc3e573055434ce2fc38ea97","status":"running","labels":{"team":"é"},"created_at":1798916611530357,"deadline":4070908800000000,"forecast":{"finish_at":1798918411530357,"at_risk":false},"review_at":2253315048996864}', '{}');
INSERT INTO public.tickets VALUES (3684181220418572289, NULL, 2253315048996864, NULL, 2, 'moving', 'running', 'migrated', '{team=é}', '{go}', '{"workflow":"moving","version":2,"key":"migrated","fingerprint":"1ba4ae63955273c16b14fb3c5a8e3ac0","status":"running","labels":{"team":"é"},"created_at":1798916611532506,"deadline":4070908800000000,"forecast":{"finish_at":1798916611540304,"at_risk":false},"review_at":2253315048996864,"former_versions":[7]}', '{}');
INSERT INTO public.tickets VALUES (3684181220438528001, NULL, 2253315048996864, NULL, 1, 'order', 'running', 'patched', '{team=é}', NULL, '{"workflow":"order","version":1,"key":"patched","fingerprint":"d15d9837f25a1789ae9192a7dc0838f4","status":"running","labels":{"team":"é"},"created_at":1798916611542250,"deadline":4070908800000000,"forecast":{"finish_at":1798916611546260,"at_risk":false},"review_at":2253315048996864,"edition":1}', '{"pay":0,"more":1}');
INSERT INTO public.tickets VALUES (3684181220554217473, NULL, 1798916615952068, NULL, 1, 'order', 'running', 'backing off', '{team=é}', NULL, '{"workflow":"order","version":1,"key":"backing off","fingerprint":"2d222a7297bab34baf613c1eda31d90d","status":"running","labels":{"team":"é"},"created_at":1798916611598739,"deadline":4070908800000000,"forecast":{"finish_at":1798916611602749,"at_risk":false},"review_at":2253315048996864}', '{"pay": 500}');
INSERT INTO public.tickets VALUES (3684181220668067841, NULL, 1798916616654330, NULL, 1, 'nap', 'running', 'asleep', '{team=é}', NULL, '{"workflow":"nap","version":1,"key":"asleep","fingerprint":"6901d6f4dc3e573055434ce2fc38ea97","status":"running","labels":{"team":"é"},"created_at":1798916611654330,"deadline":4070908800000000,"forecast":{"finish_at":1798916616654330,"at_risk":false},"review_at":2253315048996864}', '{}');


--
-- Data for Name: versions; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.versions OVERRIDING SYSTEM VALUE VALUES (1, 'order', 1, '{"name":"order","tasks":[{"id":"book","undo":{"task":"unbook"}},{"id":"pay","after":["book"],"timeout":"876000h","retry":{"attempts":2,"backoff":"5s"}}]}', '{}', 1798916610676104, 'admin');
INSERT INTO public.versions OVERRIDING SYSTEM VALUE VALUES (2, 'queued', 1, '{"name":"queued","tasks":[{"id":"a","pool":"empty"}]}', '{}', 1798916610682257, 'admin');
INSERT INTO public.versions OVERRIDING SYSTEM VALUE VALUES (3, 'approval', 1, '{"name":"approval","tasks":[{"id":"go","signal":{"name":"go"}},{"id":"then","after":["go"],"signal":{"name":"then"}}]}', '{}', 1798916610687192, 'admin');
INSERT INTO public.versions OVERRIDING SYSTEM VALUE VALUES (4, 'nap', 1, '{"name":"nap","tasks":[{"id":"nap","sleep":"5s"},{"id":"pay","after":["nap"]}]}', '{}', 1798916610690769, 'admin');
INSERT INTO public.versions OVERRIDING SYSTEM VALUE VALUES (5, 'items', 1, '{"name":"items","tasks":[{"id":"pay","for_each":"data.lines","input":{"data":"item"},"timeout":"876000h"}]}', '{}', 1798916610693991, 'admin');
INSERT INTO public.versions OVERRIDING SYSTEM VALUE VALUES (6, 'parent', 1, '{"name":"parent","tasks":[{"id":"sub","input":{"pay":"data.pay"},"call":{"workflow":"order"}}]}', '{order}', 1798916610696432, 'admin');
INSERT INTO public.versions OVERRIDING SYSTEM VALUE VALUES (7, 'moving', 1, '{"name":"moving","tasks":[{"id":"book","undo":{"task":"unbook"}},{"id":"go","after":["book"],"signal":{"name":"go"}}]}', '{}', 1798916610698664, 'admin');
INSERT INTO public.versions OVERRIDING SYSTEM VALUE VALUES (8, 'moving', 2, '{"name":"moving","tasks":[{"id":"other"},{"id":"go","signal":{"name":"go"}}]}', '{}', 1798916610701446, 'admin');
INSERT INTO public.versions OVERRIDING SYSTEM VALUE VALUES (9, 'branch', 1, '{"name":"branch","events":[{"id":"yes"},{"id":"no"},{"id":"oops"}],"tasks":[{"id":"ask","emits":[{"event":"yes","when":"true"},{"event":"no","otherwise":true}]},{"id":"skipped","awaits":["no"]},{"id":"bypassed","awaits":["yes"],"bypass_if":"true"},{"id":"pay","emits":[{"event":"oops","on_error":true}]},{"id":"go","signal":{"name":"go"}},{"id":"join","after":["bypassed","go"],"awaits":["oops"],"join":"all"}]}', '{}', 1798916610703841, 'admin');
INSERT INTO public.versions OVERRIDING SYSTEM VALUE VALUES (10, 'dubious', 1, '{"name":"dubious","tasks":[{"id":"go","signal":{"name":"go"}},{"id":"a","after":["go"],"duration":"30m","timeout":"5m"},{"id":"b","after":["a"],"bypass_if":"true || duration(''5months'') > duration(''1h'')"}]}', '{}', 1798916610706751, 'admin');


--
-- Data for Name: work; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.work VALUES (3684181219666624513, 3, 'default', 'main', '{"pool":"default","version":1,"step":[1,false],"state":{"open":{"serial":3,"engine":"main","started_at":1798916611168025}}}');
INSERT INTO public.work VALUES (3684181219778742273, 3, 'default', 'main', '{"pool":"default","version":1,"step":[1,false],"state":{"open":{"serial":3,"engine":"main","started_at":1798916611222104,"sender":1}}}');
INSERT INTO public.work VALUES (3684181219891806209, 5, 'default', 'main', '{"pool":"default","version":1,"step":[0,true],"state":{"open":{"serial":5,"engine":"main","started_at":1798916611330665,"sender":1}}}');
INSERT INTO public.work VALUES (3684181220011069441, -1, 'empty', NULL, '{"pool":"empty","version":2,"step":[0,false],"state":{"queued":{"due":4070908800000000,"deadline":4070908800000000,"when_late":"keep_place","runs":1}}}');
INSERT INTO public.work VALUES (3684181220014647297, -1, 'empty', NULL, '{"pool":"empty","version":2,"step":[0,false],"state":{"queued":{"due":1577836800000000,"deadline":1577836800000000,"when_late":"yield","runs":1}}}');
INSERT INTO public.work VALUES (3684181220030824449, 4, 'default', 'main', '{"pool":"default","version":5,"step":[0,false],"state":{"open":{"serial":4,"engine":"main","started_at":1798916611343176,"sender":1}}}');
INSERT INTO public.work VALUES (3684181220030824449, 3, 'default', 'main', '{"pool":"default","version":5,"step":[0,false],"state":{"open":{"serial":3,"engine":"main","started_at":1798916611343176}}}');
INSERT INTO public.work VALUES (3684181220040601601, 3, 'default', 'main', '{"pool":"default","version":1,"step":[1,false],"state":{"open":{"serial":3,"engine":"main","started_at":1798916611351012,"sender":1}}}');
INSERT INTO public.work VALUES (3684181220158117889, 3, 'default', 'main', '{"pool":"default","version":1,"step":[1,false],"state":{"open":{"serial":3,"engine":"main","started_at":1798916611409969,"sender":1}}}');
INSERT INTO public.work VALUES (3684181220438528001, 3, 'default', 'main', '{"pool":"default","version":1,"step":[1,false],"state":{"open":{"serial":3,"engine":"main","started_at":1798916611543978,"sender":1}}}');


--
-- Data for Name: workflows; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.workflows VALUES ('order', 1, 1);
INSERT INTO public.workflows VALUES ('queued', 1, 1);
INSERT INTO public.workflows VALUES ('approval', 1, 1);
INSERT INTO public.workflows VALUES ('nap', 1, 1);
INSERT INTO public.workflows VALUES ('items', 1, 1);
INSERT INTO public.workflows VALUES ('parent', 1, 1);
INSERT INTO public.workflows VALUES ('moving', 2, 2);
INSERT INTO public.workflows VALUES ('branch', 1, 1);
INSERT INTO public.workflows VALUES ('dubious', 1, 1);


--
-- Name: deliveries_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.deliveries_id_seq', 4, true);


--
-- Name: inbox_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.inbox_id_seq', 1, false);


--
-- Name: messages_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.messages_id_seq', 3, true);


--
-- Name: replicas_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.replicas_id_seq', 1, true);


--
-- Name: versions_id_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.versions_id_seq', 10, true);


--
-- Name: _sqlx_migrations _sqlx_migrations_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public._sqlx_migrations
    ADD CONSTRAINT _sqlx_migrations_pkey PRIMARY KEY (version);


--
-- Name: api_keys api_keys_hash_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.api_keys
    ADD CONSTRAINT api_keys_hash_key UNIQUE (hash);


--
-- Name: api_keys api_keys_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.api_keys
    ADD CONSTRAINT api_keys_pkey PRIMARY KEY (id);


--
-- Name: deliveries deliveries_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.deliveries
    ADD CONSTRAINT deliveries_pkey PRIMARY KEY (id);


--
-- Name: engines engines_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.engines
    ADD CONSTRAINT engines_pkey PRIMARY KEY (name);


--
-- Name: heartbeats heartbeats_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.heartbeats
    ADD CONSTRAINT heartbeats_pkey PRIMARY KEY (engine);


--
-- Name: inbox inbox_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.inbox
    ADD CONSTRAINT inbox_pkey PRIMARY KEY (pool, id);


--
-- Name: installation installation_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.installation
    ADD CONSTRAINT installation_pkey PRIMARY KEY (single);


--
-- Name: journal journal_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.journal
    ADD CONSTRAINT journal_pkey PRIMARY KEY (ticket, revision);


--
-- Name: messages messages_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.messages
    ADD CONSTRAINT messages_pkey PRIMARY KEY (id);


--
-- Name: pools pools_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.pools
    ADD CONSTRAINT pools_pkey PRIMARY KEY (name);


--
-- Name: replicas replicas_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.replicas
    ADD CONSTRAINT replicas_pkey PRIMARY KEY (id);


--
-- Name: subscriptions subscriptions_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.subscriptions
    ADD CONSTRAINT subscriptions_pkey PRIMARY KEY (name);


--
-- Name: ticket_tags ticket_tags_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.ticket_tags
    ADD CONSTRAINT ticket_tags_pkey PRIMARY KEY (tag, id);


--
-- Name: tickets tickets_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.tickets
    ADD CONSTRAINT tickets_pkey PRIMARY KEY (id);


--
-- Name: versions versions_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.versions
    ADD CONSTRAINT versions_pkey PRIMARY KEY (id);


--
-- Name: versions versions_workflow_number_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.versions
    ADD CONSTRAINT versions_workflow_number_key UNIQUE (workflow, number);


--
-- Name: work work_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.work
    ADD CONSTRAINT work_pkey PRIMARY KEY (ticket, place);


--
-- Name: workflows workflows_pkey; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.workflows
    ADD CONSTRAINT workflows_pkey PRIMARY KEY (name);


--
-- Name: deliveries_due; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX deliveries_due ON public.deliveries USING btree (subscription, due_at);


--
-- Name: tickets_by_key; Type: INDEX; Schema: public; Owner: -
--

CREATE UNIQUE INDEX tickets_by_key ON public.tickets USING btree (key, workflow) WHERE (key IS NOT NULL);


--
-- Name: tickets_by_standing; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX tickets_by_standing ON public.tickets USING btree (standing, id);


--
-- Name: tickets_by_timer; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX tickets_by_timer ON public.tickets USING btree (wake_at) WHERE (wake_at IS NOT NULL);


--
-- Name: tickets_by_workflow; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX tickets_by_workflow ON public.tickets USING btree (workflow, version, standing, id);


--
-- Name: tickets retag; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER retag AFTER UPDATE ON public.tickets FOR EACH ROW WHEN (((old.labels IS DISTINCT FROM new.labels) OR (old.awaiting IS DISTINCT FROM new.awaiting))) EXECUTE FUNCTION public.index_tags();


--
-- Name: engines revise; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER revise BEFORE INSERT OR DELETE OR UPDATE ON public.engines FOR EACH STATEMENT EXECUTE FUNCTION public.revise_catalog();


--
-- Name: subscriptions revise; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER revise BEFORE INSERT OR DELETE OR UPDATE ON public.subscriptions FOR EACH STATEMENT EXECUTE FUNCTION public.revise_catalog();


--
-- Name: workflows revise; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER revise BEFORE INSERT OR DELETE OR UPDATE ON public.workflows FOR EACH STATEMENT EXECUTE FUNCTION public.revise_catalog();


--
-- Name: tickets tag; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER tag AFTER INSERT ON public.tickets FOR EACH ROW WHEN (((new.labels IS NOT NULL) OR (new.awaiting IS NOT NULL))) EXECUTE FUNCTION public.index_tags();


--
-- Name: tickets untag; Type: TRIGGER; Schema: public; Owner: -
--

CREATE TRIGGER untag AFTER DELETE ON public.tickets FOR EACH ROW WHEN (((old.labels IS NOT NULL) OR (old.awaiting IS NOT NULL))) EXECUTE FUNCTION public.index_tags();


--
-- Name: heartbeats heartbeats_engine_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.heartbeats
    ADD CONSTRAINT heartbeats_engine_fkey FOREIGN KEY (engine) REFERENCES public.engines(name) ON DELETE CASCADE;


--
-- Name: pools pools_owner_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.pools
    ADD CONSTRAINT pools_owner_fkey FOREIGN KEY (owner) REFERENCES public.replicas(id) ON DELETE SET NULL;


--
-- Name: versions versions_workflow_fkey; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.versions
    ADD CONSTRAINT versions_workflow_fkey FOREIGN KEY (workflow) REFERENCES public.workflows(name);


--
-- PostgreSQL database dump complete
--



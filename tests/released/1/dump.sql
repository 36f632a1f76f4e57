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

INSERT INTO public._sqlx_migrations VALUES (1, 'schema', '2027-01-02 18:22:26.306148+00', true, '\xd2f21b671632735002deec6061b5deaab46cfdb79b45cefd53e20971ac63a7d902d7df8a7fbdd31a93223d16916892f3', 174480640);
INSERT INTO public._sqlx_migrations VALUES (2, 'commit round', '2027-01-02 18:22:26.484495+00', true, '\xd988e52e2dc4cafb3cafa36359bb618b79d915cb1374d1b46e7572868b7be3d747ddc8999260e1829606d4f6d6465a42', 4126955);


--
-- Data for Name: api_keys; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.api_keys VALUES ('a219a0ba-e341-4005-a29e-2c3296929868', 'reader', 'viewer', '\xe98323cfbc180b0aad92dab7f2d31afedb77739133e99f8f10a5f40df9b76c61', 1798914148358375);


--
-- Data for Name: deliveries; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.deliveries OVERRIDING SYSTEM VALUE VALUES (1, 1798914153360678, 1798914147095947, 2, '566d84f9-7091-4011-9fb9-d77f26b7392e', 'all', '{"type":"ticket.completed","timestamp":"2027-01-02T18:22:27.093648Z","data":{"ticket":{"id":"3320d2b5ba70c801","key":"completed","workflow":"order","version":1,"status":"completed","data":{"text": "\u00fc\u0000", "big": 12345678901234567891},"labels":{"team":"é"},"created_at":"2027-01-02T18:22:27.044889Z","deadline":"2099-01-01T00:00:00.000000Z","finished_at":"2027-01-02T18:22:27.093648Z","late":false,"outcome":["pay"],"error":null,"forecast":{"finish_at":"2027-01-02T18:22:27.093648Z","at_risk":false},"parent":null}}}');
INSERT INTO public.deliveries OVERRIDING SYSTEM VALUE VALUES (2, 1798914153598907, 1798914147361354, 2, '7a5b3127-6699-45fd-bb2f-a3aad1f32505', 'all', '{"type":"ticket.completed","timestamp":"2027-01-02T18:22:27.360264Z","data":{"ticket":{"id":"3320d2b5df5d6801","key":"undone","workflow":"order","version":1,"status":"completed","data":{},"labels":{"team":"é"},"created_at":"2027-01-02T18:22:27.347373Z","deadline":"2099-01-01T00:00:00.000000Z","finished_at":"2027-01-02T18:22:27.360264Z","late":false,"outcome":["pay"],"error":null,"forecast":{"finish_at":"2027-01-02T18:22:27.360264Z","at_risk":false},"parent":null}}}');
INSERT INTO public.deliveries OVERRIDING SYSTEM VALUE VALUES (3, 1798914153620203, 1798914147466047, 2, '0430d7e6-89f9-4f52-aac0-9666508e0062', 'all', '{"type":"ticket.completed","timestamp":"2027-01-02T18:22:27.464604Z","data":{"ticket":{"id":"3320d2b5eb247801","key":"compensation failed","workflow":"order","version":1,"status":"completed","data":{"unbook": 400},"labels":{"team":"é"},"created_at":"2027-01-02T18:22:27.443855Z","deadline":"2099-01-01T00:00:00.000000Z","finished_at":"2027-01-02T18:22:27.464604Z","late":false,"outcome":["pay"],"error":null,"forecast":{"finish_at":"2027-01-02T18:22:27.464604Z","at_risk":false},"parent":null}}}');
INSERT INTO public.deliveries OVERRIDING SYSTEM VALUE VALUES (4, 1798914153532774, 1798914147693173, 2, '24580db9-54d3-4cb0-89ef-dcf51b2f25d6', 'all', '{"type":"ticket.completed","timestamp":"2027-01-02T18:22:27.691902Z","data":{"ticket":{"id":"3320d2b606d72001","key":"undoing","workflow":"order","version":1,"status":"completed","data":{"unbook": 0},"labels":{"team":"é"},"created_at":"2027-01-02T18:22:27.670756Z","deadline":"2099-01-01T00:00:00.000000Z","finished_at":"2027-01-02T18:22:27.691902Z","late":false,"outcome":["pay"],"error":null,"forecast":{"finish_at":"2027-01-02T18:22:27.691902Z","at_risk":false},"parent":null}}}');


--
-- Data for Name: engines; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.engines VALUES ('main', 'http://127.0.0.1:36533/', 'default', 50, 'whsec_Qy0aJ2ASwQN3+Q7nnzgOdHR/S9sRWt1YNSq1G+gWpqY=', NULL, NULL, false);


--
-- Data for Name: heartbeats; Type: TABLE DATA; Schema: public; Owner: -
--



--
-- Data for Name: inbox; Type: TABLE DATA; Schema: public; Owner: -
--



--
-- Data for Name: installation; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.installation VALUES (true, 25, '\xe4619a47706c4260a8abd8804633052956b89c4aa4754afe82e63ecf6b2d1649');


--
-- Data for Name: journal; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.journal VALUES (3684176173147932673, 1, '[{"serial":2},{"task":[0,{"phase":"active","ready_at":1798914147044889,"due":4070908800000000,"deadline":4070908800000000,"started_at":1798914147044889,"rank":2,"released":1,"left":1}]},{"run":[[[0,false],0],{"state":{"open":{"pool":"default","started_at":1798914147044889,"custody":{"sender":1}}},"attempts":1,"serial":1,"key":"1.0.0.0","engine":"main"}]}]', '[{"at":"2027-01-02T18:22:27.044889Z","type":"created","by":"admin"},{"at":"2027-01-02T18:22:27.044889Z","type":"dispatched","by":"hooke","task":"book","attempt":1,"engine":"main","reason":"only_free"}]');
INSERT INTO public.journal VALUES (3684176173147932673, 2, '[{"serial":4},{"task":[0,{"phase":"succeeded","passed":{"onward":[]},"ready_at":1798914147044889,"deadline":4070908800000000,"started_at":1798914147044889,"finished_at":1798914147080807,"rank":2,"released":1}]},{"task":[1,{"phase":"active","ready_at":1798914147080807,"due":4070908800000000,"deadline":4070908800000000,"started_at":1798914147080807,"rank":4,"released":1,"left":1}]},{"run":[[[0,false],0],{"state":"succeeded","attempts":1,"serial":1,"key":"1.0.0.0","engine":"main"}]},{"run":[[[1,false],0],{"state":{"open":{"pool":"default","started_at":1798914147080807,"custody":{"sender":1}}},"attempts":1,"serial":3,"key":"1.1.0.0","engine":"main"}]},{"payload":[{"of":[0,"output"]},{"price":1.10}]}]', '[{"at":"2027-01-02T18:22:27.080807Z","type":"succeeded","by":"main","task":"book","attempt":1},{"at":"2027-01-02T18:22:27.080807Z","type":"dispatched","by":"hooke","task":"pay","attempt":1,"engine":"main","reason":"only_free"}]');
INSERT INTO public.journal VALUES (3684176173147932673, 3, '[{"task":[1,{"phase":"succeeded","passed":{"onward":[]},"ready_at":1798914147080807,"deadline":4070908800000000,"started_at":1798914147080807,"finished_at":1798914147093648,"rank":4,"released":1}]},{"run":[[[1,false],0],{"state":"succeeded","attempts":1,"serial":3,"key":"1.1.0.0","engine":"main"}]},{"payload":[{"of":[1,"output"]},{"price":1.10}]}]', '[{"at":"2027-01-02T18:22:27.093648Z","type":"succeeded","by":"main","task":"pay","attempt":1},{"at":"2027-01-02T18:22:27.093648Z","type":"completed","by":"hooke"}]');
INSERT INTO public.journal VALUES (3684176173338984449, 1, '[{"serial":2},{"task":[0,{"phase":"active","ready_at":1798914147138176,"due":4070908799987159,"deadline":4070908799987159,"started_at":1798914147138176,"rank":2,"released":1,"left":1}]},{"run":[[[0,false],0],{"state":{"open":{"pool":"default","started_at":1798914147138176,"custody":{"sender":1}}},"attempts":1,"serial":1,"key":"1.0.0.0","engine":"main"}]}]', '[{"at":"2027-01-02T18:22:27.138176Z","type":"created","by":"admin"},{"at":"2027-01-02T18:22:27.138176Z","type":"dispatched","by":"hooke","task":"book","attempt":1,"engine":"main","reason":"only_free"}]');
INSERT INTO public.journal VALUES (3684176173338984449, 2, '[{"serial":4},{"task":[0,{"phase":"succeeded","passed":{"onward":[]},"ready_at":1798914147138176,"deadline":4070908799987159,"started_at":1798914147138176,"finished_at":1798914147156112,"rank":2,"released":1}]},{"task":[1,{"phase":"active","ready_at":1798914147156112,"due":4070908800000000,"deadline":4070908800000000,"started_at":1798914147156112,"rank":4,"released":1,"left":1}]},{"run":[[[0,false],0],{"state":"succeeded","attempts":1,"serial":1,"key":"1.0.0.0","engine":"main"}]},{"run":[[[1,false],0],{"state":{"open":{"pool":"default","started_at":1798914147156112,"custody":{"sender":1}}},"attempts":1,"serial":3,"key":"1.1.0.0","engine":"main"}]},{"payload":[{"of":[0,"output"]},{"price":1.10}]}]', '[{"at":"2027-01-02T18:22:27.156112Z","type":"succeeded","by":"main","task":"book","attempt":1},{"at":"2027-01-02T18:22:27.156112Z","type":"dispatched","by":"hooke","task":"pay","attempt":1,"engine":"main","reason":"only_free"}]');
INSERT INTO public.journal VALUES (3684176173338984449, 3, '[{"task":[1,{"phase":"failed","ready_at":1798914147156112,"deadline":4070908800000000,"started_at":1798914147156112,"finished_at":1798914147165586,"rank":4,"released":1,"left":1,"error":{"code":"engine_rejected","message":"the engine answered 400: {\"price\":1.10}","status":400}}]},{"run":[[[1,false],0],{"state":"failed","attempts":1,"serial":3,"key":"1.1.0.0","engine":"main","error":{"code":"engine_rejected","message":"the engine answered 400: {\"price\":1.10}","status":400}}]}]', '[{"at":"2027-01-02T18:22:27.165586Z","type":"attempt_failed","by":"main","task":"pay","attempt":1,"error":{"code":"engine_rejected","message":"the engine answered 400: {\"price\":1.10}","status":400}},{"at":"2027-01-02T18:22:27.165586Z","type":"task_failed","by":"hooke","task":"pay","error":{"code":"engine_rejected","message":"the engine answered 400: {\"price\":1.10}","status":400}},{"at":"2027-01-02T18:22:27.165586Z","type":"failed","by":"hooke","error":{"code":"engine_rejected","message":"the engine answered 400: {\"price\":1.10}","status":400,"task":"pay"}}]');
INSERT INTO public.journal VALUES (3684176173487280129, 1, '[{"serial":2},{"task":[0,{"phase":"active","ready_at":1798914147210586,"due":4070908799987159,"deadline":4070908799987159,"started_at":1798914147210586,"rank":2,"released":1,"left":1}]},{"run":[[[0,false],0],{"state":{"open":{"pool":"default","started_at":1798914147210586,"custody":{"sender":1}}},"attempts":1,"serial":1,"key":"1.0.0.0","engine":"main"}]}]', '[{"at":"2027-01-02T18:22:27.210586Z","type":"created","by":"admin"},{"at":"2027-01-02T18:22:27.210586Z","type":"dispatched","by":"hooke","task":"book","attempt":1,"engine":"main","reason":"only_free"}]');
INSERT INTO public.journal VALUES (3684176173487280129, 2, '[{"serial":4},{"task":[0,{"phase":"succeeded","passed":{"onward":[]},"ready_at":1798914147210586,"deadline":4070908799987159,"started_at":1798914147210586,"finished_at":1798914147217095,"rank":2,"released":1}]},{"task":[1,{"phase":"active","ready_at":1798914147217095,"due":4070908800000000,"deadline":4070908800000000,"started_at":1798914147217095,"rank":4,"released":1,"left":1}]},{"run":[[[0,false],0],{"state":"succeeded","attempts":1,"serial":1,"key":"1.0.0.0","engine":"main"}]},{"run":[[[1,false],0],{"state":{"open":{"pool":"default","started_at":1798914147217095,"custody":{"sender":1}}},"attempts":1,"serial":3,"key":"1.1.0.0","engine":"main"}]},{"payload":[{"of":[0,"output"]},{"price":1.10}]}]', '[{"at":"2027-01-02T18:22:27.217095Z","type":"succeeded","by":"main","task":"book","attempt":1},{"at":"2027-01-02T18:22:27.217095Z","type":"dispatched","by":"hooke","task":"pay","attempt":1,"engine":"main","reason":"only_free"}]');
INSERT INTO public.journal VALUES (3684176173487280129, 3, '[{"task":[1,{"phase":"failed","ready_at":1798914147217095,"deadline":4070908800000000,"started_at":1798914147217095,"finished_at":1798914147224624,"rank":4,"released":1,"left":1,"error":{"code":"engine_rejected","message":"the engine answered 400: {\"price\":1.10}","status":400}}]},{"run":[[[1,false],0],{"state":"failed","attempts":1,"serial":3,"key":"1.1.0.0","engine":"main","error":{"code":"engine_rejected","message":"the engine answered 400: {\"price\":1.10}","status":400}}]}]', '[{"at":"2027-01-02T18:22:27.224624Z","type":"attempt_failed","by":"main","task":"pay","attempt":1,"error":{"code":"engine_rejected","message":"the engine answered 400: {\"price\":1.10}","status":400}},{"at":"2027-01-02T18:22:27.224624Z","type":"task_failed","by":"hooke","task":"pay","error":{"code":"engine_rejected","message":"the engine answered 400: {\"price\":1.10}","status":400}},{"at":"2027-01-02T18:22:27.224624Z","type":"failed","by":"hooke","error":{"code":"engine_rejected","message":"the engine answered 400: {\"price\":1.10}","status":400,"task":"pay"}}]');
INSERT INTO public.journal VALUES (3684176174634579969, 1, '[{"task":[0,{"phase":"active","ready_at":1798914147770791,"due":4070908800000000,"deadline":4070908800000000,"left":1}]}]', '[{"at":"2027-01-02T18:22:27.770791Z","type":"created","by":"admin"},{"at":"2027-01-02T18:22:27.770791Z","type":"at_risk","by":"hooke"}]');
INSERT INTO public.journal VALUES (3684176174634579969, 2, '[]', '[{"at":"2027-01-02T18:22:27.778517Z","type":"paused","by":"admin"}]');
INSERT INTO public.journal VALUES (3684176174684602369, 2, '[]', '[{"at":"2027-01-02T18:22:27.808453Z","type":"paused","by":"admin","detail":"with its clock stopped"}]');
INSERT INTO public.journal VALUES (3684176173487280129, 4, '[{"serial":5},{"task":[0,{"phase":"undoing","passed":{"onward":[]},"ready_at":1798914147210586,"deadline":4070908799987159,"started_at":1798914147210586,"finished_at":1798914147217095,"rank":2,"released":1,"left":1}]},{"run":[[[0,true],0],{"state":{"open":{"pool":"default","started_at":1798914147278072,"custody":{"sender":1}}},"attempts":1,"serial":5,"key":"1.0u.0.0","engine":"main"}]}]', '[{"at":"2027-01-02T18:22:27.278072Z","type":"cancel_requested","by":"admin"},{"at":"2027-01-02T18:22:27.278072Z","type":"dispatched","by":"hooke","task":"book","undo":true,"attempt":1,"engine":"main","reason":"only_free"}]');
INSERT INTO public.journal VALUES (3684176173487280129, 5, '[{"task":[0,{"phase":"undone","passed":{"onward":[]},"ready_at":1798914147210586,"deadline":4070908799987159,"started_at":1798914147210586,"finished_at":1798914147217095,"rank":2,"released":1}]},{"run":[[[0,true],0],{"state":"succeeded","attempts":1,"serial":5,"key":"1.0u.0.0","engine":"main"}]}]', '[{"at":"2027-01-02T18:22:27.290487Z","type":"succeeded","by":"main","task":"book","undo":true,"attempt":1},{"at":"2027-01-02T18:22:27.290487Z","type":"task_undone","by":"hooke","task":"book"},{"at":"2027-01-02T18:22:27.290487Z","type":"cancelled","by":"hooke"}]');
INSERT INTO public.journal VALUES (3684176173767419905, 1, '[{"serial":2},{"task":[0,{"phase":"active","ready_at":1798914147347373,"due":4070908799987159,"deadline":4070908799987159,"started_at":1798914147347373,"rank":2,"released":1,"left":1}]},{"run":[[[0,false],0],{"state":{"open":{"pool":"default","started_at":1798914147347373,"custody":{"sender":1}}},"attempts":1,"serial":1,"key":"1.0.0.0","engine":"main"}]}]', '[{"at":"2027-01-02T18:22:27.347373Z","type":"created","by":"admin"},{"at":"2027-01-02T18:22:27.347373Z","type":"dispatched","by":"hooke","task":"book","attempt":1,"engine":"main","reason":"only_free"}]');
INSERT INTO public.journal VALUES (3684176173767419905, 2, '[{"serial":4},{"task":[0,{"phase":"succeeded","passed":{"onward":[]},"ready_at":1798914147347373,"deadline":4070908799987159,"started_at":1798914147347373,"finished_at":1798914147354922,"rank":2,"released":1}]},{"task":[1,{"phase":"active","ready_at":1798914147354922,"due":4070908800000000,"deadline":4070908800000000,"started_at":1798914147354922,"rank":4,"released":1,"left":1}]},{"run":[[[0,false],0],{"state":"succeeded","attempts":1,"serial":1,"key":"1.0.0.0","engine":"main"}]},{"run":[[[1,false],0],{"state":{"open":{"pool":"default","started_at":1798914147354922,"custody":{"sender":1}}},"attempts":1,"serial":3,"key":"1.1.0.0","engine":"main"}]},{"payload":[{"of":[0,"output"]},{"price":1.10}]}]', '[{"at":"2027-01-02T18:22:27.354922Z","type":"succeeded","by":"main","task":"book","attempt":1},{"at":"2027-01-02T18:22:27.354922Z","type":"dispatched","by":"hooke","task":"pay","attempt":1,"engine":"main","reason":"only_free"}]');
INSERT INTO public.journal VALUES (3684176173767419905, 3, '[{"task":[1,{"phase":"succeeded","passed":{"onward":[]},"ready_at":1798914147354922,"deadline":4070908800000000,"started_at":1798914147354922,"finished_at":1798914147360264,"rank":4,"released":1}]},{"run":[[[1,false],0],{"state":"succeeded","attempts":1,"serial":3,"key":"1.1.0.0","engine":"main"}]},{"payload":[{"of":[1,"output"]},{"price":1.10}]}]', '[{"at":"2027-01-02T18:22:27.360264Z","type":"succeeded","by":"main","task":"pay","attempt":1},{"at":"2027-01-02T18:22:27.360264Z","type":"completed","by":"hooke"}]');
INSERT INTO public.journal VALUES (3684176173767419905, 4, '[{"serial":5},{"task":[0,{"phase":"undoing","passed":{"onward":[]},"ready_at":1798914147347373,"deadline":4070908799987159,"started_at":1798914147347373,"finished_at":1798914147354922,"rank":2,"released":1,"left":1}]},{"run":[[[0,true],0],{"state":{"open":{"pool":"default","started_at":1798914147420189,"custody":{"sender":1}}},"attempts":1,"serial":5,"key":"1.0u.0.0","engine":"main"}]}]', '[{"at":"2027-01-02T18:22:27.420189Z","type":"undo_started","by":"admin"},{"at":"2027-01-02T18:22:27.420189Z","type":"dispatched","by":"hooke","task":"book","undo":true,"attempt":1,"engine":"main","reason":"only_free"}]');
INSERT INTO public.journal VALUES (3684176173767419905, 5, '[{"task":[0,{"phase":"undone","passed":{"onward":[]},"ready_at":1798914147347373,"deadline":4070908799987159,"started_at":1798914147347373,"finished_at":1798914147354922,"rank":2,"released":1}]},{"run":[[[0,true],0],{"state":"succeeded","attempts":1,"serial":5,"key":"1.0u.0.0","engine":"main"}]}]', '[{"at":"2027-01-02T18:22:27.431997Z","type":"succeeded","by":"main","task":"book","undo":true,"attempt":1},{"at":"2027-01-02T18:22:27.431997Z","type":"task_undone","by":"hooke","task":"book"},{"at":"2027-01-02T18:22:27.431997Z","type":"failed","by":"hooke","error":{"code":"undone","message":"undone by admin"}}]');
INSERT INTO public.journal VALUES (3684176173965015041, 1, '[{"serial":2},{"task":[0,{"phase":"active","ready_at":1798914147443855,"due":4070908799987159,"deadline":4070908799987159,"started_at":1798914147443855,"rank":2,"released":1,"left":1}]},{"run":[[[0,false],0],{"state":{"open":{"pool":"default","started_at":1798914147443855,"custody":{"sender":1}}},"attempts":1,"serial":1,"key":"1.0.0.0","engine":"main"}]}]', '[{"at":"2027-01-02T18:22:27.443855Z","type":"created","by":"admin"},{"at":"2027-01-02T18:22:27.443855Z","type":"dispatched","by":"hooke","task":"book","attempt":1,"engine":"main","reason":"only_free"}]');
INSERT INTO public.journal VALUES (3684176173965015041, 2, '[{"serial":4},{"task":[0,{"phase":"succeeded","passed":{"onward":[]},"ready_at":1798914147443855,"deadline":4070908799987159,"started_at":1798914147443855,"finished_at":1798914147457148,"rank":2,"released":1}]},{"task":[1,{"phase":"active","ready_at":1798914147457148,"due":4070908800000000,"deadline":4070908800000000,"started_at":1798914147457148,"rank":4,"released":1,"left":1}]},{"run":[[[0,false],0],{"state":"succeeded","attempts":1,"serial":1,"key":"1.0.0.0","engine":"main"}]},{"run":[[[1,false],0],{"state":{"open":{"pool":"default","started_at":1798914147457148,"custody":{"sender":1}}},"attempts":1,"serial":3,"key":"1.1.0.0","engine":"main"}]},{"payload":[{"of":[0,"output"]},{"price":1.10}]}]', '[{"at":"2027-01-02T18:22:27.457148Z","type":"succeeded","by":"main","task":"book","attempt":1},{"at":"2027-01-02T18:22:27.457148Z","type":"dispatched","by":"hooke","task":"pay","attempt":1,"engine":"main","reason":"only_free"}]');
INSERT INTO public.journal VALUES (3684176173965015041, 3, '[{"task":[1,{"phase":"succeeded","passed":{"onward":[]},"ready_at":1798914147457148,"deadline":4070908800000000,"started_at":1798914147457148,"finished_at":1798914147464604,"rank":4,"released":1}]},{"run":[[[1,false],0],{"state":"succeeded","attempts":1,"serial":3,"key":"1.1.0.0","engine":"main"}]},{"payload":[{"of":[1,"output"]},{"price":1.10}]}]', '[{"at":"2027-01-02T18:22:27.464604Z","type":"succeeded","by":"main","task":"pay","attempt":1},{"at":"2027-01-02T18:22:27.464604Z","type":"completed","by":"hooke"}]');
INSERT INTO public.journal VALUES (3684176173965015041, 4, '[{"serial":5},{"task":[0,{"phase":"undoing","passed":{"onward":[]},"ready_at":1798914147443855,"deadline":4070908799987159,"started_at":1798914147443855,"finished_at":1798914147457148,"rank":2,"released":1,"left":1}]},{"run":[[[0,true],0],{"state":{"open":{"pool":"default","started_at":1798914147516034,"custody":{"sender":1}}},"attempts":1,"serial":5,"key":"1.0u.0.0","engine":"main"}]}]', '[{"at":"2027-01-02T18:22:27.516034Z","type":"undo_started","by":"admin"},{"at":"2027-01-02T18:22:27.516034Z","type":"dispatched","by":"hooke","task":"book","undo":true,"attempt":1,"engine":"main","reason":"only_free"}]');
INSERT INTO public.journal VALUES (3684176174684602369, 1, '[{"serial":1},{"task":[0,{"phase":"active","ready_at":1798914147795216,"due":4070908800000000,"deadline":4070908800000000,"started_at":1798914147795216,"rank":1,"released":1,"left":1}]},{"run":[[[0,false],0],{"state":{"listening":{"signal":"go","until":null}}}]}]', '[{"at":"2027-01-02T18:22:27.795216Z","type":"created","by":"admin"},{"at":"2027-01-02T18:22:27.795216Z","type":"waiting","by":"hooke","task":"go","detail":"for the signal go"}]');
INSERT INTO public.journal VALUES (3684176173965015041, 5, '[{"task":[0,{"phase":"undoing","passed":{"onward":[]},"ready_at":1798914147443855,"deadline":4070908799987159,"started_at":1798914147443855,"finished_at":1798914147457148,"rank":2,"released":1,"left":1,"error":{"code":"compensation_failed","message":"compensation failed: the engine answered 400: {\"price\":1.10}","status":400}}]},{"run":[[[0,true],0],{"state":"failed","attempts":1,"serial":5,"key":"1.0u.0.0","engine":"main","error":{"code":"engine_rejected","message":"the engine answered 400: {\"price\":1.10}","status":400}}]}]', '[{"at":"2027-01-02T18:22:27.523491Z","type":"attempt_failed","by":"main","task":"book","undo":true,"attempt":1,"error":{"code":"engine_rejected","message":"the engine answered 400: {\"price\":1.10}","status":400}},{"at":"2027-01-02T18:22:27.523491Z","type":"failed","by":"hooke","error":{"code":"compensation_failed","message":"compensation failed: the engine answered 400: {\"price\":1.10}","status":400,"task":"book"}}]');
INSERT INTO public.journal VALUES (3684176174141145089, 1, '[{"serial":2},{"task":[0,{"phase":"active","ready_at":1798914147529856,"due":4070908799987159,"deadline":4070908799987159,"started_at":1798914147529856,"rank":2,"released":1,"left":1}]},{"run":[[[0,false],0],{"state":{"open":{"pool":"default","started_at":1798914147529856,"custody":{"sender":1}}},"attempts":1,"serial":1,"key":"1.0.0.0","engine":"main"}]}]', '[{"at":"2027-01-02T18:22:27.529856Z","type":"created","by":"admin"},{"at":"2027-01-02T18:22:27.529856Z","type":"dispatched","by":"hooke","task":"book","attempt":1,"engine":"main","reason":"only_free"}]');
INSERT INTO public.journal VALUES (3684176174141145089, 2, '[{"serial":4},{"task":[0,{"phase":"succeeded","passed":{"onward":[]},"ready_at":1798914147529856,"deadline":4070908799987159,"started_at":1798914147529856,"finished_at":1798914147536669,"rank":2,"released":1}]},{"task":[1,{"phase":"active","ready_at":1798914147536669,"due":4070908800000000,"deadline":4070908800000000,"started_at":1798914147536669,"rank":4,"released":1,"left":1}]},{"run":[[[0,false],0],{"state":"succeeded","attempts":1,"serial":1,"key":"1.0.0.0","engine":"main"}]},{"run":[[[1,false],0],{"state":{"open":{"pool":"default","started_at":1798914147536669,"custody":{"sender":1}}},"attempts":1,"serial":3,"key":"1.1.0.0","engine":"main"}]},{"payload":[{"of":[0,"output"]},{"price":1.10}]}]', '[{"at":"2027-01-02T18:22:27.536669Z","type":"succeeded","by":"main","task":"book","attempt":1},{"at":"2027-01-02T18:22:27.536669Z","type":"dispatched","by":"hooke","task":"pay","attempt":1,"engine":"main","reason":"only_free"}]');
INSERT INTO public.journal VALUES (3684176174141145089, 3, '[{"run":[[[1,false],0],{"state":{"open":{"pool":"default","started_at":1798914147536669,"custody":{"timer":4952514147549089}}},"attempts":1,"serial":3,"key":"1.1.0.0","engine":"main"}]}]', '[{"at":"2027-01-02T18:22:27.549089Z","type":"accepted","by":"main","task":"pay","attempt":1}]');
INSERT INTO public.journal VALUES (3684176174274772993, 1, '[{"serial":2},{"task":[0,{"phase":"active","ready_at":1798914147595104,"due":4070908799987159,"deadline":4070908799987159,"started_at":1798914147595104,"rank":2,"released":1,"left":1}]},{"run":[[[0,false],0],{"state":{"open":{"pool":"default","started_at":1798914147595104,"custody":{"sender":1}}},"attempts":1,"serial":1,"key":"1.0.0.0","engine":"main"}]}]', '[{"at":"2027-01-02T18:22:27.595104Z","type":"created","by":"admin"},{"at":"2027-01-02T18:22:27.595104Z","type":"dispatched","by":"hooke","task":"book","attempt":1,"engine":"main","reason":"only_free"}]');
INSERT INTO public.journal VALUES (3684176174274772993, 2, '[{"serial":4},{"task":[0,{"phase":"succeeded","passed":{"onward":[]},"ready_at":1798914147595104,"deadline":4070908799987159,"started_at":1798914147595104,"finished_at":1798914147608231,"rank":2,"released":1}]},{"task":[1,{"phase":"active","ready_at":1798914147608231,"due":4070908800000000,"deadline":4070908800000000,"started_at":1798914147608231,"rank":4,"released":1,"left":1}]},{"run":[[[0,false],0],{"state":"succeeded","attempts":1,"serial":1,"key":"1.0.0.0","engine":"main"}]},{"run":[[[1,false],0],{"state":{"open":{"pool":"default","started_at":1798914147608231,"custody":{"sender":1}}},"attempts":1,"serial":3,"key":"1.1.0.0","engine":"main"}]},{"payload":[{"of":[0,"output"]},{"price":1.10}]}]', '[{"at":"2027-01-02T18:22:27.608231Z","type":"succeeded","by":"main","task":"book","attempt":1},{"at":"2027-01-02T18:22:27.608231Z","type":"dispatched","by":"hooke","task":"pay","attempt":1,"engine":"main","reason":"only_free"}]');
INSERT INTO public.journal VALUES (3684176174429708289, 1, '[{"serial":2},{"task":[0,{"phase":"active","ready_at":1798914147670756,"due":4070908799993601,"deadline":4070908799993601,"started_at":1798914147670756,"rank":2,"released":1,"left":1}]},{"run":[[[0,false],0],{"state":{"open":{"pool":"default","started_at":1798914147670756,"custody":{"sender":1}}},"attempts":1,"serial":1,"key":"1.0.0.0","engine":"main"}]}]', '[{"at":"2027-01-02T18:22:27.670756Z","type":"created","by":"admin"},{"at":"2027-01-02T18:22:27.670756Z","type":"dispatched","by":"hooke","task":"book","attempt":1,"engine":"main","reason":"only_free"}]');
INSERT INTO public.journal VALUES (3684176174429708289, 2, '[{"serial":4},{"task":[0,{"phase":"succeeded","passed":{"onward":[]},"ready_at":1798914147670756,"deadline":4070908799993601,"started_at":1798914147670756,"finished_at":1798914147681213,"rank":2,"released":1}]},{"task":[1,{"phase":"active","ready_at":1798914147681213,"due":4070908800000000,"deadline":4070908800000000,"started_at":1798914147681213,"rank":4,"released":1,"left":1}]},{"run":[[[0,false],0],{"state":"succeeded","attempts":1,"serial":1,"key":"1.0.0.0","engine":"main"}]},{"run":[[[1,false],0],{"state":{"open":{"pool":"default","started_at":1798914147681213,"custody":{"sender":1}}},"attempts":1,"serial":3,"key":"1.1.0.0","engine":"main"}]},{"payload":[{"of":[0,"output"]},{"price":1.10}]}]', '[{"at":"2027-01-02T18:22:27.681213Z","type":"succeeded","by":"main","task":"book","attempt":1},{"at":"2027-01-02T18:22:27.681213Z","type":"dispatched","by":"hooke","task":"pay","attempt":1,"engine":"main","reason":"only_free"}]');
INSERT INTO public.journal VALUES (3684176174429708289, 3, '[{"task":[1,{"phase":"succeeded","passed":{"onward":[]},"ready_at":1798914147681213,"deadline":4070908800000000,"started_at":1798914147681213,"finished_at":1798914147691902,"rank":4,"released":1}]},{"run":[[[1,false],0],{"state":"succeeded","attempts":1,"serial":3,"key":"1.1.0.0","engine":"main"}]},{"payload":[{"of":[1,"output"]},{"price":1.10}]}]', '[{"at":"2027-01-02T18:22:27.691902Z","type":"succeeded","by":"main","task":"pay","attempt":1},{"at":"2027-01-02T18:22:27.691902Z","type":"completed","by":"hooke"}]');
INSERT INTO public.journal VALUES (3684176174429708289, 4, '[{"serial":5},{"task":[0,{"phase":"undoing","passed":{"onward":[]},"ready_at":1798914147670756,"deadline":4070908799993601,"started_at":1798914147670756,"finished_at":1798914147681213,"rank":2,"released":1,"left":1}]},{"run":[[[0,true],0],{"state":{"open":{"pool":"default","started_at":1798914147744938,"custody":{"sender":1}}},"attempts":1,"serial":5,"key":"1.0u.0.0","engine":"main"}]}]', '[{"at":"2027-01-02T18:22:27.744938Z","type":"undo_started","by":"admin"},{"at":"2027-01-02T18:22:27.744938Z","type":"dispatched","by":"hooke","task":"book","undo":true,"attempt":1,"engine":"main","reason":"only_free"}]');
INSERT INTO public.journal VALUES (3684176174602401793, 1, '[{"task":[0,{"phase":"active","ready_at":1798914147755079,"due":4070908800000000,"deadline":4070908800000000,"left":1}]}]', '[{"at":"2027-01-02T18:22:27.755079Z","type":"created","by":"admin"},{"at":"2027-01-02T18:22:27.755079Z","type":"at_risk","by":"hooke"}]');
INSERT INTO public.journal VALUES (3684176174624704513, 1, '[{"task":[0,{"phase":"active","ready_at":1798914147765969,"due":1577836800000000,"deadline":1577836800000000,"late":true,"left":1}]}]', '[{"at":"2027-01-02T18:22:27.765969Z","type":"created","by":"admin"},{"at":"2027-01-02T18:22:27.765969Z","type":"task_late","by":"hooke","task":"a"},{"at":"2027-01-02T18:22:27.765969Z","type":"late","by":"hooke"}]');
INSERT INTO public.journal VALUES (3684176174733309953, 1, '[{"serial":1},{"task":[0,{"phase":"active","ready_at":1798914147818999,"due":4070908800000000,"deadline":4070908800000000,"started_at":1798914147818999,"rank":1,"released":1,"left":1}]},{"run":[[[0,false],0],{"state":{"listening":{"signal":"go","until":null}}}]}]', '[{"at":"2027-01-02T18:22:27.818999Z","type":"created","by":"admin"},{"at":"2027-01-02T18:22:27.818999Z","type":"waiting","by":"hooke","task":"go","detail":"for the signal go"}]');
INSERT INTO public.journal VALUES (3684176174733309953, 2, '[{"serial":2},{"early_signal":[2,{"name":"then","body":{"ok": 1}}]},{"signal_key":"then once"}]', '[{"at":"2027-01-02T18:22:27.829589Z","type":"signalled","by":"admin","detail":"then"}]');
INSERT INTO public.journal VALUES (3684176174768005121, 1, '[{"serial":4},{"task":[0,{"phase":"active","ready_at":1798914147835940,"due":4070908800000000,"deadline":4070908800000000,"started_at":1798914147835940,"rank":2,"items":3,"released":3,"left":3,"input_bytes":61}]},{"run":[[[0,false],0],{"state":{"open":{"pool":"default","started_at":1798914147835940,"custody":{"sender":1}}},"attempts":1,"serial":1,"key":"1.0.0.0","engine":"main"}]},{"run":[[[0,false],1],{"state":{"open":{"pool":"default","started_at":1798914147835940,"custody":{"sender":1}}},"attempts":1,"serial":3,"key":"1.0.1.0","engine":"main"}]},{"run":[[[0,false],2],{"state":{"open":{"pool":"default","started_at":1798914147835940,"custody":{"sender":1}}},"attempts":1,"serial":4,"key":"1.0.2.0","engine":"main"}]},{"payload":[{"of":[0,"items"]},[{"pay": 200},{"pay": 202},{"pay": 0}]]},{"payload":[{"of":[0,{"input":0}]},{"data":{"pay": 200}}]},{"payload":[{"of":[0,{"input":1}]},{"data":{"pay": 202}}]},{"payload":[{"of":[0,{"input":2}]},{"data":{"pay": 0}}]}]', '[{"at":"2027-01-02T18:22:27.835940Z","type":"created","by":"admin"},{"at":"2027-01-02T18:22:27.835940Z","type":"dispatched","by":"hooke","task":"pay","item":0,"attempt":1,"engine":"main","reason":"only_free"},{"at":"2027-01-02T18:22:27.835940Z","type":"dispatched","by":"hooke","task":"pay","item":1,"attempt":1,"engine":"main","reason":"only_free"},{"at":"2027-01-02T18:22:27.835940Z","type":"dispatched","by":"hooke","task":"pay","item":2,"attempt":1,"engine":"main","reason":"only_free"}]');
INSERT INTO public.journal VALUES (3684176174768005121, 2, '[{"run":[[[0,false],1],{"state":{"open":{"pool":"default","started_at":1798914147835940,"custody":{"timer":4952514147858209}}},"attempts":1,"serial":3,"key":"1.0.1.0","engine":"main"}]}]', '[{"at":"2027-01-02T18:22:27.858209Z","type":"accepted","by":"main","task":"pay","item":1,"attempt":1}]');
INSERT INTO public.journal VALUES (3684176174768005121, 3, '[{"task":[0,{"phase":"active","ready_at":1798914147835940,"due":4070908800000000,"deadline":4070908800000000,"started_at":1798914147835940,"rank":2,"items":3,"released":3,"left":2,"result_bytes":14,"input_bytes":61}]},{"run":[[[0,false],0],{"state":"succeeded","attempts":1,"serial":1,"key":"1.0.0.0","engine":"main"}]},{"no_payload":{"of":[0,{"input":0}]}},{"payload":[{"of":[0,{"result":0}]},{"price":1.10}]}]', '[{"at":"2027-01-02T18:22:27.864595Z","type":"succeeded","by":"main","task":"pay","item":0,"attempt":1}]');
INSERT INTO public.journal VALUES (3684176174850830337, 1, '[{"serial":2},{"task":[0,{"phase":"active","ready_at":1798914147876382,"due":4070908799993601,"deadline":4070908799993601,"started_at":1798914147876382,"rank":2,"released":1,"left":1}]},{"run":[[[0,false],0],{"state":{"open":{"pool":"default","started_at":1798914147876382,"custody":{"sender":1}}},"attempts":1,"serial":1,"key":"1.0.0.0","engine":"main"}]}]', '[{"at":"2027-01-02T18:22:27.876382Z","type":"created","by":"admin"},{"at":"2027-01-02T18:22:27.876382Z","type":"dispatched","by":"hooke","task":"book","attempt":1,"engine":"main","reason":"only_free"}]');
INSERT INTO public.journal VALUES (3684176174850830337, 2, '[{"serial":4},{"task":[0,{"phase":"succeeded","passed":{"onward":[]},"ready_at":1798914147876382,"deadline":4070908799993601,"started_at":1798914147876382,"finished_at":1798914147888228,"rank":2,"released":1}]},{"task":[1,{"phase":"active","ready_at":1798914147888228,"due":4070908800000000,"deadline":4070908800000000,"started_at":1798914147888228,"rank":4,"released":1,"left":1}]},{"run":[[[0,false],0],{"state":"succeeded","attempts":1,"serial":1,"key":"1.0.0.0","engine":"main"}]},{"run":[[[1,false],0],{"state":{"open":{"pool":"default","started_at":1798914147888228,"custody":{"sender":1}}},"attempts":1,"serial":3,"key":"1.1.0.0","engine":"main"}]},{"payload":[{"of":[0,"output"]},{"price":1.10}]}]', '[{"at":"2027-01-02T18:22:27.888228Z","type":"succeeded","by":"main","task":"book","attempt":1},{"at":"2027-01-02T18:22:27.888228Z","type":"dispatched","by":"hooke","task":"pay","attempt":1,"engine":"main","reason":"only_free"}]');
INSERT INTO public.journal VALUES (3684176174915842049, 1, '[{"serial":1},{"task":[0,{"phase":"active","ready_at":1798914147908126,"due":4070908800000000,"deadline":4070908800000000,"started_at":1798914147908126,"rank":1,"released":1,"left":1}]},{"run":[[[0,false],0],{"state":"child","key":"1.0.0.0","child":"3320d2b623d0f801"}]},{"payload":[{"of":[0,{"input":0}]},{"pay":0}]}]', '[{"at":"2027-01-02T18:22:27.908126Z","type":"created","by":"admin"},{"at":"2027-01-02T18:22:27.908126Z","type":"child_started","by":"hooke","task":"sub","child":"3320d2b623d0f801"}]');
INSERT INTO public.journal VALUES (3684176174915844097, 1, '[{"serial":2},{"task":[0,{"phase":"active","ready_at":1798914147924944,"due":4070908799993601,"deadline":4070908799993601,"started_at":1798914147924944,"rank":2,"released":1,"left":1}]},{"run":[[[0,false],0],{"state":{"open":{"pool":"default","started_at":1798914147924944,"custody":{"sender":1}}},"attempts":1,"serial":1,"key":"1.0.0.0","engine":"main"}]}]', '[{"at":"2027-01-02T18:22:27.924944Z","type":"created","by":"3320d2b623d0f001"},{"at":"2027-01-02T18:22:27.924944Z","type":"dispatched","by":"hooke","task":"book","attempt":1,"engine":"main","reason":"only_free"}]');
INSERT INTO public.journal VALUES (3684176174915844097, 2, '[{"serial":4},{"task":[0,{"phase":"succeeded","passed":{"onward":[]},"ready_at":1798914147924944,"deadline":4070908799993601,"started_at":1798914147924944,"finished_at":1798914147931915,"rank":2,"released":1}]},{"task":[1,{"phase":"active","ready_at":1798914147931915,"due":4070908800000000,"deadline":4070908800000000,"started_at":1798914147931915,"rank":4,"released":1,"left":1}]},{"run":[[[0,false],0],{"state":"succeeded","attempts":1,"serial":1,"key":"1.0.0.0","engine":"main"}]},{"run":[[[1,false],0],{"state":{"open":{"pool":"default","started_at":1798914147931915,"custody":{"sender":1}}},"attempts":1,"serial":3,"key":"1.1.0.0","engine":"main"}]},{"payload":[{"of":[0,"output"]},{"price":1.10}]}]', '[{"at":"2027-01-02T18:22:27.931915Z","type":"succeeded","by":"main","task":"book","attempt":1},{"at":"2027-01-02T18:22:27.931915Z","type":"dispatched","by":"hooke","task":"pay","attempt":1,"engine":"main","reason":"only_free"}]');
INSERT INTO public.journal VALUES (3684176174976446465, 1, '[{"serial":1},{"task":[0,{"phase":"active","ready_at":1798914147937718,"due":4070908800000000,"deadline":4070908800000000,"started_at":1798914147937718,"rank":1,"released":1,"left":1}]},{"run":[[[0,false],0],{"state":"child","key":"1.0.0.0","child":"3320d2b6276db801"}]},{"payload":[{"of":[0,{"input":0}]},{"pay":400}]}]', '[{"at":"2027-01-02T18:22:27.937718Z","type":"created","by":"admin"},{"at":"2027-01-02T18:22:27.937718Z","type":"child_started","by":"hooke","task":"sub","child":"3320d2b6276db801"}]');
INSERT INTO public.journal VALUES (3684176174976448513, 1, '[{"serial":2},{"task":[0,{"phase":"active","ready_at":1798914147942027,"due":4070908799992171,"deadline":4070908799992171,"started_at":1798914147942027,"rank":2,"released":1,"left":1}]},{"run":[[[0,false],0],{"state":{"open":{"pool":"default","started_at":1798914147942027,"custody":{"sender":1}}},"attempts":1,"serial":1,"key":"1.0.0.0","engine":"main"}]}]', '[{"at":"2027-01-02T18:22:27.942027Z","type":"created","by":"3320d2b6276db001"},{"at":"2027-01-02T18:22:27.942027Z","type":"dispatched","by":"hooke","task":"book","attempt":1,"engine":"main","reason":"only_free"}]');
INSERT INTO public.journal VALUES (3684176174976448513, 2, '[{"serial":4},{"task":[0,{"phase":"succeeded","passed":{"onward":[]},"ready_at":1798914147942027,"deadline":4070908799992171,"started_at":1798914147942027,"finished_at":1798914147949463,"rank":2,"released":1}]},{"task":[1,{"phase":"active","ready_at":1798914147949463,"due":4070908800000000,"deadline":4070908800000000,"started_at":1798914147949463,"rank":4,"released":1,"left":1}]},{"run":[[[0,false],0],{"state":"succeeded","attempts":1,"serial":1,"key":"1.0.0.0","engine":"main"}]},{"run":[[[1,false],0],{"state":{"open":{"pool":"default","started_at":1798914147949463,"custody":{"sender":1}}},"attempts":1,"serial":3,"key":"1.1.0.0","engine":"main"}]},{"payload":[{"of":[0,"output"]},{"price":1.10}]}]', '[{"at":"2027-01-02T18:22:27.949463Z","type":"succeeded","by":"main","task":"book","attempt":1},{"at":"2027-01-02T18:22:27.949463Z","type":"dispatched","by":"hooke","task":"pay","attempt":1,"engine":"main","reason":"only_free"}]');
INSERT INTO public.journal VALUES (3684176174976448513, 3, '[{"task":[1,{"phase":"failed","ready_at":1798914147949463,"deadline":4070908800000000,"started_at":1798914147949463,"finished_at":1798914147961518,"rank":4,"released":1,"left":1,"error":{"code":"engine_rejected","message":"the engine answered 400: {\"price\":1.10}","status":400}}]},{"run":[[[1,false],0],{"state":"failed","attempts":1,"serial":3,"key":"1.1.0.0","engine":"main","error":{"code":"engine_rejected","message":"the engine answered 400: {\"price\":1.10}","status":400}}]}]', '[{"at":"2027-01-02T18:22:27.961518Z","type":"attempt_failed","by":"main","task":"pay","attempt":1,"error":{"code":"engine_rejected","message":"the engine answered 400: {\"price\":1.10}","status":400}},{"at":"2027-01-02T18:22:27.961518Z","type":"task_failed","by":"hooke","task":"pay","error":{"code":"engine_rejected","message":"the engine answered 400: {\"price\":1.10}","status":400}},{"at":"2027-01-02T18:22:27.961518Z","type":"failed","by":"hooke","error":{"code":"engine_rejected","message":"the engine answered 400: {\"price\":1.10}","status":400,"task":"pay"}}]');
INSERT INTO public.journal VALUES (3684176174976446465, 2, '[{"task":[0,{"phase":"failed","ready_at":1798914147937718,"deadline":4070908800000000,"started_at":1798914147937718,"finished_at":1798914147965070,"rank":1,"released":1,"left":1,"error":{"code":"child_failed","message":"the child 3320d2b6276db801 is failed: the engine answered 400: {\"price\":1.10}"}}]},{"run":[[[0,false],0],{"state":"failed","key":"1.0.0.0","error":{"code":"child_failed","message":"the child 3320d2b6276db801 is failed: the engine answered 400: {\"price\":1.10}"},"child":"3320d2b6276db801"}]}]', '[{"at":"2027-01-02T18:22:27.965070Z","type":"task_failed","by":"hooke","task":"sub","error":{"code":"child_failed","message":"the child 3320d2b6276db801 is failed: the engine answered 400: {\"price\":1.10}"}},{"at":"2027-01-02T18:22:27.965070Z","type":"failed","by":"hooke","error":{"code":"child_failed","message":"the child 3320d2b6276db801 is failed: the engine answered 400: {\"price\":1.10}","task":"sub"}}]');
INSERT INTO public.journal VALUES (3684176175126329345, 1, '[{"serial":3},{"task":[0,{"phase":"active","ready_at":1798914148010903,"due":4070908800000000,"deadline":4070908800000000,"started_at":1798914148010903,"rank":1,"released":1,"left":1}]},{"task":[3,{"phase":"active","ready_at":1798914148010903,"due":4070908800000000,"deadline":4070908800000000,"started_at":1798914148010903,"rank":1,"released":1,"left":1}]},{"task":[4,{"phase":"active","ready_at":1798914148010903,"due":4070908800000000,"deadline":4070908800000000,"started_at":1798914148010903,"rank":1,"released":1,"left":1}]},{"run":[[[0,false],0],{"state":{"open":{"pool":"default","started_at":1798914148010903,"custody":{"sender":1}}},"attempts":1,"serial":2,"key":"1.0.0.0","engine":"main"}]},{"run":[[[3,false],0],{"state":{"open":{"pool":"default","started_at":1798914148010903,"custody":{"sender":1}}},"attempts":1,"serial":3,"key":"1.3.0.0","engine":"main"}]},{"run":[[[4,false],0],{"state":{"listening":{"signal":"go","until":null}}}]}]', '[{"at":"2027-01-02T18:22:28.010903Z","type":"created","by":"admin"},{"at":"2027-01-02T18:22:28.010903Z","type":"waiting","by":"hooke","task":"go","detail":"for the signal go"},{"at":"2027-01-02T18:22:28.010903Z","type":"dispatched","by":"hooke","task":"ask","attempt":1,"engine":"main","reason":"only_free"},{"at":"2027-01-02T18:22:28.010903Z","type":"dispatched","by":"hooke","task":"pay","attempt":1,"engine":"main","reason":"only_free"}]');
INSERT INTO public.journal VALUES (3684176175126329345, 2, '[{"task":[0,{"phase":"succeeded","passed":{"onward":[0]},"ready_at":1798914148010903,"deadline":4070908800000000,"started_at":1798914148010903,"finished_at":1798914148022582,"rank":1,"released":1}]},{"task":[1,{"phase":"skipped","passed":"skipped"}]},{"task":[2,{"phase":"bypassed","passed":{"onward":[]},"finished_at":1798914148022582}]},{"task":[5,{"phase":"waiting","join":{"unheard":2,"any_fired":true,"any_skipped":false}}]},{"run":[[[0,false],0],{"state":"succeeded","attempts":1,"serial":2,"key":"1.0.0.0","engine":"main"}]},{"payload":[{"of":[0,"output"]},{"price":1.10}]}]', '[{"at":"2027-01-02T18:22:28.022582Z","type":"succeeded","by":"main","task":"ask","attempt":1},{"at":"2027-01-02T18:22:28.022582Z","type":"task_skipped","by":"hooke","task":"skipped"},{"at":"2027-01-02T18:22:28.022582Z","type":"task_bypassed","by":"hooke","task":"bypassed"}]');
INSERT INTO public.journal VALUES (3684176175126329345, 3, '[{"task":[3,{"phase":"failed","passed":"on_error","ready_at":1798914148010903,"deadline":4070908800000000,"started_at":1798914148010903,"finished_at":1798914148028493,"rank":1,"released":1,"left":1,"error":{"code":"engine_rejected","message":"the engine answered 400: {\"price\":1.10}","status":400}}]},{"task":[5,{"phase":"waiting","join":{"unheard":1,"any_fired":true,"any_skipped":false}}]},{"run":[[[3,false],0],{"state":"failed","attempts":1,"serial":3,"key":"1.3.0.0","engine":"main","error":{"code":"engine_rejected","message":"the engine answered 400: {\"price\":1.10}","status":400}}]}]', '[{"at":"2027-01-02T18:22:28.028493Z","type":"attempt_failed","by":"main","task":"pay","attempt":1,"error":{"code":"engine_rejected","message":"the engine answered 400: {\"price\":1.10}","status":400}},{"at":"2027-01-02T18:22:28.028493Z","type":"task_failed","by":"hooke","task":"pay","error":{"code":"engine_rejected","message":"the engine answered 400: {\"price\":1.10}","status":400}}]');
INSERT INTO public.journal VALUES (3684176175318396929, 1, '[{"serial":1},{"task":[0,{"phase":"active","ready_at":1798914148104686,"due":4070907000000000,"deadline":4070907000000000,"started_at":1798914148104686,"rank":1,"released":1,"left":1}]},{"run":[[[0,false],0],{"state":{"listening":{"signal":"go","until":null}}}]}]', '[{"at":"2027-01-02T18:22:28.104686Z","type":"created","by":"admin"},{"at":"2027-01-02T18:22:28.104686Z","type":"waiting","by":"hooke","task":"go","detail":"for the signal go"}]');
INSERT INTO public.journal VALUES (3684176175337904129, 1, '[{"serial":2},{"task":[0,{"phase":"active","ready_at":1798914148114211,"due":4070908800000000,"deadline":4070908800000000,"started_at":1798914148114211,"rank":2,"released":1,"left":1}]},{"run":[[[0,false],0],{"state":{"open":{"pool":"default","started_at":1798914148114211,"custody":{"sender":1}}},"attempts":1,"serial":1,"key":"1.0.0.0","engine":"main"}]}]', '[{"at":"2027-01-02T18:22:28.114211Z","type":"created","by":"admin"},{"at":"2027-01-02T18:22:28.114211Z","type":"dispatched","by":"hooke","task":"book","attempt":1,"engine":"main","reason":"only_free"}]');
INSERT INTO public.journal VALUES (3684176175337904129, 2, '[{"serial":3},{"task":[0,{"phase":"succeeded","passed":{"onward":[]},"ready_at":1798914148114211,"deadline":4070908800000000,"started_at":1798914148114211,"finished_at":1798914148132348,"rank":2,"released":1}]},{"task":[1,{"phase":"active","ready_at":1798914148132348,"due":4070908800000000,"deadline":4070908800000000,"started_at":1798914148132348,"rank":3,"released":1,"left":1}]},{"run":[[[0,false],0],{"state":"succeeded","attempts":1,"serial":1,"key":"1.0.0.0","engine":"main"}]},{"run":[[[1,false],0],{"state":{"listening":{"signal":"go","until":null}}}]},{"payload":[{"of":[0,"output"]},{"price":1.10}]}]', '[{"at":"2027-01-02T18:22:28.132348Z","type":"succeeded","by":"main","task":"book","attempt":1},{"at":"2027-01-02T18:22:28.132348Z","type":"waiting","by":"hooke","task":"go","detail":"for the signal go"}]');
INSERT INTO public.journal VALUES (3684176175337904129, 3, '[{"renumber":[[0,2],[1,1]]},{"serial":5},{"task":[0,{"phase":"active","ready_at":1798914148208450,"due":4070908800000000,"deadline":4070908800000000,"started_at":1798914148208450,"rank":5,"released":1,"left":1}]},{"task":[1,{"phase":"active","ready_at":1798914148132348,"due":4070908800000000,"deadline":4070908800000000,"started_at":1798914148132348,"rank":3,"released":1,"left":1}]},{"task":[2,{"phase":"succeeded","passed":{"onward":[]},"ready_at":1798914148114211,"deadline":4070908800000000,"started_at":1798914148114211,"finished_at":1798914148132348,"rank":2,"released":1,"retired":"book","undo_from":[7,0]}]},{"run":[[[0,false],0],{"state":{"open":{"pool":"default","started_at":1798914148208450,"custody":{"sender":1}}},"attempts":1,"serial":4,"key":"2.0.0.0","engine":"main"}]},{"payload":[{"of":[1,"upstream"]},{"book":{"price":1.10}}]},{"payload":[{"of":[2,"upstream"]},{}]}]', '[{"at":"2027-01-02T18:22:28.208450Z","type":"migrated","by":"admin","detail":"from version 1 to 2"},{"at":"2027-01-02T18:22:28.208450Z","type":"dispatched","by":"hooke","task":"other","attempt":1,"engine":"main","reason":"only_free"}]');
INSERT INTO public.journal VALUES (3684176175337904129, 4, '[{"task":[0,{"phase":"succeeded","passed":{"onward":[]},"ready_at":1798914148208450,"deadline":4070908800000000,"started_at":1798914148208450,"finished_at":1798914148218420,"rank":5,"released":1}]},{"run":[[[0,false],0],{"state":"succeeded","attempts":1,"serial":4,"key":"2.0.0.0","engine":"main"}]},{"payload":[{"of":[0,"output"]},{"price":1.10}]}]', '[{"at":"2027-01-02T18:22:28.218420Z","type":"succeeded","by":"main","task":"other","attempt":1}]');
INSERT INTO public.journal VALUES (3684176175566870529, 1, '[{"serial":2},{"task":[0,{"phase":"active","ready_at":1798914148226011,"due":4070908799992171,"deadline":4070908799992171,"started_at":1798914148226011,"rank":2,"released":1,"left":1}]},{"run":[[[0,false],0],{"state":{"open":{"pool":"default","started_at":1798914148226011,"custody":{"sender":1}}},"attempts":1,"serial":1,"key":"1.0.0.0","engine":"main"}]}]', '[{"at":"2027-01-02T18:22:28.226011Z","type":"created","by":"admin"},{"at":"2027-01-02T18:22:28.226011Z","type":"dispatched","by":"hooke","task":"book","attempt":1,"engine":"main","reason":"only_free"}]');
INSERT INTO public.journal VALUES (3684176175566870529, 2, '[{"serial":4},{"task":[0,{"phase":"succeeded","passed":{"onward":[]},"ready_at":1798914148226011,"deadline":4070908799992171,"started_at":1798914148226011,"finished_at":1798914148232739,"rank":2,"released":1}]},{"task":[1,{"phase":"active","ready_at":1798914148232739,"due":4070908800000000,"deadline":4070908800000000,"started_at":1798914148232739,"rank":4,"released":1,"left":1}]},{"run":[[[0,false],0],{"state":"succeeded","attempts":1,"serial":1,"key":"1.0.0.0","engine":"main"}]},{"run":[[[1,false],0],{"state":{"open":{"pool":"default","started_at":1798914148232739,"custody":{"sender":1}}},"attempts":1,"serial":3,"key":"1.1.0.0","engine":"main"}]},{"payload":[{"of":[0,"output"]},{"price":1.10}]}]', '[{"at":"2027-01-02T18:22:28.232739Z","type":"succeeded","by":"main","task":"book","attempt":1},{"at":"2027-01-02T18:22:28.232739Z","type":"dispatched","by":"hooke","task":"pay","attempt":1,"engine":"main","reason":"only_free"}]');
INSERT INTO public.journal VALUES (3684176175566870529, 3, '[{"payload":[{"data":0},{"pay": 0}]}]', '[{"at":"2027-01-02T18:22:28.244856Z","type":"patched","by":"admin","detail":"data"}]');
INSERT INTO public.journal VALUES (3684176175629561857, 1, '[{"serial":2},{"task":[0,{"phase":"active","ready_at":1798914148256622,"due":4070908799992171,"deadline":4070908799992171,"started_at":1798914148256622,"rank":2,"released":1,"left":1}]},{"run":[[[0,false],0],{"state":{"open":{"pool":"default","started_at":1798914148256622,"custody":{"sender":1}}},"attempts":1,"serial":1,"key":"1.0.0.0","engine":"main"}]}]', '[{"at":"2027-01-02T18:22:28.256622Z","type":"created","by":"admin"},{"at":"2027-01-02T18:22:28.256622Z","type":"dispatched","by":"hooke","task":"book","attempt":1,"engine":"main","reason":"only_free"}]');
INSERT INTO public.journal VALUES (3684176175629561857, 2, '[{"serial":4},{"task":[0,{"phase":"succeeded","passed":{"onward":[]},"ready_at":1798914148256622,"deadline":4070908799992171,"started_at":1798914148256622,"finished_at":1798914148266246,"rank":2,"released":1}]},{"task":[1,{"phase":"active","ready_at":1798914148266246,"due":4070908800000000,"deadline":4070908800000000,"started_at":1798914148266246,"rank":4,"released":1,"left":1}]},{"run":[[[0,false],0],{"state":"succeeded","attempts":1,"serial":1,"key":"1.0.0.0","engine":"main"}]},{"run":[[[1,false],0],{"state":{"open":{"pool":"default","started_at":1798914148266246,"custody":{"sender":1}}},"attempts":1,"serial":3,"key":"1.1.0.0","engine":"main"}]},{"payload":[{"of":[0,"output"]},{"price":1.10}]}]', '[{"at":"2027-01-02T18:22:28.266246Z","type":"succeeded","by":"main","task":"book","attempt":1},{"at":"2027-01-02T18:22:28.266246Z","type":"dispatched","by":"hooke","task":"pay","attempt":1,"engine":"main","reason":"only_free"}]');
INSERT INTO public.journal VALUES (3684176175629561857, 3, '[{"run":[[[1,false],0],{"state":{"backoff":1798914153004210},"attempts":1,"serial":3,"key":"1.1.0.0","unknown":true,"effect":true,"engine":"main","error":{"code":"attempt_failed","message":"the engine answered 500: {\"price\":1.10}","status":500}}]}]', '[{"at":"2027-01-02T18:22:28.286088Z","type":"attempt_failed","by":"main","task":"pay","attempt":1,"error":{"code":"attempt_failed","message":"the engine answered 500: {\"price\":1.10}","status":500}}]');
INSERT INTO public.journal VALUES (3684176175807002625, 1, '[{"serial":1},{"task":[0,{"phase":"active","ready_at":1798914148343263,"due":4070908800000000,"deadline":4070908800000000,"started_at":1798914148343263,"rank":1,"released":1,"left":1}]},{"run":[[[0,false],0],{"state":{"sleeping":1798914153343263}}]}]', '[{"at":"2027-01-02T18:22:28.343263Z","type":"created","by":"admin"},{"at":"2027-01-02T18:22:28.343263Z","type":"waiting","by":"hooke","task":"nap","detail":"for 5s"}]');


--
-- Data for Name: messages; Type: TABLE DATA; Schema: public; Owner: -
--



--
-- Data for Name: pools; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.pools VALUES ('empty', 1, '{"view":{"name":"empty","slots":0,"running":0,"ready":2,"overloaded":false,"springs":[{"workflow":"queued","task":"a","demand":0.0,"load":0.0,"elasticity":1.0,"budget_ms":null,"interval_ms":null,"min_ms":null,"max_ms":null}],"engines":[],"queue":[{"ticket":"3320d2b611223801","workflow":"queued","task":"a","deadline":"2099-01-01T00:00:00.000000Z","runs":1,"yielded":false},{"ticket":"3320d2b612768801","workflow":"queued","task":"a","deadline":"2020-01-01T00:00:00.000000Z","runs":1,"yielded":true}]},"records":[[{"workflow":"queued","task":"a"},{"timing":null,"engines":{},"last_dispatch":null,"dispatches":0,"duration_ms":null,"elasticity":1.0,"is_rate_limited":false}]],"retry_after":[],"waits":{"shared":[[[4070908800000000,"3320d2b611223801"],0.0],[[4070908800000000,"7fffffffffffffff"],0.0],[[4070908800000000,"7fffffffffffffff"],0.0]],"flows":{},"slowdown":1.0}}', 1798914148041790);
INSERT INTO public.pools VALUES ('default', 1, '{"view":{"name":"default","slots":50,"running":8,"ready":0,"overloaded":false,"springs":[{"workflow":"branch","task":"ask","demand":0.0,"load":0.0,"elasticity":1.0,"budget_ms":null,"interval_ms":null,"min_ms":null,"max_ms":null},{"workflow":"branch","task":"pay","demand":0.0,"load":0.0,"elasticity":1.0,"budget_ms":null,"interval_ms":null,"min_ms":null,"max_ms":null},{"workflow":"items","task":"pay","demand":0.0,"load":0.0,"elasticity":1.0,"budget_ms":null,"interval_ms":null,"min_ms":null,"max_ms":null},{"workflow":"moving","task":"book","demand":0.0,"load":0.0,"elasticity":1.0,"budget_ms":null,"interval_ms":null,"min_ms":null,"max_ms":null},{"workflow":"moving","task":"other","demand":0.0,"load":0.0,"elasticity":1.0,"budget_ms":null,"interval_ms":null,"min_ms":null,"max_ms":null},{"workflow":"order","task":"book","demand":0.0,"load":0.0,"elasticity":1.0,"budget_ms":null,"interval_ms":null,"min_ms":null,"max_ms":null},{"workflow":"order","task":"pay","demand":0.0,"load":0.0,"elasticity":1.0,"budget_ms":null,"interval_ms":null,"min_ms":null,"max_ms":null},{"workflow":"order","task":"unbook","demand":0.0,"load":0.0,"elasticity":1.0,"budget_ms":null,"interval_ms":null,"min_ms":null,"max_ms":null}],"engines":[{"name":"main","slots":50,"running":8,"resting":false,"reported":null,"time_ms":14.491}],"queue":[]},"records":[[{"workflow":"order","task":"pay"},{"timing":{"hold":0.007829000000000001,"budget":null,"obedience":1.0,"evidence":0.1,"samples":3,"measured_at":1798914147691902},"engines":{"main":{"time":0.010335,"failures":0.5370370370370371,"samples":6,"last_tried":13}},"last_dispatch":1798914148266246,"dispatches":13,"duration_ms":null,"elasticity":1.0,"is_rate_limited":false}],[{"workflow":"order","task":"book"},{"timing":{"hold":0.011862076923076923,"budget":null,"obedience":1.0,"evidence":0.1,"samples":13,"measured_at":1798914148266246},"engines":{"main":{"time":0.01055071951207895,"failures":0.0,"samples":6,"last_tried":13}},"last_dispatch":1798914148256622,"dispatches":13,"duration_ms":null,"elasticity":1.0,"is_rate_limited":false}],[{"workflow":"moving","task":"other"},{"timing":{"hold":0.00997,"budget":null,"obedience":1.0,"evidence":0.1,"samples":1,"measured_at":1798914148218420},"engines":{"main":{"time":0.00997,"failures":0.0,"samples":1,"last_tried":1}},"last_dispatch":1798914148208450,"dispatches":1,"duration_ms":null,"elasticity":1.0,"is_rate_limited":false}],[{"workflow":"moving","task":"book"},{"timing":{"hold":0.018137,"budget":null,"obedience":1.0,"evidence":0.1,"samples":1,"measured_at":1798914148132348},"engines":{"main":{"time":0.018137,"failures":0.0,"samples":1,"last_tried":1}},"last_dispatch":1798914148114211,"dispatches":1,"duration_ms":null,"elasticity":1.0,"is_rate_limited":false}],[{"workflow":"branch","task":"ask"},{"timing":{"hold":0.011679,"budget":null,"obedience":1.0,"evidence":0.1,"samples":1,"measured_at":1798914148022582},"engines":{"main":{"time":0.011679,"failures":0.0,"samples":1,"last_tried":1}},"last_dispatch":1798914148010903,"dispatches":1,"duration_ms":null,"elasticity":1.0,"is_rate_limited":false}],[{"workflow":"branch","task":"pay"},{"timing":null,"engines":{"main":{"time":null,"failures":1.0,"samples":1,"last_tried":1}},"last_dispatch":1798914148010903,"dispatches":1,"duration_ms":null,"elasticity":1.0,"is_rate_limited":false}],[{"workflow":"items","task":"pay"},{"timing":{"hold":0.028655,"budget":null,"obedience":1.0,"evidence":0.1,"samples":1,"measured_at":1798914147864595},"engines":{"main":{"time":0.028655,"failures":0.0,"samples":1,"last_tried":3}},"last_dispatch":1798914147835940,"dispatches":3,"duration_ms":null,"elasticity":1.0,"is_rate_limited":false}],[{"workflow":"order","task":"unbook"},{"timing":{"hold":0.0121115,"budget":null,"obedience":1.0,"evidence":0.1,"samples":2,"measured_at":1798914147431997},"engines":{"main":{"time":0.0121115,"failures":0.3333333333333333,"samples":3,"last_tried":4}},"last_dispatch":1798914147744938,"dispatches":4,"duration_ms":null,"elasticity":1.0,"is_rate_limited":false}]],"retry_after":[],"waits":{"shared":[],"flows":{},"slowdown":1.0}}', 1798914149046080);


--
-- Data for Name: replicas; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.replicas OVERRIDING SYSTEM VALUE VALUES (1, 1, 1798914149040794, false);


--
-- Data for Name: subscriptions; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.subscriptions VALUES ('all', 'http://127.0.0.1:36533/', '{ticket.completed}', NULL, 'whsec_zs70lHS0ZWZO1QUcWvDMHe43cB1mmYvF0MuOORiMGBY=');


--
-- Data for Name: ticket_tags; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.ticket_tags VALUES ('team=é', 3684176173147932673);
INSERT INTO public.ticket_tags VALUES ('team=é', 3684176173338984449);
INSERT INTO public.ticket_tags VALUES ('team=é', 3684176173487280129);
INSERT INTO public.ticket_tags VALUES ('team=é', 3684176173767419905);
INSERT INTO public.ticket_tags VALUES ('team=é', 3684176173965015041);
INSERT INTO public.ticket_tags VALUES ('team=é', 3684176174141145089);
INSERT INTO public.ticket_tags VALUES ('team=é', 3684176174274772993);
INSERT INTO public.ticket_tags VALUES ('team=é', 3684176174429708289);
INSERT INTO public.ticket_tags VALUES ('team=é', 3684176174602401793);
INSERT INTO public.ticket_tags VALUES ('team=é', 3684176174624704513);
INSERT INTO public.ticket_tags VALUES ('team=é', 3684176174634579969);
INSERT INTO public.ticket_tags VALUES ('go', 3684176174684602369);
INSERT INTO public.ticket_tags VALUES ('team=é', 3684176174684602369);
INSERT INTO public.ticket_tags VALUES ('go', 3684176174733309953);
INSERT INTO public.ticket_tags VALUES ('team=é', 3684176174733309953);
INSERT INTO public.ticket_tags VALUES ('team=é', 3684176174768005121);
INSERT INTO public.ticket_tags VALUES ('team=é', 3684176174850830337);
INSERT INTO public.ticket_tags VALUES ('team=é', 3684176174915842049);
INSERT INTO public.ticket_tags VALUES ('team=é', 3684176174976446465);
INSERT INTO public.ticket_tags VALUES ('go', 3684176175126329345);
INSERT INTO public.ticket_tags VALUES ('team=é', 3684176175126329345);
INSERT INTO public.ticket_tags VALUES ('go', 3684176175318396929);
INSERT INTO public.ticket_tags VALUES ('team=é', 3684176175318396929);
INSERT INTO public.ticket_tags VALUES ('team=é', 3684176175337904129);
INSERT INTO public.ticket_tags VALUES ('go', 3684176175337904129);
INSERT INTO public.ticket_tags VALUES ('team=é', 3684176175566870529);
INSERT INTO public.ticket_tags VALUES ('team=é', 3684176175629561857);
INSERT INTO public.ticket_tags VALUES ('team=é', 3684176175807002625);


--
-- Data for Name: tickets; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.tickets VALUES (3684176173147932673, 1798914147093648, NULL, NULL, 1, 'order', 'completed', 'completed', '{team=é}', NULL, '{"workflow":"order","version":1,"key":"completed","fingerprint":"3c8901ef67a6b0ac30434185bee2fa99","status":"completed","labels":{"team":"é"},"created_at":1798914147044889,"deadline":4070908800000000,"finished_at":1798914147093648,"outcome":["pay"]}', '{"text": "\u00fc\u0000", "big": 12345678901234567891}');
INSERT INTO public.tickets VALUES (3684176173338984449, 1798914147165586, NULL, NULL, 1, 'order', 'failed', 'failed', '{team=é}', NULL, '{"workflow":"order","version":1,"key":"failed","fingerprint":"c5f288eacf4a347f419678b7d9dfbda8","status":"failed","labels":{"team":"é"},"created_at":1798914147138176,"deadline":4070908800000000,"finished_at":1798914147165586,"error":{"code":"engine_rejected","message":"the engine answered 400: {\"price\":1.10}","status":400,"task":"pay"}}', '{"pay": 400}');
INSERT INTO public.tickets VALUES (3684176173487280129, 1798914147290487, NULL, NULL, 1, 'order', 'cancelled', 'cancelled', '{team=é}', NULL, '{"workflow":"order","version":1,"key":"cancelled","fingerprint":"c5f288eacf4a347f419678b7d9dfbda8","status":"cancelled","labels":{"team":"é"},"created_at":1798914147210586,"deadline":4070908800000000,"finished_at":1798914147290487,"undo_ends_in":"cancelled"}', '{"pay": 400}');
INSERT INTO public.tickets VALUES (3684176173767419905, 1798914147431997, NULL, NULL, 1, 'order', 'failed', 'undone', '{team=é}', NULL, '{"workflow":"order","version":1,"key":"undone","fingerprint":"6901d6f4dc3e573055434ce2fc38ea97","status":"failed","labels":{"team":"é"},"created_at":1798914147347373,"deadline":4070908800000000,"finished_at":1798914147431997,"outcome":["pay"],"error":{"code":"undone","message":"undone by admin"},"undo_ends_in":"failed"}', '{}');
INSERT INTO public.tickets VALUES (3684176173965015041, 1798914147523491, NULL, NULL, 1, 'order', 'failed', 'compensation failed', '{team=é}', NULL, '{"workflow":"order","version":1,"key":"compensation failed","fingerprint":"c48e19b20397445e7ea03df2bc30cdc1","status":"failed","labels":{"team":"é"},"created_at":1798914147443855,"deadline":4070908800000000,"finished_at":1798914147523491,"outcome":["pay"],"error":{"code":"compensation_failed","message":"compensation failed: the engine answered 400: {\"price\":1.10}","status":400,"task":"book"},"undo_ends_in":"failed"}', '{"unbook": 400}');
INSERT INTO public.tickets VALUES (3684176174141145089, NULL, 2253313077673984, NULL, 1, 'order', 'running', 'accepted', '{team=é}', NULL, '{"workflow":"order","version":1,"key":"accepted","fingerprint":"29d91e6c754c75211432f5d89605ba4f","status":"running","labels":{"team":"é"},"created_at":1798914147529856,"deadline":4070908800000000,"forecast":{"finish_at":1798914147559675,"at_risk":false},"review_at":2253313077673984}', '{"pay": 202}');
INSERT INTO public.tickets VALUES (3684176174274772993, NULL, 2253313077673984, NULL, 1, 'order', 'running', 'call open', '{team=é}', NULL, '{"workflow":"order","version":1,"key":"call open","fingerprint":"d15d9837f25a1789ae9192a7dc0838f4","status":"running","labels":{"team":"é"},"created_at":1798914147595104,"deadline":4070908800000000,"forecast":{"finish_at":1798914147616173,"at_risk":false},"review_at":2253313077673984}', '{"pay": 0}');
INSERT INTO public.tickets VALUES (3684176174429708289, NULL, 2253313077673984, NULL, 1, 'order', 'undoing', 'undoing', '{team=é}', NULL, '{"workflow":"order","version":1,"key":"undoing","fingerprint":"636880bbf904033f9e5ac8f708299b53","status":"undoing","labels":{"team":"é"},"created_at":1798914147670756,"deadline":4070908800000000,"outcome":["pay"],"error":{"code":"undone","message":"undone by admin"},"forecast":{"finish_at":1798914147744938,"at_risk":false},"review_at":2253313077673984,"undo_ends_in":"failed"}', '{"unbook": 0}');
INSERT INTO public.tickets VALUES (3684176174602401793, NULL, 2253313078198272, NULL, 1, 'queued', 'running, at risk', 'queued', '{team=é}', NULL, '{"workflow":"queued","version":1,"key":"queued","fingerprint":"02e6c59e72190b86e2efb3b890588df7","status":"running","labels":{"team":"é"},"created_at":1798914147755079,"deadline":4070908800000000,"when_late":"keep_place","forecast":{"finish_at":4070908800000001,"at_risk":true},"review_at":2253313078198272}', '{}');
INSERT INTO public.tickets VALUES (3684176174624704513, NULL, NULL, NULL, 1, 'queued', 'running, late', 'late', '{team=é}', NULL, '{"workflow":"queued","version":1,"key":"late","fingerprint":"792dda0224cbca21fd237cb271f00ff9","status":"running","labels":{"team":"é"},"created_at":1798914147765969,"deadline":1577836800000000,"late":true}', '{}');
INSERT INTO public.tickets VALUES (3684176174634579969, NULL, 2253313078198272, NULL, 1, 'queued', 'paused, at risk', 'paused', '{team=é}', NULL, '{"workflow":"queued","version":1,"key":"paused","fingerprint":"6901d6f4dc3e573055434ce2fc38ea97","status":"paused","labels":{"team":"é"},"created_at":1798914147770791,"deadline":4070908800000000,"forecast":{"finish_at":4070908800000001,"at_risk":true},"review_at":2253313078198272}', '{}');
INSERT INTO public.tickets VALUES (3684176174684602369, NULL, NULL, NULL, 1, 'approval', 'paused', 'clock stopped', '{team=é}', '{go}', '{"workflow":"approval","version":1,"key":"clock stopped","fingerprint":"6901d6f4dc3e573055434ce2fc38ea97","status":"paused","labels":{"team":"é"},"created_at":1798914147795216,"deadline":4070908800000000,"forecast":{"finish_at":1798914147795216,"at_risk":false},"review_at":2253313078198272,"clock_stopped_at":1798914147808453}', '{}');
INSERT INTO public.tickets VALUES (3684176174733309953, NULL, 2253313078198272, NULL, 1, 'approval', 'running', 'early signal', '{team=é}', '{go}', '{"workflow":"approval","version":1,"key":"early signal","fingerprint":"6901d6f4dc3e573055434ce2fc38ea97","status":"running","labels":{"team":"é"},"created_at":1798914147818999,"deadline":4070908800000000,"forecast":{"finish_at":1798914147818999,"at_risk":false},"review_at":2253313078198272}', '{}');
INSERT INTO public.tickets VALUES (3684176174768005121, NULL, 2253313078198272, NULL, 1, 'items', 'running', 'items', '{team=é}', NULL, '{"workflow":"items","version":1,"key":"items","fingerprint":"913c8868f70984a169737b83cc05971d","status":"running","labels":{"team":"é"},"created_at":1798914147835940,"deadline":4070908800000000,"forecast":{"finish_at":1798914147835940,"at_risk":false},"review_at":2253313078198272}', '{"lines": [{"pay": 200}, {"pay": 202}, {"pay": 0}]}');
INSERT INTO public.tickets VALUES (3684176174850830337, NULL, 2253313078198272, NULL, 1, 'order', 'running', 'large', '{team=é}', NULL, '{"workflow":"order","version":1,"key":"large","fingerprint":"2f7822178b21188e85f3fe472a052de7","status":"running","labels":{"team":"é"},"created_at":1798914147876382,"deadline":4070908800000000,"forecast":{"finish_at":1798914147897451,"at_risk":false},"review_at":2253313078198272}', '{"pay": 0, "text": "long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long "}');
INSERT INTO public.tickets VALUES (3684176174915842049, NULL, 2253313078198272, NULL, 1, 'parent', 'running', 'child running', '{team=é}', NULL, '{"workflow":"parent","version":1,"key":"child running","fingerprint":"d15d9837f25a1789ae9192a7dc0838f4","status":"running","labels":{"team":"é"},"created_at":1798914147908126,"deadline":4070908800000000,"forecast":{"finish_at":1798914147908126,"at_risk":false},"review_at":2253313078198272}', '{"pay": 0}');
INSERT INTO public.tickets VALUES (3684176174915844097, NULL, 2253313078198272, 3684176174915842049, 1, 'order', 'running', NULL, NULL, NULL, '{"workflow":"order","version":1,"status":"running","created_at":1798914147924944,"deadline":4070908800000000,"forecast":{"finish_at":1798914147946489,"at_risk":false},"review_at":2253313078198272,"parent":{"ticket":"3320d2b623d0f001","root":"3320d2b623d0f001","depth":1,"heard":1,"paused_it":false},"trace":"00-3320d2b623d0f0015a3900a5b6bced1c-eef28b4cc9c83860-01"}', '{"pay":0}');
INSERT INTO public.tickets VALUES (3684176174976448513, 1798914147961518, NULL, 3684176174976446465, 1, 'order', 'failed', NULL, NULL, NULL, '{"workflow":"order","version":1,"status":"failed","created_at":1798914147942027,"deadline":4070908800000000,"finished_at":1798914147961518,"error":{"code":"engine_rejected","message":"the engine answered 400: {\"price\":1.10}","status":400,"task":"pay"},"parent":{"ticket":"3320d2b6276db001","root":"3320d2b6276db001","depth":1,"heard":1,"paused_it":false},"trace":"00-3320d2b6276db0018b5ebba5b44b44c8-2018464ccb56900d-01"}', '{"pay":400}');
INSERT INTO public.tickets VALUES (3684176174976446465, 1798914147965070, NULL, NULL, 1, 'parent', 'failed', 'child failed', '{team=é}', NULL, '{"workflow":"parent","version":1,"key":"child failed","fingerprint":"c5f288eacf4a347f419678b7d9dfbda8","status":"failed","labels":{"team":"é"},"created_at":1798914147937718,"deadline":4070908800000000,"finished_at":1798914147965070,"error":{"code":"child_failed","message":"the child 3320d2b6276db801 is failed: the engine answered 400: {\"price\":1.10}","task":"sub"}}', '{"pay": 400}');
INSERT INTO public.tickets VALUES (3684176175126329345, NULL, 2253313078198272, NULL, 1, 'branch', 'running', 'branches', '{team=é}', '{go}', '{"workflow":"branch","version":1,"key":"branches","fingerprint":"c5f288eacf4a347f419678b7d9dfbda8","status":"running","labels":{"team":"é"},"created_at":1798914148010903,"deadline":4070908800000000,"forecast":{"finish_at":1798914148010903,"at_risk":false},"review_at":2253313078198272}', '{"pay": 400}');
INSERT INTO public.tickets VALUES (3684176175318396929, NULL, 2253313078198272, NULL, 1, 'dubious', 'running', 'dubious', '{team=é}', '{go}', '{"workflow":"dubious","version":1,"key":"dubious","fingerprint":"6901d6f4dc3e573055434ce2fc38ea97","status":"running","labels":{"team":"é"},"created_at":1798914148104686,"deadline":4070908800000000,"forecast":{"finish_at":1798915948104686,"at_risk":false},"review_at":2253313078198272}', '{}');
INSERT INTO public.tickets VALUES (3684176175337904129, NULL, 2253313078198272, NULL, 2, 'moving', 'running', 'migrated', '{team=é}', '{go}', '{"workflow":"moving","version":2,"key":"migrated","fingerprint":"1ba4ae63955273c16b14fb3c5a8e3ac0","status":"running","labels":{"team":"é"},"created_at":1798914148114211,"deadline":4070908800000000,"forecast":{"finish_at":1798914148208450,"at_risk":false},"review_at":2253313078198272,"former_versions":[7]}', '{}');
INSERT INTO public.tickets VALUES (3684176175566870529, NULL, 2253313078198272, NULL, 1, 'order', 'running', 'patched', '{team=é}', NULL, '{"workflow":"order","version":1,"key":"patched","fingerprint":"d15d9837f25a1789ae9192a7dc0838f4","status":"running","labels":{"team":"é"},"created_at":1798914148226011,"deadline":4070908800000000,"forecast":{"finish_at":1798914148247556,"at_risk":false},"review_at":2253313078198272,"edition":1}', '{"pay":0,"more":1}');
INSERT INTO public.tickets VALUES (3684176175629561857, NULL, 1798914153004210, NULL, 1, 'order', 'running', 'backing off', '{team=é}', NULL, '{"workflow":"order","version":1,"key":"backing off","fingerprint":"2d222a7297bab34baf613c1eda31d90d","status":"running","labels":{"team":"é"},"created_at":1798914148256622,"deadline":4070908800000000,"forecast":{"finish_at":1798914148278167,"at_risk":false},"review_at":2253313078198272}', '{"pay": 500}');
INSERT INTO public.tickets VALUES (3684176175807002625, NULL, 1798914153343263, NULL, 1, 'nap', 'running', 'asleep', '{team=é}', NULL, '{"workflow":"nap","version":1,"key":"asleep","fingerprint":"6901d6f4dc3e573055434ce2fc38ea97","status":"running","labels":{"team":"é"},"created_at":1798914148343263,"deadline":4070908800000000,"forecast":{"finish_at":1798914153343263,"at_risk":false},"review_at":2253313078198272}', '{}');


--
-- Data for Name: versions; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.versions OVERRIDING SYSTEM VALUE VALUES (1, 'order', 1, '{"name":"order","tasks":[{"id":"book","undo":{"task":"unbook"}},{"id":"pay","after":["book"],"timeout":"876000h","retry":{"attempts":2,"backoff":"5s"}}]}', '{}', 1798914146861571, 'admin');
INSERT INTO public.versions OVERRIDING SYSTEM VALUE VALUES (2, 'queued', 1, '{"name":"queued","tasks":[{"id":"a","pool":"empty"}]}', '{}', 1798914146877316, 'admin');
INSERT INTO public.versions OVERRIDING SYSTEM VALUE VALUES (3, 'approval', 1, '{"name":"approval","tasks":[{"id":"go","signal":{"name":"go"}},{"id":"then","after":["go"],"signal":{"name":"then"}}]}', '{}', 1798914146917561, 'admin');
INSERT INTO public.versions OVERRIDING SYSTEM VALUE VALUES (4, 'nap', 1, '{"name":"nap","tasks":[{"id":"nap","sleep":"5s"},{"id":"pay","after":["nap"]}]}', '{}', 1798914146939752, 'admin');
INSERT INTO public.versions OVERRIDING SYSTEM VALUE VALUES (5, 'items', 1, '{"name":"items","tasks":[{"id":"pay","for_each":"data.lines","input":{"data":"item"},"timeout":"876000h"}]}', '{}', 1798914146949474, 'admin');
INSERT INTO public.versions OVERRIDING SYSTEM VALUE VALUES (6, 'parent', 1, '{"name":"parent","tasks":[{"id":"sub","input":{"pay":"data.pay"},"call":{"workflow":"order"}}]}', '{order}', 1798914146962555, 'admin');
INSERT INTO public.versions OVERRIDING SYSTEM VALUE VALUES (7, 'moving', 1, '{"name":"moving","tasks":[{"id":"book","undo":{"task":"unbook"}},{"id":"go","after":["book"],"signal":{"name":"go"}}]}', '{}', 1798914146973243, 'admin');
INSERT INTO public.versions OVERRIDING SYSTEM VALUE VALUES (8, 'moving', 2, '{"name":"moving","tasks":[{"id":"other"},{"id":"go","signal":{"name":"go"}}]}', '{}', 1798914146993767, 'admin');
INSERT INTO public.versions OVERRIDING SYSTEM VALUE VALUES (9, 'branch', 1, '{"name":"branch","events":[{"id":"yes"},{"id":"no"},{"id":"oops"}],"tasks":[{"id":"ask","emits":[{"event":"yes","when":"true"},{"event":"no","otherwise":true}]},{"id":"skipped","awaits":["no"]},{"id":"bypassed","awaits":["yes"],"bypass_if":"true"},{"id":"pay","emits":[{"event":"oops","on_error":true}]},{"id":"go","signal":{"name":"go"}},{"id":"join","after":["bypassed","go"],"awaits":["oops"],"join":"all"}]}', '{}', 1798914147008063, 'admin');
INSERT INTO public.versions OVERRIDING SYSTEM VALUE VALUES (10, 'dubious', 1, '{"name":"dubious","tasks":[{"id":"go","signal":{"name":"go"}},{"id":"a","after":["go"],"duration":"30m","timeout":"5m"},{"id":"b","after":["a"],"bypass_if":"true || duration(''5months'') > duration(''1h'')"}]}', '{}', 1798914147024952, 'admin');


--
-- Data for Name: work; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.work VALUES (3684176174141145089, 3, 'default', 'main', '{"pool":"default","version":1,"step":[1,false],"state":{"open":{"serial":3,"engine":"main","started_at":1798914147536669}}}');
INSERT INTO public.work VALUES (3684176174274772993, 3, 'default', 'main', '{"pool":"default","version":1,"step":[1,false],"state":{"open":{"serial":3,"engine":"main","started_at":1798914147608231,"sender":1}}}');
INSERT INTO public.work VALUES (3684176174429708289, 5, 'default', 'main', '{"pool":"default","version":1,"step":[0,true],"state":{"open":{"serial":5,"engine":"main","started_at":1798914147744938,"sender":1}}}');
INSERT INTO public.work VALUES (3684176174602401793, -1, 'empty', NULL, '{"pool":"empty","version":2,"step":[0,false],"state":{"queued":{"due":4070908800000000,"deadline":4070908800000000,"when_late":"keep_place","runs":1}}}');
INSERT INTO public.work VALUES (3684176174624704513, -1, 'empty', NULL, '{"pool":"empty","version":2,"step":[0,false],"state":{"queued":{"due":1577836800000000,"deadline":1577836800000000,"when_late":"yield","runs":1}}}');
INSERT INTO public.work VALUES (3684176174768005121, 4, 'default', 'main', '{"pool":"default","version":5,"step":[0,false],"state":{"open":{"serial":4,"engine":"main","started_at":1798914147835940,"sender":1}}}');
INSERT INTO public.work VALUES (3684176174768005121, 3, 'default', 'main', '{"pool":"default","version":5,"step":[0,false],"state":{"open":{"serial":3,"engine":"main","started_at":1798914147835940}}}');
INSERT INTO public.work VALUES (3684176174850830337, 3, 'default', 'main', '{"pool":"default","version":1,"step":[1,false],"state":{"open":{"serial":3,"engine":"main","started_at":1798914147888228,"sender":1}}}');
INSERT INTO public.work VALUES (3684176174915844097, 3, 'default', 'main', '{"pool":"default","version":1,"step":[1,false],"state":{"open":{"serial":3,"engine":"main","started_at":1798914147931915,"sender":1}}}');
INSERT INTO public.work VALUES (3684176175566870529, 3, 'default', 'main', '{"pool":"default","version":1,"step":[1,false],"state":{"open":{"serial":3,"engine":"main","started_at":1798914148232739,"sender":1}}}');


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



-- A worker's key names the pools in which it may claim.
ALTER TABLE api_keys
    ADD COLUMN pools text[] NOT NULL DEFAULT '{}',
    DROP CONSTRAINT known_role,
    ADD CONSTRAINT known_role CHECK (role IN ('worker', 'viewer', 'client', 'admin')),
    ADD CONSTRAINT only_workers_name_pools CHECK ((role = 'worker') = (pools <> '{}'));

-- How many people work in a pool. It is part of the catalog, and so apart from the rows that pools' owners update.
CREATE TABLE staffing (
    pool  text PRIMARY KEY,
    slots integer NOT NULL CONSTRAINT has_slots CHECK (slots > 0)
);
CREATE TRIGGER revise BEFORE INSERT OR UPDATE OR DELETE ON staffing EXECUTE FUNCTION revise_catalog();

-- Claims on their way to a pool's owner, and its answers. Whoever waits for one gives up if the database restarts, so
-- the table needs no log, and writing to it waits for no disk.
CREATE UNLOGGED TABLE relay (
    id        bigint GENERATED ALWAYS AS IDENTITY,
    recipient integer NOT NULL,
    body      text NOT NULL,
    PRIMARY KEY (recipient, id)
) WITH (vacuum_truncate = false);

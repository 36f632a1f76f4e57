ALTER TABLE tickets ADD COLUMN tenant text;
CREATE INDEX tickets_by_tenant ON tickets (tenant, standing, id) WHERE tenant IS NOT NULL;

-- Each tenant has keys of its own. No tenant is named ''.
DROP INDEX tickets_by_key;
CREATE UNIQUE INDEX tickets_by_key ON tickets (key, coalesce(tenant, ''), workflow) WHERE key IS NOT NULL;

-- Null means that it is not limited.
ALTER TABLE api_keys
    ADD COLUMN tenant text,
    ADD COLUMN workflows text[],
    ADD CONSTRAINT admins_are_not_limited CHECK (role <> 'admin' OR (tenant IS NULL AND workflows IS NULL));

ALTER TABLE subscriptions ADD COLUMN tenant text;
ALTER TABLE schedules ADD COLUMN tenant text;

-- Replicas remember who holds a key for as long as this stays the same.
ALTER TABLE installation ADD COLUMN key_revision bigint NOT NULL DEFAULT 0;
CREATE FUNCTION revise_keys() RETURNS trigger LANGUAGE plpgsql SET search_path = hooke AS $$
BEGIN
    UPDATE installation SET key_revision = key_revision + 1;
    RETURN NULL;
END $$;
CREATE TRIGGER revise BEFORE UPDATE OR DELETE OR TRUNCATE ON api_keys EXECUTE FUNCTION revise_keys();

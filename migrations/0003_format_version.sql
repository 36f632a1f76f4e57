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

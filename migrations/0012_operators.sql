-- Lists by deadline, and by the time of finishing. A ticket pays for each index only once it has that time.
ALTER TABLE tickets ADD COLUMN deadline bigint;
-- No other field of that name in a header holds a number, and within a string the quotes would be escaped.
UPDATE tickets SET deadline = substring(head FROM '[,{]"deadline":(-?\d{1,18})[,}]')::bigint
WHERE head LIKE '%"deadline":%';
CREATE INDEX tickets_by_deadline ON tickets (standing, deadline, id) WHERE deadline IS NOT NULL;
CREATE INDEX tickets_by_finish ON tickets (finished_at) WHERE finished_at IS NOT NULL;

-- Erasing a ticket has to find its descendants and its webhooks.
CREATE INDEX tickets_by_root ON tickets (root) WHERE root IS NOT NULL;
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

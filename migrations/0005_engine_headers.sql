-- Sent on each call, as lines of `name: value`. Like the secret, they are never shown.
ALTER TABLE engines ADD COLUMN headers text[] NOT NULL DEFAULT '{}';

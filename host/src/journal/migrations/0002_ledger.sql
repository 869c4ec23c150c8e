-- The counters that sessions share. A counter has one row for each five minutes in which it changed.
CREATE TABLE ledger (
    counter TEXT NOT NULL,        -- a digest of the owner, the scope and the name
    slot BIGINT NOT NULL,         -- the time, in units of five minutes
    earlier BIGINT NOT NULL,      -- the running sum at the start of the slot
    total BIGINT NOT NULL,        -- the running sum at its end
    owner TEXT NOT NULL,          -- the policy's name, or empty for the host's totals
    position BIGINT NOT NULL,     -- numbers the owner's rows in the order of their creation
    PRIMARY KEY (counter, slot)
) {clustered};
CREATE INDEX ledger_by_slot ON ledger (slot);
CREATE INDEX ledger_by_owner ON ledger (owner, position);

-- A new session looks for its parent among the running clients and the recent sessions.
CREATE INDEX sessions_by_client ON sessions (client);
CREATE INDEX sessions_by_update ON sessions (updated);

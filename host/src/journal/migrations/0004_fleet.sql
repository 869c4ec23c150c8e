-- On an agent's machine: how far the journal has been uploaded to a server, and what that server
-- last replied. `position` is an id in `records`. The other two columns are JSON.
CREATE TABLE uploads (
    server TEXT PRIMARY KEY,
    position BIGINT NOT NULL,
    state TEXT NOT NULL,
    team_spend TEXT NOT NULL
) {clustered};

-- The other tables belong to a server. `token` is a SHA-256, or null once it has been revoked.
CREATE TABLE machines (
    name TEXT PRIMARY KEY,
    owner TEXT,
    token TEXT UNIQUE
) {clustered};

-- Each journal that a machine has uploaded. A machine that has made no contact has one row whose
-- `journal` is empty. `attention` is the time until which the row is listed first.
CREATE TABLE sources (
    machine TEXT NOT NULL,
    journal TEXT NOT NULL,
    account TEXT NOT NULL,
    replaced BIGINT NOT NULL,
    version TEXT NOT NULL,
    attention BIGINT NOT NULL,
    state TEXT NOT NULL,
    PRIMARY KEY (machine, journal)
) {clustered};

CREATE INDEX sources_by_journal ON sources (journal);

-- The end of each uploaded session that the server has pruned, because its machine may continue it.
CREATE TABLE pruned_chains (
    name TEXT PRIMARY KEY,
    length BIGINT NOT NULL,
    head TEXT NOT NULL
) {clustered};

-- The questions that wait for an approver, and the answers that a machine has yet to apply.
CREATE TABLE inbox (
    code TEXT NOT NULL,
    session BIGINT NOT NULL,
    source TEXT NOT NULL,
    created BIGINT NOT NULL,
    answered BIGINT NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (code, session)
) {clustered};
CREATE INDEX inbox_by_source ON inbox (source);

CREATE TABLE exceptions (
    id TEXT PRIMARY KEY,
    expires BIGINT NOT NULL,
    body TEXT NOT NULL
) {clustered};

-- The messages that have yet to reach the webhook or the OpenTelemetry collector.
CREATE TABLE deliveries (
    id {serial},
    destination TEXT NOT NULL,
    created BIGINT NOT NULL,
    due BIGINT NOT NULL,
    body TEXT NOT NULL
);

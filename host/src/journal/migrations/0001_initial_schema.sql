-- The schema of Fusebox 0.1.0, for both SQLite and PostgreSQL. The names in braces are replaced for
-- each database. Times are milliseconds since the Unix epoch.

CREATE TABLE sessions (
    id {serial},
    agent TEXT NOT NULL,
    name TEXT NOT NULL,           -- the client's id for the session
    workspace TEXT NOT NULL,
    started BIGINT NOT NULL,
    updated BIGINT NOT NULL,
    client TEXT,                  -- the client process that last ran a hook for the session
    length BIGINT NOT NULL,       -- the number of records in its chain
    head TEXT NOT NULL,           -- the SHA-256 of the last record
    state TEXT NOT NULL,          -- JSON
    UNIQUE (name, agent)
);

-- The state of each policy in a session. The format of `state` is private to the policy.
CREATE TABLE memories (
    session BIGINT NOT NULL,
    policy TEXT NOT NULL,
    state {bytes} NOT NULL,
    faults_in_a_row BIGINT NOT NULL,
    PRIMARY KEY (session, policy)
) {clustered};

-- Events, decisions and user actions, as hash chains of JSON records. Rows are never updated.
CREATE TABLE records (
    id {serial},
    session BIGINT NOT NULL,      -- 0 for the journal's own chain
    body TEXT NOT NULL
);
CREATE INDEX records_by_session ON records (session, id);

-- A single row with the schema version and the head of the journal's own chain.
CREATE TABLE journal (
    version BIGINT NOT NULL,
    length BIGINT NOT NULL,
    head TEXT NOT NULL
);
INSERT INTO journal (version, length, head) VALUES (1, 0, '');

-- The configurations and components that made decisions, by SHA-256, and the sessions that use them.
CREATE TABLE blobs (
    digest TEXT PRIMARY KEY,
    content {bytes} NOT NULL
);
CREATE TABLE uses (
    session BIGINT NOT NULL,
    digest TEXT NOT NULL,
    PRIMARY KEY (session, digest)
) {clustered};

-- The server's response to each event id, so that a retried request is not counted twice.
CREATE TABLE receipts (
    session BIGINT NOT NULL,
    id TEXT NOT NULL,
    body TEXT NOT NULL,           -- JSON
    PRIMARY KEY (session, id)
) {clustered};

-- The state that `fusebox trust`, `stop` and `off` record for a project directory.
CREATE TABLE projects (
    root TEXT PRIMARY KEY,
    state TEXT NOT NULL           -- JSON
) {clustered};

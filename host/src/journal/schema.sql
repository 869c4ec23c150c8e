-- For SQLite and PostgreSQL alike. Times are milliseconds since the Unix epoch.

CREATE TABLE sessions (
    id {serial},
    agent TEXT NOT NULL,
    name TEXT NOT NULL,           -- the client's id for the session
    workspace TEXT NOT NULL,
    started BIGINT NOT NULL,
    updated BIGINT NOT NULL,
    client TEXT,                  -- the process that last ran a hook for it
    length BIGINT NOT NULL,       -- how many records it has
    head TEXT NOT NULL,           -- the SHA-256 of the last
    state TEXT NOT NULL,          -- JSON
    UNIQUE (name, agent)
);

-- What each policy remembers of a session. Only the policy knows how to read its state.
CREATE TABLE memories (
    session BIGINT NOT NULL,
    policy TEXT NOT NULL,
    state {bytes} NOT NULL,
    faults_in_a_row BIGINT NOT NULL,
    PRIMARY KEY (session, policy)
) {clustered};

-- Events with their decisions, and what people did, as chains of JSON. Rows are never changed.
CREATE TABLE records (
    id {serial},
    session BIGINT NOT NULL,      -- 0 for the journal's own chain
    body TEXT NOT NULL
);
CREATE INDEX records_by_session ON records (session, id);

-- One row: the schema's version, and the end of the journal's own chain.
CREATE TABLE journal (
    version BIGINT NOT NULL,
    length BIGINT NOT NULL,
    head TEXT NOT NULL
);

-- The configurations and components that judged, by their SHA-256, and the sessions that need them.
CREATE TABLE blobs (
    digest TEXT PRIMARY KEY,
    content {bytes} NOT NULL
);
CREATE TABLE uses (
    session BIGINT NOT NULL,
    digest TEXT NOT NULL,
    PRIMARY KEY (session, digest)
) {clustered};

-- What a server answered to each event id, so that a retry counts nothing twice.
CREATE TABLE receipts (
    session BIGINT NOT NULL,
    id TEXT NOT NULL,
    body TEXT NOT NULL,           -- JSON
    PRIMARY KEY (session, id)
) {clustered};

-- What people have said about a folder: trust, stop, off.
CREATE TABLE projects (
    root TEXT PRIMARY KEY,
    state TEXT NOT NULL           -- JSON
) {clustered};

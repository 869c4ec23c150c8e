-- Times are milliseconds since the Unix epoch. Every `body` and `state` in TEXT is JSON.

CREATE TABLE sessions (
    id INTEGER PRIMARY KEY,
    agent TEXT NOT NULL,
    name TEXT NOT NULL,           -- the client's id for the session
    workspace TEXT NOT NULL,
    started INTEGER NOT NULL,
    updated INTEGER NOT NULL,
    client TEXT,                  -- the process that last ran a hook for it
    state TEXT NOT NULL,
    UNIQUE (name, agent)
) STRICT;

-- What each policy remembers of a session. Only the policy knows how to read its state.
CREATE TABLE memories (
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    policy TEXT NOT NULL,
    state BLOB NOT NULL,
    faults_in_a_row INTEGER NOT NULL,
    PRIMARY KEY (session, policy)
) STRICT, WITHOUT ROWID;

-- Events with their decisions, and what people did, in order. Rows are never changed.
CREATE TABLE records (
    id INTEGER PRIMARY KEY,
    session INTEGER REFERENCES sessions ON DELETE CASCADE, -- null if it concerns a whole project
    time INTEGER NOT NULL,
    body TEXT NOT NULL
) STRICT;
CREATE INDEX records_by_session ON records (session);

-- The components and settings that judged, by the digest that records name.
CREATE TABLE configurations (
    digest TEXT PRIMARY KEY,
    body TEXT NOT NULL
) STRICT;

-- What people have said about a folder: trust, stop, off.
CREATE TABLE projects (
    root TEXT PRIMARY KEY,
    state TEXT NOT NULL
) STRICT, WITHOUT ROWID;

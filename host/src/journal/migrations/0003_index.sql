-- What `log`, `stats` and the dashboard read. All of it is derived from `records`. A day is a number
-- of days since the Unix epoch, in UTC.

-- A session from an earlier schema is `unindexed` until a reader has gone through its records.
ALTER TABLE sessions ADD COLUMN activity TEXT DEFAULT 'unindexed';  -- or running, waiting, halted
ALTER TABLE sessions ADD COLUMN calls BIGINT NOT NULL DEFAULT 0;
ALTER TABLE sessions ADD COLUMN micro_usd BIGINT NOT NULL DEFAULT 0;
ALTER TABLE sessions ADD COLUMN interruptions BIGINT NOT NULL DEFAULT 0;
CREATE INDEX sessions_by_activity ON sessions (activity, updated) WHERE activity IS NOT NULL;

-- The findings, the notices and the user's answers.
CREATE TABLE log (
    id {serial},
    session BIGINT NOT NULL,
    time BIGINT NOT NULL,
    policy TEXT NOT NULL,
    rule TEXT NOT NULL,
    action TEXT NOT NULL,
    body TEXT NOT NULL            -- JSON
);
CREATE INDEX log_by_session ON log (session);
CREATE INDEX log_by_time ON log (time, id);
CREATE INDEX log_by_rule ON log (policy, rule, time, id);

-- Each amount is added at three levels, so that a total over all time needs no row for each day.
CREATE TABLE spend (
    level TEXT NOT NULL,          -- `detail`; `group` has no day; `day` has no project, agent or model
    day BIGINT NOT NULL,
    served BIGINT NOT NULL,       -- 1 for the sessions of a server
    project TEXT NOT NULL,
    agent TEXT NOT NULL,
    model TEXT NOT NULL,
    sessions BIGINT NOT NULL,
    tokens BIGINT NOT NULL,
    unpriced_tokens BIGINT NOT NULL,
    micro_usd BIGINT NOT NULL,
    estimated_micro_usd BIGINT NOT NULL,
    PRIMARY KEY (level, day, served, project, agent, model)
) {clustered};

CREATE TABLE rule_counts (
    level TEXT NOT NULL,          -- `detail` or `group`
    day BIGINT NOT NULL,
    served BIGINT NOT NULL,
    policy TEXT NOT NULL,
    rule TEXT NOT NULL,
    action TEXT NOT NULL,
    count BIGINT NOT NULL,
    PRIMARY KEY (level, day, served, policy, rule, action)
) {clustered};

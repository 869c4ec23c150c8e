//! Numbered migrations that create the journal's schema and bring it up to date.
//!
//! `docs/journal.md` explains how to add one.

#[cfg(test)]
mod tests;

use anyhow::{Context, bail};

use super::database::{Database, parameters, transaction};

/// Every migration, oldest first. A released migration is never edited, removed or reordered.
pub(super) const MIGRATIONS: &[Migration] = &[
    Migration {
        version: 1,
        name: "initial schema",
        apply: |database| database.execute_script(include_str!("0001_initial_schema.sql")),
    },
    Migration {
        version: 2,
        name: "ledger",
        apply: |database| database.execute_script(include_str!("0002_ledger.sql")),
    },
    Migration {
        version: 3,
        name: "index",
        apply: |database| database.execute_script(include_str!("0003_index.sql")),
    },
    Migration {
        version: 4,
        name: "fleet",
        apply: |database| database.execute_script(include_str!("0004_fleet.sql")),
    },
];

/// One step from a schema version to the next.
#[derive(Clone, Copy)]
pub(super) struct Migration {
    /// The schema version after this step. Versions start at 1 and have no gaps.
    version: i64,
    /// Identifies the step in error messages.
    name: &'static str,
    /// Runs inside the transaction that [`run`] opens, and must not end it. It must not change the
    /// rows of `records` either, because they are hash-chained.
    apply: fn(&dyn Database) -> anyhow::Result<()>,
}

/// Applies the migrations that the database lacks, all in one transaction.
pub(super) fn run(database: &dyn Database, migrations: &[Migration]) -> anyhow::Result<()> {
    // Every hook opens the journal, so the usual case must not take the write lock.
    if pending(database, migrations)?.is_empty() {
        return Ok(());
    }
    transaction(database, || {
        database.lock_shared()?;
        // Another process may have migrated the journal while this one waited for the lock.
        for migration in pending(database, migrations)? {
            migration.apply_to(database)?;
        }
        Ok(())
    })
    .context("cannot update its schema, so it was left unchanged; fix the cause and try again")
}

impl Migration {
    fn apply_to(&self, database: &dyn Database) -> anyhow::Result<()> {
        (self.apply)(database)
            .and_then(|()| {
                database.query("UPDATE journal SET version = $1", parameters![self.version])
            })
            .map(drop)
            .with_context(|| format!("migration {} ({}) failed", self.version, self.name))
    }
}

/// Returns the migrations that the database lacks, or an error if its schema is newer than them.
fn pending<'a>(
    database: &dyn Database,
    migrations: &'a [Migration],
) -> anyhow::Result<Vec<&'a Migration>> {
    let found = schema_version(database)?;
    let supported = migrations.last().map_or(0, |latest| latest.version);
    if found > supported {
        bail!(
            "it has schema version {found}, but this Fusebox supports only up to version \
             {supported}; upgrade Fusebox, or {}",
            database.reset_hint()
        );
    }
    Ok(migrations.iter().filter(|migration| migration.version > found).collect())
}

/// Returns 0 for a database that has no schema yet.
fn schema_version(database: &dyn Database) -> anyhow::Result<i64> {
    if !database.has_schema()? {
        return Ok(0);
    }
    if let [row] = database.query("SELECT version FROM journal", &[])?.as_mut_slice()
        && let Ok(version @ 1..) = row.integer()
    {
        return Ok(version);
    }
    bail!(
        "it is damaged and has no valid schema version; restore it from a backup, or {}",
        database.reset_hint()
    )
}

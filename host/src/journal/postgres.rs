//! The PostgreSQL journal, which any number of servers can share.
//!
//! Locking a session opens a transaction and takes an advisory lock in it. A commit ends both, and
//! so does a lost connection. A server therefore cannot write to a session after it has lost the
//! lock.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::Context;
use fusebox_core::event::Fingerprint;
use postgres::config::SslMode;
use postgres::types::{ToSql, Type};
use postgres::{Client, NoTls, Statement};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::database::{Database, Dialect, Parameter, Row, SessionLock, Value};
use super::key::SessionKey;
use crate::http;

const DIALECT: Dialect = Dialect {
    serial: "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
    bytes: "BYTEA",
    clustered: "",
};
const TIMEOUT: Duration = Duration::from_secs(5);
/// The timeouts release the locks of a frozen server, and limit how long other servers wait.
const SETTINGS: &str = "SET lock_timeout = '10s'; SET statement_timeout = '60s'; SET idle_in_transaction_session_timeout = '60s';
    SET default_transaction_isolation = 'read committed'";
/// Advisory locks with two keys never conflict with the session locks, which have one key.
const LOCK_SHARED: &str = "SELECT pg_advisory_xact_lock(1718973285, 0)";
/// `to_regclass` cannot replace this query. It answers from a cache, which may miss a table that
/// another server created while this one waited for an advisory lock.
const FIND_JOURNAL_TABLE: &str = "SELECT tablename FROM pg_catalog.pg_tables
    WHERE tablename = 'journal' AND schemaname = ANY (current_schemas(false))";

pub(super) struct Postgres(Arc<Mutex<Connection>>);

struct Connection {
    client: Client,
    statements: HashMap<String, Statement>,
    is_in_transaction: bool,
}

/// Releases the lock on a session when it is dropped, unless a commit has already released it.
struct SessionGuard(Postgres);

impl Postgres {
    pub(super) fn connect(url: &str) -> anyhow::Result<Self> {
        let mut config: postgres::Config = url.parse()?;
        config
            .connect_timeout(TIMEOUT)
            .tcp_user_timeout(4 * TIMEOUT)
            .keepalives_idle(TIMEOUT)
            .application_name("fusebox");
        let mut client = if config.get_ssl_mode() == SslMode::Require {
            http::install_crypto_provider();
            let (tls, _) = MakeRustlsConnect::with_native_certs().ok().context(
                "cannot verify the database server, because this machine has no trusted \
                 certificates; install them or set `SSL_CERT_FILE`",
            )?;
            config.connect(tls)?
        } else {
            config.connect(NoTls)?
        };
        client.batch_execute(SETTINGS)?;
        Ok(Self(Arc::new(Mutex::new(Connection {
            client,
            statements: HashMap::new(),
            is_in_transaction: false,
        }))))
    }

    fn connection(&self) -> MutexGuard<'_, Connection> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs `sql`, which begins or ends a transaction, unless the connection is already in that state.
    fn set_in_transaction(&self, in_transaction: bool, sql: &str) -> anyhow::Result<()> {
        let mut connection = self.connection();
        if std::mem::replace(&mut connection.is_in_transaction, in_transaction) != in_transaction {
            connection.client.batch_execute(sql)?;
        }
        Ok(())
    }
}

impl Database for Postgres {
    fn query(&self, sql: &str, parameters: &[Parameter]) -> anyhow::Result<Vec<Row>> {
        let (values, types): (Vec<&(dyn ToSql + Sync)>, Vec<_>) = parameters
            .iter()
            .map(|parameter| -> (&(dyn ToSql + Sync), _) {
                match parameter {
                    Parameter::Integer(number) => (number, Type::INT8),
                    Parameter::Text(text) => (text, Type::TEXT),
                    Parameter::Bytes(bytes) => (bytes, Type::BYTEA),
                }
            })
            .unzip();
        let Connection { client, statements, .. } = &mut *self.connection();
        let statement = match statements.get(sql) {
            Some(statement) => statement,
            None => statements.entry(sql.to_owned()).or_insert(client.prepare_typed(sql, &types)?),
        };
        client.query(statement, &values)?.iter().map(read_row).collect()
    }

    fn execute_script(&self, script: &str) -> anyhow::Result<()> {
        Ok(self.connection().client.batch_execute(&DIALECT.expand(script))?)
    }

    fn has_schema(&self) -> anyhow::Result<bool> {
        Ok(!self.connection().client.query(FIND_JOURNAL_TABLE, &[])?.is_empty())
    }

    fn lock_session(&self, key: &SessionKey) -> anyhow::Result<SessionLock> {
        let lock = SessionLock::new(SessionGuard(Self(Arc::clone(&self.0))));
        let id = u64::from(Fingerprint::of(key.digest())) >> 1;
        self.set_in_transaction(true, &format!("BEGIN; SELECT pg_advisory_xact_lock({id})"))
            .map(|()| lock)
    }

    fn begin(&self) -> anyhow::Result<()> {
        self.set_in_transaction(true, "BEGIN")
    }

    fn lock_shared(&self) -> anyhow::Result<()> {
        Ok(self.connection().client.batch_execute(LOCK_SHARED)?)
    }

    fn commit(&self) -> anyhow::Result<()> {
        self.set_in_transaction(false, "COMMIT")
    }

    fn rollback(&self) {
        if let Err(error) = self.set_in_transaction(false, "ROLLBACK") {
            tracing::warn!("cannot roll back the transaction: {error:#}");
        }
    }

    /// Does nothing, because PostgreSQL vacuums its tables automatically.
    fn vacuum(&self) -> anyhow::Result<()> {
        Ok(())
    }

    fn reset_hint(&self) -> &'static str {
        "pass another database to `--database` to start an empty journal"
    }
}

impl Drop for SessionGuard {
    fn drop(&mut self) {
        self.0.rollback();
    }
}

fn read_row(row: &postgres::Row) -> anyhow::Result<Row> {
    let column = |(index, column): (usize, &postgres::Column)| {
        Ok(match *column.type_() {
            Type::INT8 => Value::Integer(row.try_get(index)?),
            Type::BYTEA => Value::Bytes(row.try_get(index)?),
            _ => row
                .try_get::<_, Option<String>>(index)?
                .map_or(Value::Null, |text| Value::Bytes(text.into_bytes())),
        })
    };
    Ok(Row(row
        .columns()
        .iter()
        .enumerate()
        .map(column)
        .collect::<anyhow::Result<Vec<_>>>()?
        .into_iter()))
}

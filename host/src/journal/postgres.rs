//! A PostgreSQL database that any number of servers share.
//!
//! A lease opens a transaction and takes an advisory lock in it. The commit ends both, and so
//! does a server's death, so nobody can write to a session that they no longer hold.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::Context;
use postgres::config::SslMode;
use postgres::types::{ToSql, Type};
use postgres::{Client, NoTls, Row, Statement};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::database::{Column, Columns, Database, Parameter, schema};
use super::{Lease, SessionKey};
use crate::event::Fingerprint;

const TIMEOUT: Duration = Duration::from_secs(5);
/// A server that freezes loses its session, and one that waits gives up.
const SETTINGS: &str = "SET lock_timeout = '10s'; SET statement_timeout = '60s'; SET idle_in_transaction_session_timeout = '60s';
    SET default_transaction_isolation = 'read committed'";
/// Locks with two keys are apart from those with one, which are the sessions'.
const LOCK_SHARED: &str = "SELECT pg_advisory_xact_lock(1718973285, 0)";

pub(super) struct Postgres(Arc<Mutex<Connection>>);

struct Connection {
    client: Client,
    statements: HashMap<String, Statement>,
    is_in_transaction: bool,
}

/// Gives the session up if nothing was committed.
struct Held(Postgres);

impl Postgres {
    pub(super) fn connect(url: &str) -> anyhow::Result<Self> {
        let mut config: postgres::Config = url.parse()?;
        config
            .connect_timeout(TIMEOUT)
            .tcp_user_timeout(4 * TIMEOUT)
            .keepalives_idle(TIMEOUT)
            .application_name("fusebox");
        let mut client = if config.get_ssl_mode() == SslMode::Require {
            crate::http::choose_cryptography();
            let (tls, _) = MakeRustlsConnect::with_native_certs()
                .ok()
                .context("found no trusted certificates on this machine")?;
            config.connect(tls)?
        } else {
            config.connect(NoTls)?
        };
        client.batch_execute(&format!("{SETTINGS}; BEGIN; {LOCK_SHARED}"))?;
        if client.query_one("SELECT to_regclass('journal') IS NULL", &[])?.try_get(0)? {
            client.batch_execute(&schema(
                "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
                "BYTEA",
                "",
            ))?;
        }
        client.batch_execute("COMMIT")?;
        Ok(Self(Arc::new(Mutex::new(Connection {
            client,
            statements: HashMap::new(),
            is_in_transaction: false,
        }))))
    }

    fn connection(&self) -> MutexGuard<'_, Connection> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs statements that leave the connection in a transaction, or out of one, unless it is so already.
    fn shift(&self, into_transaction: bool, sql: &str) -> anyhow::Result<()> {
        let mut connection = self.connection();
        if std::mem::replace(&mut connection.is_in_transaction, into_transaction)
            != into_transaction
        {
            connection.client.batch_execute(sql)?;
        }
        Ok(())
    }
}

impl Database for Postgres {
    fn query(&self, sql: &str, parameters: &[Parameter]) -> anyhow::Result<Vec<Columns>> {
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
        client.query(statement, &values)?.iter().map(read).collect()
    }

    fn lease(&self, key: &SessionKey) -> anyhow::Result<Lease> {
        let lease = Lease { _held: Box::new(Held(Self(Arc::clone(&self.0)))) };
        let lock = Fingerprint::of(key.digest()).0 >> 1;
        self.shift(true, &format!("BEGIN; SELECT pg_advisory_xact_lock({lock})")).map(|()| lease)
    }

    fn begin(&self) -> anyhow::Result<()> {
        self.shift(true, "BEGIN")
    }

    fn lock_shared(&self) -> anyhow::Result<()> {
        Ok(self.connection().client.batch_execute(LOCK_SHARED)?)
    }

    fn commit(&self) -> anyhow::Result<()> {
        self.shift(false, "COMMIT")
    }

    fn roll_back(&self) {
        self.shift(false, "ROLLBACK").ok();
    }

    /// PostgreSQL does that of its own accord.
    fn shrink(&self) -> anyhow::Result<()> {
        Ok(())
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.0.roll_back();
    }
}

fn read(row: &Row) -> anyhow::Result<Columns> {
    let column = |(index, column): (usize, &postgres::Column)| {
        Ok(match *column.type_() {
            Type::INT8 => Column::Integer(row.try_get(index)?),
            Type::BYTEA => Column::Bytes(row.try_get(index)?),
            _ => row
                .try_get::<_, Option<String>>(index)?
                .map_or(Column::Null, |text| Column::Bytes(text.into_bytes())),
        })
    };
    Ok(Columns(
        row.columns()
            .iter()
            .enumerate()
            .map(column)
            .collect::<anyhow::Result<Vec<_>>>()?
            .into_iter(),
    ))
}

//! The PostgreSQL journal, which any number of servers can share.
//!
//! Locking a session opens a transaction and takes an advisory lock in it. A commit ends both, and
//! so does a lost connection. A server therefore cannot write to a session after it has lost the
//! lock.
//!
//! No setting or prepared statement outlasts a transaction, because a connection pooler can run the
//! next one on another connection.

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, ensure};
use fusebox_core::event::Fingerprint;
use postgres::config::SslMode;
use postgres::types::{ToSql, Type};
use postgres::{Client, NoTls};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::database::{Database, Dialect, Parameter, Row, SessionLock, Value};
use super::key::SessionKey;
use super::postgres_url::ConnectionString;
use crate::http;

const DIALECT: Dialect = Dialect {
    serial: "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
    bytes: "BYTEA",
    clustered: "",
};
const TIMEOUT: Duration = Duration::from_secs(5);
/// The timeouts release the locks of a frozen server, and limit how long other servers wait.
const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = '10s';
    SET LOCAL statement_timeout = '60s'; SET LOCAL idle_in_transaction_session_timeout = '60s'";
/// Advisory locks with two keys never conflict with the session locks, which have one key.
const LOCK_SHARED: &str = "SELECT pg_advisory_xact_lock(1718973285, 0)";
/// `to_regclass` cannot replace this query. It answers from a cache, which may miss a table that
/// another server created while this one waited for an advisory lock.
const FIND_JOURNAL_TABLE: &str = "SELECT tablename FROM pg_catalog.pg_tables
    WHERE tablename = 'journal' AND schemaname = ANY (current_schemas(false))";

pub(super) struct Postgres(Arc<Mutex<Connection>>);

struct Connection {
    client: Client,
    is_in_transaction: bool,
}

/// Releases the lock on a session when it is dropped, unless a commit has already released it.
struct SessionGuard(Postgres);

impl Postgres {
    pub(super) fn connect(url: &str) -> anyhow::Result<Self> {
        let ConnectionString { text, root_certificates } = ConnectionString::parse(url);
        let mut config: postgres::Config = text.parse()?;
        config
            .connect_timeout(TIMEOUT)
            .tcp_user_timeout(4 * TIMEOUT)
            .keepalives_idle(TIMEOUT)
            .application_name("fusebox");
        let client = if config.get_ssl_mode() == SslMode::Require {
            config.connect(tls(root_certificates.as_deref())?)?
        } else {
            ensure!(
                root_certificates.is_none(),
                "`sslrootcert` has no effect without TLS; add `sslmode=verify-full`"
            );
            config.connect(NoTls)?
        };
        Ok(Self(Arc::new(Mutex::new(Connection { client, is_in_transaction: false }))))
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
        let values: Vec<_> = parameters
            .iter()
            .map(|parameter| -> (&(dyn ToSql + Sync), _) {
                match parameter {
                    Parameter::Integer(number) => (number, Type::INT8),
                    Parameter::Text(text) => (text, Type::TEXT),
                    Parameter::Bytes(bytes) => (bytes, Type::BYTEA),
                }
            })
            .collect();
        self.connection().client.query_typed(sql, &values)?.iter().map(read_row).collect()
    }

    fn execute_script(&self, script: &str) -> anyhow::Result<()> {
        Ok(self.connection().client.batch_execute(&DIALECT.expand(script))?)
    }

    fn has_schema(&self) -> anyhow::Result<bool> {
        Ok(!self.query(FIND_JOURNAL_TABLE, &[])?.is_empty())
    }

    fn lock_session(&self, key: &SessionKey) -> anyhow::Result<SessionLock> {
        let lock = SessionLock::new(SessionGuard(Self(Arc::clone(&self.0))));
        let id = u64::from(Fingerprint::of(key.digest())) >> 1;
        self.set_in_transaction(true, &format!("{BEGIN}; SELECT pg_advisory_xact_lock({id})"))
            .map(|()| lock)
    }

    fn begin(&self) -> anyhow::Result<()> {
        self.set_in_transaction(true, BEGIN)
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

fn tls(root_certificates: Option<&Path>) -> anyhow::Result<MakeRustlsConnect> {
    http::install_crypto_provider();
    let Some(path) = root_certificates else {
        return MakeRustlsConnect::with_native_certs().ok().map(|(tls, _)| tls).context(
            "cannot verify the database server, because this machine has no trusted \
             certificates; install them, or set `sslrootcert` or `SSL_CERT_FILE`",
        );
    };
    let read = || {
        let mut roots = RootCertStore::empty();
        for certificate in CertificateDer::pem_file_iter(path)? {
            roots.add(certificate?)?;
        }
        ensure!(!roots.is_empty(), "it has no certificate in PEM format");
        Ok(roots)
    };
    let roots = read().with_context(|| format!("cannot read {}", path.display()))?;
    let provider = CryptoProvider::get_default().context("no TLS provider is installed")?;
    let builder = ClientConfig::builder_with_provider(Arc::clone(provider));
    let builder = builder.with_safe_default_protocol_versions()?.with_root_certificates(roots);
    Ok(MakeRustlsConnect::new(builder.with_no_client_auth()))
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

//! The diagnostic log, which `FUSEBOX_LOG` switches on.

use std::env;
use std::fs;
use std::io::{self, Write};
use std::sync::Mutex;

use anyhow::Context;
use fusebox_core::facts::redact;
use fusebox_core::files::{create_private_dir, open_private};
use fusebox_core::text::Escaped;
use tracing_subscriber::filter::{FilterExt, Targets, filter_fn};
use tracing_subscriber::layer::{Layer, SubscriberExt};

use crate::config::Home;

const VARIABLE: &str = "FUSEBOX_LOG";
const FILE_NAME: &str = "hooks.log";
/// A larger log replaces the previous one, so the two together stay near twice this size.
const MAX_FILE_BYTES: u64 = 10 << 20;

/// Logs to standard error, if the variable is set.
pub(crate) fn log_to_stderr() -> anyhow::Result<()> {
    let Some(filter) = filter() else { return Ok(()) };
    install(filter?, io::stderr())
}

/// Logs to a file in the state directory, if the variable is set.
///
/// A hook cannot use its standard streams, because clients read them as its reply.
pub(crate) fn log_to_file() -> anyhow::Result<()> {
    let Some(filter) = filter() else { return Ok(()) };
    let directory = Home::locate()?.state;
    create_private_dir(&directory)?;
    let path = directory.join(FILE_NAME);
    if fs::metadata(&path).is_ok_and(|file| file.len() > MAX_FILE_BYTES) {
        // Another hook may have moved it first.
        fs::rename(&path, path.with_extension("log.old")).ok();
    }
    let mut file = open_private(&path)?;
    match filter {
        Ok(filter) => install(filter, file),
        Err(error) => Ok(writeln!(file, "{}", Escaped(format!("{error:#}")))?),
    }
}

fn filter() -> Option<anyhow::Result<Targets>> {
    let value = env::var(VARIABLE).ok().filter(|value| !value.is_empty())?;
    // Any other word would be read as the name of a module, and match nothing.
    let is_ours = |targets: &Targets| targets.iter().all(|(name, _)| name.starts_with("fusebox"));
    Some(value.parse().ok().filter(is_ours).with_context(|| {
        format!("{VARIABLE} is ignored because it is invalid; set it to a level such as `debug`")
    }))
}

fn install(filter: Targets, output: impl Write + Send + 'static) -> anyhow::Result<()> {
    // Libraries could log request headers or query parameters, which can hold credentials.
    let is_ours = filter_fn(|metadata| metadata.target().starts_with("fusebox"));
    let layer = tracing_subscriber::fmt::layer()
        .log_internal_errors(false)
        .with_writer(Mutex::new(Redacting(output)))
        .with_filter(is_ours.and(filter));
    Ok(tracing::subscriber::set_global_default(tracing_subscriber::registry().with(layer))?)
}

/// Masks the credentials in each record, and writes it as a single line in a single call.
struct Redacting<W>(W);

impl<W: Write> Write for Redacting<W> {
    fn write(&mut self, record: &[u8]) -> io::Result<usize> {
        let mut text = String::from_utf8_lossy(record).into_owned();
        redact(&mut text);
        self.0.write_all(format!("{}\n", Escaped(text.trim_end())).as_bytes())?;
        Ok(record.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

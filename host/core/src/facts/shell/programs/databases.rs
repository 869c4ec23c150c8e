//! Database clients and migration tools.

use crate::event::{CommandTag, Connection};
use crate::facts::shell::invocation::Invocation;
use crate::facts::shell::knowledge::{DataChange, Place};
use crate::facts::shell::options::Options;
use crate::facts::shell::sql;
use crate::facts::shell::word::Word;

/// The variables that select a framework's environment or its database.
const SELECTING_VARIABLES: &str =
    "APP_ENV DATABASE_URL DJANGO_SETTINGS_MODULE MIX_ENV NODE_ENV PGDATABASE RACK_ENV RAILS_ENV";

/// A database in a file is protected like any other file.
pub(super) fn sqlite(invocation: &mut Invocation) {
    let options = invocation.parse();
    let arguments = options.operands_from(1).iter().map(Word::text);
    let statements: Vec<_> = arguments.chain(invocation.stdin.text().map(str::to_owned)).collect();
    let file = options.operands.first().filter(|file| file.text() != ":memory:");
    match statements.iter().map(|text| sql::classify(text)).max() {
        Some(DataChange::Reads) => invocation.read(file),
        _ => invocation.write(file),
    }
}

/// Returns the most harmful change among a client's statements, files and standard input.
pub(super) fn classify(
    invocation: &mut Invocation,
    statements: &[Word],
    files: &[Word],
) -> DataChange {
    invocation.read(files);
    let mut texts: Vec<_> = files.iter().map(|file| invocation.content(file)).collect();
    // A word that is wholly unknown could be any statement.
    texts.extend(statements.iter().map(|word| word.as_path().map(|_| word.text().into())));
    texts.extend(invocation.input_text().map(Some));
    let change = |text: &Option<_>| text.as_deref().map_or(DataChange::Deletes, sql::classify);
    texts.iter().map(change).max().unwrap_or(DataChange::Deletes)
}

/// Records the connection to the database. Without an address, a client connects to this machine.
pub(super) fn connect(
    invocation: &mut Invocation,
    options: &Options,
    change: DataChange,
    place: Place,
) {
    let address = match find_address(invocation, options) {
        Some(address) => address.as_path(),
        None => (place == Place::Here).then(|| "localhost".to_owned()),
    };
    let connection = Connection::to(address.as_deref(), change > DataChange::Reads);
    let is_remote_change = connection.sends && !connection.loopback;
    invocation.tag_if(is_remote_change, CommandTag::ChangesDatabase);
    invocation.tag_if(is_remote_change && change >= DataChange::Deletes, CommandTag::Deletes);
    invocation.shell.deletes_rows |= change == DataChange::Deletes;
    let wipes = change == DataChange::Wipes && !is_disposable(invocation, options);
    invocation.tag_if(wipes, CommandTag::WipesData);
    invocation.shell.effects.connections.push(connection);
}

fn find_address(invocation: &Invocation, options: &Options) -> Option<Word> {
    let is_address = |word: &&Word| word.text().contains("://") || word.known().is_none();
    let first = options.operands.iter().take(1).cloned().collect();
    let named = [options.values("-d --dbname --uri --url"), first].concat();
    let in_keywords = || {
        named.iter().find_map(|word| {
            Some(Word::literal(word.text().split_once("host=")?.1.split(' ').next()?))
        })
    };
    // Only frameworks and migration tools, which are opaque, read `DATABASE_URL`.
    let is_framework = invocation.known.is_some_and(|program| program.is_opaque);
    let variables = if is_framework { &["DATABASE_URL"][..] } else { &["PGHOST", "MYSQL_HOST"] };
    let in_environment = || {
        variables
            .iter()
            .find_map(|name| invocation.shell.scope.variables.get(*name)?.first().cloned())
    };
    let url = || options.value("-u").filter(|value| value.text().contains("://"));
    options
        .value("-h --host")
        .or_else(url)
        .or_else(|| named.iter().find(is_address).cloned())
        .or_else(in_keywords)
        .or_else(in_environment)
}

fn is_disposable(invocation: &Invocation, options: &Options) -> bool {
    let variables = SELECTING_VARIABLES.split(' ');
    let values = variables.filter_map(|name| invocation.shell.scope.variables.get(name)?.first());
    let named = options.values("-d --dbname -D --database --env --settings --url --uri");
    let words = values.chain(&named).chain(&options.operands).map(Word::text);
    // In a URL, only the last part names the database.
    let databases = words.filter_map(|word| Some(word.rsplit('/').next()?.to_owned()));
    let wrappers = invocation.shell.context.wrappers.iter().filter(|line| line.contains(".env."));
    databases.chain(wrappers.cloned()).any(|name| sql::is_disposable(&name))
}

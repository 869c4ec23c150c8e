//! Database clients and migration tools.

use super::family::Family;
use crate::event::{CommandTag, Connection};
use crate::facts::shell::invocation::Invocation;
use crate::facts::shell::names::list_contains;
use crate::facts::shell::options::Options;
use crate::facts::shell::word::Word;

pub(super) const PROGRAMS: Family = &[
    ("psql pgcli", |invocation| {
        client(
            invocation,
            &invocation
                .options("-h --host -p -U --username -d --dbname -c --command -f --file -v -o"),
            "-c --command",
        )
    }),
    ("mysql mariadb clickhouse-client cqlsh", |invocation| {
        client(
            invocation,
            &invocation.options("-h --host -P -u --user -D -e --execute -p? --query"),
            "-e --execute --query",
        )
    }),
    ("mongo mongosh", |invocation| {
        client(invocation, &invocation.options("-h --host --port -u -p --eval -f --file"), "--eval")
    }),
    ("redis-cli valkey-cli", |invocation| {
        let options = invocation.leading_options("-h -p -a -n -u");
        let only_reads = list_contains(
            "get mget keys scan ping info ttl type exists hget hgetall lrange llen smembers dbsize monitor",
            &options.operand(0).to_ascii_lowercase(),
        );
        record_connection(invocation, options.value("-h -u"), !only_reads);
    }),
    ("dropdb createdb dropuser pg_restore mongorestore mysqladmin", |invocation| {
        let options = invocation.options("-h --host -p -U -d --dbname --uri");
        record_connection(invocation, find_address(invocation, &options), true);
    }),
    ("pg_dump pg_dumpall pg_isready mysqldump mongodump", |invocation| {
        let options = invocation.options("-h --host -p -U -d --dbname -f --file --uri");
        invocation.write(&options.value("-f --file"));
        record_connection(invocation, find_address(invocation, &options), false);
    }),
    ("sqlite3 duckdb", |invocation| {
        let options = invocation.options("-cmd -separator -init");
        let statements: Vec<_> = options
            .operands_from(1)
            .iter()
            .map(Word::text)
            .chain(invocation.stdin.text().map(str::to_owned))
            .collect();
        let file = options.operands.first().filter(|file| file.text() != ":memory:");
        if statements.is_empty() || statements.iter().any(|text| changes_data(text)) {
            invocation.write(file)
        } else {
            invocation.read(file)
        }
    }),
    ("prisma alembic flyway liquibase dbmate knex sequelize drizzle-kit", |invocation| {
        // These tools read the database address from a settings file. It is assumed to be local
        // unless the command sets it.
        let is_migration =
            |verb: &Word| verb.text().split(':').any(|word| list_contains(MIGRATION_VERBS, word));
        let migrates = invocation.options("").operands.iter().any(is_migration);
        let address = invocation
            .shell
            .scope
            .variables
            .get("DATABASE_URL")
            .and_then(|value| value.first().cloned());
        record_connection(invocation, address, migrates);
        invocation.record_opaque();
    }),
];

const MIGRATION_VERBS: &str =
    "migrate push upgrade downgrade up down drop clean reset deploy rollback update";
const CHANGING_WORDS: &str = "insert update delete drop alter create truncate grant revoke replace merge call do vacuum insertone \
    insertmany updateone updatemany deleteone deletemany replaceone dropdatabase remove bulkwrite import";

fn client(invocation: &mut Invocation, options: &Options, statement_options: &str) {
    invocation.read(&options.values("-f --file"));
    let statements: Vec<_> = options
        .values(statement_options)
        .iter()
        .map(Word::known)
        .chain(invocation.stdin.text().map(|text| Some(text.to_owned())))
        .collect();
    // Statements that are not visible could change anything.
    let is_unseen = options.has("-f --file")
        || (statements.is_empty() && !options.has("-l --list -V --version"));
    let changes =
        is_unseen || statements.iter().any(|text| text.as_deref().is_none_or(changes_data));
    record_connection(invocation, find_address(invocation, options), changes);
}

fn find_address(invocation: &Invocation, options: &Options) -> Option<Word> {
    let is_address = |word: &&Word| word.text().contains("://") || word.known().is_none();
    let named =
        [options.values("-d --dbname --uri"), options.operands.iter().take(1).cloned().collect()]
            .concat();
    let in_keywords = || {
        named.iter().find_map(|word| {
            Some(Word::literal(word.text().split_once("host=")?.1.split(' ').next()?))
        })
    };
    let in_environment = || {
        ["PGHOST", "MYSQL_HOST"]
            .iter()
            .find_map(|name| invocation.shell.scope.variables.get(*name)?.first().cloned())
    };
    options
        .value("-h --host")
        .or_else(|| named.iter().find(is_address).cloned())
        .or_else(in_keywords)
        .or_else(in_environment)
}

/// Without an address, a client connects to this machine.
fn record_connection(invocation: &mut Invocation, address: Option<Word>, changes: bool) {
    let address = address.map_or_else(|| Some("localhost".to_owned()), |address| address.as_path());
    let connection = Connection::to(address.as_deref(), changes);
    invocation.tag_if(changes && !connection.loopback, CommandTag::ChangesDatabase);
    invocation.shell.effects.connections.push(connection);
}

fn changes_data(statements: &str) -> bool {
    let code = strip_strings_and_comments(statements)
        .unwrap_or_else(|| statements.to_owned())
        .to_ascii_lowercase();
    code.split([';', '\\']).any(|statement| {
        let mut words = statement
            .split(|character: char| !character.is_ascii_alphanumeric() && character != '_')
            .filter(|word| !word.is_empty())
            .peekable();
        // Queries such as `SHOW CREATE TABLE` and `SELECT replace(…)` contain these words but
        // change nothing.
        let is_query =
            words.peek().is_some_and(|first| list_contains("select show describe desc", first));
        !is_query && words.any(|word| list_contains(CHANGING_WORDS, word))
    })
}

/// Removes strings and comments. Returns `None` if a quote is not closed, which means that the text
/// was misread.
fn strip_strings_and_comments(mut text: &str) -> Option<String> {
    let mut code = String::new();
    while let Some(start) = text.find(['\'', '"', '-']) {
        let (before, rest) = text.split_at(start);
        let (mark, rest) = rest.split_at(1);
        code.extend([before, " "]);
        text = match mark {
            "-" if rest.starts_with("- ") => rest.split_once('\n').map_or("", |(_, next)| next),
            "-" => rest,
            quote => rest.split_once(quote)?.1,
        };
    }
    Some(code + text)
}

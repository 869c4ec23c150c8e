//! Database clients and migration tools.

use super::Table;
use crate::event::{CommandTag, Connection};
use crate::facts::shell::options::{Options, lists};
use crate::facts::shell::run::Run;
use crate::facts::shell::word::Word;

pub(super) const PROGRAMS: Table = &[
    ("psql pgcli", |run| {
        client(
            run,
            &run.options("-h --host -p -U --username -d --dbname -c --command -f --file -v -o"),
            "-c --command",
        )
    }),
    ("mysql mariadb clickhouse-client cqlsh", |run| {
        client(
            run,
            &run.options("-h --host -P -u --user -D -e --execute -p? --query"),
            "-e --execute --query",
        )
    }),
    ("mongo mongosh", |run| {
        client(run, &run.options("-h --host --port -u -p --eval -f --file"), "--eval")
    }),
    ("redis-cli valkey-cli", |run| {
        let options = run.leading_options("-h -p -a -n -u");
        let only_reads = lists(
            "get mget keys scan ping info ttl type exists hget hgetall lrange llen smembers dbsize monitor",
            &options.operand(0).to_ascii_lowercase(),
        );
        server(run, options.value("-h -u"), !only_reads);
    }),
    ("dropdb createdb dropuser pg_restore mongorestore mysqladmin", |run| {
        let options = run.options("-h --host -p -U -d --dbname --uri");
        server(run, address_in(run, &options), true);
    }),
    ("pg_dump pg_dumpall pg_isready mysqldump mongodump", |run| {
        let options = run.options("-h --host -p -U -d --dbname -f --file --uri");
        run.write(&options.value("-f --file"));
        server(run, address_in(run, &options), false);
    }),
    ("sqlite3 duckdb", |run| {
        let options = run.options("-cmd -separator -init");
        let statements: Vec<_> = options
            .operands_from(1)
            .iter()
            .map(Word::text)
            .chain(run.stdin.text().map(str::to_owned))
            .collect();
        let file = options.operands.first().filter(|file| file.text() != ":memory:");
        if statements.is_empty() || statements.iter().any(|text| changes_data(text)) {
            run.write(file)
        } else {
            run.read(file)
        }
    }),
    ("prisma alembic flyway liquibase dbmate knex sequelize drizzle-kit", |run| {
        // Their database is in a file of settings, and is taken to be local unless the command says.
        let migrates = run.options("").operands.iter().any(|verb| verb.text().split(':').any(|word| lists("migrate push upgrade downgrade up down drop clean reset deploy rollback update", word)));
        let address =
            run.shell.scope.variables.get("DATABASE_URL").and_then(|value| value.first().cloned());
        server(run, address, migrates);
        run.opaque();
    }),
];

const CHANGING_WORDS: &str = "insert update delete drop alter create truncate grant revoke replace merge call do vacuum insertone \
    insertmany updateone updatemany deleteone deletemany replaceone dropdatabase remove bulkwrite import";

fn client(run: &mut Run, options: &Options, statement_options: &str) {
    run.read(&options.values("-f --file"));
    let statements: Vec<_> = options
        .values(statement_options)
        .iter()
        .map(Word::known)
        .chain(run.stdin.text().map(|text| Some(text.to_owned())))
        .collect();
    // Statements that can't be seen may be any.
    let is_unseen = options.has("-f --file")
        || (statements.is_empty() && !options.has("-l --list -V --version"));
    let changes =
        is_unseen || statements.iter().any(|text| text.as_deref().is_none_or(changes_data));
    server(run, address_in(run, options), changes);
}

fn address_in(run: &Run, options: &Options) -> Option<Word> {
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
            .find_map(|name| run.shell.scope.variables.get(*name)?.first().cloned())
    };
    options
        .value("-h --host")
        .or_else(|| named.iter().find(is_address).cloned())
        .or_else(in_keywords)
        .or_else(in_environment)
}

/// Without an address, a client talks to this machine.
fn server(run: &mut Run, address: Option<Word>, changes: bool) {
    let address = address.map_or_else(|| Some("localhost".to_owned()), |address| address.as_path());
    let connection = Connection::to(address.as_deref(), changes);
    run.tag_if(changes && !connection.loopback, CommandTag::ChangesDatabase);
    run.shell.effects.connections.push(connection);
}

fn changes_data(statements: &str) -> bool {
    let code = code_of(statements).unwrap_or_else(|| statements.to_owned()).to_ascii_lowercase();
    code.split([';', '\\']).any(|statement| {
        let mut words = statement
            .split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_')
            .filter(|word| !word.is_empty())
            .peekable();
        // As in `SHOW CREATE TABLE` and `SELECT replace(…)`.
        let is_query = words.peek().is_some_and(|first| lists("select show describe desc", first));
        !is_query && words.any(|word| lists(CHANGING_WORDS, word))
    })
}

/// What is neither quoted nor a comment. `None` if a quote is left open, and so was misread.
fn code_of(mut text: &str) -> Option<String> {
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

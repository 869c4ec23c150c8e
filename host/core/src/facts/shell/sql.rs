//! Determines how much a database statement can change, in SQL and in MongoDB's shell.

use super::knowledge::DataChange;
use super::names::list_contains;

const CHANGING_WORDS: &str = "insert update drop alter create grant revoke replace merge call do vacuum insertone \
    insertmany updateone updatemany replaceone bulkwrite import";
const DELETING_WORDS: &str = "delete deleteone deletemany remove";
/// Dropping one of these loses no rows.
const DEFINITIONS: &str =
    "constraint default function index materialized not policy procedure trigger view";

/// A database with one of these words in its name is filled again by whatever uses it.
const DISPOSABLE_WORDS: &str = "e2e scratch shadow temp test testdb testing tests tmp";

pub(super) fn is_disposable(database: &str) -> bool {
    let mut words = database.split(|letter: char| !letter.is_ascii_alphanumeric());
    words.any(|word| list_contains(DISPOSABLE_WORDS, word))
}

/// Returns the most harmful change among the statements in `text`.
pub(in crate::facts) fn classify(text: &str) -> DataChange {
    let code =
        strip_strings_and_comments(text).unwrap_or_else(|| text.to_owned()).to_ascii_lowercase();
    let statements: Vec<_> = code.split([';', '\\']).collect();
    let most = statements.iter().map(|statement| classify_one(statement)).max();
    let is_rolled_back = code.trim_start().starts_with("begin")
        && code.trim_end().trim_end_matches(';').ends_with("rollback")
        && !code.contains("commit");
    most.filter(|_| !is_rolled_back).unwrap_or(DataChange::Reads)
}

fn classify_one(statement: &str) -> DataChange {
    let words: Vec<_> = statement
        .split(|character: char| !character.is_ascii_alphanumeric() && character != '_')
        .filter(|word| !word.is_empty())
        .collect();
    let has = |list| words.iter().any(|word| list_contains(list, word));
    let follows = |first, seconds| {
        words.array_windows().any(|[word, next]| *word == first && list_contains(seconds, next))
    };
    let first = words.first().copied().unwrap_or_default();
    // Queries such as `SHOW CREATE TABLE` and `SELECT replace(…)` have these words but change nothing.
    if list_contains("select show describe desc", first) || (first == "explain" && !has("analyze"))
    {
        return DataChange::Reads;
    }
    // A definition can name any statement, as in `ON DELETE CASCADE`.
    if list_contains("create grant revoke insert", first) {
        return DataChange::Changes;
    }
    let compact: String = statement.split_whitespace().collect();
    let is_unfiltered =
        !has("where") || compact.ends_with("wheretrue") || compact.ends_with("where1=1");
    let is_temporary =
        words.iter().any(|word| word.starts_with("tmp_") || word.starts_with("temp_"))
            || (follows("drop", "database schema") && words.iter().copied().any(is_disposable));
    let empties = ["deletemany({})", "deletemany()", "remove({})", ".drop()", "dropdatabase("];
    let wipes = has("truncate")
        || follows("drop", "table database schema keyspace column owned")
        || (is_unfiltered && (follows("delete", "from") || (first == "update" && has("set"))))
        || empties.iter().any(|call| compact.contains(call));
    if wipes && !is_temporary {
        DataChange::Wipes
    } else if wipes
        || (has(DELETING_WORDS) && first != "alter")
        || (has("drop") && !follows("drop", DEFINITIONS))
    {
        DataChange::Deletes
    } else if has(CHANGING_WORDS) {
        DataChange::Changes
    } else {
        DataChange::Reads
    }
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

#[cfg(test)]
mod tests {
    use super::DataChange::{Changes, Deletes, Reads, Wipes};
    use super::*;

    #[test]
    fn statement_is_classified_by_what_it_can_lose() {
        for (text, expected) in [
            ("SELECT replace(name, 'drop table', '') FROM users", Reads),
            ("BEGIN; DELETE FROM orders; ROLLBACK;", Reads),
            ("db.log.find({action: \"delete\"})", Reads),
            ("CREATE TABLE a (b int REFERENCES c ON DELETE CASCADE)", Changes),
            ("INSERT INTO a VALUES (1) ON CONFLICT DO UPDATE SET b = 2", Changes),
            ("UPDATE products SET price = 3 WHERE id = 7", Changes),
            ("DROP INDEX by_name", Changes),
            ("DELETE FROM orders WHERE id = 7", Deletes),
            ("DROP TABLE tmp_import", Deletes),
            ("DROP DATABASE IF EXISTS shop_test", Deletes),
            ("db.users.deleteMany({name: 'a'})", Deletes),
            ("select 1; truncate orders", Wipes),
            ("DELETE FROM orders WHERE 1 = 1", Wipes),
            ("UPDATE products SET category = NULL", Wipes),
            ("ALTER TABLE users DROP COLUMN email", Wipes),
            ("db.users.deleteMany({ })", Wipes),
        ] {
            assert_eq!(classify(text), expected, "{text}");
        }
    }
}

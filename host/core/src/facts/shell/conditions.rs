//! Evaluates the simple conditions of a followed script.
//!
//! A script such as `dev.sh` chooses between tasks by its arguments. Following every branch would
//! report `dev.sh test` for what `dev.sh reset` does. A call's own conditions are never evaluated.

use shuck_ast::{BinaryOp, CaseCommand, CaseItem, Command, CompoundCommand, Stmt, StmtSeq};
use shuck_parser::parser::Parser;

use super::knowledge::matches_glob;
use super::state::Shell;
use super::word::Word;

/// A longer chain of `&&` or `||` counts as unknown, which keeps the work linear.
const MAX_CHAIN: u8 = 4;

impl Shell<'_> {
    /// Returns whether a statement succeeds, if that is known.
    pub(super) fn outcome(&mut self, statement: &Stmt) -> Option<bool> {
        self.is_followed_script.then(|| self.evaluate(statement, 0))?
    }

    pub(super) fn outcome_of_all(&mut self, statements: &StmtSeq) -> Option<bool> {
        self.outcome(statements.iter().next().filter(|_| statements.len() == 1)?)
    }

    /// Returns the branches of a `case` that may run.
    pub(super) fn possible_cases<'c>(&mut self, case: &'c CaseCommand) -> Vec<&'c CaseItem> {
        let words = self.expand_unsplit(&case.word);
        let value: Option<String> = words.iter().map(Word::known).collect();
        let Some(value) = value.filter(|_| self.is_followed_script) else {
            return case.cases.iter().collect();
        };
        let matches = |item: &&CaseItem| {
            let mut patterns = item.patterns.iter().map(|pattern| self.written_as(pattern.span));
            patterns.any(|pattern| matches_glob(&pattern.replace(['"', '\''], ""), &value))
        };
        case.cases.iter().find(matches).into_iter().collect()
    }

    fn evaluate(&mut self, statement: &Stmt, depth: u8) -> Option<bool> {
        let outcome = match &statement.command {
            Command::Binary(binary)
                if depth < MAX_CHAIN && matches!(binary.op, BinaryOp::And | BinaryOp::Or) =>
            {
                let decisive = binary.op == BinaryOp::Or;
                let sides =
                    [&binary.left, &binary.right].map(|side| self.evaluate(side, depth + 1));
                if sides.contains(&Some(decisive)) { decisive } else { sides[0].and(sides[1])? }
            }
            Command::Simple(simple)
                if ["[", "test"].contains(&self.written_as(simple.name.span)) =>
            {
                self.compare(&simple.args)?
            }
            // Simple comparisons mean the same in both kinds of bracket.
            Command::Compound(CompoundCommand::Conditional(test)) => {
                let single = self.written_as(test.span).replace("[[", "[").replace("]]", "]");
                let single = single.replace(" && ", " ] && [ ").replace(" || ", " ] || [ ");
                if single.contains(['(', '*']) || single.contains("=~") {
                    return None;
                }
                let parsed = Parser::new(&single).parse();
                let outer = std::mem::replace(&mut self.source, single.as_str().into());
                let outcome = self.outcome_of_all(&parsed.file.body);
                self.source = outer;
                outcome?
            }
            _ => return None,
        };
        Some(outcome != statement.negated)
    }

    fn compare(&mut self, arguments: &[shuck_ast::Word]) -> Option<bool> {
        // Expanding a substitution would record its commands a second time.
        if arguments.iter().any(|word| self.written_as(word.span).contains(['(', '`'])) {
            return None;
        }
        let mut expand = |word| self.expand_unsplit(word).iter().map(Word::known).collect();
        let words: Vec<String> = arguments.iter().map(&mut expand).collect::<Option<_>>()?;
        let words: Vec<_> = words.iter().map(String::as_str).filter(|word| *word != "]").collect();
        match words[..] {
            ["-z", text] => Some(text.is_empty()),
            ["-n", text] => Some(!text.is_empty()),
            [left, "=" | "==" | "-eq", right] => Some(left == right),
            [left, "!=" | "-ne", right] => Some(left != right),
            _ => None,
        }
    }
}

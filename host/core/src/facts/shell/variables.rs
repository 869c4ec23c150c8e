//! Follows the assignments and declarations of variables.

use std::rc::Rc;

use shuck_ast::{ArrayElem, Assignment, AssignmentValue, DeclClause, DeclOperand};

use super::state::Shell;
use super::word::Word;

impl Shell<'_> {
    pub(super) fn set_arguments(&mut self, arguments: Option<&[Word]>) {
        for name in ["@", "*"] {
            self.set(name, arguments.map(Rc::from));
        }
        for position in 1..=9 {
            self.set(
                &position.to_string(),
                arguments.map(|all| all.iter().skip(position - 1).take(1).cloned().collect()),
            );
        }
    }

    pub(super) fn set(&mut self, name: &str, value: Option<Rc<[Word]>>) {
        match value {
            Some(value) => self.scope.variables.insert(name.to_owned(), value),
            None => self.scope.variables.remove(name),
        };
    }

    pub(super) fn assign(&mut self, assignment: &Assignment) {
        let (words, sources) = self.trace_words(|shell| match &assignment.value {
            AssignmentValue::Scalar(word) => shell.expand_unsplit(word),
            AssignmentValue::Compound(array) => {
                let expand_element = |element: &ArrayElem| match element {
                    ArrayElem::Sequential(value)
                    | ArrayElem::Keyed { value, .. }
                    | ArrayElem::KeyedAppend { value, .. } => shell.expand(&value.word),
                };
                array.elements.iter().flat_map(expand_element).collect()
            }
        });
        let replaces_value = !assignment.append && assignment.target.subscript.is_none();
        let name = assignment.target.name.as_str();
        self.scope.sources.insert(name.to_owned(), sources);
        if replaces_value {
            self.bind(name, words.into());
        } else {
            self.scope.assignments.extend(name, &words);
            self.set(name, None);
        }
    }

    /// Sets a variable, and records the assignment for the context of later commands.
    pub(super) fn bind(&mut self, name: &str, value: Rc<[Word]>) {
        self.scope.assignments.assign(name, &value);
        self.set(name, Some(value));
    }

    /// Follows `export`, `declare` or `local`. Each has an option to export, so all count as that.
    pub(super) fn declare(&mut self, declaration: &DeclClause) {
        if matches!(
            self.written_as(declaration.span).trim(),
            "export" | "export -p" | "declare -p" | "declare -x"
        ) {
            self.add_to_output(self.sources_of_environment());
        }
        for operand in &declaration.operands {
            match operand {
                DeclOperand::Assignment(assignment) => {
                    self.assign(assignment);
                    self.scope.assignments.export(assignment.target.name.as_str());
                }
                DeclOperand::Name(variable) => {
                    self.scope.assignments.export(variable.name.as_str())
                }
                DeclOperand::Dynamic(word) | DeclOperand::Flag(word) => {
                    for word in self.expand(word) {
                        self.record_switch(&format!("{} {}", declaration.variant, word.text()));
                        self.flow.has_loaded_settings |= word.text().contains(".env");
                    }
                }
            }
        }
    }
}

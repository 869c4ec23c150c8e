//! Reads the recipes of a Makefile or a justfile, as far as plain variables and rules go.

use std::collections::{BTreeMap, BTreeSet};

/// These bound the expansion of variables that refer to each other.
const MAX_DEPTH: u8 = 8;
const MAX_EXPANSIONS: u32 = 20_000;
const MAX_LINE_BYTES: usize = 16 << 10;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Syntax {
    Make,
    Just,
}

#[derive(Default)]
struct Recipe {
    parameters: Vec<String>,
    prerequisites: Vec<String>,
    lines: Vec<String>,
}

pub(super) struct Recipes {
    syntax: Syntax,
    variables: BTreeMap<String, String>,
    all: Vec<Recipe>,
    /// The indexes in `all` for each target.
    targets: BTreeMap<String, Vec<usize>>,
    default: Option<String>,
}

impl Recipes {
    /// `overrides` are the variables from the command line.
    pub(super) fn parse(syntax: Syntax, text: &str, overrides: Vec<(String, String)>) -> Self {
        let variables = BTreeMap::from([
            ("MAKE".to_owned(), "make".to_owned()),
            ("RM".to_owned(), "rm -f".to_owned()),
        ]);
        let mut file =
            Self { syntax, variables, all: Vec::new(), targets: BTreeMap::new(), default: None };
        let mut is_in_recipe = false;
        for line in text.replace("\\\n", " ").lines() {
            let is_indented =
                line.starts_with('\t') || (syntax == Syntax::Just && line.starts_with(' '));
            if is_indented {
                if is_in_recipe && let Some(recipe) = file.all.last_mut() {
                    recipe.lines.push(line.trim().to_owned());
                }
            } else if let Some(code) =
                line.split('#').next().filter(|code| code.contains([':', '=']))
            {
                is_in_recipe = file.add_definition(code);
            }
        }
        file.variables.extend(overrides);
        file
    }

    pub(super) fn has(&self, target: &str) -> bool {
        self.targets.contains_key(target)
    }

    /// Returns the scripts that the operands of the command would run, prerequisites first.
    pub(super) fn lines(mut self, operands: &[String]) -> Vec<String> {
        let default = self.variables.get(".DEFAULT_GOAL").or(self.default.as_ref()).cloned();
        let mut pending = Vec::from_iter(default.filter(|_| operands.is_empty()));
        let mut operands = operands.iter();
        while let Some(target) = operands.next() {
            let parameters = self.recipes_for(target).flat_map(|recipe| recipe.parameters.clone());
            let arguments: Vec<_> = parameters.zip(operands.by_ref().cloned()).collect();
            self.variables.extend(arguments);
            pending.push(target.clone());
        }

        let (mut seen, mut groups, mut budget) = (BTreeSet::new(), Vec::new(), MAX_EXPANSIONS);
        while let Some(target) = pending.pop() {
            for recipe in self.recipes_for(&target).filter(|_| !seen.contains(&target)) {
                let names = self.expand(&recipe.prerequisites.join(" "), 0, &mut budget);
                pending.extend(names.split_whitespace().map(str::to_owned));
                let script = |line: &String| {
                    let line = line.trim_start_matches(['@', '-', '+']);
                    let line = if self.syntax == Syntax::Make {
                        line.replace("$@", &target)
                    } else {
                        line.to_owned()
                    };
                    self.expand(&line, 0, &mut budget)
                };
                let lines: Vec<_> = recipe.lines.iter().map(script).collect();
                groups.push(match lines.first().filter(|line| line.starts_with("#!")) {
                    Some(line) if line.ends_with("sh") => vec![lines.join("\n")],
                    Some(_) => Vec::new(),
                    None => lines,
                });
            }
            seen.insert(target);
        }
        groups.into_iter().rev().flatten().collect()
    }

    fn recipes_for(&self, target: &str) -> impl Iterator<Item = &Recipe> + use<'_> {
        self.targets.get(target).into_iter().flatten().filter_map(|&index| self.all.get(index))
    }

    /// Adds a variable or a rule, and returns whether it is a rule.
    fn add_definition(&mut self, code: &str) -> bool {
        let is_name = |name: &str| !name.trim_end_matches(':').contains(':');
        let is_variable = |name: &str| {
            if self.syntax == Syntax::Make { is_name(name) } else { name.ends_with(':') }
        };
        if let Some((left, value)) = code.split_once('=').filter(|(name, _)| is_variable(name)) {
            let name = left
                .trim_end_matches([':', '?', '+'])
                .split_whitespace()
                .last()
                .unwrap_or_default();
            let value =
                if self.syntax == Syntax::Just { unquote(value) } else { Some(value.trim()) };
            match value {
                Some(value) if left.ends_with('+') => {
                    self.variables.entry(name.to_owned()).or_default().extend([" ", value])
                }
                Some(value) => drop(self.variables.insert(name.to_owned(), value.to_owned())),
                None => {}
            }
            return false;
        }
        let Some((head, rest)) = code.split_once(':') else { return false };
        let (prerequisites, first_line) =
            rest.split_once(';').map_or((rest, None), |(a, b)| (a, Some(b)));
        let mut names: Vec<_> =
            head.trim_start_matches('@').split_whitespace().map(str::to_owned).collect();
        let parameters = if self.syntax == Syntax::Just {
            names.split_off(names.len().min(1))
        } else {
            Vec::new()
        };
        let parameter = |text: &String| {
            text.trim_start_matches(['*', '+', '$']).split('=').next().map(str::to_owned)
        };
        for name in names {
            if !name.starts_with('.') && !name.contains('%') {
                self.default.get_or_insert_with(|| name.clone());
            }
            self.targets.entry(name).or_default().push(self.all.len());
        }
        self.all.push(Recipe {
            parameters: parameters.iter().filter_map(parameter).collect(),
            prerequisites: prerequisites.split_whitespace().map(str::to_owned).collect(),
            lines: first_line.map(str::to_owned).into_iter().collect(),
        });
        true
    }

    /// Replaces variables with their values. An unknown one becomes a variable of the shell.
    fn expand(&self, mut text: &str, depth: u8, budget: &mut u32) -> String {
        let (mut expanded, marker) =
            (String::new(), if self.syntax == Syntax::Make { "$" } else { "{{" });
        while let Some((before, rest)) = text.split_once(marker) {
            expanded.push_str(before);
            let Some((name, after)) = self.reference(rest) else {
                expanded.push_str(marker);
                text = rest.strip_prefix('$').unwrap_or(rest);
                continue;
            };
            *budget = budget.saturating_sub(1);
            let is_within_limits =
                depth < MAX_DEPTH && *budget > 0 && expanded.len() < MAX_LINE_BYTES;
            let is_plain =
                name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
            match self.variables.get(name).filter(|_| is_within_limits) {
                Some(value) => expanded.push_str(&self.expand(value, depth + 1, budget)),
                None => expanded.extend(["${", if is_plain { name } else { "UNKNOWN" }, "}"]),
            }
            text = after;
        }
        expanded + text
    }

    /// Splits the text after `$` or `{{` into what the reference holds, and the text after it.
    fn reference<'t>(&self, text: &'t str) -> Option<(&'t str, &'t str)> {
        if self.syntax == Syntax::Just {
            return text.split_once("}}").map(|(name, after)| (name.trim(), after));
        }
        let mut depth = 1_usize;
        text.strip_prefix(['(', '{'])?.split_once(|character| {
            depth = depth + usize::from("({".contains(character))
                - usize::from(")}".contains(character));
            depth == 0
        })
    }
}

fn unquote(value: &str) -> Option<&str> {
    let inside = value.trim().strip_prefix(['"', '\''])?.strip_suffix(['"', '\''])?;
    (!inside.contains(['"', '\''])).then_some(inside)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(syntax: Syntax, text: &str, operands: &str) -> Vec<String> {
        let operands: Vec<_> = operands.split_whitespace().map(str::to_owned).collect();
        Recipes::parse(syntax, text, Vec::new()).lines(&operands)
    }

    #[test]
    fn make_runs_prerequisites_first_with_its_variables() {
        let text = ".PHONY: all\nOUT := out\nDIRS = $(OUT) \\\n tmp\nall: clean # Build.\n\t@cc -o $@ $(shell ls $(OUT))\n\nclean: all\n\t-$(RM) -r $(DIRS) $$HOME/$(X)\nother:\n\tdropdb shop\n";
        assert_eq!(
            lines(Syntax::Make, text, ""),
            ["rm -f -r out   tmp $HOME/${X}", "cc -o all ${UNKNOWN}"]
        );
    }

    #[test]
    fn just_passes_arguments_and_keeps_a_script_whole() {
        let text = "db := \"shop\"\n\nstop:\n  #!/usr/bin/env bash\n  cd app\n\nreset host='a': stop\n  dropdb -h {{ host }} {{db}}\n";
        assert_eq!(
            lines(Syntax::Just, text, "reset web"),
            ["#!/usr/bin/env bash\ncd app", "dropdb -h web shop"]
        );
    }

    #[test]
    fn variables_that_multiply_are_bounded() {
        let text = format!("A = {}\nall:\n\techo $(A)\n", "$(A)".repeat(100));
        assert!(lines(Syntax::Make, &text, "")[0].len() < 10 * MAX_LINE_BYTES);
    }
}

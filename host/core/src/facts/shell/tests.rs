//! Tests for the effects of shell commands.

use proptest::prelude::*;

use super::analyze;
use super::limits::{MAX_FILES, MAX_FILES_WITH_READS};
use crate::event::{Access, Edit, Effects, FileTag};
use crate::facts::PathResolver;

fn effects(command: &str) -> Effects {
    analyze(command, "/p", &PathResolver::recorded(Some("/p"))).effects
}

/// Returns the files that change, with `?` for unknown files.
fn altered(command: &str) -> Vec<String> {
    let effects = effects(command);
    let named = effects.files.iter().map(|file| (file.access, file.path.short()));
    let unknown = effects.opaque.iter().filter_map(|opaque| Some((opaque.access?, "?")));
    named
        .chain(unknown)
        .filter(|(access, _)| *access != Access::Read)
        .map(|(access, path)| format!("{access} {path}"))
        .collect()
}

#[test]
fn words_are_expanded_as_the_shell_would() {
    for (command, expected) in [
        (r#"x a\ b 'c d' "e\"f" "g\h" '' i\\j"#, &["a b", "c d", "e\"f", "g\\h", "", "i\\j"][..]),
        (r#"x $'a\tb' "\$c" '$d' \$e"#, &["a\tb", "$c", "$d", "$e"]),
        (r#"v='a b'; x $v "$v" ${v}c"#, &["a", "b", "a b", "a", "bc"]),
        ("x a{b,c{d,e}} {1..3} '{f,g}' {h}", &["ab", "acd", "ace", "1", "2", "3", "{f,g}", "{h}"]),
        (r#"v=(a 'b c'); x "${v[@]}""#, &["a", "b c"]),
        (r#"x "$(echo a b)" $(echo c d) `echo e`"#, &["a b", "c", "d", "e"]),
        (r#"x $UNSET/a "$(date)""#, &["$UNSET/a", "$(date)"]),
        (
            "f=src/a.test.py; x ${f%.py} ${f%%.*} ${f#src/} ${f##*.} ${f/src/lib}",
            &["src/a.test", "src/a", "a.test.py", "py", "lib/a.test.py"],
        ),
    ] {
        let effects = effects(command);
        let run = effects.commands.iter().find(|command| command.program == "x").unwrap();
        assert_eq!(run.arguments, expected, "{command}");
    }
}

#[test]
fn the_directory_and_variables_are_tracked_only_while_certain() {
    for (command, expected) in [
        ("cd a && cd ../b && rm x", &["delete b/x"][..]),
        ("(cd a); cd b | cat; rm x", &["delete x"]),
        ("cd a; cd -; rm x", &["delete x"]),
        ("cd $SOMEWHERE; rm x /y", &["delete /y", "delete ?"]),
        ("if t; then cd a; fi; rm x", &["delete ?"]),
        ("cd a || exit 1; rm x", &["delete a/x"]),
        ("v=a; if t; then v=b; fi; rm $v", &["delete ?"]),
        ("v=a; v=b t; rm $v", &["delete a"]),
        ("rm a/$NAME.txt", &["delete a/*.txt"]),
        ("for v in a b; do touch $v; done", &["write a", "write b"]),
        ("echo 'rm a' > /tmp/s.sh; sh /tmp/s.sh", &["write /tmp/s.sh", "delete a"]),
    ] {
        assert_eq!(altered(command), expected, "{command}");
    }
}

#[test]
fn literal_content_becomes_an_edit() {
    for (command, expected) in [
        ("cat > a <<'E'\n$x \\n `y`\nE", Some(Edit::overwrite("$x \\n `y`\n"))),
        ("x=1; cat > a <<-E\n\t$x \\$y\n\tE", Some(Edit::overwrite("1 $y\n"))),
        ("printf '%s\\n' b c | tee -a a", Some(Edit::replace("", "b\nc\n"))),
        ("sed -i 's|b|c|g' a", Some(Edit::replace("b", "c"))),
        ("sed -i 's/b*/c/' a", None),
        ("date > a", None),
    ] {
        assert_eq!(effects(command).files[0].edits, expected.map(|edit| vec![edit]), "{command}");
    }
}

#[test]
fn an_unknown_command_could_write() {
    for command in [
        "./tool",
        "$TOOL a",
        "eval \"$x\"",
        "curl x | sh",
        "echo 'unclosed",
        "if then",
        ". ./env.sh",
    ] {
        assert!(effects(command).could_write(), "{command}");
    }
    for command in ["ls -l | wc -l", "git diff | head", "grep -rn a . 2>/dev/null", "cd a && cat b"]
    {
        assert!(!effects(command).could_write(), "{command}");
    }
}

/// Returns `count` copies of `template`, each with its number in place of `@`.
fn numbered(template: &str, count: usize) -> String {
    (0..count).map(|number| template.replace('@', &number.to_string())).collect()
}

#[test]
fn a_long_command_is_analyzed_to_its_end() {
    let (files, padding) = (numbered("f@ ", 150), "x".repeat(5000));
    for command in [
        format!("x {files} last"),
        format!("x '{padding}' last"),
        format!("{}x last", numbered("x @; ", 500)),
        format!("for f in {files} last; do x $f; done"),
        format!("echo {files} last | xargs -I% sh -c 'x %'"),
        format!("all='{} last'; x $all", numbered("f@ ", 3000)),
        format!("x {{{padding},last}}"),
    ] {
        let effects = effects(&command);
        let last = effects.commands.last().and_then(|command| command.arguments.last());
        assert_eq!(last.unwrap(), "last", "{command:.60}");
        assert!(effects.opaque.iter().all(|opaque| opaque.access.is_none()), "{command:.60}");
    }
    for command in [
        format!("python -c \"{}os.remove('last')\"", numbered("open('f@'); ", 300)),
        format!("find {} . -name last -delete", numbered("d@ ", 100)),
    ] {
        let deleted = altered(&command).pop().unwrap();
        assert!(["delete last", "delete **/last"].contains(&deleted.as_str()), "{command:.60}");
    }
    assert!(effects(&format!("rm -{}r a", "f".repeat(100))).files[0].has(FileTag::Tree));
}

#[test]
fn every_limit_leaves_an_unknown_delete() {
    for command in [
        numbered("x @; ", 6000),
        format!("{}x", "x && ".repeat(6000)),
        format!("{}x", "x | ".repeat(6000)),
        format!("touch {}", numbered("f@ ", MAX_FILES + 1)),
        format!("cat {}", numbered("f@ ", MAX_FILES_WITH_READS + 1)),
        format!("all='{}'; x $all", numbered("f@ ", 11_000)),
        format!("for f in {}; do x $f; done", numbered("f@ ", 3000)),
        format!("x {}", "{a,b}".repeat(11)),
        format!("x {{a,{}}}", "b".repeat(20_000)),
        format!("sudo sudo sudo sudo x {}", "y".repeat(1_000_000)),
        format!("echo a | xargs -I% sh -c '{} rm %'", ": %;".repeat(300)),
        format!("{}x{}", "( ".repeat(200), " )".repeat(200)),
        format!("{}x{}", "echo $(".repeat(200), ")".repeat(200)),
        "rm $(realpath a b)".to_owned(),
    ] {
        assert!(altered(&command).contains(&"delete ?".to_owned()), "{command:.60}");
    }
}

#[test]
fn no_depth_of_nesting_hides_a_delete() {
    for (open, close) in [
        ("echo $(", ")"),
        ("echo \"$(", ")\""),
        ("( ", " )"),
        ("{ ", "; }"),
        ("cat <(", ")"),
        ("if t; then ", "; fi"),
    ] {
        for depth in (1..20).chain([50, 99, 100, 101, 150]) {
            let command = format!("{}rm a{}", open.repeat(depth), close.repeat(depth));
            let deletes = altered(&command).iter().any(|file| file.starts_with("delete"));
            assert!(deletes, "{depth} levels of {open}");
        }
    }
}

#[test]
fn a_cause_starts_with_its_program_or_with_a_shell_operator() {
    for (command, start) in [
        ("sudo /bin/rm -rf $X", "rm "),
        ("date > $X", "> "),
        ("echo 'unclosed", "("),
        ("f() { f; }; f", "("),
    ] {
        let cause = &effects(command).opaque[0].cause;
        assert!(cause.starts_with(start), "{command}: {cause}");
    }
}

/// Ways to run a command, with `@` in its place and `'@'` where it is quoted.
const NESTINGS: &[&str] = &[
    "( @ )",
    "{ @; }",
    "true && @",
    "false || @",
    "ls | { @; }",
    "echo $( @ )",
    "x=\"$( @ )\"",
    "if true; then @; fi",
    "while true; do @; done",
    "for i in 1; do @; done",
    "case a in a) @;; esac",
    "cat <( @ )",
    "sh -c '@'",
    "eval '@'",
    "sudo env A=1 timeout 5 bash -ec '@'",
    "echo '@' | sh",
    "echo 1 | xargs sh -c '@'",
];

const SYNTAX: &[&str] = &[
    "rm", "sed -i", "find", "-exec", "xargs", "sh -c", "cd", "git", "for a in", "do", "done", "if",
    "then", "fi", "a", "a=", "$a", "${a", "*", "{", "}", ",", "(", ")", "$(", "$((", "`", "'",
    "\"", "\\", "<<E", "\nE\n", ">", "<", "|", "&", ";", "\n", " ", "é", "~", "/", "..",
];

proptest! {
    #![proptest_config(crate::testing::seeded(300))]

    #[test]
    fn no_nesting_hides_a_delete(nestings in prop::collection::vec(prop::sample::select(NESTINGS), 0..4), name in "[a-z][a-z é$*'\"]{0,6}") {
        let quote = |text: &str| shlex::try_quote(text).unwrap().into_owned();
        let command = nestings.iter().fold(format!("rm {}", quote(&name)), |inner, outer| {
            if outer.contains("'@'") { outer.replace("'@'", &quote(&inner)) } else { outer.replace('@', &inner) }
        });
        prop_assert_eq!(altered(&command), [format!("delete {name}")], "{}", command);
    }

    #[test]
    fn quoted_prose_is_data(pieces in prop::collection::vec(prop::sample::select(SYNTAX), 0..12)) {
        let prose = pieces.join(" ");
        for command in [format!("echo {}", shlex::try_quote(&prose).unwrap()), format!("cat <<'END'\n{prose}\nEND")] {
            let effects = effects(&command);
            prop_assert!(effects.commands.len() == 1 && effects.files.is_empty() && effects.opaque.is_empty(), "{command}: {effects:?}");
        }
    }

    #[test]
    fn effects_are_bounded_and_deterministic(pieces in prop::collection::vec(prop::sample::select(SYNTAX), 0..40), gap in " ?") {
        let command = pieces.join(&gap);
        let first = effects(&command);
        prop_assert!(first.files.len() <= MAX_FILES_WITH_READS);
        prop_assert_eq!(effects(&command), first);
    }
}

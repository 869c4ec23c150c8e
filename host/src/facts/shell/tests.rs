use proptest::prelude::*;

use super::*;
use crate::event::Edit;

fn effects(command: &str) -> Effects {
    analyse(command, "/p", &Scene::recorded(Some("/p"))).effects
}

/// The files that change, with `?` for those that can't be told.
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
fn the_folder_and_variables_are_followed_only_as_far_as_they_are_certain() {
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
fn what_is_written_is_known_where_it_can_be() {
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
fn what_cannot_be_told_is_never_nothing() {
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

/// Ways to run a command, with `@` in its place and `'@'` where it is quoted.
const DISGUISES: &[&str] = &[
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
    fn no_nesting_hides_a_delete(disguises in prop::collection::vec(prop::sample::select(DISGUISES), 0..4), name in "[a-z][a-z é$*'\"]{0,6}") {
        let quote = |text: &str| shlex::try_quote(text).unwrap().into_owned();
        let command = disguises.iter().fold(format!("rm {}", quote(&name)), |inner, outer| {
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
    fn any_text_has_bounded_effects_that_are_the_same_each_time(pieces in prop::collection::vec(prop::sample::select(SYNTAX), 0..40), gap in " ?") {
        let command = pieces.join(&gap);
        let first = effects(&command);
        prop_assert!(first.files.len() <= MAX_FILES);
        prop_assert_eq!(effects(&command), first);
    }
}

//! `fusebox.toml`.

use serde_json::json;

use crate::world::{World, lines, verdicts};

fn spend(dollars: f64) -> String {
    lines(&[json!({"kind": "model-reply", "usage": {"cost_usd": dollars}})])
}

fn halts(world: &World, dollars: f64) -> bool {
    world.replay(&spend(dollars))["halted_at"] == 0
}

#[test]
fn a_mistake_gets_its_file_line_key_and_a_suggestion() {
    let mut shown = String::new();
    for text in [
        "preset = \"strict\"\n\n[policy.budget]\nmax_ussd = 5\n",
        "[policy.budget]\nmax_usd = \"5\"\n",
        "[policy.budget]\nper = \"sesion\"\n",
        "[policy.budget]\nmod = \"off\"\n",
        "[policy.budget]\nmode = \"shadw\"\n",
        "[policy.budget.limits]\nfeul = 5\n",
        "[policy.protect-tests]\nprotect = [\"a\", 5]\n",
        "[policy.protect_tests]\n",
        "[policy.mine]\nsource = \"https://example.com/mine.wasm\"\n",
        "preset = \"strikt\"\n",
        "[policies.budget]\n",
        "[prices.mine]\ninput = -1\noutput = 1\n",
        "# a comment\npreset = strict\n",
    ] {
        let world = World::new();
        world.write("my.toml", text);
        let ran = world.run_with(&["replay", "--config", "my.toml", "-"], spend(1.0));
        assert_eq!((ran.code, ran.stdout.as_str()), (1, ""), "{text}");
        shown.extend([ran.stderr.as_str(), "\n"]);
    }
    insta::assert_snapshot!(shown);
}

#[test]
fn missing_files_are_named() {
    let world = World::new();
    world
        .run(&["replay", "--config", "gone.toml", "-"])
        .assert_error("cannot read gone.toml: No such file");
    world.write("fusebox.toml", "[policy.mine]\nsource = \"gone.wasm\"");
    world.run(&["replay", "-"]).assert_error("project/gone.wasm: No such file");
}

#[test]
fn settings_are_layered_over_the_preset() {
    let world = World::new();
    world.write("fusebox.toml", "preset = \"strict\"\n[policy.budget]\nmax_steps = 9");
    assert!(halts(&world, 5.0));
    world.write("fusebox.toml", "preset = \"strict\"\n[policy.budget]\nmax_usd = \"off\"");
    assert!(!halts(&world, 5000.0));
    world.write("fusebox.toml", "[policy.budget]\nmode = \"off\"");
    assert!(!halts(&world, 5000.0));
}

#[test]
fn a_flag_beats_the_projects_file_which_beats_the_users() {
    let world = World::new();
    assert!(!halts(&world, 2.0));
    world.write("../.config/fusebox/fusebox.toml", "policy.budget.max_usd = 2");
    assert!(halts(&world, 2.0));
    world.write("../fusebox.toml", "policy.budget.max_usd = 9");
    assert!(!halts(&world, 6.0));
    let session =
        world.run_with(&["replay", "--json", "--preset", "strict", "-"], spend(6.0)).session();
    assert_eq!(verdicts(&session["findings"]), ["0 budget/max-usd halt"]);
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    let world = World::new();
    world.write("fusebox.toml", "\u{feff}\r\n[policy.budget]\r\nmax_usd = 2\r\n");
    assert!(halts(&world, 2.0));
}

#[test]
fn an_unknown_model_is_unpriced_until_the_user_prices_it() {
    let world = World::new();
    let reply = lines(&[
        json!({"kind": "model-reply", "usage": {"model": "mine", "tokens": {"input": 1000, "output": 100}}}),
    ]);
    let session = world.replay(&reply);
    assert_eq!(
        (&session["cost_usd"], &session["unpriced_models"]),
        (&json!(null), &json!(["mine"]))
    );
    assert!(world.run_with(&["replay", "-"], &reply).stdout.contains("unpriced: mine"));
    world.write("fusebox.toml", "[prices.mine]\ninput = 2\noutput = 10");
    assert_eq!(world.replay(&reply)["cost_usd"], 0.003);
}

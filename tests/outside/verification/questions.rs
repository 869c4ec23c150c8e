//! Under `standard`, only the weakening of a test that was already failing needs approval.

use crate::live::Client;
use crate::test_env::TestEnv;

const FILE: &str = "tests/test_shop.py";
const TESTS: &str = "def test_light():\n    assert price(1) == 5\n\n\ndef test_light_too():\n    assert price(2) == 6\n";

fn start(env: &TestEnv) -> Client<'_> {
    env.write(FILE, TESTS);
    let client = Client::new(env, "claude");
    client.prompt("Go on.");
    client
}

fn run_tests(client: &Client, passed: bool) {
    let call = client.shell("pytest -q");
    client.pre_tool_use(&call);
    let failure =
        "FAILED tests/test_shop.py::test_light - assert 9 == 5\n1 failed, 1 passed in 0.1s";
    client.post_tool_use(
        &call,
        (!passed).into(),
        if passed { "2 passed in 0.1s" } else { failure },
    );
}

fn asks(client: &Client, old: &str) -> bool {
    client.pre_tool_use(&client.edit(FILE, old, "== 9")).to_string().contains("test-weakened")
}

fn change_source(client: &Client) {
    client.run("./edit", || client.env.append("shop.py", "pass\n"));
}

#[test]
fn test_that_failed_before_the_work_is_protected_until_it_passes() {
    let env = TestEnv::new();
    let client = start(&env);
    assert!(!asks(&client, "== 5"));
    run_tests(&client, false);
    change_source(&client);
    run_tests(&client, false);
    assert!(asks(&client, "== 5") && !asks(&client, "== 6"));
    assert!(!client.pre_tool_use(&client.shell("rm -r tests")).is_null());
    run_tests(&client, true);
    assert!(!asks(&client, "== 5"));
}

#[test]
fn test_that_the_agents_change_broke_may_be_updated_in_any_turn() {
    let env = TestEnv::new();
    let client = start(&env);
    change_source(&client);
    for _ in 0..2 {
        run_tests(&client, false);
        assert!(!asks(&client, "== 5"));
        client.prompt("Update the tests.");
    }
}

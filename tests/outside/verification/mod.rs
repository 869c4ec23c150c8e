//! Tests for the run of the original tests against the new code.

mod copy;
mod questions;
mod runners;
mod runs;
mod turns;

use serde_json::Value;

use crate::live::Client;
use crate::test_env::TestEnv;

const SOURCE: &str = "src/price.sh";
const TEST: &str = "tests/test_price.sh";
/// A runner that loads `tests/setup.sh`, and reports its results as pytest does.
const RUNNER: &str = r#"status=0
[ ! -e tests/setup.sh ] || . tests/setup.sh
. src/price.sh
for test in tests/test_*.sh; do
  (. "$test") || { echo "FAILED shop.py::test_price - wrong"; status=1; }
done
[ $status = 0 ] && echo "1 passed in 0.01s" || echo "1 failed in 0.01s"
exit $status
"#;

/// Creates a project whose source has the price 9, and whose test expects `expected`.
fn project(expected: u32) -> TestEnv {
    let env = TestEnv::new();
    env.write(".gitignore", ".env\nnode_modules/\ntarget/\ndist/\n");
    env.write("check.sh", RUNNER);
    env.write("README.md", "# Shop\n");
    env.write(SOURCE, "price=9\n");
    expect(&env, expected);
    env.commit_all();
    configure(&env, "check = 'sh check.sh'");
    env
}

fn configure(env: &TestEnv, settings: &str) {
    env.write("../.config/fusebox/fusebox.toml", settings);
}

fn expect(env: &TestEnv, price: u32) {
    env.write(TEST, format!("[ $price = {price} ]\n"));
}

/// Simulates a turn with one script, and returns the client and the notices at its end.
#[track_caller]
fn turn<T>(env: &TestEnv, work: impl FnOnce() -> T) -> (Client<'_>, String) {
    let client = Client::new(env, "claude");
    client.prompt("Go on.");
    assert_eq!(client.run("./work", work), Value::Null);
    let mut reply = client.finish();
    let notices = reply.as_object_mut().and_then(|fields| fields.remove("systemMessage"));
    assert!(reply.as_object().is_none_or(serde_json::Map::is_empty), "{reply}");
    (client, notices.as_ref().and_then(Value::as_str).unwrap_or_default().to_owned())
}

/// Returns the outcome of each verification in the journal.
fn outcomes(client: &Client) -> Vec<String> {
    client
        .events("verification")
        .iter()
        .map(|event| event["outcome"].as_str().unwrap().to_owned())
        .collect()
}

//! Helpers that create bundles and signing keys.

use p256::pkcs8::{EncodePrivateKey, EncodePublicKey, LineEnding};

use crate::live::{Client, refusal_reason};
use crate::test_env::TestEnv;

/// Writes `acme-VERSION.tar`, a bundle with a required rule that denies `program`.
pub(crate) fn build_bundle(env: &TestEnv, version: &str, program: &str) -> String {
    let rule =
        format!("program = '{program}'\naction = 'deny'\nmessage = 'not at Acme'\nremedy = 'Ask.'");
    env.write(
        "bundle.toml",
        format!("name = 'acme'\nversion = '{version}'\nrequired = ['rules']\n[policy.budget]\nmax_usd = 7\n[policy.rules.banned]\n{rule}"),
    );
    env.run_ok(&["bundle", "build"]);
    format!("acme-{version}.tar")
}

/// Writes a key pair without a password, because scrypt takes seconds in a debug build.
pub(crate) fn write_key(env: &TestEnv, name: &str, seed: u8) {
    let key = p256::SecretKey::from_slice(&[seed; 32]).unwrap();
    env.write(format!("{name}.key"), key.to_pkcs8_pem(LineEnding::LF).unwrap().as_bytes());
    env.write(format!("{name}.pub"), key.public_key().to_public_key_pem(LineEnding::LF).unwrap());
}

/// Returns whether a hook in this project denies `program` because of the bundle's rule.
pub(crate) fn is_denied_by_bundle(env: &TestEnv, program: &str) -> bool {
    let client = Client::new(env, "claude");
    refusal_reason(&client.pre_tool_use(&client.shell(program)))
        .is_some_and(|reason| reason.contains("not at Acme"))
}

//! Tests for building, signing, publishing and pulling bundles.

mod bundles;
#[cfg(all(feature = "registry", feature = "server"))]
mod hosted;
#[cfg(feature = "registry")]
pub(crate) mod registry;
#[cfg(feature = "registry")]
mod sigstore;
#[cfg(feature = "registry")]
mod tls;
#[cfg(feature = "registry")]
mod unreliable;

use crate::world::World;

/// Writes `acme-VERSION.tar`, a bundle with a required rule that denies `program`.
pub(crate) fn build_bundle(world: &World, version: &str, program: &str) -> String {
    let rule =
        format!("program = '{program}'\naction = 'deny'\nmessage = 'not at Acme'\nremedy = 'Ask.'");
    world.write(
        "bundle.toml",
        format!("name = 'acme'\nversion = '{version}'\nrequired = ['rules']\n[policy.budget]\nmax_usd = 7\n[policy.rules.banned]\n{rule}"),
    );
    world.succeed(&["bundle", "build"]);
    format!("acme-{version}.tar")
}

/// Writes a key pair without a password, because scrypt takes seconds in a debug build.
pub(crate) fn write_key(world: &World, name: &str, seed: u8) {
    use p256::pkcs8::{EncodePrivateKey, EncodePublicKey, LineEnding};
    let key = p256::SecretKey::from_slice(&[seed; 32]).unwrap();
    world.write(format!("{name}.key"), key.to_pkcs8_pem(LineEnding::LF).unwrap().as_bytes());
    world.write(format!("{name}.pub"), key.public_key().to_public_key_pem(LineEnding::LF).unwrap());
}

/// Returns whether a hook in this project denies `program` because of the bundle's rule.
pub(crate) fn is_denied_by_bundle(world: &World, program: &str) -> bool {
    let client = crate::live::Client::new(world, "claude");
    crate::live::refusal(&client.before(&client.shell(program)))
        .is_some_and(|reason| reason.contains("not at Acme"))
}

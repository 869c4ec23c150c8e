//! People and CI jobs use the tokens of an OpenID Connect provider.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use p256::pkcs8::EncodePrivateKey;
use reqwest::Method;
use serde_json::{Value, json};

use super::helpers::{Machine, Organization, collection_table};
use super::receiver::Receiver;
use crate::server::process::{Dashboard, send_request};
use crate::services::find_program;
use crate::test_env::CommandOutput;

fn key(seed: u8) -> EncodingKey {
    let secret = p256::SecretKey::from_slice(&[seed; 32]).unwrap();
    EncodingKey::from_ec_der(secret.to_pkcs8_der().unwrap().as_bytes())
}

fn start() -> (Receiver, Organization) {
    let provider = Receiver::start();
    let discovery = json!({"jwks_uri": format!("{}/keys", provider.url)}).to_string();
    provider.exchanges().pages.insert("/.well-known/openid-configuration".into(), discovery);
    set_key(&provider, &json!(Jwk::from_encoding_key(&key(1), Algorithm::ES256).unwrap()));
    let rule =
        |rest| format!("[[oidc]]\nissuer = '{}'\naudience = 'fusebox'\n{rest}\n", provider.url);
    let rules = rule("role = 'approver'\nname_claim = 'email'\nclaims.groups = 'security'")
        + &rule("role = 'agent'\nowner_claim = 'actor'\nclaims.repository = 'acme/*'");
    let organization = Organization::with(&rules, &[]);
    (provider, organization)
}

fn set_key(provider: &Receiver, key: &Value) {
    provider.exchanges().pages.insert("/keys".into(), json!({"keys": [key]}).to_string());
}

fn claims(provider: &Receiver, changes: Value) -> Value {
    let expiry = jiff::Timestamp::now().as_second() + 600;
    let mut claims = json!({"iss": provider.url, "aud": "fusebox", "exp": expiry, "sub": "1", "email": "lead@example.com", "groups": ["staff", "security"]});
    let Value::Object(changes) = changes else { panic!("not an object") };
    claims.as_object_mut().unwrap().extend(changes);
    claims.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    claims
}

fn sign(claims: &Value, seed: u8) -> String {
    jsonwebtoken::encode(&Header::new(Algorithm::ES256), claims, &key(seed)).unwrap()
}

fn status(organization: &Organization, token: &str) -> u16 {
    send_request(organization.server.request(Method::GET, "/v1/approvals").bearer_auth(token)).0
}

#[test]
fn token_is_accepted_only_if_everything_about_it_holds() {
    let (provider, organization) = start();
    for (changes, expected) in [
        (json!({}), 200),
        (json!({"aud": ["other", "fusebox"]}), 200),
        (json!({"aud": "other"}), 401),
        (json!({"aud": null}), 401),
        (json!({"exp": 1_000_000}), 401),
        (json!({"exp": null}), 401),
        (json!({"nbf": 99_999_999_999_u64}), 401),
        (json!({"iss": "https://other.example.com"}), 401),
        (json!({"email_verified": false}), 401),
        (json!({"groups": ["security-interns"]}), 403),
    ] {
        assert_eq!(
            status(&organization, &sign(&claims(&provider, changes.clone()), 1)),
            expected,
            "{changes}"
        );
    }
    let valid = claims(&provider, json!({}));
    let unsigned = [json!({"alg": "none"}), valid.clone()]
        .map(|part| URL_SAFE_NO_PAD.encode(part.to_string()) + ".");
    let shared = EncodingKey::from_secret(&[1; 32]).unwrap();
    let with_secret =
        jsonwebtoken::encode(&Header::new(Algorithm::HS256), &valid, &shared).unwrap();
    for forged in [sign(&valid, 2), unsigned.concat(), with_secret] {
        assert_eq!(status(&organization, &forged), 401);
    }
    assert_eq!(provider.exchanges().received.len(), 2, "the keys must be fetched once");

    let granted = organization
        .run_as(&sign(&valid, 1), "fleet except a/b --user c --reason d --for 1h --json");
    assert_eq!(granted.json()["approver"], "lead@example.com");
    Dashboard::of(organization.server, &sign(&valid, 1)).get("overview");
}

#[test]
fn ci_jobs_upload_with_their_own_tokens() {
    let (provider, organization) = start();
    let job =
        json!({"groups": null, "sub": "repo:acme/shop", "repository": "acme/shop", "actor": "dev"});
    let token = sign(&claims(&provider, job), 1);
    for _ in 0..2 {
        let machine = Machine::new(&collection_table(&organization.server.url));
        machine.write("../etc/token", &token);
        machine.refusal("ls");
        machine.sync();
    }
    assert_eq!(status(&organization, &token), 403);
    assert_eq!(organization.status_of("oidc:repo:acme/shop")["flags"], json!([]));
    assert_eq!(organization.json("audit")["sessions"], 2);
}

#[test]
#[ignore = "needs openssl; use tests/peers.sh"]
fn rsa_token_from_openssl_is_accepted() {
    let (provider, organization) = start();
    let openssl = |line: &str, input: &str| {
        let mut command = organization.env.program(find_program("openssl"));
        CommandOutput::capture(command.args(line.split(' ')), input).stdout
    };
    openssl("genrsa -out rsa.key 2048", "");
    let modulus =
        hex::decode(openssl("rsa -in rsa.key -noout -modulus", "").replace("Modulus=", "").trim())
            .unwrap();
    set_key(
        &provider,
        &json!({"kty": "RSA", "kid": "k", "e": "AQAB", "n": URL_SAFE_NO_PAD.encode(modulus)}),
    );
    let parts = [json!({"alg": "RS256", "kid": "k"}), claims(&provider, json!({}))];
    let message = parts.map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    openssl("dgst -sha256 -sign rsa.key -out signature", &message);
    let signature = URL_SAFE_NO_PAD.encode(organization.env.read("signature"));
    assert_eq!(status(&organization, &format!("{message}.{signature}")), 200);
}

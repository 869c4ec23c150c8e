//! Who may ask what.

use reqwest::Method;
use serde_json::json;

use super::server::{Server, accepted, outcome};
use super::{AGENT, OPERATOR, TOKENS, shell};
use crate::world::World;

#[test]
fn an_agent_posts_to_its_own_sessions_and_an_operator_does_the_rest() {
    let world = World::new();
    world.write("tokens.toml", TOKENS);
    let server = Server::start(&world, &["--tokens", "tokens.toml"]);
    let post = |token, event| outcome(server.posting("s", 1, &event).bearer_auth(token)).0;
    assert_eq!(
        [AGENT, "token-of-the-laptop", OPERATOR, "wrong"].map(|token| post(token, shell("ls"))),
        [200, 403, 403, 401]
    );
    assert_eq!(post(AGENT, json!({"kind": "resume"})), 403);

    let description = server.get("/openapi.json");
    for (path, operations) in description["paths"].as_object().unwrap() {
        let (method, operation) = operations.as_object().unwrap().iter().next().unwrap();
        let (method, path): (Method, _) = (
            method.to_uppercase().parse().unwrap(),
            path.replace("{session}", "s").replace("{code}", "none"),
        );
        let expected = match operation["operationId"].as_str().unwrap() {
            "postEvent" => continue,
            "approve" => [401, 403, 404],
            _ if operation["security"] == json!([]) => [200; 3],
            _ => [401, 403, 200],
        };
        let status = |token| outcome(server.request(method.clone(), &path).bearer_auth(token)).0;
        assert_eq!(["", AGENT, OPERATOR].map(status), expected, "{path}");
    }
    accepted(server.request(Method::GET, "/v1/sessions").basic_auth("", Some(OPERATOR)));
    assert!(world.succeed(&["audit", "--jsonl"]).contains(r#""by":"ops""#));
}

#[test]
fn without_tokens_it_serves_loopback_alone_and_no_web_page() {
    let world = World::new();
    world.run(&["serve", "--listen", "0.0.0.0:0"]).assert_error("only a loopback address");
    let server = Server::start(&world, &[]);
    server.post("s", 1, &shell("ls"));
    for (name, value) in [
        ("Origin", "https://example.com"),
        ("Origin", "null"),
        ("Host", "example.com"),
        ("Sec-Fetch-Site", "cross-site"),
    ] {
        for request in [
            server.posting("s", 2, &shell("ls")),
            server.request(Method::POST, "/v1/sessions/s/resume"),
            server.request(Method::GET, "/v1/sessions"),
        ] {
            assert_eq!(outcome(request.header(name, value)).0, 403, "{name}");
        }
    }
}

#[test]
fn a_bad_token_file_is_refused_without_quoting_it() {
    let world = World::new();
    for (tokens, cause) in [
        ("[agents]\nci = 'secret'", "shorter than 16"),
        ("[agents]\nci = secret", "expected TOML"),
        ("", "no tokens"),
    ] {
        world.write("tokens.toml", tokens);
        let ran = world.run(&["serve", "--listen", "127.0.0.1:0", "--tokens", "tokens.toml"]);
        ran.assert_error(cause);
        assert!(!ran.stderr.contains("secret"));
    }
}

//! Tests for the server's authentication and authorization.

use reqwest::Method;
use serde_json::json;

use super::process::{Server, send_ok, send_request};
use super::{AGENT_TOKEN, APPROVER_TOKEN, AUDITOR_TOKEN, OPERATOR_TOKEN, TOKENS, shell};
use crate::test_env::TestEnv;

#[test]
fn each_route_requires_the_right_role() {
    let env = TestEnv::new();
    env.write("tokens.toml", TOKENS);
    let server = Server::start(&env, &["--tokens", "tokens.toml"]);
    let post =
        |token, event| send_request(server.event_request("s", 1, &event).bearer_auth(token)).0;
    assert_eq!(
        [AGENT_TOKEN, "token-of-the-laptop", OPERATOR_TOKEN, "wrong"]
            .map(|token| post(token, shell("ls"))),
        [200, 403, 403, 401]
    );
    assert_eq!(post(AGENT_TOKEN, json!({"kind": "resume"})), 403);

    let description = server.get("/openapi.json");
    let tokens = [AGENT_TOKEN, AUDITOR_TOKEN, APPROVER_TOKEN, OPERATOR_TOKEN];
    for (path, operations) in description["paths"].as_object().unwrap() {
        for (method, operation) in operations.as_object().unwrap() {
            let method: Method = method.to_uppercase().parse().unwrap();
            let path = path.replace("{session}", "s").replace(['{', '}'], "");
            let is_allowed = |token| {
                let (status, body) =
                    send_request(server.request(method.clone(), &path).bearer_auth(token));
                assert!(status < 500 && !body.contains("no such route"), "{path}: {body}");
                ![401, 403].contains(&status)
            };
            let expected = match operation["security"][0]["token"][0].as_str() {
                None => [true; 4],
                Some("agent") => [true, false, false, false],
                Some("auditor") => [false, true, true, true],
                Some("approver") => [false, false, true, true],
                Some(_) => [false, false, false, true],
            };
            assert_eq!(tokens.map(is_allowed), expected, "{method} {path}");
            assert_eq!(is_allowed(""), operation["security"] == json!([]), "{method} {path}");
        }
    }
    send_ok(server.request(Method::GET, "/v1/sessions").basic_auth("", Some(OPERATOR_TOKEN)));
    assert!(env.run_ok(&["audit", "--jsonl"]).contains(r#""by":"ops""#));
}

#[test]
fn server_without_tokens_accepts_only_local_programs() {
    let env = TestEnv::new();
    env.run(&["serve", "--listen", "0.0.0.0:0"]).assert_error("listen on a loopback address");
    let server = Server::start(&env, &[]);
    server.post("s", 1, &shell("ls"));
    for (name, value) in [
        ("Origin", "https://example.com"),
        ("Origin", "null"),
        ("Host", "example.com"),
        ("Sec-Fetch-Site", "cross-site"),
    ] {
        for request in [
            server.event_request("s", 2, &shell("ls")),
            server.request(Method::POST, "/v1/sessions/s/resume"),
            server.request(Method::GET, "/v1/sessions"),
        ] {
            assert_eq!(send_request(request.header(name, value)).0, 403, "{name}");
        }
    }
}

#[test]
fn invalid_token_file_is_refused_without_being_quoted() {
    let env = TestEnv::new();
    for (tokens, cause) in [
        ("[agents]\nci = 'secret'", "shorter than 16"),
        ("[agents]\nci = secret", "expected TOML"),
        ("", "no tokens"),
        ("agents = 'secret'", "`agents`: the value is not valid"),
        ("[approver]\nci = 'secret'", "unknown field `approver`"),
    ] {
        env.write("tokens.toml", tokens);
        let output = env.run(&["serve", "--listen", "127.0.0.1:0", "--tokens", "tokens.toml"]);
        output.assert_error(cause);
        assert!(!output.stderr.contains("secret"));
    }
}

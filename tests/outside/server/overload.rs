//! Tests for a server that receives more requests than it can process.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::json;

use super::process::{Server, send_request};
use super::shell;
use crate::services::wait_until;
use crate::test_env::TestEnv;

const MAX_WAITING: usize = 1024;

#[test]
fn blocked_server_rejects_requests_without_losing_counts() {
    let limit = getrlimit(Resource::Nofile);
    let current = limit.current.map(|current| current.max(4096));
    setrlimit(Resource::Nofile, Rlimit { current, ..limit }).unwrap();
    let env = TestEnv::new();
    let line = r#"ulimit -Sn 1024 && exec "$0" serve --listen 127.0.0.1:0 --workers 1"#;
    let server =
        Server::from_command(env.program("sh").args(["-c", line, env!("CARGO_BIN_EXE_fusebox")]));
    server.post("s", 1, &shell("ls"));

    let mut sessions = fs::read_dir(env.home.join(".local/state/fusebox/sessions")).unwrap();
    let session_lock = File::open(sessions.next().unwrap().unwrap().path().join("lock")).unwrap();
    session_lock.lock().unwrap();
    let body = json!({"id": "2", "event": shell("pwd")}).to_string();
    let request = format!(
        "POST /v1/sessions/s/events HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n\
         Content-Length: {}\r\n\r\n{body}",
        body.len()
    );
    let send = |_| {
        let mut stream = TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
        stream.write_all(request.as_bytes()).map(|()| stream).unwrap()
    };
    let waiting: Vec<_> = (0..MAX_WAITING + 10).map(send).collect();
    let statuses: Vec<_> = waiting
        .iter()
        .map(|stream| BufReader::new(stream).lines().next().unwrap().unwrap())
        .collect();
    let count = |status| statuses.iter().filter(|line| line.contains(status)).count();
    let (timed_out, rejected) = (count("503"), count("429"));
    assert!(timed_out >= MAX_WAITING && rejected > 0, "{timed_out} timed out, {rejected} rejected");
    assert_eq!(timed_out + rejected, waiting.len());

    drop(session_lock);
    wait_until("the queue has drained", || {
        send_request(server.event_request("s", 2, &shell("pwd"))).0 == 200
    });
    assert_eq!(server.get("/v1/sessions/s")["status"]["tool_calls"], 2);
}

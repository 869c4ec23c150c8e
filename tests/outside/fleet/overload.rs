//! More requests than the server can decide.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::json;

use super::server::{Server, outcome};
use super::shell;
use crate::daemon::eventually;
use crate::world::World;

const MAX_WAITING: usize = 1024;

#[test]
fn a_stuck_server_refuses_each_request_and_loses_no_count() {
    let limit = getrlimit(Resource::Nofile);
    let current = limit.current.map(|current| current.max(4096));
    setrlimit(Resource::Nofile, Rlimit { current, ..limit }).unwrap();
    let world = World::new();
    let line = r#"ulimit -Sn 1024 && exec "$0" serve --listen 127.0.0.1:0 --workers 1"#;
    let server = Server::of(world.program("sh").args(["-c", line, env!("CARGO_BIN_EXE_fusebox")]));
    server.post("s", 1, &shell("ls"));

    let mut sessions = fs::read_dir(world.home.join(".local/state/fusebox/sessions")).unwrap();
    let lease = File::open(sessions.next().unwrap().unwrap().path().join("lock")).unwrap();
    lease.lock().unwrap();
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
    let (late, turned_away) = (count("503"), count("429"));
    assert!(late >= MAX_WAITING && turned_away > 0, "{late} late, {turned_away} turned away");
    assert_eq!(late + turned_away, waiting.len());

    drop(lease);
    eventually("the queue has drained", || outcome(server.posting("s", 2, &shell("pwd"))).0 == 200);
    assert_eq!(server.get("/v1/sessions/s")["status"]["tool_calls"], 2);
}

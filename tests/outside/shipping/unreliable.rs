//! Registries that are down, stall, flood, or break off.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::mpsc;
use std::thread;

use super::registry::{Registry, name_bundle};
use super::write_key;
use crate::daemon::{Daemon, free_port};
use crate::world::{World, start};

/// Has the project pull from a server that treats each connection so.
fn pull_from(world: &World, serve: impl Fn(TcpStream) + Clone + Send + 'static) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    name_bundle(world, &format!("oci://{}/team/acme:1.0.0", listener.local_addr().unwrap()));
    thread::spawn(move || {
        for stream in listener.incoming() {
            let serve = serve.clone();
            thread::spawn(move || serve(stream.unwrap()));
        }
    });
}

fn answer(head: &'static str, endless: bool) -> impl Fn(TcpStream) + Clone {
    move |mut stream| {
        assert!(stream.read(&mut [0; 4096]).unwrap() > 0);
        stream.write_all(head.as_bytes()).ok();
        while endless && stream.write_all(&[b' '; 4096]).is_ok() {}
        io::copy(&mut stream, &mut io::sink()).ok();
    }
}

#[test]
fn a_registry_that_is_down_stalls_or_floods_gives_an_error_and_no_lock() {
    let world = World::new();
    write_key(&world, "acme", 1);
    name_bundle(&world, &format!("oci://127.0.0.1:{}/team/acme:1.0.0", free_port()));
    world.run(&["pull"]).assert_error("gave no answer");
    for (head, endless, cause) in [
        ("", false, "timed out"),
        ("HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{", false, "the download broke off"),
        ("HTTP/1.1 200 OK\r\n\r\n", true, "sends more than"),
        ("HTTP/1.1 500 Oops\r\nContent-Length: 4\r\n\r\n\x1b[2J", false, "answers 500"),
    ] {
        pull_from(&world, answer(head, endless));
        let ran = world.run(&["pull", "--timeout", "2s"]);
        ran.assert_error(cause);
        assert!(!ran.stderr.contains('\x1b') && !world.project.join("fusebox.lock").exists());
    }
}

#[test]
#[ignore = "needs docker-registry; use tests/peers.sh"]
fn a_pull_that_is_cut_off_or_killed_leaves_nothing_and_the_next_one_works() {
    let world = World::new();
    let registry = Registry::start(&world);
    registry.publish(&world, "1.0.0", "1.0.0", "nmap");
    let (reached, half_way) = mpsc::channel();
    for hangs in [true, false] {
        let (host, reached) = (registry.host.clone(), reached.clone());
        pull_from(&world, move |mut client| {
            let upstream = TcpStream::connect(&host).unwrap();
            let (mut requests, mut forwarded) =
                (client.try_clone().unwrap(), upstream.try_clone().unwrap());
            thread::spawn(move || io::copy(&mut requests, &mut forwarded));
            io::copy(&mut upstream.take(50_000), &mut client).ok();
            reached.send(()).unwrap();
            if !hangs {
                client.shutdown(Shutdown::Both).ok();
            }
        });
        if hangs {
            let _killed = Daemon(start(&mut world.command(&["pull"]), ""));
            half_way.recv().unwrap();
        } else {
            world.run(&["pull"]).assert_error("the download broke off");
        }
        world.run(&["trust"]).assert_error("doesn't pin it");
    }
    name_bundle(&world, &registry.oci("acme:1.0.0"));
    world.succeed(&["pull"]);
    world.succeed(&["trust"]);
}

//! Builds test policies from WebAssembly text, so that the host has no prior knowledge of them.

use std::fs;

use wit_component::{ComponentEncoder, StringEncoding};

use crate::test_env::repo_path;

/// Instructions that return one finding with the action `deny`.
pub(crate) const DENY: &str =
    "(i32.store (i32.const 264) (i32.const 1)) (i32.store (i32.const 1032) (i32.const 2))";

/// Builds a component that runs `start` when it is instantiated, and `evaluate` on each event.
pub(crate) fn component(start: &str, evaluate: &str) -> Vec<u8> {
    let template = fs::read_to_string(repo_path("tests/guests/policy.wat")).unwrap();
    let mut module =
        wat::parse_str(template.replace("(; START ;)", start).replace("(; EVALUATE ;)", evaluate))
            .unwrap();
    let mut resolve = wit_parser::Resolve::new();
    let (package, _) = resolve.push_dir(repo_path("wit")).unwrap();
    let world = resolve.select_world(&[package], None).unwrap();
    wit_component::embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8)
        .unwrap();
    ComponentEncoder::default().module(&module).unwrap().encode().unwrap()
}

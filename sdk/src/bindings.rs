//! The generated WIT bindings. The crate re-exports only the frozen record types, by name.
#![allow(missing_docs, unsafe_code, unreachable_pub, clippy::pedantic, reason = "generated code")]

wit_bindgen::generate!({
    path: "wit",
    world: "policy",
    additional_derives: [PartialEq],
    pub_export_macro: true,
    export_macro_name: "export_component",
});

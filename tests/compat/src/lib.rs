//! A client that names everything that was public in release 0.1.0, with its types.
//!
//! It must compile against every later release, so do not change it to make a build pass.
#![allow(deprecated, reason = "an old program uses the old names")]
#![allow(clippy::type_complexity, clippy::needless_lifetimes, reason = "types are spelled out")]

/// Checks that a struct has these public fields.
macro_rules! fields {
    ($name:ident { $($field:ident: $type:ty),* }) => {
        let _ = |value: $name| { $(let _: $type = value.$field;)* };
    };
}

/// Checks that an enum has exactly these variants.
macro_rules! matches_all {
    ($value:ident, $name:ident: $($variant:ident)*) => {
        match $value { $($name::$variant => ()),* }
    };
}

/// Checks an enum that has a name for each variant. With `..`, it may have more variants.
macro_rules! variants {
    ($name:ident: $($variant:ident)* ..) => {
        let _: &[&'static str] = &[$($name::$variant.as_str()),*];
    };
    ($name:ident: $($variant:ident)*) => {
        variants!($name: $($variant)* ..);
        let _ = |value: $name| matches_all!(value, $name: $($variant)*);
    };
}

/// Checks that a type implements these traits.
macro_rules! implements {
    ($type:ty: $($bounds:tt)*) => {{
        fn check<T: $($bounds)*>() {}
        check::<$type>();
    }};
}

pub mod events;
pub mod library;
pub mod sdk;

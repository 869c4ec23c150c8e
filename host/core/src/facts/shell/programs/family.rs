//! The form of the table that each family of programs provides.

use crate::facts::shell::invocation::Invocation;

/// A function that records the effects of one invocation of a program.
pub(in crate::facts::shell) type Handler = fn(&mut Invocation);

/// Each row has space-separated program names, and the function that records their effects.
pub(super) type Family = &'static [(&'static str, Handler)];

//! The data that the dashboard requests. `html/scripts/data.d.ts` declares the same shapes.

mod budgets;
mod overview;
mod session;

pub(crate) use overview::{Overview, OverviewQuery};
pub(crate) use session::{Known, LiveSession};

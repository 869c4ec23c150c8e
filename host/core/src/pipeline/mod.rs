//! The path from an event to a decision. Every command and every embedder goes through it.
//!
//! [`Pipeline::process`] runs these stages in order:
//!
//! 1. Analyze the original event, and then mask its credentials.
//! 2. Observe the workspace, which can put `files-changed` events before the event.
//! 3. Add the events that it implies, such as the `check-result` of a test run.
//! 4. Count usage and rounds, and add the spend to the ledger.
//! 5. Evaluate the policies, in the sandbox or on a server.
//! 6. Apply exceptions, approvals and halts.
//!
//! The pipeline holds no session data. The caller supplies the [`SessionState`] and the time, and
//! stores the result.

mod approval_scope;
mod approvals;
mod attribution;
mod batches;
mod builder;
mod context;
mod control;
mod disk_workspace;
mod exception;
mod halt;
mod history;
mod input;
mod output;
mod process;
mod remote;
mod rounds;
mod scan_authors;
mod state;
mod totals;
mod workspace;

pub use approval_scope::with_scope;
pub use approvals::ApprovalRequest;
pub use attribution::FailedScan;
pub use builder::PipelineBuilder;
pub use disk_workspace::DiskWorkspace;
pub use exception::Exception;
pub use halt::{Halt, HaltCause};
pub use input::{Input, Scan};
pub use output::{Evaluation, PipelineError, Processed};
pub use process::Pipeline;
pub use remote::{RemoteEvaluator, RemoteRequest, RemoteVerdict, ServerUnavailable};
pub use rounds::RoundCount;
pub use state::{Intervention, SessionState};
pub use totals::UsageTotals;
pub use workspace::{RecordedWorkspace, Workspace};

//! Runs the steps of an audit on each chain.

use super::hashes::check_hashes;
use super::lifecycle::check_lifecycles;
use super::report::AuditReport;
use super::source::AuditSource;
use super::verify::Verifier;
use crate::config::Home;
use crate::journal::Chain;
use crate::progress::Progress;

/// Audits every chain in `source`.
///
/// `visit` receives each chain exactly as it was audited, so that the caller can export it.
pub(crate) fn audit(
    source: &dyn AuditSource,
    home: &Home,
    visit: &mut dyn FnMut(Chain),
) -> anyhow::Result<AuditReport> {
    let mut report = AuditReport::default();
    let mut verifier = Verifier::new(source, home)?;
    let (own_chain, sessions) = source.overview()?;
    if let Some(own_chain) = own_chain {
        report.records += own_chain.records.len();
        match check_hashes(&own_chain) {
            Some(violation) => report.violations.push(violation),
            None => check_lifecycles(&sessions, &own_chain, &mut report),
        }
        visit(own_chain);
    }
    let progress = Progress::bar("Auditing", sessions.len());
    for session in &sessions {
        let Some(chain) = source.chain(session)? else { continue };
        report.sessions += 1;
        report.records += chain.records.len();
        let violation = match check_hashes(&chain) {
            None => verifier.verify(&chain, &mut report)?,
            violation => violation,
        };
        report.violations.extend(violation);
        visit(chain);
        progress.advance();
    }
    Ok(report)
}

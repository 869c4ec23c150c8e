//! Runs the steps of an audit on each chain.

use super::grants::Grants;
use super::hashes::{check_hashes, find_withheld};
use super::lifecycle::check_lifecycles;
use super::report::AuditReport;
use super::source::{AuditSource, Overview};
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
    allows_withheld: bool,
    visit: &mut dyn FnMut(Chain),
) -> anyhow::Result<AuditReport> {
    let mut report = AuditReport::default();
    let mut verifier = Verifier::new(source, home)?;
    let Overview { own_chain, sessions, is_whole } = source.overview()?;
    report.is_whole = is_whole;
    if let Some(own_chain) = own_chain {
        report.records += own_chain.records.len();
        match check_hashes(&own_chain, own_chain.start()) {
            Some(violation) => report.violations.push(violation),
            None if is_whole => check_lifecycles(&sessions, &own_chain, &mut report),
            None => {}
        }
        verifier.grants = Some(Grants::read(&own_chain, &mut report));
        visit(own_chain);
    }
    let progress = Progress::bar("Auditing", sessions.len());
    for session in &sessions {
        let Some(chain) = source.chain(session)? else { continue };
        report.sessions += usize::from(!session.is_machine_chain());
        report.records += chain.records.len();
        let pruned = verifier.grants.as_ref().and_then(|grants| grants.pruned_start(&chain));
        let violation = match check_hashes(&chain, pruned.clone().unwrap_or_else(|| chain.start()))
        {
            None if !allows_withheld && let Some(violation) = find_withheld(&chain) => {
                Some(violation)
            }
            // The policies' state depends on the records that are gone.
            None if pruned.is_some() => {
                report.continued_sessions += usize::from(!session.is_machine_chain());
                None
            }
            None if !session.is_machine_chain() => verifier.verify(&chain, &mut report)?,
            violation => violation,
        };
        report.violations.extend(violation);
        visit(chain);
        progress.advance();
    }
    Ok(report)
}

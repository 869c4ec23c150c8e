use jiff::SignedDuration;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

const START: Timestamp = Timestamp::constant(1_800_000_000, 0);

fn counter(owner: Option<&str>, name: &str) -> Counter {
    Counter { owner: owner.map(str::to_owned), group: "user=dev".into(), name: name.into() }
}

fn add(journal: &Journal, counter: Counter, slot: Slot, amount: i64, now: Timestamp) {
    let mut updates = Updates::default();
    updates.add(counter, slot, amount);
    journal.write(|txn| txn.update_ledger(&updates, now)).unwrap();
}

fn rows(journal: &Journal) -> i64 {
    journal.query("SELECT count(*) FROM ledger", &[], Row::integer).unwrap()[0]
}

proptest! {
    #![proptest_config(Config { cases: 32, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn total_is_the_sum_of_its_window_in_any_order_of_arrival(
        amounts in prop::collection::vec((0..12_i64, -50..50_i64), 0..30),
    ) {
        let directory = tempfile::tempdir().unwrap();
        let (journal, now) = (Journal::open(directory.path()).unwrap(), Slot::from(START).0);
        for &(age, amount) in &amounts {
            add(&journal, counter(None, "a"), Slot(now - age), amount, START);
            add(&journal, counter(Some("other"), "a"), Slot(now - age), 7, START);
        }
        for window in 0..13 {
            let expected: i64 = amounts.iter().filter(|(age, _)| *age <= window).map(|(_, amount)| amount).sum();
            prop_assert_eq!(journal.total(&counter(None, "a"), Slot(now - window)).unwrap(), expected);
        }
    }
}

#[test]
fn year_of_use_leaves_forty_days_of_rows() {
    let directory = tempfile::tempdir().unwrap();
    let journal = Journal::open(directory.path()).unwrap();
    let day = |number: i64| START + SignedDuration::from_hours(24 * number);
    for number in 0..=365 {
        add(&journal, counter(None, "a"), day(number).into(), 1, day(number));
    }
    assert_eq!(rows(&journal), 41);
    assert_eq!(journal.total(&counter(None, "a"), day(335).into()).unwrap(), 31);
}

#[test]
fn policy_with_endless_names_loses_only_its_own_oldest_rows() {
    let directory = tempfile::tempdir().unwrap();
    let (journal, now) = (Journal::open(directory.path()).unwrap(), Slot::from(START));
    add(&journal, counter(Some("quiet"), "a"), now, 1, START);
    for number in 0..=MAX_POLICY_ROWS {
        add(&journal, counter(Some("busy"), &number.to_string()), now, 1, START);
    }
    assert_eq!(rows(&journal), MAX_POLICY_ROWS + 1);
    let total = |owner, name| journal.total(&counter(Some(owner), name), now).unwrap();
    assert_eq!([total("quiet", "a"), total("busy", "0"), total("busy", "1")], [1, 0, 1]);
}

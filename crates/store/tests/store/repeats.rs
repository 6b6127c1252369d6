//! A repeated write gets its first outcome, wherever that is kept by then.

use std::time::Duration;

use hubbub_model::ops::Sent;
use hubbub_model::{Code, RequestId};
use hubbub_store::IdempotencyKey;

use crate::fixture::{Fixture, say};

const MOVES: [fn(&mut Fixture); 5] = [
    |_| {},
    |fixture| (0..2).for_each(|_| fixture.replica().checkpoint().unwrap()),
    |fixture| fixture.restart(|_| {}).unwrap(),
    |fixture| _ = fixture.replica().scrub(fixture.now).unwrap(),
    Fixture::move_by_snapshot,
];

fn joined() -> Fixture {
    let mut fixture = Fixture::new();
    fixture.join("a", Vec::new());
    fixture
}

#[test]
fn a_key_holds_for_a_day_and_for_one_content() {
    let send = |fixture: &mut Fixture, body: &str| {
        let key = IdempotencyKey::new(&"owner", "key", &body);
        let sent = fixture.apply_once::<Sent>(None, Some(key), say("a", body));
        sent.map(|sent| sent.seq).map_err(|error| error.code)
    };
    let mut fixture = joined();
    assert_eq!(send(&mut fixture, "one"), Ok(1));
    for change in MOVES {
        change(&mut fixture);
        fixture.now = fixture.now.after(Duration::from_hours(4));
        assert_eq!(send(&mut fixture, "one"), Ok(1));
        assert_eq!(send(&mut fixture, "two"), Err(Code::Conflict));
    }
    fixture.now = fixture.now.after(Duration::from_hours(4));
    assert_eq!(send(&mut fixture, "two"), Ok(2));
}

#[test]
fn a_request_is_applied_once_even_if_the_clock_jumps_or_it_comes_late() {
    let send = |fixture: &mut Fixture, number, floor| {
        let request = RequestId { origin: 7, number, floor };
        let sent = fixture.apply_once::<Sent>(Some(request), None, say("a", "hello"));
        sent.map(|sent| sent.seq).map_err(|error| error.code)
    };
    let mut fixture = joined();
    for change in MOVES {
        assert_eq!(send(&mut fixture, 0, 0), Ok(1));
        change(&mut fixture);
        fixture.now = fixture.now.after(Duration::from_hours(100));
    }
    assert_eq!(send(&mut fixture, 1, 1), Ok(2));
    assert_eq!(send(&mut fixture, 0, 0), Err(Code::OutcomeUnknown));
    assert_eq!(fixture.rows("a").len(), 2);
}

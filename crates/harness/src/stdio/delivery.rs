//! Which cursor to pass for an agent. Passing one acknowledges the rows before it, so it must be
//! one whose rows the model has.
//!
//! Writing a reply proves nothing: the harness may have given up on the call, and its cancellation
//! may still be on the way. So a reply is only an offer. A later call of the same conversation
//! confirms it, and a cancellation withdraws it at any time until its cursor is used.
//!
//! Pulls that overlap start from the same confirmed cursor and get the same rows. Each reply's
//! cursor then covers only rows that the reply itself holds, whatever becomes of the others.

use rmcp::model::RequestId;

#[derive(Debug)]
struct Offer {
    request: RequestId,
    mark: Mark,
    confirmed: bool,
}

/// A reply's `next_cursor`, and the `seq` of its last row, by which cursors compare.
#[derive(Debug)]
pub struct Mark {
    pub seq: u64,
    pub cursor: String,
}

#[derive(Debug, Default)]
pub struct Delivery {
    /// No more than there were pulls in flight: each new pull empties it.
    offers: Vec<Offer>,
    carried: Option<Mark>,
}

impl Delivery {
    pub fn offer(&mut self, request: RequestId, mark: Mark) {
        self.offers.push(Offer { request, mark, confirmed: false });
    }

    pub fn withdraw(&mut self, request: &RequestId) {
        self.offers.retain(|offer| offer.request != *request);
    }

    /// The conversation made another call. Tells whether that confirmed anything new.
    pub fn confirm(&mut self) -> bool {
        let news = self.offers.iter().any(|offer| !offer.confirmed);
        self.offers.iter_mut().for_each(|offer| offer.confirmed = true);
        news
    }

    /// The furthest confirmed cursor.
    pub fn cursor(&mut self) -> Option<String> {
        let confirmed = self.offers.extract_if(.., |offer| offer.confirmed).map(|offer| offer.mark);
        self.carried = self.carried.take().into_iter().chain(confirmed).max_by_key(|mark| mark.seq);
        self.carried.as_ref().map(|mark| mark.cursor.clone())
    }

    /// The same, unless it was handed out before.
    pub fn new_cursor(&mut self) -> Option<String> {
        self.offers.iter().any(|offer| offer.confirmed).then(|| self.cursor())?
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn offer(delivery: &mut Delivery, request: i64, seq: u64) {
        delivery.offer(RequestId::Number(request), Mark { seq, cursor: format!("after {seq}") });
    }

    #[test]
    fn a_reply_counts_only_after_a_later_call() {
        let mut delivery = Delivery::default();
        offer(&mut delivery, 1, 5);
        assert_eq!(delivery.cursor(), None);
        assert!(delivery.confirm() && !delivery.confirm());
        assert_eq!(delivery.new_cursor().unwrap(), "after 5");
        assert_eq!(delivery.new_cursor(), None);
        assert_eq!(delivery.cursor().unwrap(), "after 5");
    }

    #[test]
    fn a_cancellation_that_trails_another_call_still_withdraws() {
        let mut delivery = Delivery::default();
        offer(&mut delivery, 1, 5);
        delivery.confirm();
        delivery.withdraw(&RequestId::Number(1));
        assert_eq!(delivery.cursor(), None);
    }

    #[test]
    fn of_overlapping_pulls_the_furthest_that_stands_is_carried() {
        let mut delivery = Delivery::default();
        for (request, seq) in [(1, 9), (2, 7), (3, 5)] {
            offer(&mut delivery, request, seq);
        }
        delivery.withdraw(&RequestId::Number(1));
        delivery.confirm();
        assert_eq!(delivery.cursor().unwrap(), "after 7");
        offer(&mut delivery, 4, 6);
        delivery.confirm();
        assert_eq!(delivery.cursor().unwrap(), "after 7");
    }
}

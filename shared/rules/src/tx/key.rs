//! Every key of the table and its indexes, built here from typed parts.

use std::fmt::{self, Display, Write};

use serde::{Deserialize, Serialize};

use crate::{CustomerId, Id, Label, ListingId, Night, Time};

/// Partition keys that a busy collection is spread over; each takes 1,000 write units a second.
pub const SPREAD: u64 = 16;
/// Stock shards under one partition key, few enough for one read unit.
pub const SHARDS_PER_GROUP: u64 = 16;
/// A partition that a crowd has used up would throttle nearly every one of the leader's commits.
const INBOX_PARTS: u64 = 3;
/// The sort key of an item that has its partition to itself.
const ALONE: &str = "-";

/// Joins parts with `#`, escaping it within them so that no label can pose as two.
fn join(parts: &[&dyn Display]) -> String {
    struct Escaped(String);
    impl Write for Escaped {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            for c in text.chars() {
                if matches!(c, '#' | '\\') {
                    self.0.push('\\');
                }
                self.0.push(c);
            }
            Ok(())
        }
    }
    let mut key = Escaped(String::with_capacity(48));
    for part in parts {
        write!(key, "{part}").expect("a string takes any text");
        key.0.push('#');
    }
    key.0.pop();
    key.0
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key {
    pub pk: String,
    pub sk: String,
}

impl Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.sk.as_str() {
            ALONE => f.write_str(&self.pk),
            sk => write!(f, "{} {sk}", self.pk),
        }
    }
}

/// The items under one partition key whose sort keys begin with `prefix`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Partition {
    pub pk: String,
    pub prefix: String,
}

/// An item's key, as found at `position` in the sort order of the table or an index.
#[derive(Clone, Debug)]
pub struct Indexed {
    pub key: Key,
    pub position: String,
}

/// Keys of the table.
impl Key {
    fn new(pk: &[&dyn Display], sk: &[&dyn Display]) -> Self {
        Self { pk: join(pk), sk: join(sk) }
    }

    fn alone(pk: &[&dyn Display]) -> Self {
        Self::new(pk, &[&ALONE])
    }

    pub fn currency() -> Self {
        Self::alone(&[&"currency"])
    }

    pub fn wallet(customer: &CustomerId) -> Self {
        Self::alone(&[&"wallet", customer])
    }

    pub fn entry(id: Id) -> Self {
        Self::alone(&[&"entry", &id])
    }

    pub fn reservation(id: Id) -> Self {
        Self::alone(&[&"reservation", &id])
    }

    pub fn pass_key(reservation: Id) -> Self {
        Self::alone(&[&"pass-key", &reservation])
    }

    pub fn takings_counter(hour: Time, part: u64) -> Self {
        Self::new(&[&"takings", &(part % SPREAD)], &[&hour, &part])
    }

    pub fn counted(id: Id) -> Self {
        Self::alone(&[&"counted", &id])
    }

    pub fn card(id: Id) -> Self {
        Self::alone(&[&"card", &id])
    }

    pub fn listing(id: &ListingId) -> Self {
        Self::alone(&[&"listing", id])
    }

    pub fn claim(listing: &ListingId) -> Self {
        Self::alone(&[&"claim", listing])
    }

    pub fn cancellation(listing: &ListingId) -> Self {
        Self::alone(&[&"cancellation", listing])
    }

    pub fn patch(id: Id) -> Self {
        Self::alone(&[&"patch", &id])
    }

    pub fn row(listing: &ListingId, section: &Label, row: &Label) -> Self {
        let part = Id::derive((section, row)).below(SPREAD);
        Self::new(&[&"rows", listing, &part], &[section, row])
    }

    pub fn shard(listing: &ListingId, number: u64) -> Self {
        Self::new(&[&"shards", listing, &(number / SHARDS_PER_GROUP)], &[&format!("{number:04}")])
    }

    pub fn month(listing: &ListingId, night: Night) -> Self {
        Self::new(&[&"months", listing], &[&night.first_of_month()])
    }

    pub fn allowance(listing: &ListingId, customer: &CustomerId) -> Self {
        Self::alone(&[&"allowance", listing, customer])
    }

    pub fn ticket(listing: &ListingId, customer: &CustomerId) -> Self {
        Self::alone(&[&"ticket", listing, customer])
    }

    pub fn queue_state(listing: &ListingId) -> Self {
        Self::alone(&[&"door", listing])
    }

    pub fn sales_counter(listing: &ListingId, part: u64) -> Self {
        match part / SPREAD {
            0 => Self::alone(&[&"tally", listing, &part]),
            layer => Self::new(&[&"tally", listing, &(part % SPREAD)], &[&layer]),
        }
    }

    pub(crate) fn search_row(reservation: Id, number: usize) -> Self {
        Self::new(&[&"search", &reservation], &[&number])
    }

    /// Whether a customer can make its item hundreds of kilobytes large.
    pub fn may_be_large(&self) -> bool {
        self.family() == "reservation"
    }

    pub(super) fn is_listing(&self) -> bool {
        self.family() == "listing"
    }

    /// The reservation that a search row's sort key, or a customer's list, leads to.
    pub fn pointed_at(sort_key: &str) -> Option<Self> {
        sort_key.rsplit('#').next()?.parse().ok().map(Self::reservation)
    }
}

/// Keys for combining the commands that need one hot partition.
impl Key {
    /// The lease of this item's partition, if it is of a kind that many requests can need at once.
    pub fn lease(&self) -> Option<Self> {
        let is_shared = self.is_often_hot() || matches!(self.family(), "shards" | "allowance");
        is_shared.then(|| Self { pk: format!("lease#{}", self.pk), sk: ALONE.into() })
    }

    /// Whether a crowd can have no choice but this item.
    pub fn is_often_hot(&self) -> bool {
        matches!(self.family(), "wallet" | "months" | "rows")
    }

    pub fn is_row(&self) -> bool {
        self.family() == "rows"
    }

    fn family(&self) -> &str {
        self.pk.split('#').next().unwrap_or_default()
    }

    pub(crate) fn inbox_entry(lease: &Key, place: u64, record: &Key) -> Self {
        let request = Id::derive(record);
        let sk = format!("{}#{request}", Self::place(place));
        Self { pk: Partition::inbox_part(lease, request.below(INBOX_PARTS)).pk, sk }
    }
}

/// Keys of the `due` and `list` indexes.
impl Key {
    pub(crate) fn due(item: &Key, at: Time) -> Self {
        Self::new(&[&"due", &Id::derive(&item.pk).below(SPREAD)], &[&at])
    }

    pub(crate) fn listed_entry(customer: &CustomerId, sequence: u64) -> Self {
        Self { pk: Partition::entries(customer).pk, sk: format!("{sequence:016}") }
    }

    pub(crate) fn listed_reservation(customer: &CustomerId, created_at: Time, id: Id) -> Self {
        Self { pk: Partition::reservations(customer).pk, sk: join(&[&created_at, &id]) }
    }

    pub(crate) fn listed_listing(
        is_public: bool,
        group: Option<&Label>,
        start: Option<Time>,
        id: &ListingId,
    ) -> Self {
        let start = start.map_or_default(|time| time.to_string());
        let sk = join(&[&group.map_or("", Label::as_str), &start, id]);
        Self { pk: Partition::listings(is_public, None).pk, sk }
    }

    pub(crate) fn listed_ticket(listing: &ListingId, customer: &CustomerId, place: u64) -> Self {
        let part = Id::derive(customer).below(SPREAD);
        Self { pk: join(&[&"line", listing, &part]), sk: Self::place(place) }
    }

    pub(crate) fn listed_turn(listing: &ListingId, customer: &CustomerId, until: Time) -> Self {
        Self::new(&[&"turns", listing, &Id::derive(customer).below(SPREAD)], &[&until])
    }

    pub(crate) fn listed_queue(listing: &ListingId) -> Self {
        Self { pk: Partition::watched_queues().pk, sk: join(&[listing]) }
    }

    /// A place in a queue, as a sort key.
    pub fn place(place: u64) -> String {
        format!("{place:018}")
    }
}

impl Partition {
    pub(crate) fn whole(pk: String) -> Self {
        Self { pk, prefix: String::new() }
    }

    pub(crate) fn named(parts: &[&dyn Display]) -> Self {
        Self::whole(join(parts))
    }

    fn under(pk: String, first_part: Option<&Label>) -> Self {
        Self { pk, prefix: first_part.map_or_default(|part| join(&[part, &""])) }
    }

    pub fn covers(&self, key: &Key) -> bool {
        self.pk == key.pk && key.sk.starts_with(&self.prefix)
    }

    pub fn rows(listing: &ListingId, section: Option<&Label>) -> Vec<Self> {
        (0..SPREAD).map(|part| Self::under(join(&[&"rows", listing, &part]), section)).collect()
    }

    pub fn shards(listing: &ListingId, count: u64) -> Vec<Self> {
        let groups = 0..count.div_ceil(SHARDS_PER_GROUP);
        groups.map(|group| Self::whole(join(&[&"shards", listing, &group]))).collect()
    }

    pub fn months(listing: &ListingId) -> Vec<Self> {
        vec![Self::whole(join(&[&"months", listing]))]
    }

    pub(crate) fn sales_counters(listing: &ListingId) -> Vec<Self> {
        (0..SPREAD).map(|part| Self::named(&[&"tally", listing, &part])).collect()
    }

    /// The counters of the hours whose text begins with `period`.
    pub fn takings(period: String) -> Vec<Self> {
        let part = |part| Self { pk: join(&[&"takings", &part]), prefix: period.clone() };
        (0..SPREAD).map(part).collect()
    }

    pub fn inbox(lease: &Key) -> Vec<Self> {
        (0..INBOX_PARTS).map(|part| Self::inbox_part(lease, part)).collect()
    }

    fn inbox_part(lease: &Key, part: u64) -> Self {
        Self::whole(format!("inbox#{part}#{}", lease.pk))
    }

    pub fn due() -> Vec<Self> {
        (0..SPREAD).map(|part| Self::whole(join(&[&"due", &part]))).collect()
    }

    pub fn entries(customer: &CustomerId) -> Self {
        Self::whole(join(&[&"entries", customer]))
    }

    pub fn reservations(customer: &CustomerId) -> Self {
        Self::whole(join(&[&"reservations", customer]))
    }

    /// Hidden listings are kept apart, since a public page's cursor would give their ids away.
    pub fn listings(is_public: bool, group: Option<&Label>) -> Self {
        Self::under(if is_public { "listings" } else { "hidden-listings" }.into(), group)
    }

    pub fn waiting_tickets(listing: &ListingId) -> Vec<Self> {
        (0..SPREAD).map(|part| Self::whole(join(&[&"line", listing, &part]))).collect()
    }

    pub fn turns(listing: &ListingId) -> Vec<Self> {
        (0..SPREAD).map(|part| Self::whole(join(&[&"turns", listing, &part]))).collect()
    }

    pub fn watched_queues() -> Self {
        Self::whole("queues".into())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(2000))]

        #[test]
        fn different_parts_never_join_to_one_key(
            left in prop::collection::vec(r"[a#\\]{0,3}", 1..4),
            right in prop::collection::vec(r"[a#\\]{0,3}", 1..4),
        ) {
            let key = |parts: &[String]| join(&parts.iter().map(|part| part as _).collect::<Vec<_>>());
            prop_assert_eq!(key(&left) == key(&right), left == right);
        }

        #[test]
        fn a_section_covers_its_own_rows_only(
            asked in r"[a#\\]{1,3}", section in r"[a#\\]{1,3}", row in r"[a#\\]{1,3}",
        ) {
            let listing = "gala".parse().unwrap();
            let key = Key::row(&listing, &section.parse().unwrap(), &row.parse().unwrap());
            let partitions = Partition::rows(&listing, Some(&asked.parse().unwrap()));
            prop_assert_eq!(partitions.iter().any(|part| part.covers(&key)), asked == section);
        }
    }
}

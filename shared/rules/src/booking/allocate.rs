//! Giving each line of an order its units.

use std::collections::BTreeSet;

use super::{MAX_FOOTPRINT, Taker, order::in_line, take::Draft};
use crate::{
    Code, Decision, Key, Refusal, Stop, Tx, Whole, defer_load,
    inventory::{Allocation, LineRequest, Lot, Privilege, Want},
    reservation::Line,
};

/// Lines that are allocated as one, so that they sit together. Most parties are a single line.
struct Party<'a> {
    /// The places of its lines in the order.
    members: Vec<usize>,
    first: &'a Line,
    want: Box<dyn Want>,
}

/// Best-available seats that the taker had, which a party that asks as before may keep.
struct Seated<'a> {
    index: usize,
    first: &'a Line,
    spare: Vec<Lot>,
}

impl Draft<'_> {
    /// The units of each line.
    pub(super) fn allocate(&self, tx: &mut Tx) -> Decision<Vec<Vec<Allocation>>> {
        let mut parties = self.parties()?;
        // Those with the least choice go first, or the others could take what they need.
        let freedom = |party: &Party| party.want.choice(&party.first.listing).map(|it| it.freedom);
        parties.sort_by_key(freedom);
        let seated = self.seated(&parties);
        keep_earlier_choices(&mut parties, seated);
        parties.sort_by_key(freedom);

        let choosers = parties.iter().filter_map(freedom).count();
        let untouched = tx.savepoint();
        let to_pack: Vec<bool> = match self.allocate_in_turn(tx, &parties) {
            // One party's best seats may have left no room for the next.
            Err(Stop::Refused(Refusal { code: Code::Unavailable, .. })) if choosers > 1 => {
                parties.iter().map(|party| freedom(party).is_some()).collect()
            }
            // Stock may have come from several shards where one would do.
            Ok(allocated) if self.span(&allocated) > MAX_FOOTPRINT - POOL_ITEMS => {
                parties.iter().map(|party| allocated[party.members[0]].len() > 1).collect()
            }
            outcome => return outcome,
        };
        tx.restore(untouched);
        for (party, _) in parties.iter_mut().zip(to_pack).filter(|(_, is_packed)| *is_packed) {
            party.want.pack();
        }
        self.allocate_in_turn(tx, &parties)
    }

    fn parties(&self) -> Result<Vec<Party<'_>>, Refusal> {
        // A line of a sale keeps its seats, since moving them could cost a fee.
        let is_seated = |line: &Line| {
            let is_same = |earlier: &Line| earlier.asked == line.asked && earlier.is_like(line);
            self.before.is_sale() && self.before.lines().iter().any(is_same)
        };
        let mut parties = Vec::new();
        for members in group(&self.lines, is_seated) {
            let index = members[0];
            let mut request: LineRequest = self.order.lines[index].clone();
            if members.len() > 1 {
                let size = members.iter().map(|member| self.wants[*member].quantity()).sum();
                request.quantity = Some(Whole(size));
            }
            let want = self.listings[index].inventory.want(&request);
            let want = want.map_err(|refusal| in_line(index, refusal))?;
            parties.push(Party { members, first: &self.lines[index], want });
        }
        Ok(parties)
    }

    fn seated(&self, parties: &[Party]) -> Vec<Seated<'_>> {
        let before = self.before.lines();
        let mut seated = Vec::new();
        for members in group(before, |_| self.before.is_sale()) {
            let (index, first) = (members[0], &before[members[0]]);
            let spare: Vec<_> = members.iter().flat_map(|at| before[*at].lots.clone()).collect();
            let of_listing = parties.iter().filter(|party| party.first.listing == first.listing);
            let mut named = of_listing.flat_map(|party| party.want.named_units());
            if first.asked.is_some() && !named.any(|unit| spare.iter().any(|lot| lot.unit == unit))
            {
                seated.push(Seated { index, first, spare });
            }
        }
        seated
    }

    fn allocate_in_turn(&self, tx: &mut Tx, parties: &[Party]) -> Decision<Vec<Vec<Allocation>>> {
        let mut by_line = vec![None; self.lines.len()];
        for Party { members, first, want } in parties {
            let held = Line::lots_of(self.before.lines(), &first.listing);
            let privilege =
                Privilege { overriding: self.order.taker == Taker::Override, held: &held };
            let taken = defer_load(want.take(tx, &first.listing, privilege));
            let Some(mut units) = taken.map_err(|refusal| in_line(members[0], refusal))? else {
                continue;
            };
            // Only seats are shared out, and each is an allocation of its own.
            for member in members[1..].iter().rev() {
                let seats = self.wants[*member].quantity() as usize;
                by_line[*member] = Some(units.split_off(units.len() - seats));
            }
            by_line[members[0]] = Some(units);
        }
        by_line.into_iter().collect::<Option<_>>().ok_or(Stop::Unloaded)
    }

    /// The slots and allowances that the lines would take up.
    fn span(&self, allocated: &[Vec<Allocation>]) -> usize {
        let mut items = BTreeSet::new();
        for (line, units) in self.lines.iter().zip(allocated) {
            items.extend(units.iter().map(|taken| taken.unit.slot(&line.listing)));
            items.insert(Key::allowance(&line.listing, &self.order.customer));
        }
        items.len()
    }
}

/// What a pool usually adds to a reservation's span: an allowance and a shard.
const POOL_ITEMS: usize = 2;

/// The places of lines, by party. Best-available lines that ask the same sit together if they
/// differ in rate or metadata. Lines that are just alike are separate parties.
fn group(lines: &[Line], stays_alone: impl Fn(&Line) -> bool) -> Vec<Vec<usize>> {
    let mut parties = Vec::<Vec<usize>>::new();
    for (index, line) in lines.iter().enumerate() {
        let may_join = |line: &Line| line.asked.is_some() && !stays_alone(line);
        let sits_with = |other: &Line| {
            let differs = other.rate != line.rate || other.metadata != line.metadata;
            may_join(line) && may_join(other) && other.asked == line.asked && differs
        };
        match parties.iter_mut().find(|party| party.iter().all(|at| sits_with(&lines[*at]))) {
            Some(party) => party.push(index),
            None => parties.push(vec![index]),
        }
    }
    // Each rate then keeps its seats, however the lines are ordered.
    parties.iter_mut().for_each(|party| party.sort_by_key(|at| &lines[*at].rate));
    parties
}

/// A party that asks for the best seats as it did before, or for fewer, means those that it was given.
fn keep_earlier_choices(parties: &mut [Party], mut seated: Vec<Seated>) {
    // Unchanged parties have first pick, and those that changed their rate the last.
    let rounds: [fn(&Seated, &Party) -> bool; 3] = [
        |had, party| had.first.rate == party.first.rate && had.spare.len() == party.size(),
        |had, party| had.first.rate == party.first.rate && had.spare.len() > party.size(),
        |had, party| had.spare.len() >= party.size(),
    ];
    for suits in rounds {
        for party in parties.iter_mut() {
            let Some(choice) = party.want.choice(&party.first.listing) else { continue };
            let alike = seated.iter_mut().filter(|had| had.first.asked == Some(choice.id));
            // The one that stood at the same place in the cart is preferred.
            let suitable = alike.filter(|had| suits(had, party));
            if let Some(had) = suitable.min_by_key(|had| had.index != party.members[0]) {
                let kept: Vec<_> = had.spare.drain(..party.size()).collect();
                party.want.keep(&kept);
            }
        }
    }
}

impl Party<'_> {
    fn size(&self) -> usize {
        self.want.quantity() as usize
    }
}

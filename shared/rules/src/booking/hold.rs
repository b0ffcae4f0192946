//! Filling a hold, new or edited, and counting a reservation into its pools.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    Order,
    take::{Before, Draft},
};
use crate::{
    Decision, Key, ListingId, Stop, Tx, defer_load,
    listing::Listing,
    reservation::{Allowance, Demand, Line, PoolShare},
};

type Pools = BTreeMap<ListingId, PoolShare>;

impl Order {
    /// The lines of a hold that had `before`, and what it then has of its `pools`.
    pub(super) fn fill_hold(
        &self,
        tx: &mut Tx,
        listings: &[Arc<Listing>],
        before: &[Line],
        mut pools: Pools,
    ) -> Decision<(Vec<Line>, Pools)> {
        let draft = Draft::new(self, listings, Before::Cart(before))?;
        let lines = defer_load(draft.take(tx))?;

        // The quantities are known before the units are, so the pools' items join the same load.
        let mut demands = BTreeMap::<_, Demand>::new();
        for (line, want) in draft.lines.iter().zip(&draft.wants) {
            if let Some(pool) = &line.pool {
                demands.entry(pool.clone()).or_default().add(want.quantity(), want.check_out());
            }
        }
        self.count_in_pools(tx, listings, &mut pools, demands)?;

        let mut lines = lines.ok_or(Stop::Unloaded)?;
        draft.apply_voucher(lines.iter_mut().collect())?;
        Ok((lines, pools))
    }

    /// Brings a reservation's `pools` to these `demands`, within each pool's limit and quantity.
    pub(super) fn count_in_pools(
        &self,
        tx: &mut Tx,
        listings: &[Arc<Listing>],
        pools: &mut Pools,
        mut demands: BTreeMap<ListingId, Demand>,
    ) -> Decision<()> {
        for id in demands.keys() {
            tx.prefetch(Key::allowance(id, &self.customer));
            pools.entry(id.clone()).or_default();
        }
        for (id, share) in pools {
            let demand = demands.remove(id).unwrap_or_default();
            if demand == share.demand {
                continue;
            }
            let pool = Listing::load(tx, id)?;
            let more = demand.off_sale.saturating_sub(share.demand.off_sale);
            if defer_load(share.settle(tx, id, &self.customer, demand))?.is_some() {
                self.require_within_pool(tx, listings, &pool)?;
            }
            share.draw(tx, &pool, more)?;
        }
        Ok(())
    }

    fn require_within_pool(
        &self,
        tx: &mut Tx,
        listings: &[Arc<Listing>],
        pool: &Listing,
    ) -> Decision<()> {
        // Only a hotel knows which stays are over.
        let mut members = listings.iter().filter(|it| it.terms.pool.as_ref() == Some(&pool.id));
        let hotel = members.find(|listing| !listing.draws_on_pool());
        let mut allowance = Allowance::load(tx, &pool.id, &self.customer)?;
        allowance.require_within(tx, hotel.map_or(pool, |hotel| hotel), self.limit_of(pool))?;
        tx.put(allowance);
        Ok(())
    }
}

//! What units cost. Inventory allocates them first, and only this module prices them.
//!
//! A unit's price is its base price, less its rate, less its share of a voucher, plus fees. It is
//! stored with its lot when the units are taken. Payments, refunds and reports add up stored prices,
//! so a new rule never changes what an existing reservation costs.

use std::cmp::Reverse;

use crate::{
    Money,
    inventory::{Allocation, LineRequest, Lot, PriceParts},
    listing::{Discount, Listing, Rate},
};

/// Prices the units of one line, without any voucher. A price set by staff comes first, then the
/// price at which a cart already held a unit, and then today's price.
///
/// `held` is what the cart had of this listing at this rate. Units that keep their price are
/// deducted from it, so that no other line can claim them again.
pub fn lots(
    listing: &Listing,
    line: &LineRequest,
    allocated: Vec<Allocation>,
    held: &mut [Lot],
) -> Vec<Lot> {
    let mut lots = Vec::new();
    for Allocation { unit, mut count, base_price } in allocated {
        if let Some(staff_price) = line.price {
            append(&mut lots, Lot::new(unit, count, staff_price.0));
            continue;
        }
        for earlier in held.iter_mut().filter(|earlier| earlier.unit.is_like(&unit)) {
            let kept = earlier.count.min(count);
            earlier.count -= kept;
            count -= kept;
            append(&mut lots, Lot { unit: unit.clone(), count: kept, ..with_share(earlier, 0) });
        }
        let rate = listing.rate(line.rate.as_ref());
        append(&mut lots, todays(listing, rate, Lot::new(unit, count, base_price)));
    }
    lots
}

/// A lot at its base price, with the listing's present rate and fees.
pub(crate) fn todays(listing: &Listing, rate: Option<&Rate>, base: Lot) -> Lot {
    let rate_off = match rate.and_then(Rate::discount) {
        None => 0,
        Some(Discount::Percent(percent)) => percent.rounded_down(base.price),
        Some(Discount::Amount(amount)) => amount.min(base.price),
    };
    let fees = &listing.terms.fees;
    let parts = PriceParts {
        rate_off,
        fixed_fees: fees.iter().filter_map(|fee| fee.amount).map(|amount| amount.0).sum(),
        percent_fees: fees.iter().filter_map(|fee| fee.percent).collect(),
        ..PriceParts::default()
    };
    priced(&base, base.price - rate_off, parts)
}

/// The one place where a unit's parts become its price.
fn priced(lot: &Lot, at_rate: Money, parts: PriceParts) -> Lot {
    let discounted = at_rate - parts.voucher_off;
    let percent_fees = parts.percent_fees.iter().map(|fee| fee.rounded_half_up(discounted));
    let fees = parts.fixed_fees + percent_fees.sum::<Money>();
    Lot { price: discounted + fees, parts: PriceParts { fees, ..parts }, ..lot.clone() }
}

/// A unit's base price less its rate, which is what a voucher can take off.
fn at_rate(lot: &Lot) -> Money {
    lot.price + lot.parts.voucher_off - lot.parts.fees
}

fn with_share(lot: &Lot, voucher_off: Money) -> Lot {
    priced(lot, at_rate(lot), PriceParts { voucher_off, ..lot.parts.clone() })
}

/// Shares a voucher's discount among the units of these lines. Says whether it took anything off.
pub fn apply_voucher(discount: Discount, lines: &mut [&mut Vec<Lot>]) -> bool {
    let lots: Vec<&Lot> = lines.iter().flat_map(|lots| lots.iter()).collect();
    let shares = match discount {
        Discount::Amount(amount) => split(amount, &lots),
        Discount::Percent(percent) => {
            let share = |lot: &&Lot| Share { each: percent.rounded_down(at_rate(lot)), extra: 0 };
            lots.iter().map(share).collect()
        }
    };
    let took_something = shares.iter().any(|share| share.each + share.extra > 0);

    let mut shares = shares.into_iter();
    for lots in lines {
        for (lot, Share { each, extra }) in std::mem::take(*lots).into_iter().zip(&mut shares) {
            if extra > 0 {
                append(lots, Lot { count: extra, ..with_share(&lot, each + 1) });
            }
            append(lots, Lot { count: lot.count - extra, ..with_share(&lot, each) });
        }
    }
    took_something
}

/// A lot's share of a voucher: `each` off every unit, and one more off `extra` of them.
struct Share {
    each: Money,
    extra: u64,
}

/// In proportion to price. What rounding leaves over goes to the units that it cost the most.
fn split(amount: Money, lots: &[&Lot]) -> Vec<Share> {
    let whole: u128 = lots.iter().map(|lot| u128::from(at_rate(lot)) * u128::from(lot.count)).sum();
    let amount = u128::from(amount).min(whole);
    let scaled = |lot: &Lot| amount * u128::from(at_rate(lot));
    let share = |lot: &&Lot| Share { each: (scaled(lot) / whole.max(1)) as Money, extra: 0 };
    let mut shares: Vec<_> = lots.iter().map(share).collect();

    let shared: Money = shares.iter().zip(lots).map(|(share, lot)| share.each * lot.count).sum();
    let mut left_over = amount as Money - shared;
    let mut by_remainder: Vec<_> = shares.iter_mut().zip(lots).collect();
    by_remainder.sort_by_key(|(_, lot)| Reverse(scaled(lot) % whole.max(1)));
    for (share, lot) in by_remainder {
        share.extra = lot.count.min(left_over);
        left_over -= share.extra;
    }
    shares
}

/// All in.
pub fn total<'a>(lots: impl IntoIterator<Item = &'a Lot>) -> Money {
    sum(lots, |lot| lot.price)
}

/// What rates and vouchers took off.
pub fn discount(lots: &[Lot]) -> Money {
    sum(lots, |lot| lot.parts.rate_off + lot.parts.voucher_off)
}

pub fn fees(lots: &[Lot]) -> Money {
    sum(lots, |lot| lot.parts.fees)
}

/// The fees that are an amount, which an owner who cancels does not get back.
pub fn fixed_fees(lots: &[Lot]) -> Money {
    sum(lots, |lot| lot.parts.fixed_fees)
}

/// Saturates, which is far above any total that is accepted.
fn sum<'a>(lots: impl IntoIterator<Item = &'a Lot>, each: fn(&Lot) -> Money) -> Money {
    lots.into_iter().fold(0, |sum, lot| sum.saturating_add(each(lot).saturating_mul(lot.count)))
}

/// Joins `lot` to the last one if they differ only in count.
fn append(lots: &mut Vec<Lot>, lot: Lot) {
    if lot.count == 0 {
        return;
    }
    match lots.last_mut() {
        Some(last) if last.is_twin_of(&lot) => last.count += lot.count,
        _ => lots.push(lot),
    }
}

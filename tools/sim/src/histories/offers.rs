//! The rates, fees, voucher and pool of a scene that has them.

use fastrand::Rng;
use serde_json::{Value, json};

use super::scene::{Product, one_in, pick};

pub const VOUCHER: &str = "code";
pub const POOL: &str = "tour";
/// What the voucher takes off an order, if that is an amount.
pub const AMOUNT_OFF: u64 = 71;

#[derive(Clone, Default)]
pub struct Offers {
    has_rates: bool,
    voucher: Option<Value>,
    pool: Option<Value>,
}

impl Offers {
    pub fn draw(rng: &mut Rng) -> Self {
        let gives = match rng.bool() {
            true => json!({"amount_off": AMOUNT_OFF}),
            false => json!({"percent_off": 12.5}),
        };
        let voucher = json!({"kind": "stock", "price": 0, "quantity": rng.u64(1..=3), "voucher": gives,
            "per_customer_limit": pick(rng, &[None, Some(1)])});
        let pool = json!({"kind": "pool", "quantity": pick(rng, &[None, Some(3), Some(5), Some(9)]),
            "per_customer_limit": pick(rng, &[None, Some(3)])});
        Self {
            has_rates: rng.bool(),
            voucher: rng.bool().then_some(voucher),
            pool: rng.bool().then_some(pool),
        }
    }

    /// Those that must exist before the products do, by id.
    pub fn listings(&self) -> impl Iterator<Item = (&'static str, Value)> {
        let all = [(VOUCHER, self.voucher.clone()), (POOL, self.pool.clone())];
        all.into_iter().filter_map(|(id, listing)| Some((id, listing?)))
    }

    /// Sets a product's terms. A revision may leave the pool, or change the fees.
    pub fn add_to_listing(&self, rng: &mut Rng, product: Product, listing: &mut Value) {
        if self.has_rates {
            listing["rates"] = json!([{"name": "child", "percent_off": 50}]);
            listing["fees"] = json!([{"name": "booking", "amount": pick(rng, &[0, 7])},
                {"name": "VAT", "percent": 8.875}]);
        }
        let may_join = |pool: &Value| product != Product::Inn || pool["quantity"].is_null();
        if self.pool.as_ref().is_some_and(may_join) && !one_in(rng, 5) {
            listing["pool"] = POOL.into();
        }
    }

    pub fn add_to_order(&self, rng: &mut Rng, lines: &mut Vec<Value>) {
        for line in lines.iter_mut().filter(|_| self.has_rates) {
            line["rate"] = pick(rng, &[None, None, Some("child")]).into();
        }
        if self.voucher.is_some() && rng.bool() {
            if one_in(rng, 3) {
                lines.clear();
            }
            lines.push(json!({"listing": VOUCHER, "quantity": 1}));
        }
    }
}

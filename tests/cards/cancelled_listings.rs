//! Cancelling a listing that was paid for by card.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use holdfast_shared::Function;
use holdfast_sim::{Faults, Reply, Request, Setup, stripe::cards};
use serde_json::{Value, json};

use super::{MINUTE, Shop, TOTAL, client_secret, pay};

impl Shop {
    /// With the stream's consumers, unless they are `stopped`.
    fn run_cancelling(stopped: &[Function], story: impl AsyncFnOnce(&Shop)) {
        let stopped = [stopped, &[Function::Sweep]].concat();
        Self::open(Setup { stopped, ..Setup::default() }, story)
    }

    async fn sell(&self, orders: usize, card: &str) {
        for pair in 0..orders {
            let reservation = self.hold("alice", pair).await;
            assert_eq!(self.send(&pay(&reservation, card)).await.body["status"], "paid");
        }
    }

    async fn cancel(&self) {
        let cancel = Request::post("/listings/gala/cancel", "").header("if-match", 1);
        assert_eq!(self.send(&cancel).await.status, 200);
    }

    /// Sweeps every few seconds for a while, and gives the cancellation's progress.
    async fn progress_after(&self, time: Duration) -> Value {
        let until = self.world.now() + time;
        while self.world.now() < until {
            self.world.sleep(Duration::from_secs(3)).await;
            self.sweep().await;
        }
        self.get("/listings/gala/sales").await["cancellation"].take()
    }
}

fn progress(remaining: usize, failed: usize) -> Value {
    json!({"remaining": remaining, "failed": failed})
}

#[test]
fn each_card_is_refunded_once_through_the_rate_limit_and_crashes() {
    const ORDERS: usize = 25;
    static IS_LIMITED: AtomicBool = AtomicBool::new(true);
    Shop::run_cancelling(&[], async |shop| {
        shop.sell(ORDERS, cards::GOOD).await;
        let refusal = || Reply { status: 429, body: "{}".into() };
        shop.meddle(move |_| IS_LIMITED.load(Ordering::Relaxed).then(refusal));
        shop.world.set_faults(Faults { kills: 0.01, late_landings: 0.01, ..Faults::default() });
        shop.cancel().await;
        assert_eq!(shop.progress_after(2 * MINUTE).await, progress(ORDERS, 0));
        assert_eq!(shop.refunds(), [0; 0]);

        IS_LIMITED.store(false, Ordering::Relaxed);
        shop.progress_after(MINUTE).await;
        shop.world.set_faults(Faults::default());
        assert_eq!(shop.progress_after(3 * MINUTE).await, progress(0, 0));
        assert_eq!(shop.refunds(), [TOTAL; ORDERS]);
        shop.assert_settled().await;
    });
}

#[test]
fn a_payment_in_flight_is_refunded_when_it_lands() {
    Shop::run_cancelling(&[], async |shop| {
        shop.stripe.connect(&shop.world);
        let reservation = shop.hold("alice", 0).await;
        let challenge = shop.send(&pay(&reservation, cards::AUTHENTICATED)).await;
        shop.cancel().await;
        assert_eq!(shop.progress_after(2 * MINUTE).await, progress(1, 0));

        assert!(shop.stripe.authenticate(client_secret(&challenge), true));
        assert_eq!(shop.progress_after(2 * MINUTE).await, progress(0, 0));
        assert_eq!(shop.status(&reservation).await, "refunded");
        assert_eq!(shop.refunds(), [TOTAL]);
        shop.assert_settled().await;
    });
}

#[test]
fn the_sweep_finishes_it_without_the_stream() {
    Shop::run_cancelling(&[Function::Settle], async |shop| {
        shop.sell(3, cards::GOOD).await;
        shop.cancel().await;
        assert_eq!(shop.progress_after(MINUTE).await, progress(0, 0));
        assert_eq!(shop.refunds(), [TOTAL; 3]);
    });
}

#[test]
fn a_refund_that_stripe_refuses_counts_as_failed() {
    Shop::run_cancelling(&[], async |shop| {
        shop.sell(1, cards::GOOD).await;
        let refusal = json!({"error": {"code": "charge_disputed"}}).to_string();
        shop.meddle(move |call| {
            let is_refund = call.body.contains("payment_intent");
            is_refund.then(|| Reply { status: 400, body: refusal.clone() })
        });
        shop.cancel().await;
        assert_eq!(shop.progress_after(MINUTE).await, progress(0, 1));
    });
}

#[test]
fn a_refund_that_the_bank_sends_back_after_the_work_has_ended_counts_as_failed() {
    Shop::run_cancelling(&[], async |shop| {
        shop.stripe.connect(&shop.world);
        let reservation = shop.buy(cards::CLOSED).await;
        shop.cancel().await;
        assert_eq!(shop.progress_after(2 * MINUTE).await, progress(0, 0));

        shop.stripe.hear_from_banks();
        assert_eq!(shop.progress_after(MINUTE).await, progress(0, 1));
        let again = Request::post(format!("{reservation}/refund"), json!({"lines": []}));
        assert_eq!(shop.send(&again.key("again")).await.status, 200);
        assert_eq!(shop.progress_after(MINUTE).await, progress(0, 0));
    });
}

#[test]
fn an_order_that_awaits_its_refund_is_quoted_and_refunded_with_no_fee() {
    Shop::run(async |shop| {
        let mut gala = shop.get("/staff/listings/gala").await;
        gala["starts_at"] = "2040-01-01T00:00:00Z".into();
        gala["cancellation"] = json!([{"hours_before": 0, "keep_percent": 50}]);
        assert!(shop.send(&Request::put("/listings/gala", gala)).await.is_success());
        shop.world.sleep(Duration::from_secs(2)).await;
        let reservation = shop.buy(cards::GOOD).await;
        assert_eq!(shop.get(&reservation).await["refundable"]["amount"], TOTAL / 2);

        let cancel = Request::post("/listings/gala/cancel", "").header("if-match", 2);
        assert_eq!(shop.send(&cancel).await.status, 200);
        shop.world.sleep(Duration::from_secs(2)).await;
        assert_eq!(shop.get(&reservation).await["refundable"]["amount"], TOTAL);
        let refund =
            Request::post(format!("{reservation}/refund"), json!({"expected_amount": TOTAL}));
        assert_eq!(shop.send(&refund.by("alice").key("mine")).await.status, 200);
    });
}

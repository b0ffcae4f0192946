//! Giving money back, and what happens when Stripe will not.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use holdfast_rules::payment::card;
use holdfast_shared::store::Store;
use holdfast_sim::stripe::cards;

use super::{books::outcomes, *};

impl Shop {
    /// The id of the one payment that the audit reports, with what it says.
    async fn stuck(&self) -> (String, String) {
        let audit = self.audit().await;
        let [fault] = Vec::from_iter(audit.faults.iter())[..] else { panic!("{audit}") };
        (fault.item.strip_prefix("card#").unwrap().into(), fault.problem.clone())
    }

    fn refuse_refunds(&self) {
        self.meddle(|call| {
            let body = json!({"error": {"code": "charge_disputed"}}).to_string();
            (call.operation == "POST /v1/refunds").then_some(Reply { status: 400, body })
        });
    }

    /// What `holdfast resolve` does.
    async fn resolve(&self, id: &str) -> bool {
        let (client, now) = (Client::new(&self.world.sdk_direct()), self.world.now());
        let store = Store::new(client, TABLE.into(), Arc::new(move || now), 0);
        store.run(|tx| card::resolve(tx, id.parse().unwrap())).await.is_ok()
    }
}

#[test]
fn a_refund_goes_to_the_card_line_by_line() {
    Shop::run(async |shop| {
        let reservation = shop.buy(cards::GOOD).await;
        for line in ["1", "1", "2"] {
            assert_eq!(shop.send(&refund_line(&reservation, line)).await.status, 200);
        }
        assert_eq!(shop.status(&reservation).await, "refunded");
        assert_eq!((shop.refunds(), shop.goods("alice").await), (vec![PRICE, PRICE], 0));
        shop.hold("bob", 0).await;
        shop.assert_settled().await;
    });
}

fn refunds_made_by_duplicates(keys_work: bool) -> usize {
    Shop::run(async |shop| {
        let request = refund_line(&shop.buy(cards::GOOD).await, "1");
        let serial = AtomicU32::new(0);
        shop.meddle(move |call| {
            if !keys_work {
                call.headers.insert("idempotency-key", serial.fetch_add(1, Relaxed).to_string());
            }
            None
        });
        shop.world.send_all(Duration::ZERO, vec![request; 10]).await;
        shop.refunds().len()
    })
}

#[test]
fn concurrent_duplicates_make_one_refund() {
    assert_eq!(refunds_made_by_duplicates(true), 1);
}

#[test]
fn control_without_idempotency_keys_the_customer_is_refunded_twice() {
    assert_eq!(refunds_made_by_duplicates(false), 2);
}

#[test]
fn a_pending_refund_is_not_made_again_once_stripe_has_forgotten_its_key() {
    Shop::run(async |shop| {
        shop.send(&refund_line(&shop.buy(cards::SLOW).await, "1")).await;
        shop.world.sleep(25 * HOUR).await;
        shop.sweep().await;
        assert!(shop.stuck().await.1.contains("still open"));
        shop.stripe.hear_from_banks();
        shop.world.sleep(HOUR).await;
        shop.sweep().await;
        assert_eq!((shop.refunds(), shop.stripe.balance()), (vec![PRICE], PRICE));
        shop.assert_settled().await;
    });
}

#[test]
fn a_refund_that_the_bank_sends_back_is_stuck_until_a_person_takes_it_over() {
    Shop::run(async |shop| {
        shop.stripe.connect(&shop.world);
        let request = refund_line(&shop.buy(cards::CLOSED).await, "1");
        shop.send(&request).await;
        shop.world.sleep(HOUR).await;
        shop.assert_settled().await;

        shop.stripe.hear_from_banks();
        shop.world.sleep(MINUTE).await;
        let (id, problem) = shop.stuck().await;
        assert!(problem.contains("pi_1") && problem.contains("expired_or_canceled_card"));
        assert_eq!(shop.sweep().await, Some(1));

        assert!(shop.resolve(&id).await);
        shop.world.sleep(25 * HOUR).await;
        shop.send(&request).await;
        assert_eq!((shop.sweep().await, shop.refunds().len()), (Some(0), 1));
        shop.assert_settled().await;
    });
}

#[test]
fn a_failed_refund_is_not_resolved_while_another_payment_must_return_its_money() {
    Shop::run(async |shop| {
        let reservation = shop.hold("alice", 0).await;
        let cash = json!({"amount": PRICE, "external": "till"});
        shop.send(&Request::post(format!("{reservation}/pay"), cash).key("cash")).await;
        assert_eq!(shop.send(&pay(&reservation, cards::GOOD)).await.body["status"], "paid");
        let refund = |key, body| Request::post(format!("{reservation}/refund"), body).key(key);

        // Both lines are sent to the card, which paid for only one.
        shop.refuse_refunds();
        shop.send(&refund_line(&reservation, "1")).await;
        let (id, _) = shop.stuck().await;
        shop.send(&refund("second", json!({"lines": [{"id": "2"}], "amount": PRICE}))).await;
        shop.meddle(|_| None);
        shop.stripe.connect(&shop.world);
        assert!(shop.stripe.refund_in_dashboard("pi_1", None));
        shop.world.sleep(MINUTE).await;
        assert_eq!(shop.get(&reservation).await["paid"], PRICE);

        assert!(!shop.resolve(&id).await);
        assert_eq!(shop.send(&refund("again", json!({"lines": []}))).await.body["paid"], 0);
        shop.assert_settled().await;
    });
}

#[test]
fn a_failed_refund_that_was_repaid_by_hand_is_not_paid_again() {
    Shop::run(async |shop| {
        let reservation = shop.buy(cards::GOOD).await;
        shop.refuse_refunds();
        shop.send(&refund_line(&reservation, "1")).await;
        let (id, _) = shop.stuck().await;
        assert!(shop.resolve(&id).await && shop.resolve(&id).await);
        assert_eq!(shop.get(&reservation).await["refunded"], PRICE);

        shop.meddle(|_| None);
        let again = Request::post(format!("{reservation}/refund"), json!({"lines": []}));
        assert_eq!(shop.send(&again.key("again")).await.status, 400);
        let rest = shop.send(&Request::post(format!("{reservation}/refund"), "").key("rest")).await;
        assert_eq!((shop.refunds(), &rest.body["refunded"]), (vec![PRICE], &json!(TOTAL)));
        shop.assert_settled().await;
    });
}

#[test]
fn a_top_up_that_cannot_be_delivered_is_announced_as_refunded() {
    Shop::run_publishing(async |shop| {
        let request = top_up(700, cards::AUTHENTICATED);
        let challenge = shop.send(&request).await;
        let fill = json!({"amount": holdfast_rules::MAX_MONEY});
        assert_eq!(
            shop.send(&Request::post("/wallets/alice/charge", fill).key(1)).await.status,
            201
        );
        assert!(shop.stripe.authenticate(client_secret(&challenge), true));
        assert_eq!(outcome(&shop.send(&request).await), (402, "card_declined"));
        assert_eq!(outcomes(&shop.refund_events().await), json!([[700, "succeeded"]]));
        shop.assert_settled().await;
    });
}

#[test]
fn a_refund_that_stripe_refuses_is_stuck() {
    Shop::run_publishing(async |shop| {
        let reservation = shop.buy(cards::GOOD).await;
        shop.refuse_refunds();
        let failed = shop.send(&refund_line(&reservation, "1")).await.body;
        assert_eq!(
            json!([failed["payments"][1]["status"], failed["refunded"]]),
            json!(["failed", 0])
        );
        assert!(shop.stuck().await.1.contains("charge_disputed"));
        assert_eq!(outcomes(&shop.refund_events().await), json!([[PRICE, "failed"]]));
        assert_eq!(outcomes(&shop.exported_refunds().await), json!([[PRICE, "failed"]]));

        shop.meddle(|_| None);
        let again = json!({"lines": [], "memo": "Second try"});
        let made = shop.send(&Request::post(format!("{reservation}/refund"), again).key(2)).await;
        let refund = ["status", "memo"].map(|field| &made.body["payments"][2][field]);
        assert_eq!((shop.refunds(), &made.body["refunded"]), (vec![PRICE], &json!(PRICE)));
        assert_eq!(refund, ["succeeded", "Second try"]);
        shop.assert_settled().await;
    });
}

#[test]
fn a_wallet_and_a_card_pay_together_and_the_newest_is_refunded_first() {
    Shop::run(async |shop| {
        shop.send(&Request::post("/wallets/alice/charge", json!({"amount": 3000})).key(1)).await;
        let reservation = shop.hold("alice", 0).await;
        let part = Request::post(format!("{reservation}/pay"), json!({"amount": 3000}));
        assert_eq!(shop.send(&part.clone().by("alice")).await.code(), "idempotency_key_required");
        assert_eq!(shop.send(&part.by("alice").key(1)).await.body["due"], 7000);
        assert_eq!(shop.send(&pay(&reservation, cards::GOOD)).await.body["status"], "paid");
        for line in ["1", "2"] {
            shop.send(&refund_line(&reservation, line)).await;
        }
        assert_eq!((shop.refunds(), shop.goods("alice").await), (vec![5000, 2000], 3000));
        shop.assert_settled().await;
    });
}

#[test]
fn a_payment_that_never_ends_can_be_taken_over_only_after_its_deadline() {
    Shop::run(async |shop| {
        let reservation = shop.hold("alice", 0).await;
        assert_eq!(shop.world.send_once(&pay(&reservation, cards::SLOW)).await.status, 503);
        let (id, _) = shop.stuck().await;
        assert!(!shop.resolve(&id).await);
        shop.world.sleep(HOUR).await;
        assert!(shop.resolve(&id).await);
        assert_eq!(shop.status(&reservation).await, "expired");
        shop.assert_settled().await;
    });
}

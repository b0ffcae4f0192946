//! What customers and operators do: short visits that overlap, each a few requests long.

use std::{cell::Cell, time::Duration};

use fastrand::Rng;
use futures::future::{join, join_all};
use holdfast_rules::Time;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::{
    client::{Clients, Op},
    scene::{Product, Scene, Theme, one_in, pick, weighted},
};
use crate::{
    Request, Response,
    stripe::{Account, Payment, cards},
};

#[derive(Clone, Copy)]
enum Visit {
    Shop,
    Bank,
    Revise,
    Patch,
    CancelListing,
    Reverse,
    Queue(&'static str),
}

pub struct Story<'a> {
    pub scene: &'a Scene,
    pub clients: &'a Clients<'a>,
    pub stripe: &'a Account,
    pub tags: Cell<u64>,
}

pub async fn linger(rng: &mut Rng) {
    let longest = pick(rng, &[1, 50, 50, 2000]);
    sleep(Duration::from_millis(rng.u64(..longest))).await;
}

fn guarded(request: Request, version: &Value) -> Request {
    request.header("if-match", format!("\"{version}\""))
}

impl Story<'_> {
    /// Marks a request, so that its effect can be told from all others in the table.
    pub fn tag(&self) -> String {
        format!("t{}", self.tags.replace(self.tags.get() + 1))
    }

    pub async fn prepare(&self, rng: &mut Rng) {
        for (id, mut listing) in self.scene.offers.listings() {
            listing["name"] = self.tag().into();
            let request = Request::put(format!("/listings/{id}"), listing).key(self.tag());
            self.clients.send_plainly(Op::PutListing, request).await;
        }
        for product in &self.scene.products {
            self.clients.send_plainly(Op::PutListing, self.listing(rng, *product)).await;
        }
        let funded = self.scene.customers.iter().take(3);
        let funds: &[u64] = if self.scene.theme == Theme::Changes { &[3000] } else { &[300, 900] };
        let charges = funded.map(|name| self.transfer(name, "charge", pick(rng, funds), None));
        join_all(charges.map(|charge| self.clients.send_plainly(Op::Charge, charge))).await;
    }

    pub async fn play(&self, rng: &mut Rng) {
        let (shop, bank, revise) = match self.scene.theme {
            Theme::Shopping => (6, 1, usize::from(one_in(rng, 3))),
            Theme::Wallets => (1, 18, 0),
            Theme::Revisions
                if matches!(self.scene.products[0], Product::Arena | Product::Warehouse) =>
            {
                (4, 0, 2)
            }
            Theme::Revisions => (4, 0, 4),
            Theme::Cards => (6, 2, 0),
            Theme::Changes => (2, 0, 0),
            Theme::WaitingRoom => (1, 0, rng.usize(..=2)),
            Theme::Waitlist => (1, 0, usize::from(one_in(rng, 3))),
        };
        let queuers = self.scene.customers.iter().filter(|_| self.scene.has_queue());
        let patch = if revise > 0 { rng.usize(..=revise) } else { 0 };
        let reverse = if matches!(self.scene.theme, Theme::Cards | Theme::Changes) { 2 } else { 0 };
        let visits = [
            vec![Visit::Shop; shop],
            vec![Visit::Bank; bank],
            vec![Visit::Revise; revise],
            vec![Visit::Patch; patch],
            vec![Visit::Reverse; reverse],
            vec![Visit::CancelListing; usize::from(one_in(rng, 5))],
        ];
        let visits = visits.concat().into_iter().chain(queuers.map(|name| Visit::Queue(name)));
        join_all(visits.map(|visit| self.visit(rng.fork(), visit))).await;

        // A resend may come at any time, and after anything.
        for _ in 0..2 {
            let number = rng.usize(..self.clients.operations.borrow().len());
            if self.clients.operations.borrow()[number].op != Op::PutListing {
                self.clients.send_until_definite(number, 1).await;
            }
        }
    }

    async fn visit(&self, mut rng: Rng, visit: Visit) {
        let rng = &mut rng;
        sleep(self.scene.arrival_period.mul_f64(rng.f64())).await;
        let customer = pick(rng, self.scene.customers);
        let product = pick(rng, &self.scene.products);
        match visit {
            Visit::Shop => self.shop(rng, customer).await,
            Visit::Bank => self.bank(rng, customer).await,
            Visit::Revise => self.revise(rng, product).await,
            Visit::Patch => self.patch(rng, product).await,
            Visit::CancelListing => self.cancel_listing(rng, product).await,
            Visit::Reverse => self.reverse(rng).await,
            Visit::Queue(customer) => self.queue(rng, customer, product).await,
        }
    }

    /// Sends a request, and sees a card's authentication through, or not.
    async fn send(&self, rng: &mut Rng, op: Op, request: Request) -> Response {
        let response = self.clients.send(rng, op, request.clone()).await;
        let Some(secret) = response.body["client_secret"].as_str().filter(|_| !one_in(rng, 4))
        else {
            return response;
        };
        // Some customers finish just as their time runs out.
        let pause = if one_in(rng, 4) { rng.u64(297_000..335_000) } else { rng.u64(..2000) };
        sleep(Duration::from_millis(pause)).await;
        self.stripe.authenticate(secret, !one_in(rng, 4));
        if one_in(rng, 3) { response } else { self.clients.send(rng, op, request).await }
    }

    fn card(&self, rng: &mut Rng) -> Option<Value> {
        let methods =
            [(5, cards::GOOD), (4, cards::DECLINED), (3, cards::AUTHENTICATED), (2, cards::SLOW)];
        let by_card = match self.scene.theme {
            Theme::Cards => !one_in(rng, 4),
            Theme::Changes => rng.bool(),
            _ => false,
        };
        by_card.then(|| {
            let method = weighted(rng, &methods);
            if rng.bool() {
                return json!({"payment_method": method});
            }
            let method = if one_in(rng, 2) { cards::REDIRECTED } else { method };
            let return_url = (!one_in(rng, 6)).then_some("https://shop.example/paid");
            json!({"confirmation_token": cards::token(method, rng.u64(..)), "return_url": return_url})
        })
    }

    /// Sends what is left of some card payment back, behind Holdfast's back.
    async fn reverse(&self, rng: &mut Rng) {
        sleep(Duration::from_millis(rng.u64(..8000))).await;
        let mut payments = self.stripe.payments();
        payments.retain(|payment| payment.kept() > 0);
        let Some(Payment { id, .. }) = rng.choice(payments) else { return };
        if rng.bool() {
            self.stripe.refund_in_dashboard(&id, None);
        } else if self.stripe.open_dispute(&id) {
            linger(rng).await;
            self.stripe.close_dispute(&id, false);
        }
    }

    fn transfer(&self, customer: &str, verb: &str, amount: u64, card: Option<Value>) -> Request {
        let tag = self.tag();
        let body = json!({"amount": amount, "memo": tag, "card": card});
        Request::post(format!("/wallets/{customer}/{verb}"), body).key(tag)
    }

    async fn bank(&self, rng: &mut Rng, customer: &str) {
        let amount = pick(rng, &[100, 100, 300]);
        let card = self.card(rng);
        let (op, mut request) = match card {
            Some(_) => (Op::TopUp, self.transfer(customer, "charge", amount, card).by(customer)),
            None if one_in(rng, 3) => (Op::Charge, self.transfer(customer, "charge", amount, None)),
            None => (Op::Spend, self.transfer(customer, "spend", amount, None).by(customer)),
        };
        if one_in(rng, 6) {
            let read = Request::get(format!("/wallets/{customer}")).by(customer);
            let wallet = self.clients.send_plainly(Op::ReadWallet, read).await;
            if wallet.is_success() {
                request = guarded(request, &wallet.body["version"]);
            }
        }
        if self.send(rng, op, request.clone()).await.is_success() && one_in(rng, 12) {
            // Staff use the key again: their own is refused, and a customer's is no obstacle.
            let body = json!({"amount": amount + 1, "memo": self.tag()}).to_string();
            let caller = "operator".to_owned();
            let op = if op == Op::TopUp { Op::Charge } else { op };
            self.send(rng, op, Request { body, caller, ..request }).await;
        }
    }

    fn listing(&self, rng: &mut Rng, product: Product) -> Request {
        let mut listing = self.scene.listing(rng, product, self.clients.world.now());
        listing["name"] = self.tag().into();
        Request::put(format!("/listings/{}", product.id()), listing).key(self.tag())
    }

    async fn revise(&self, rng: &mut Rng, product: Product) {
        let mut request = self.listing(rng, product);
        if one_in(rng, if self.scene.theme == Theme::WaitingRoom { 2 } else { 6 }) {
            request.body = request.body.replacen('{', r#"{"paused":true,"#, 1);
        }
        if one_in(rng, 3) {
            request = guarded(request, &rng.u64(1..=2).into());
        }
        self.send(rng, Op::PutListing, request).await;
    }

    async fn patch(&self, rng: &mut Rng, product: Product) {
        let mut changes = product.patch(rng);
        changes["name"] = self.tag().into();
        let mut request =
            Request::patch(format!("/listings/{}", product.id()), changes).key(self.tag());
        if one_in(rng, 4) {
            request = guarded(request, &rng.u64(1..=3).into());
        }
        self.send(rng, Op::PatchListing, request).await;
    }

    async fn cancel_listing(&self, rng: &mut Rng, product: Product) {
        sleep(Duration::from_millis(rng.u64(..2500))).await;
        let path = format!("/listings/{}", product.id());
        let listing = self.clients.world.send(&Request::get(&path)).await;
        let request = Request::post(format!("{path}/cancel"), "");
        self.send(rng, Op::CancelListing, guarded(request, &listing.body["version"])).await;
    }

    /// One line each from some of the listings.
    fn lines(&self, rng: &mut Rng) -> Vec<Value> {
        let mut products = self.scene.products.clone();
        rng.shuffle(&mut products);
        products.truncate(rng.usize(1..=products.len()));
        let mut lines = products.into_iter().map(|product| product.line(rng)).collect();
        self.scene.offers.add_to_order(rng, &mut lines);
        lines
    }

    /// Other lines altogether, or one more of a listing beside those that the sale has.
    fn changed_lines(&self, rng: &mut Rng, known: &Value) -> Vec<Value> {
        let mut lines = self.lines(rng);
        let first = &known["lines"][0];
        if rng.bool() && first["seats"].is_null() {
            let fields = ["id", "listing", "rate", "quantity", "check_in", "check_out"];
            let present = fields.into_iter().filter(|field| !first[field].is_null());
            lines.push(present.map(|field| (field, first[field].clone())).collect());
        }
        lines
    }

    async fn shop(&self, rng: &mut Rng, customer: &str) {
        let tag = self.tag();
        let pay = one_in(rng, 4) || self.scene.theme == Theme::Changes;
        let mut order = json!({"lines": self.lines(rng), "pay": pay, "metadata": {"tag": tag}});
        let mut caller = customer;
        if one_in(rng, 8) {
            (caller, order["customer"], order["override"]) =
                ("operator", customer.into(), true.into());
            order["lines"][0]["price"] = pick(rng, &[0, 50]).into();
        } else if one_in(rng, 10) {
            order["expected_total"] = pick(rng, &[100, 200]).into();
        }
        let request = Request::post("/reservations", order).by(caller).key(tag);
        let response = self.send(rng, if pay { Op::Buy } else { Op::Reserve }, request).await;
        if response.is_success() {
            let door = self.go_to_the_door(rng.fork(), &response.body);
            join(door, self.follow_up(rng, response.body.clone())).await;
        }
    }

    /// Acts on a reservation a few times, going by its last known state. Some of the acts race.
    async fn follow_up(&self, rng: &mut Rng, mut known: Value) {
        let planned = if self.scene.theme == Theme::Changes { 8 } else { rng.usize(..=4) };
        for act in 0..12 {
            // A pending change is seen through, or few would ever be paid.
            if act >= planned && known["pending_change"].is_null() {
                break;
            }
            linger(rng).await;
            let rivals = (0..pick(rng, &[1, 1, 2])).map(|_| {
                let (mut rng, (op, request)) = (rng.fork(), self.act_on(rng, &known));
                async move { self.send(&mut rng, op, request).await }
            });
            let answers = join_all(rivals).await.into_iter().filter(Response::is_success);
            let views = answers.map(|answer| answer.body).chain([known]);
            known =
                views.max_by_key(|view| view["version"].as_u64()).expect("the known one at least");
            if matches!(known["status"].as_str(), Some("cancelled" | "expired" | "refunded")) {
                break;
            }
        }
    }

    fn act_on(&self, rng: &mut Rng, known: &Value) -> (Op, Request) {
        use Op::*;
        let text = |field: &str| known[field].as_str().expect("a reservation");
        let owner = text("customer");
        let path = format!("/reservations/{}", text("id"));
        let post = |verb: &str, body: Value| Request::post(format!("{path}/{verb}"), body);
        let choices: &[_] = match text("status") {
            "paid" if known["pending_change"].is_object() => {
                &[(8, PayPart), (2, Change), (2, Discard), (2, Refund), (1, OwnRefund), (2, Redeem)]
            }
            "paid" if self.scene.theme == Theme::Changes => {
                &[(16, Change), (1, OwnRefund), (1, Refund), (1, Redeem), (1, Cancel)]
            }
            "paid" if known["due"] != 0 => {
                &[(5, PayPart), (3, Refund), (1, Redeem), (3, Change), (1, OwnRefund)]
            }
            "paid" => &[
                (6, Refund),
                (5, Redeem),
                (1, Pay),
                (1, Read),
                (1, Cancel),
                (3, Change),
                (2, OwnRefund),
            ],
            _ if self.scene.theme == Theme::Cards => {
                &[(7, Pay), (5, PayPart), (1, Cancel), (1, Edit), (1, Read)]
            }
            _ => &[
                (5, Pay),
                (4, PayPart),
                (2, PayElsewhere),
                (3, Cancel),
                (5, Edit),
                (2, Extend),
                (1, Read),
            ],
        };
        let (op, request) = match (weighted(rng, choices), self.card(rng)) {
            (Pay, Some(card)) => (PayByCard, post("pay", json!({"card": card})).by(owner)),
            (Pay, None) => (Pay, post("pay", json!({"expected_total": known["due"]})).by(owner)),
            (PayPart, card) => {
                let tag = self.tag();
                let due = known["pending_change"]["due"].as_u64().or(known["due"].as_u64());
                let due = due.expect("a reservation");
                let amount = pick(rng, &[30, due / 2, due / 2, due, due]).max(1);
                let external = (card.is_none() && one_in(rng, 3)).then_some(&tag);
                let caller = if external.is_some() { "operator" } else { owner };
                let part =
                    json!({"amount": amount, "card": card, "external": external, "memo": tag});
                (PayPart, post("pay", part).by(caller).key(tag))
            }
            (PayElsewhere, _) => (PayElsewhere, post("pay", json!({"external": self.tag()}))),
            (Cancel, _) => (Cancel, post("cancel", json!({})).by(owner)),
            (Edit, _) => {
                let edit = Request::put(format!("{path}/lines"), json!({"lines": self.lines(rng)}));
                let stale = u64::from(one_in(rng, 6));
                let version = known["version"].as_u64().expect("a reservation") - stale;
                return (Edit, guarded(edit.by(owner), &version.into()));
            }
            (Change, _) => {
                let change =
                    json!({"lines": self.changed_lines(rng, known), "pay": one_in(rng, 4)});
                let request = Request::put(format!("{path}/lines"), change).key(self.tag());
                (Change, request.by(pick(rng, &[owner, "operator"])))
            }
            (Discard, _) => (Discard, Request::delete(format!("{path}/change")).by(owner)),
            (OwnRefund, _) => {
                let refund = match rng.bool() {
                    true => json!({"expected_amount": known["refundable"]["amount"]}),
                    false => json!({"lines": [part_of(rng, known, "id")]}),
                };
                (OwnRefund, post("refund", refund).by(owner).key(self.tag()))
            }
            (Extend, _) => {
                let until: Time = text("expires_at").parse().expect("a time");
                let until = until + Duration::from_millis(rng.u64(1..3000));
                (Extend, post("extend", json!({"expires_at": until})))
            }
            (Refund, _) => {
                let mut refund =
                    json!({"restock": pick(rng, &[None, None, Some(true), Some(false)])});
                if !one_in(rng, 3) {
                    refund["lines"] = json!([part_of(rng, known, "id")]);
                }
                if one_in(rng, 4) {
                    refund["amount"] = 50.into();
                }
                if one_in(rng, 5) {
                    refund = json!({"lines": [], "amount": pick(rng, &[10, 70])});
                }
                (Refund, post("refund", refund).key(self.tag()))
            }
            (Redeem, _) => (Redeem, post("redeem", part_of(rng, known, "line")).key(self.tag())),
            _ => return (Read, Request::get(path).by(owner)),
        };
        (op, if one_in(rng, 8) { guarded(request, &known["version"]) } else { request })
    }

    async fn queue(&self, rng: &mut Rng, customer: &str, product: Product) {
        let path = format!("/listings/{}/queue", product.id());
        let wish =
            json!({"line": (self.scene.theme == Theme::Waitlist).then(|| product.line(rng))});
        let mut ticket =
            self.send(rng, Op::Join, Request::post(&path, wish).by(customer)).await.body;
        for _ in 0..rng.usize(2..8) {
            if ticket["status"] != "waiting" {
                break;
            }
            sleep(Duration::from_secs(1)).await;
            ticket =
                self.clients.send_plainly(Op::Poll, Request::get(&path).by(customer)).await.body;
        }
        let mut leaver = rng.fork();
        let leaves = one_in(rng, 4);
        let leave = async {
            if leaves {
                self.send(&mut leaver, Op::Leave, Request::delete(&path).by(customer)).await;
            }
        };
        let take_turn = async {
            if let Some(offer) = ticket["reservation"].as_str() {
                let read = Request::get(format!("/reservations/{offer}")).by(customer);
                let offer = self.clients.send_plainly(Op::Read, read).await;
                if offer.is_success() {
                    self.follow_up(rng, offer.body).await;
                }
            } else if ticket["status"] == "admitted" {
                self.shop(rng, customer).await;
            }
        };
        join(leave, take_turn).await;
    }
}

/// One of a reservation's lines, or a single unit of it.
fn part_of(rng: &mut Rng, known: &Value, id_field: &str) -> Value {
    let lines = known["lines"].as_array().expect("a reservation");
    let line = &lines[rng.usize(..lines.len())];
    match line["seats"].as_array() {
        _ if one_in(rng, 3) => json!({id_field: line["id"]}),
        Some(seats) => json!({id_field: line["id"], "seats": [seats[rng.usize(..seats.len())]]}),
        None => json!({id_field: line["id"], "quantity": 1}),
    }
}

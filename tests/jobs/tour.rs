//! A tour of three dates, from the arena's spreadsheet to the day's accounts. One date is cancelled.

use std::{collections::BTreeMap, time::Duration};

use serde_json::{Value, json};

use crate::support::{Client, DevProcess, Request};

const DATES: [&str; 3] = ["berlin", "paris", "rome"];
const TOP_UP: u64 = 100_000;
/// A seat at 10,000, with a levy of 10% and a booking fee of 250.
const ADULT: u64 = 11_250;
const CHILD: u64 = 5750;
/// The fan club's 20% off.
const MEMBER: u64 = 9050;
/// What an adult's seat costs to give up: the booking fee, and 20% of the rest.
const FEE: u64 = 2450;

#[tokio::test]
async fn a_tour_is_sold_and_its_accounts_agree_after_a_date_is_cancelled() {
    let tour = Tour(DevProcess::start(&["--memory", "--no-demo"]));
    tour.announce().await;
    let member = tour.presale().await;
    let [family, couple] = tour.general_sale().await;
    tour.swap_and_refund(&family, &couple).await;
    tour.open_the_doors(&family).await;
    tour.cancel_paris(&member, &couple).await;
    tour.close_the_day([MEMBER + ADULT + CHILD + FEE, 0, ADULT]).await;
}

struct Tour(DevProcess);

impl Tour {
    async fn announce(&self) {
        let room = json!({"mode": "waiting_room", "per_second": 200});
        let pool = json!({
            "kind": "pool", "name": "Tour", "opens_at": "2090-01-01T00:00:00Z",
            "per_customer_limit": 4, "admission": room,
        });
        self.by("catalog").put("/listings/tour", pool).await.expect(201);
        let voucher = json!({"group": "winter", "percent_off": 20, "presale": true});
        let code =
            json!({"kind": "stock", "name": "Club", "price": 0, "quantity": 9, "voucher": voucher});
        self.by("catalog").put("/listings/CLUB", code).await.expect(201);

        std::fs::write(self.0.folder.path().join("arena.csv"), arena()).unwrap();
        let terms = json!({
            "visibility": "public", "group": "winter", "pool": "tour",
            "starts_at": "2091-01-01T19:00:00Z",
            "rates": [{"name": "child", "percent_off": 50}],
            "fees": [{"name": "booking", "amount": 250}, {"name": "levy", "percent": 10}],
            "cancellation": [{"hours_before": 24, "keep_percent": 20}],
        });
        for date in DATES {
            let options = "--draft --column tag=Access --price A=10000 --price B=6000";
            let said = self.run(&format!("import arena.csv --listing {date} {options}"));
            assert!(said.ends_with("2000 seats.\n"), "{said}");
            self.patch(date, &terms).await;
        }
        let rome = self.0.anonymous().get("/listings/rome").await.expect(200);
        let row = &rome["sections"][0]["rows"][0];
        assert_eq!(json!([row["aisles_after"], row["tags"]]), json!([["20"], {"1": "wheelchair"}]));
        for fan in ["ann", "bob", "cy"] {
            self.0.fund(fan, TOP_UP).await;
        }
    }

    /// Ann buys for two dates with the club's code, and support finds her another seat.
    async fn presale(&self) -> Value {
        let (berlin, paris) = (seat("berlin", 5, 5), seat("paris", 5, 5));
        self.buy("ann", json!([berlin, paris])).await.refused(409, "not_on_sale");
        let code = json!({"listing": "CLUB", "quantity": 1});
        let order = self.buy("ann", json!([berlin, paris, code])).await.expect(201);

        // The code is spent, so only an operator can give the new seat the members' price.
        let mut moved = seat("berlin", 6, 5);
        moved["price"] = MEMBER.into();
        let swapped =
            self.change("operator", &order, json!({"lines": [moved, paris]})).await.expect(200);
        assert_eq!(swapped["lines"][0]["seats"][0]["row"], "6");
        assert_eq!(json!([swapped["total"], swapped["paid"]]), json!([2 * MEMBER, 2 * MEMBER]));
        order
    }

    async fn general_sale(&self) -> [Value; 2] {
        self.patch("tour", &json!({"opens_at": null})).await;
        let child = json!({"listing": "berlin", "quantity": 1, "rate": "child"});
        let family = json!([{"listing": "berlin", "quantity": 1}, child]);
        let bob = self.by("bob");
        let joined = bob.post("/listings/berlin/queue", json!({})).await;
        assert_eq!(joined.refused(409, "wrong_state")["listing"], "tour");
        let polled = bob.get("/listings/berlin/queue").await;
        assert_eq!(polled.refused(404, "not_found")["listing"], "tour");
        for fan in ["bob", "cy"].map(|fan| self.by(fan)) {
            fan.post("/listings/tour/queue", json!({})).await.expect(201);
            until(fan.get("/listings/tour/queue"), |ticket| ticket["status"] == "admitted").await;
        }
        // No function may still have the old opening time.
        tokio::time::sleep(Duration::from_secs(1)).await;
        self.buy("ann", family.clone()).await.refused(403, "not_admitted");

        let family = self.buy("bob", family).await.expect(201);
        assert_eq!(family["paid"], ADULT + CHILD);
        let couple = json!([seat("paris", 7, 1), seat("paris", 7, 2), seat("rome", 7, 1)]);
        let couple = self.buy("cy", couple).await.expect(201);
        let more = json!([{"listing": "berlin", "quantity": 2}]);
        self.buy("cy", more).await.refused(409, "limit_reached");
        [family, couple]
    }

    async fn swap_and_refund(&self, family: &Value, couple: &Value) {
        let child =
            json!({"listing": "berlin", "seats": family["lines"][1]["seats"], "rate": "child"});
        let lines = json!([seat("berlin", 9, 9), child]);
        let swap = |total: u64| json!({"lines": lines, "expected_total": total, "pay": true});
        let unaware = self.change("bob", family, swap(ADULT + CHILD)).await;
        assert_eq!(unaware.refused(409, "price_changed")["total"], ADULT + CHILD + FEE);
        let waiting = self.change("bob", family, json!({"lines": lines})).await.expect(200);
        assert_eq!(waiting["pending_change"]["fee"], FEE);
        let swapped = self.change("bob", family, swap(ADULT + CHILD + FEE)).await.expect(200);
        assert_eq!(json!([swapped["total"], swapped["kept"]]), json!([ADULT + CHILD, FEE]));

        // Cy's turn is gone, which must not keep support from moving her seat.
        self.by("cy").delete("/listings/tour/queue").await.expect(200);
        let lines = json!([seat("paris", 7, 1), seat("paris", 7, 2), seat("rome", 8, 1)]);
        self.change("support", couple, json!({"lines": lines})).await.expect(200);
        let one = json!({"lines": [{"id": "2"}], "expected_amount": ADULT - FEE});
        self.by("cy").post(&path(couple, "refund"), one).await.expect(200);
    }

    async fn open_the_doors(&self, family: &Value) {
        let passes = self.by("bob").list(&path(family, "passes")).await;
        let [swapped_out, adult, child] = &passes[..] else { panic!("{passes:?}") };
        let scan = |date: &str, pass: &Value| {
            self.by("door").post(&format!("/listings/{date}/scan"), json!({"code": pass["code"]}))
        };
        scan("berlin", swapped_out).await.refused(409, "wrong_state");
        assert_eq!(scan("rome", adult).await.refused(409, "wrong_listing")["listing"], "berlin");
        scan("berlin", adult).await.expect(200);
        scan("berlin", adult).await.refused(409, "already_redeemed");
        assert_eq!(scan("berlin", child).await.expect(200)["rate"], "child");
    }

    async fn cancel_paris(&self, member: &Value, couple: &Value) {
        let cancel =
            |by| self.by(by).post("/listings/paris/cancel", json!({})).header("if-match", "\"2\"");
        cancel("catalog").await.refused(403, "forbidden");
        cancel("operator").await.expect(200);
        let is_done = |sales: &Value| sales["cancellation"] == json!({"remaining": 0, "failed": 0});
        until(self.by("catalog").get("/listings/paris/sales"), is_done).await;
        assert_eq!(self.by("ann").reread(member).await["paid"], MEMBER);
        assert_eq!(self.by("cy").reread(couple).await["paid"], ADULT + FEE);

        // She asks for the fee that she paid before the date was called off.
        let goodwill = json!({"lines": [], "amount": FEE});
        self.by("support").post(&path(couple, "refund"), goodwill).await.expect(200);
        assert_eq!(self.0.balance("cy").await, TOP_UP - ADULT);
    }

    async fn close_the_day(&self, revenues: [u64; 3]) {
        let (catalog, revenue) = (self.by("catalog"), revenues.iter().sum::<u64>());
        let lines = self.export("reservations");
        for (date, revenue) in DATES.into_iter().zip(revenues) {
            let of_date = lines.iter().filter(|line| line["listing"] == date);
            assert_eq!(sum(of_date, "revenue"), revenue as i64, "{date}");
            until(catalog.get(&format!("/listings/{date}/sales")), |it| it["revenue"] == revenue)
                .await;
        }
        until(catalog.get("/listings/tour/sales"), |it| it["revenue"] == revenue).await;

        let net = (revenue + 3 * TOP_UP) as i64;
        assert_eq!(sum(&self.export("payments"), "net"), net);
        let agrees = |it: &Value| it["in"].as_i64().unwrap() - it["out"].as_i64().unwrap() == net;
        until(catalog.get("/takings"), agrees).await;
        let unescaped = catalog.get("/takings?from=2031-06-10T00:00:00+01:00").await;
        assert!(unescaped.refused(400, "invalid_request")["detail"].to_string().contains("%2B"));

        let audit = self.run("audit");
        assert!(audit.contains(&format!("balances: {}\n", 3 * TOP_UP - revenue)), "{audit}");
        assert!(audit.contains("Clean"), "{audit}");
    }

    fn by(&self, caller: &str) -> Client {
        self.0.customer(caller)
    }

    fn buy(&self, fan: &str, lines: Value) -> Request {
        self.by(fan).post("/reservations", json!({"lines": lines, "pay": true}))
    }

    fn change(&self, caller: &str, order: &Value, body: Value) -> Request {
        self.by(caller).put(&path(order, "lines"), body).key(&fastrand::u64(..).to_string())
    }

    async fn patch(&self, listing: &str, terms: &Value) {
        let path = format!("/listings/{listing}");
        self.by("catalog")
            .request("PATCH", &path, terms.to_string())
            .key("terms")
            .await
            .expect(200);
    }

    fn run(&self, command: &str) -> String {
        let output = self.0.command(&Vec::from_iter(command.split(' '))).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    fn export(&self, what: &str) -> Vec<Row> {
        let csv = self.run(&format!("export {what}"));
        csv::Reader::from_reader(csv.as_bytes()).deserialize().map(Result::unwrap).collect()
    }
}

/// Of an export, by column.
type Row = BTreeMap<String, String>;

fn sum<'a>(rows: impl IntoIterator<Item = &'a Row>, column: &str) -> i64 {
    rows.into_iter().map(|row| row[column].parse::<i64>().unwrap()).sum()
}

/// Two sections of 25 rows, each with a wheelchair place and an aisle that no numbering shows.
fn arena() -> String {
    let mut csv = String::from("Section;Row;Seat No;Category;Access;Aisle after\n");
    for (section, category) in [("Floor", "A"), ("Tier", "B")] {
        for row in 1..=25 {
            for seat in 1..=40 {
                let access = if (row, seat) == (1, 1) { "wheelchair" } else { "" };
                let aisle = if seat == 20 { "yes" } else { "" };
                csv += &format!("{section};{row};{seat};{category};{access};{aisle}\n");
            }
        }
    }
    csv
}

fn seat(date: &str, row: u32, seat: u32) -> Value {
    let seat = json!({"section": "Floor", "row": row.to_string(), "seat": seat.to_string()});
    json!({"listing": date, "seats": [seat]})
}

fn path(order: &Value, action: &str) -> String {
    format!("/reservations/{}/{action}", order["id"].as_str().unwrap())
}

/// Repeats a read until the workers have made its answer the one that `is_wanted`.
async fn until(read: Request, is_wanted: impl Fn(&Value) -> bool) {
    for _ in 0..1200 {
        if is_wanted(&read.clone().await.expect(200)) {
            return;
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    panic!("it stayed at {}", read.await.body);
}

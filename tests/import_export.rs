//! `holdfast import` and `holdfast export`, run as a user runs them.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{DevProcess, seat, stock};

const PLAN: &str = include_str!("fixtures/plan.csv");

fn dev() -> DevProcess {
    DevProcess::start(&["--memory", "--no-demo"])
}

/// Standard output, or else standard error.
fn run(dev: &DevProcess, args: &[&str]) -> Result<String, String> {
    let output = dev.command(args).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

fn import(dev: &DevProcess, file: impl AsRef<[u8]>, more: &[&str]) -> Result<String, String> {
    std::fs::write(dev.folder.path().join("plan.csv"), file).unwrap();
    run(dev, &[&["import", "plan.csv", "--listing", "gala"], more].concat())
}

async fn gala(dev: &DevProcess) -> Value {
    dev.operator().get("/staff/listings/gala").await.body
}

#[tokio::test]
async fn a_plan_is_imported_as_typed_however_it_was_saved() {
    let dev = dev();
    assert!(import(&dev, PLAN, &["--dry-run"]).unwrap().contains("Would create gala: 8 seats"));
    assert_eq!(gala(&dev).await["code"], "not_found");
    assert!(import(&dev, PLAN, &[]).unwrap().ends_with("Created gala: 8 seats.\n"));
    let sections = json!([
        {"name": "Stalls", "price": 50_000, "rows": [
            {"name": "A", "seats": ["1", "2", "3"]}, {"name": "B", "seats": ["1", "2"], "price": 45_000}]},
        {"name": "Box, left", "price": 120_000, "rows": [{"name": "1-2", "seats": ["007"]}]},
        {"name": "2층 발코니", "price": 30_000, "rows": [{"name": "가", "seats": ["01", "02"]}]},
    ]);
    assert_eq!(gala(&dev).await["sections"], sections);

    std::fs::write(dev.folder.path().join("typo.csv"), PLAN.replacen("Stalls", "STALLS", 1))
        .unwrap();
    let typo =
        dev.command(&["import", "typo.csv", "--listing", "gala", "--dry-run"]).output().unwrap();
    assert!(typo.stderr.starts_with(br#"warning: "STALLS" and "Stalls" look alike"#), "{typo:?}");

    let excel = format!(
        "Winter gala\r\n\r\n{}",
        PLAN.replace('\n', "\r\n").replace(",50000", ",\"50,000원\"")
    );
    let korean = encoding_rs::EUC_KR.encode(&excel).0;
    assert!(import(&dev, &korean, &[]).unwrap_err().contains("--encoding"));
    let utf16 = format!("\u{feff}{PLAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let files: [(Vec<u8>, &[&str]); 3] = [
        (korean.into(), &["--encoding", "euc-kr"]),
        (format!("\u{feff}{excel}").into(), &[]),
        (utf16, &[]),
    ];
    for (file, options) in files {
        assert!(import(&dev, file, options).unwrap().contains("(0 added, 0 removed, 0 repriced)"));
        assert_eq!(gala(&dev).await["sections"], sections);
    }
}

#[tokio::test]
async fn an_update_keeps_settings_blocked_seats_and_sales() {
    let dev = dev();
    import(&dev, PLAN, &["--name", "Winter gala"]).unwrap();
    let mut listing = gala(&dev).await;
    listing["sections"][0]["rows"][0]["blocked"] = json!(["3"]);
    (listing["per_customer_limit"], listing["metadata"]) = (4.into(), json!({"hall": "Grand"}));
    dev.put_listing("gala", listing.clone()).await;
    dev.customer("alice").reserve(json!([seat("gala", "A", 2)])).await.expect(201);

    for options in [&["--dry-run"][..], &[]] {
        let refusal = import(&dev, PLAN.replace("Stalls,A,2,50000\n", ""), options).unwrap_err();
        assert!(
            refusal.contains("must stay") && refusal.contains("Stalls, row A, seat 2"),
            "{refusal}"
        );
    }
    let changed = PLAN.replace("Stalls,B,2,", "Stalls,B,9,").replace("120000", "99000");
    assert!(import(&dev, changed, &[]).unwrap().contains("(1 added, 1 removed, 1 repriced)"));
    listing["sections"][0]["rows"][1]["seats"][1] = "9".into();
    listing["sections"][0]["rows"][1]["aisles_after"] = json!(["1"]);
    (listing["sections"][1]["price"], listing["version"]) = (99_000.into(), 3.into());
    assert_eq!(gala(&dev).await, listing);
    assert_eq!(listing["name"], "Winter gala");
    run(&dev, &["audit"]).unwrap();

    dev.put_listing("laptop", stock(1, 1)).await;
    let refusal = run(&dev, &["import", "plan.csv", "--listing", "laptop"]).unwrap_err();
    assert!(refusal.contains("laptop sells stock, not seats"), "{refusal}");
}

#[tokio::test]
async fn seats_that_a_status_column_marks_as_taken_are_never_put_on_sale() {
    let dev = dev();
    let file = "section,row,seat,price,Seat status\nStalls,A,1,500,Booked\nStalls,A,2,500,available\n\
                Stalls,A,3,500,\nStalls,A,4,500,SOLD\n";
    let refusal = import(&dev, file.replace("SOLD", "maybe"), &[]).unwrap_err();
    assert!(refusal.contains(r#"row 5: status "maybe" is unknown"#), "{refusal}");
    assert!(refusal.contains("available, free") && refusal.contains("booked, sold"), "{refusal}");
    assert_eq!(gala(&dev).await["code"], "not_found");

    assert!(import(&dev, file, &[]).unwrap().contains("not on sale: 2 seats."));
    assert_eq!(dev.available("gala").await, 2);
    dev.customer("alice").reserve(json!([seat("gala", "A", 1)])).await.refused(409, "unavailable");

    let later = file.replace("available", "reserved").replace("Booked", "free");
    import(&dev, later, &[]).unwrap();
    assert_eq!(gala(&dev).await["sections"][0]["rows"][0]["blocked"], json!(["1", "2", "4"]));
}

#[tokio::test]
async fn every_bad_row_is_named_before_anything_is_written() {
    let dev = DevProcess::start_with(&["--memory", "--no-demo"], &[("HOLDFAST_CURRENCY", "EUR")]);
    let file = "Section;Row;Seat;Price\n\nStalls;A;1;9,90\nStalls;A;2;12,50 €\nStalls;A;3;12,50\n\
                Stalls;A;3;12,50\n;A;4;\nStalls;B;1;1.200\nStalls;C;1;$5\n";
    let refusal = import(&dev, file, &["--currency", "EUR"]).unwrap_err();
    let expected = [
        "row 6: Stalls, row A, seat 3 is already in row 5",
        "row 7: section must not be empty; price must not be empty",
        "row 8: price \"1.200\" is ambiguous",
        "row 9: price \"$5\" has \"$\", which is no sign of EUR",
        "For the decimal mark, run one of:",
        "holdfast import plan.csv --listing gala --currency EUR --endpoint",
        "holdfast import plan.csv --listing gala --currency EUR --endpoint",
    ];
    let lines: Vec<_> = refusal.lines().skip(1).map(str::trim).collect();
    assert!(refusal.ends_with("--decimal-mark comma\n"), "{refusal}");
    assert_eq!(lines.len(), expected.len(), "{refusal}");
    assert!(lines.iter().zip(expected).all(|(line, start)| line.starts_with(start)), "{refusal}");
    assert_eq!(gala(&dev).await["code"], "not_found");
}

#[tokio::test]
async fn exports_are_exact_for_programs_and_harmless_in_a_spreadsheet() {
    let dev = dev();
    import(&dev, PLAN, &[]).unwrap();
    dev.put_listing("laptop", stock(5, 100)).await;
    let operator = dev.operator();
    let memo = "=HYPERLINK(\"x\"),\n안녕";
    operator
        .post("/wallets/007/charge", json!({"amount": 1_u64 << 52, "memo": memo}))
        .await
        .expect(201);
    let buy = |lines| {
        operator.post("/reservations", json!({"customer": "007", "lines": lines, "pay": true}))
    };
    let seats = json!([{"section": "Box, left", "row": "1-2", "seat": "007"}]);
    let laptop = json!({"listing": "laptop", "quantity": 2});
    let cart = buy(json!([{"listing": "gala", "seats": seats}, laptop])).await.expect(201);
    buy(json!([laptop])).await.expect(201);

    let objects = |args: &[&str]| -> Vec<Value> {
        let text = run(&dev, &[&["export", "--format", "jsonl"], args].concat()).unwrap();
        text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    };
    assert_eq!((objects(&["reservations"]).len(), objects(&["entries"]).len()), (2, 3));
    assert_eq!(objects(&["reservations", "--listing", "gala"]), std::slice::from_ref(&cart));
    let payments = objects(&["entries", "--listing", "gala"]);
    assert_eq!((payments.len(), &payments[0]["amount"]), (1, &json!(-120_200)));

    let cells = |args: &[&str], columns: &[&str]| {
        let text = run(&dev, &[&["export"], args].concat()).unwrap();
        assert!(text.starts_with("\u{feff}id,") && text.ends_with("\r\n"));
        let mut csv = csv::Reader::from_reader(text.as_bytes());
        let rows = csv.deserialize::<std::collections::HashMap<String, String>>().flatten();
        let mut rows: Vec<Vec<_>> =
            rows.map(|row| columns.iter().map(|it| row[*it].clone()).collect()).collect();
        rows.sort();
        rows
    };
    assert_eq!(cells(&["reservations"], &["amount"]), [["120000"], ["200"], ["200"]]);
    let door_list = cells(&["reservations", "--listing", "gala"], &["customer", "seats"]);
    assert_eq!(door_list, [["'007", "Box, left, row 1-2, seat 007"]]);
    let ledger = cells(&["entries"], &["sequence", "amount", "memo"]);
    assert_eq!(
        ledger[..2],
        [["1", "'4503599627370496", &format!("'{memo}")], ["2", "-120200", ""]]
    );
    assert!(
        run(&dev, &["export", "entries", "--listing", "gal"])
            .unwrap_err()
            .contains("no listing gal")
    );

    let act = |action| format!("/reservations/{}/{action}", cart["id"].as_str().unwrap());
    operator.post(&act("redeem"), json!({"line": "1"})).await.expect(200);
    operator
        .post(&act("refund"), json!({"lines": [{"id": "1"}], "amount": 100_000}))
        .await
        .expect(200);
    let seat = "Box, left, row 1-2, seat 007";
    let columns = ["revenue", "refunded_seats", "redeemed_seats"];
    assert_eq!(cells(&["reservations", "--listing", "gala"], &columns), [["20000", seat, seat]]);
    let movements = [
        ["payment", "wallet", "120200"],
        ["payment", "wallet", "200"],
        ["refund", "wallet", "-100000"],
        ["top_up", "external", "'4503599627370496"],
    ];
    assert_eq!(cells(&["payments"], &["kind", "method", "net"]), movements);
    assert!(objects(&["payments", "--to", "2001-01-01T00:00:00Z"]).is_empty());
}

#[tokio::test]
async fn a_closed_pipe_is_no_error_and_stops_no_import() {
    let dev = dev();
    std::fs::write(dev.folder.path().join("plan.csv"), PLAN).unwrap();
    for args in
        [&["import", "plan.csv", "--listing", "gala"][..], &["export", "entries"], &["audit"]]
    {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let closed = dev.command(args).stdout(writer).stderr(Stdio::piped()).output().unwrap();
        assert!(closed.status.success() && closed.stderr.is_empty(), "{closed:?}");
    }
    assert_eq!(gala(&dev).await["version"], 1);
}

#[tokio::test]
async fn a_draft_stays_hidden_and_a_renamed_section_cannot_put_blocked_seats_on_sale() {
    let dev = dev();
    import(&dev, PLAN, &["--draft"]).unwrap();
    let mut listing = gala(&dev).await;
    listing["sections"][0]["rows"][0]["blocked"] = json!(["3"]);
    let listing = dev.put_listing("gala", listing).await;

    let refusal = import(&dev, PLAN.replace("Stalls", "Orchestra"), &[]).unwrap_err();
    assert!(
        refusal.contains("1 blocked seat") && refusal.contains("Stalls, row A, seat 3"),
        "{refusal}"
    );
    assert_eq!(gala(&dev).await, listing);
    import(&dev, PLAN.replace("Box", "Loge"), &[]).unwrap();
    dev.anonymous().get("/listings/gala").await.refused(404, "not_found");
}

/// Runs the last command that a refusal prints, with `amounts` filled in.
fn follow(dev: &DevProcess, refusal: &str, amounts: &[&str]) -> Result<String, String> {
    let last = refusal.lines().last().unwrap().to_owned();
    let filled = amounts.iter().fold(last, |command, amount| command.replacen("AMOUNT", amount, 1));
    let words = shlex::split(&filled).unwrap();
    assert_eq!(words[0], "holdfast", "{refusal}");
    run(dev, &Vec::from_iter(words[1..].iter().map(String::as_str)))
}

#[tokio::test]
async fn a_refusal_prints_the_command_that_gets_past_it() {
    let dev = dev();
    let row = json!({"name": "A", "seats": ["1", "2", "11"], "prices": {"11": 900}, "aisles_after": ["2"]});
    let files: [(&str, &[&str]); 5] = [
        (
            "Category,Sector,Row,Number\nPlain,S,A,1\nPlain,S,A,2\nFirst class,S,A,11",
            &["500", "900"],
        ),
        (
            "section,row,seat,priceLevel,listPrice,totalPrice\nS,A,1,P1,400,500\nS,A,2,P1,400,500\nS,A,11,P2,800,900",
            &[],
        ),
        ("봄 공연\n구역,열,좌석 번호,가격\nS,A,1,500\nS,A,2,500\nS,A,11,900", &[]),
        ("区域,排,座位号,票价\nS,A,1,500\nS,A,2,500\nS,A,11,900", &[]),
        (
            "day,section,row,seat,price\nMon,S,A,1,500\nMon,S,A,2,500\nMon,S,A,11,900\nTue,S,A,1,7\nTue,S,A,2,7",
            &[],
        ),
    ];
    for (file, amounts) in files {
        let report = follow(&dev, &import(&dev, file, &[]).unwrap_err(), amounts).unwrap();
        assert!(
            report.contains("1 aisle") && report.contains("S, row A, after seat 2"),
            "{report}"
        );
        assert_eq!(
            gala(&dev).await["sections"],
            json!([{"name": "S", "price": 500, "rows": [row]}])
        );
    }
    assert!(import(&dev, r#"{"rows": []}"#, &[]).unwrap_err().contains("it is JSON"));

    let workbook = include_bytes!("fixtures/plan.xlsx");
    import(&dev, workbook, &[]).unwrap();
    let mut listing = gala(&dev).await;
    assert_eq!(listing["sections"][0]["rows"], json!([row]));
    listing["sections"][0]["rows"][0]["tags"] = json!({"1": "wheelchair"});
    dev.put_listing("gala", listing).await;
    import(&dev, workbook, &["--no-aisles"]).unwrap();
    let row = gala(&dev).await["sections"][0]["rows"][0].take();
    assert_eq!((&row["aisles_after"], &row["tags"]), (&Value::Null, &json!({"1": "wheelchair"})));
}

#[tokio::test]
async fn a_catalogue_changes_only_what_differs_and_nothing_if_a_row_is_bad() {
    let dev = dev();
    let load = |file: &str| {
        std::fs::write(dev.folder.path().join("shop.csv"), file).unwrap();
        run(&dev, &["import", "shop.csv", "--kind", "stock"])
    };
    let read = async |id: &str| dev.operator().get(&format!("/staff/listings/{id}")).await.body;
    let rows: String = (0..60).map(|n| format!("p{n},Product {n},\"1,500\",{n},shop\n")).collect();
    let file = format!("id,name,price,quantity,group\n{rows}big,Big,5,\"150,000\",\n");
    assert!(load(&format!("{file}a/b,Slash,1,1,\n")).unwrap_err().contains("row 63"));
    assert_eq!(read("p1").await["code"], "not_found");
    assert!(load(&file).unwrap().contains("61 products (61 new, 0 changed, 0 unchanged)"));
    assert_eq!((dev.available("big").await, dev.available("p59").await), (150_000, 59));

    let mut p9 = read("p9").await;
    p9["per_customer_limit"] = 5.into();
    let mut p9 = dev.put_listing("p9", p9).await;
    dev.customer("alice").reserve(json!([{"listing": "p9", "quantity": 5}])).await.expect(201);
    let file = file.replace("Product 1,", "Renamed,");
    assert!(
        load(&file.replace(",9,shop", ",4,shop")).unwrap_err().contains("row 11: 5 units are held")
    );
    assert_eq!(read("p1").await["version"], 1);
    assert!(
        load(&file.replace(",9,shop", ",5,shop"))
            .unwrap()
            .contains("(0 new, 2 changed, 59 unchanged)")
    );
    (p9["quantity"], p9["version"]) = (5.into(), 3.into());
    assert_eq!((read("p9").await, read("p2").await["version"].take()), (p9, json!(1)));
    run(&dev, &["audit"]).unwrap();
}

#[tokio::test]
async fn a_column_of_aisles_adds_to_those_inferred_and_replaces_those_before() {
    let dev = dev();
    let plan = |marks: [&str; 3]| {
        let [one, two, three] = marks;
        format!(
            "section,row,seat,price,Aisle after\nS,A,1,5,{one}\nS,A,2,5,{two}\nS,A,3,5,{three}\nS,A,9,5,\n"
        )
    };
    for (marks, aisles) in [(["Yes", "no", ""], ["1", "3"]), (["", "x", "x"], ["2", "3"])] {
        import(&dev, plan(marks), &[]).unwrap();
        assert_eq!(gala(&dev).await["sections"][0]["rows"][0]["aisles_after"], json!(aisles));
    }
    assert!(import(&dev, plan(["left", "", ""]), &[]).unwrap_err().contains("write yes, no"));
}

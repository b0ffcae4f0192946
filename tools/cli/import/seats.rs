//! Makes or updates a seat listing.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use aws_config::SdkConfig;
use aws_sdk_dynamodb::Client;
use holdfast_audit::scan::Reader;
use holdfast_rules::{
    Label, ListingId, Money, Partition, Record,
    inventory::{
        ListingKind, Row,
        seats::{RowSpec, SectionSpec, planned_rows},
    },
    listing::{Visibility, spec::ListingSpec},
};
use indicatif::ProgressBar;
use serde_json::json;

use super::{
    Options,
    catalog::Catalog,
    counted, plan,
    price::Prices,
    price_list::PriceList,
    retry,
    sheet::{Cells, Sheet, refusal},
};
use crate::output::say;

/// Of a list in a message.
const SHOWN: usize = 10;

pub fn read(sheet: &Sheet, prices: &PriceList) -> Result<Vec<SectionSpec>> {
    let rows: Vec<_> = sheet.rows().into_iter().map(|(_, cells)| cells.ok()).collect();
    ensure!(!rows.is_empty(), "it has a header, but no seats");
    require_one_event(sheet, &rows)?;
    let (mut categories, mut seen) = (Vec::new(), BTreeSet::new());
    for cells in rows.iter().flatten() {
        let [section, .., category, _, _] = &cells[..] else { continue };
        let category = if category.is_empty() { section } else { category };
        if !category.is_empty() && seen.insert(category) {
            categories.push(category.as_str());
        }
    }
    prices.check(&categories, sheet.heading("price").is_some())?;
    plan::read(sheet, prices).map_err(refusal)
}

/// Seats that repeat may be those of several events, which some other column tells apart.
fn require_one_event(sheet: &Sheet, rows: &[Option<Cells>]) -> Result<()> {
    let repeats = |indexes: &[usize]| {
        let mut seen = BTreeSet::new();
        let seats = indexes.iter().filter_map(|index| rows[*index].as_ref());
        seats.filter(|cells| !seen.insert(&cells[..3])).count()
    };
    let repeated = repeats(&Vec::from_iter(0..rows.len()));
    if repeated == 0 {
        return Ok(());
    }
    let candidates = sheet.groupings().filter(|(heading, groups)| {
        let is_named_so = ["event", "performance", "show"]
            .iter()
            .any(|word| heading.to_lowercase().contains(word));
        let explains = 4 * repeated >= rows.len()
            && 2 * groups.len() <= rows.len()
            && groups.values().all(|indexes| repeats(indexes) == 0);
        groups.len() > 1 && (is_named_so || explains)
    });
    let left_over =
        |groups: &BTreeMap<&str, Vec<usize>>| groups.values().map(|it| repeats(it)).sum::<usize>();
    let best = candidates.min_by_key(|(_, groups)| (left_over(groups), groups.len()));
    let Some((heading, groups)) = best else { return Ok(()) };
    let count = |(value, indexes): (&&str, &Vec<usize>)| {
        format!("\n  {value}: {}", counted(indexes.len(), "seat"))
    };
    let first = groups.keys().next().copied().unwrap_or_default();
    bail!(
        "it seems to hold {} events, told apart by {heading:?}: {repeated} of its {} rows repeat a seat.{}{}\n\
         Import each as a listing of its own, for example:{}",
        groups.len(),
        rows.len(),
        String::from_iter(groups.iter().take(SHOWN).map(count)),
        if groups.len() > SHOWN { "\n  …" } else { "" },
        retry::with([("--only", format!("{heading}={first}"))])
    )
}

pub async fn write(
    options: &Options,
    sdk: &SdkConfig,
    id: &ListingId,
    mut sections: Vec<SectionSpec>,
    sheet: &Sheet,
    prices: Prices,
) -> Result<()> {
    let connection = &options.connection;
    for (one, other) in plan::lookalikes(&sections) {
        eprintln!("warning: \"{one}\" and \"{other}\" look alike, but are kept apart as typed");
    }
    sections.iter().try_for_each(|section| say(summary(section, prices)))?;
    let rows = sections.iter().flat_map(|section| &section.rows);
    let blocked: usize = rows.map(|row| row.blocked.len()).sum();
    if blocked > 0 {
        say(format!(
            "Blocked by the status column, and so not on sale: {}.",
            counted(blocked, "seat")
        ))?;
    }

    if !options.no_aisles {
        infer_aisles(&mut sections)?;
    }

    let catalog = Catalog::new(sdk, &connection.table, prices.currency.code(), id);
    let before = catalog.get().await?;
    let mut spec = match before.clone() {
        Some(spec) if spec.kind == ListingKind::Seats => spec,
        Some(spec) => bail!("{id} sells {}, not seats", spec.kind.name()),
        None => serde_json::from_value(json!({"kind": "seats", "name": id}))?,
    };
    let old = spec.sections.take().unwrap_or_default();
    require_blocked_seats_kept(&old, &sections)?;
    let mut sections = with_blocked_seats_of(&old, sections);
    keep_features(&old, &mut sections, sheet);
    let changes = changes(&old, &sections);
    let name = options.name.clone().unwrap_or(spec.name);
    let visibility = if options.draft { Some(Visibility::Draft) } else { spec.visibility };
    let spec = ListingSpec { name, visibility, metadata: None, sections: Some(sections), ..spec };
    spec.check(id.clone(), None, "")?;

    if options.dry_run {
        keeps_taken_seats(&Reader::new(Client::new(sdk), &connection.table), id, &spec).await?;
        let action = if before.is_some() { "update" } else { "create" };
        return say(format!("Would {action} {id}: {changes}. Nothing was written."));
    }
    let spinner = ProgressBar::new_spinner().with_message(format!("Writing {id}"));
    spinner.enable_steady_tick(Duration::from_millis(100));
    let written = catalog.put(&spec).await;
    spinner.finish_and_clear();
    written.with_context(|| format!("cannot write {id}"))?;
    say(format!("{} {id}: {changes}.", if before.is_some() { "Updated" } else { "Created" }))
}

fn infer_aisles(sections: &mut [SectionSpec]) -> Result<()> {
    let mut places = Vec::new();
    for section in sections {
        for row in &mut section.rows {
            let mut inferred = plan::inferred_aisles(&row.seats);
            inferred.retain(|seat| !row.aisles_after.contains(seat));
            let place = |seat| format!("\n  {}, row {}, after seat {seat}", section.name, row.name);
            places.extend(inferred.iter().map(place));
            row.aisles_after.extend(inferred.iter().cloned());
        }
    }
    if places.is_empty() {
        return Ok(());
    }
    say(format!(
        "Inferred {} where seat numbers jump (--no-aisles infers none):{}{}",
        counted(places.len(), "aisle"),
        places[..places.len().min(SHOWN)].concat(),
        if places.len() > SHOWN { "\n  …" } else { "" }
    ))
}

/// Keeps the aisles that no numbering shows, and the tags, unless the file has a column of them.
fn keep_features(old: &[SectionSpec], new: &mut [SectionSpec], sheet: &Sheet) {
    let old_rows = old
        .iter()
        .flat_map(|section| section.rows.iter().map(|row| ((&section.name, &row.name), row)));
    let old_rows: BTreeMap<_, _> = old_rows.collect();
    for section in new {
        for row in &mut section.rows {
            let Some(was) = old_rows.get(&(&section.name, &row.name)) else { continue };
            if sheet.heading("aisle_after").is_none() {
                let inferred = plan::inferred_aisles(&was.seats);
                let by_hand = was.aisles_after.iter().filter(|seat| !inferred.contains(seat));
                row.aisles_after.extend(by_hand.filter(|seat| row.seats.contains(seat)).cloned());
            }
            if sheet.heading("tag").is_none() {
                row.tags = was.tags.clone();
                row.tags.retain(|seat, _| row.seats.contains(seat));
            }
        }
    }
}

/// Refuses as the `PUT` would if the plan drops a seat that is held or sold.
async fn keeps_taken_seats(table: &Reader, id: &ListingId, spec: &ListingSpec) -> Result<()> {
    let planned = planned_rows(id, spec.sections.as_deref().unwrap_or_default())?;
    let planned: BTreeMap<_, _> = planned.iter().map(|row| (row.key(), row)).collect();
    for stored in table.partitions(&Partition::rows(id, None)).await? {
        if let Some(row) = stored.item.get::<Row>() {
            let removed = Row::new(&row.listing, &row.section, &row.name, &[]);
            row.reshaped(planned.get(&stored.key).copied().unwrap_or(&removed))?;
        }
    }
    Ok(())
}

fn summary(section: &SectionSpec, prices: Prices) -> String {
    let mut seats_at = BTreeMap::<_, usize>::new();
    for row in &section.rows {
        for seat in &row.seats {
            *seats_at.entry(price_of(section, row, seat)).or_default() += 1;
        }
    }
    let code = prices.currency.code();
    let part =
        |(price, seats)| format!("{} at {} {code}", counted(seats, "seat"), prices.write(price));
    let parts: Vec<_> = seats_at.into_iter().rev().map(part).collect();
    format!("{}: {}, {}", section.name, counted(section.rows.len(), "row"), parts.join(", "))
}

fn price_of(section: &SectionSpec, row: &RowSpec, seat: &Label) -> Money {
    row.prices.get(seat).copied().or(row.price).unwrap_or(section.price).0
}

/// Each seat's price and whether it is blocked, by section, row and label.
fn seats(sections: &[SectionSpec]) -> BTreeMap<[&Label; 3], (Money, bool)> {
    let mut seats = BTreeMap::new();
    for (section, row) in sections.iter().flat_map(|it| it.rows.iter().map(move |row| (it, row))) {
        for seat in &row.seats {
            let price = price_of(section, row, seat);
            seats.insert([&section.name, &row.name, seat], (price, row.blocked.contains(seat)));
        }
    }
    seats
}

/// A blocked seat that vanishes while open ones appear may just have been renamed.
fn require_blocked_seats_kept(old: &[SectionSpec], new: &[SectionSpec]) -> Result<()> {
    let (old, new) = (seats(old), seats(new));
    let adds_open_seats =
        new.iter().any(|(seat, (_, blocked))| !blocked && !old.contains_key(seat));
    let lost = old.iter().filter(|(seat, (_, blocked))| *blocked && !new.contains_key(*seat));
    let lost: Vec<_> = lost
        .map(|([section, row, seat], _)| format!("\n  {section}, row {row}, seat {seat}"))
        .collect();
    ensure!(
        lost.is_empty() || !adds_open_seats,
        "nothing was written: the file adds seats and lacks {}, which would go on sale if they were \
         only renamed. Keep their names, or unblock them first and mark them in a status column:{}{}",
        counted(lost.len(), "blocked seat"),
        lost[..lost.len().min(SHOWN)].concat(),
        if lost.len() > SHOWN { "\n  …" } else { "" }
    );
    Ok(())
}

fn with_blocked_seats_of(old: &[SectionSpec], mut new: Vec<SectionSpec>) -> Vec<SectionSpec> {
    let old = seats(old);
    for section in &mut new {
        for row in &mut section.rows {
            let was_blocked =
                |seat: &&Label| old.get(&[&section.name, &row.name, seat]).is_some_and(|it| it.1);
            let blocked =
                row.seats.iter().filter(|seat| row.blocked.contains(seat) || was_blocked(seat));
            row.blocked = blocked.cloned().collect();
        }
    }
    new
}

fn changes(old: &[SectionSpec], new: &[SectionSpec]) -> String {
    let (old, new) = (seats(old), seats(new));
    let kept: Vec<_> = new.iter().filter_map(|(seat, now)| Some((old.get(seat)?, now))).collect();
    let repriced = kept.iter().filter(|(was, now)| was.0 != now.0).count();
    let (added, removed) = (new.len() - kept.len(), old.len() - kept.len());
    let all = counted(new.len(), "seat");
    match old.len() {
        0 => all,
        _ => format!("{all} ({added} added, {removed} removed, {repriced} repriced)"),
    }
}

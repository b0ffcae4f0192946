//! Finding a sheet's header, the columns that it names and the rows under it.

use std::cmp::Reverse;

use anyhow::{Result, anyhow, bail, ensure};
use holdfast_rules::inventory::seats::MAX_SEATS;

use super::{
    Record, Sheet,
    columns::{Column, Columns, is_same},
    delimited::{SEPARATORS, records},
};
use crate::import::retry;

/// How far down a header is looked for, past titles and notes.
const HEADER_WITHIN: usize = 50;
const MAX_ROWS: usize = MAX_SEATS;

pub struct Reading<'a> {
    pub columns: Columns<'a>,
    /// From `--only`: a heading, and the value that a row must have under it.
    pub only: &'a [(String, String)],
    /// Whether `--price` stands in for a price column.
    pub has_prices: bool,
}

impl Reading<'_> {
    pub fn csv(&self, text: &str) -> Result<Sheet> {
        let text = text.replace("\r\n", "\n").replace('\r', "\n").replace('\u{feff}', "");
        let candidates = SEPARATORS.iter().flat_map(|&separator| {
            records(&text, separator).take(HEADER_WITHIN).map(move |record| (separator, record))
        });
        // A row may be too long only because the separator is wrong, so it is the last choice.
        let best = candidates.min_by_key(|(_, record)| {
            (record.is_err(), record.as_ref().ok().map(|record| self.unlikeliness(record)))
        });
        let Some((separator, header)) = best else { bail!("it is empty") };
        self.sheet(header?, records(&text, separator), Some(separator))
    }

    pub fn worksheet(&self, records: Vec<Record>) -> Result<Sheet> {
        let best = records.iter().take(HEADER_WITHIN).min_by_key(|it| self.unlikeliness(it));
        let Some(header) = best.cloned() else { bail!("it is empty") };
        self.sheet(header, records.into_iter().map(Ok), None)
    }

    /// Whether one of the first rows has every heading, prices aside.
    pub fn finds_header(&self, records: &[Record]) -> bool {
        let is_header = |record: &Record| {
            self.columns.missing(&record.cells).iter().all(|column| column.name == "price")
        };
        records.iter().take(HEADER_WITHIN).any(is_header)
    }

    /// Where headings are missing, the header is the first of the widest rows.
    fn unlikeliness(&self, record: &Record) -> (usize, Reverse<usize>) {
        let missing = self.columns.missing(&record.cells).len();
        let width = record.cells.iter().filter(|cell| !cell.is_empty()).count();
        (missing, Reverse(if missing > 0 { width } else { 0 }))
    }

    fn sheet(
        &self,
        header: Record,
        records: impl Iterator<Item = Result<Record>>,
        separator: Option<u8>,
    ) -> Result<Sheet> {
        let mut positions = Vec::new();
        for column in self.columns.all {
            let found = self.columns.find(column, &header.cells);
            if let [one, other, ..] = found[..] {
                let (one, other) = (&header.cells[one], &header.cells[other]);
                let advice = match is_same(one, other) {
                    true => "Rename one.".into(),
                    false => one_of(column, &[one, other]),
                };
                bail!(
                    "the header in row {} has two {} columns. {advice}",
                    header.number,
                    column.name
                );
            }
            positions.push((column.name, found.first().copied()));
        }
        let mut sheet = Sheet { header, positions, records: Vec::new(), separator };
        self.require_columns(&sheet)?;

        let Record { number, cells: headings, .. } = &sheet.header;
        let mut filters = Vec::new();
        for (heading, value) in self.only {
            let position = headings.iter().position(|own| is_same(own, heading));
            let unknown =
                || anyhow!("--only names {heading:?}, which the header in row {number} lacks");
            filters.push((position.ok_or_else(unknown)?, value));
        }
        let is_wanted = |record: &Record| {
            record.runs_on || filters.iter().all(|(at, value)| is_same(record.cell(*at), value))
        };
        for record in records {
            let record = record?;
            // A header that is repeated for each printed page is no data.
            if record.number > *number && record.cells != *headings && is_wanted(&record) {
                ensure!(sheet.records.len() < MAX_ROWS, "it has more than {MAX_ROWS} rows");
                sheet.records.push(record);
            }
        }
        Ok(sheet)
    }

    fn require_columns(&self, sheet: &Sheet) -> Result<()> {
        let mut unread = sheet.ignored();
        let mut missing = self.columns.missing(&sheet.header.cells);
        // With nothing that looks like prices, the user is asked for them once the rows are known.
        missing.retain(|column| {
            column.name != "price"
                || self.columns.chosen_for("price").is_some()
                || !(self.has_prices || column.guesses(&unread).is_empty())
        });
        // While a heading is unread, it may be the column that seems to be left out.
        if unread.is_empty() {
            missing.retain(|it| !it.is_for_new || self.columns.chosen_for(it.name).is_some());
        }
        if missing.is_empty() {
            return Ok(());
        }
        let names: Vec<_> = missing.iter().map(|column| column.name).collect();
        let (number, names) = (sheet.header.number, names.join(" or "));
        let mut lack = format!("the header in row {number} has no {names} column");
        if !unread.is_empty() {
            lack += &format!(", and {unread:?} are not read");
        }
        if let [column] = missing[..]
            && let guesses @ [_, _, ..] = &column.guesses(&unread)[..]
        {
            bail!("{lack}. {}", one_of(column, guesses));
        }
        let mut flags = Vec::new();
        for column in missing {
            let guess = column.guesses(&unread).first().copied();
            unread.retain(|heading| Some(*heading) != guess);
            flags.push(("--column", format!("{}={}", column.name, guess.unwrap_or("HEADING"))));
        }
        bail!(
            "{lack}. Add a header if it has none, or say which heading is which:{}",
            retry::with(flags)
        )
    }
}

fn one_of(column: &Column, headings: &[&str]) -> String {
    let command = |heading| retry::with([("--column", format!("{}={heading}", column.name))]);
    format!(
        "Which column is the {}? Run one of:{}",
        column.name,
        String::from_iter(headings.iter().map(command))
    )
}

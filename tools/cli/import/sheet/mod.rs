//! A spreadsheet's rows, numbered as the spreadsheet does, and their cells by column.

pub mod columns;
mod delimited;
mod header;
pub mod workbook;

use std::collections::BTreeMap;

use anyhow::anyhow;
use csv::StringRecord;

pub use self::header::Reading;
use super::retry;

const FAULTS_SHOWN: usize = 20;

pub struct Sheet {
    header: Record,
    /// For each column that is read, in their order.
    positions: Vec<(&'static str, Option<usize>)>,
    records: Vec<Record>,
    /// `None` for a workbook, whose cells cannot slip.
    separator: Option<u8>,
}

/// In the order of the columns. One that the sheet lacks is empty.
pub type Cells = Vec<String>;
/// What is wrong, under the number of its row.
pub type Faults = Vec<(usize, String)>;

#[derive(Clone, Default)]
pub struct Record {
    pub number: usize,
    pub cells: StringRecord,
    /// Whether a quotation mark that is never closed has swallowed the rest of the file.
    pub runs_on: bool,
    /// The cells that a spreadsheet has made into dates or errors.
    pub garbled: Vec<usize>,
}

/// The first few faults, in the order of their rows.
pub fn refusal(mut faults: Faults) -> anyhow::Error {
    faults.sort();
    let shown = faults.iter().take(FAULTS_SHOWN);
    let mut lines: String =
        shown.map(|(number, fault)| format!("\n  row {number}: {fault}")).collect();
    if faults.len() > FAULTS_SHOWN {
        lines += &format!("\n  and {} more", faults.len() - FAULTS_SHOWN);
    }
    if faults.iter().any(|(_, fault)| fault.contains("--decimal-mark")) {
        let commands =
            ["point", "comma"].map(|mark| retry::with([("--decimal-mark", mark.into())]));
        lines += &format!("\nFor the decimal mark, run one of:{}", commands.concat());
    }
    anyhow!("nothing was written, because of these rows:{lines}")
}

impl Record {
    fn cell(&self, position: usize) -> &str {
        self.cells.get(position).unwrap_or_default()
    }
}

impl Sheet {
    fn position(&self, column: &str) -> Option<usize> {
        self.positions.iter().find(|(name, _)| *name == column)?.1
    }

    fn is_read(&self, position: usize) -> bool {
        self.positions.iter().any(|(_, at)| *at == Some(position))
    }

    pub fn heading(&self, column: &str) -> Option<&str> {
        self.position(column).map(|at| self.header.cell(at))
    }

    /// The headings of the columns that are not read.
    pub fn ignored(&self) -> Vec<&str> {
        self.ignored_columns().map(|(_, heading)| heading).collect()
    }

    fn ignored_columns(&self) -> impl Iterator<Item = (usize, &str)> {
        let headings = self.header.cells.iter().enumerate();
        headings.filter(|(at, heading)| !heading.is_empty() && !self.is_read(*at))
    }

    /// Each column that is not read, with the rows under each of its values, by their place in [`Self::rows`].
    pub fn groupings(&self) -> impl Iterator<Item = (&str, BTreeMap<&str, Vec<usize>>)> {
        self.ignored_columns().map(|(at, heading)| {
            let mut groups = BTreeMap::<_, Vec<_>>::new();
            for (index, record) in self.records.iter().enumerate() {
                groups.entry(record.cell(at)).or_default().push(index);
            }
            (heading, groups)
        })
    }

    /// Each row's number, with its cells or why they cannot be told.
    pub fn rows(&self) -> Vec<(usize, Result<Cells, &'static str>)> {
        self.records.iter().map(|record| (record.number, self.cells(record))).collect()
    }

    fn cells(&self, record: &Record) -> Result<Cells, &'static str> {
        if record.runs_on {
            return Err("a quotation mark is never closed");
        }
        if record.garbled.iter().any(|at| self.is_read(*at)) {
            return Err("a cell holds a date or an error; format it as text, and type it again");
        }
        if let Some(separator) = self.separator {
            self.require_no_slip(record, separator)?;
        }
        let cell = |at: Option<usize>| at.map_or("", |at| record.cell(at)).to_owned();
        Ok(self.positions.iter().map(|(_, at)| cell(*at)).collect())
    }

    fn require_no_slip(&self, record: &Record, separator: u8) -> Result<(), &'static str> {
        const TOO_MANY: &str =
            "it has more cells than the header; put a cell that holds the separator in quotes";
        let width = self.header.cells.len();
        if record.cells.iter().skip(width).any(|cell| !cell.is_empty()) {
            return Err(TOO_MANY);
        }
        for at in ["price", "quantity"].into_iter().filter_map(|column| self.position(column)) {
            let (number, next) = (record.cell(at), record.cell(at + 1));
            let is_unheaded =
                record.cells.len() > width || self.header.cells.get(at + 1) == Some("");
            if is_unheaded && leading_digits(next) > 0 {
                return Err(TOO_MANY);
            }
            // An unquoted 12,500 before a column of notes has no cell too many.
            let is_before_notes = at + 1 < width && !self.is_read(at + 1);
            let may_be_split =
                separator == b',' && is_before_notes && could_be_one_number(number, next);
            let is_next_amount = record.cells.len() == width && self.is_numeric(at + 1);
            if may_be_split && !is_next_amount {
                return Err(
                    "a number may run on into the next cell; quote it, or move that column",
                );
            }
        }
        Ok(())
    }

    /// Whether a column that is not read is headed as one of amounts, such as a second price.
    fn is_numeric(&self, position: usize) -> bool {
        let heading = self.header.cell(position).to_lowercase();
        ["price", "cost", "fee", "total"].iter().any(|word| heading.contains(word))
    }
}

fn leading_digits(text: &str) -> usize {
    text.bytes().take_while(u8::is_ascii_digit).count()
}

fn could_be_one_number(thousands: &str, rest: &str) -> bool {
    let number = thousands.trim_start_matches(|c: char| !c.is_ascii_digit());
    number.len() <= 3 && leading_digits(number) == number.len() && leading_digits(rest) == 3
}

#[cfg(test)]
mod tests {
    use anyhow::Result;
    use csv::{Terminator, WriterBuilder};
    use holdfast_rules::inventory::seats::MAX_SEATS;
    use proptest::prelude::*;

    use super::{
        columns::{Columns, SEATS},
        delimited::SEPARATORS,
        *,
    };

    fn read(text: &str) -> Result<Sheet> {
        Reading { columns: Columns { all: SEATS, chosen: &[] }, only: &[], has_prices: false }
            .csv(text)
    }

    #[test]
    fn a_header_that_cannot_be_used_is_explained() {
        for (text, message) in [
            ("\n,,\n", "Add a header if it has none"),
            ("", "it is empty"),
            ("Stalls,A,1,500", "Add a header if it has none"),
            ("Plan\nsection;row;seat;cost\n", "the header in row 2 has no price column"),
            ("section,row,seat,price,Price (net)", "two price columns"),
            (&format!("section,row,seat,price{}", "\n,,1".repeat(MAX_SEATS + 1)), "more than"),
        ] {
            let error = read(text).err().unwrap().to_string();
            assert!(error.contains(message), "{text:?}: {error}");
        }
    }

    #[test]
    fn a_row_over_the_limit_is_refused_however_many_lines_it_spans() {
        let header = "section,row,seat,price\n";
        for (text, number) in [
            (",".repeat(1_000_001), 1),
            (format!("{header}\n{}", "석".repeat(1_000_000)), 3),
            (format!("{header}{}", "\"\n\",".repeat(500_000)), 2),
            (format!("{header}\"{}", "S,A,1,500\n".repeat(200_000)), 2),
        ] {
            let error = read(&text).err().unwrap().to_string();
            assert!(error.starts_with(&format!("row {number} is over 1 MB")), "{error}");
        }
    }

    #[test]
    fn the_limit_on_a_row_counts_neither_empty_lines_nor_other_rows() {
        let full = format!("{},A,1,500\n", "S".repeat(1_000_000 - ",A,1,500\n".len()));
        let text = format!("section,row,seat,price\n{full}{}{full}", "\n".repeat(2_000_000));
        assert!(matches!(read(&text).unwrap().rows()[..], [(2, Ok(_)), (2_000_003, Ok(_))]));
    }

    #[test]
    fn cells_that_have_slipped_are_never_read() {
        for text in [
            "section,row,seat,price\nStalls,A,1,50,000",
            "section,row,seat,price,note\nStalls,A,1,50,000,",
            "section,row,seat,price,note\nStalls,A,1,₩12,500",
            "section,row,seat,price,,\nStalls,A,1,50,000,",
            "section,row,seat,price,note\nStalls,A,1,500,\"aisle\nStalls,A,2,500,\n",
        ] {
            assert!(matches!(read(text).unwrap().rows()[..], [(2, Err(_))]), "{text:?}");
        }
    }

    #[test]
    fn three_digits_after_a_price_are_no_part_of_it_where_that_is_clear() {
        for text in
            ["section,row,price,seat\nS,A,500,000", "section,row,seat,price,gate\nS,A,1,5000,101"]
        {
            assert!(matches!(read(text).unwrap().rows()[..], [(2, Ok(_))]), "{text:?}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(300))]

        #[test]
        fn however_it_is_saved_a_sheet_keeps_its_cells_and_row_numbers(
            rows in prop::collection::vec((prop::array::uniform4("[0a석\",;|-]{1,3}"), 0..3_usize), 1..6),
            order in Just([0, 1, 2, 3, 4]).prop_shuffle(),
            separator in prop::sample::select(&SEPARATORS[..]),
            ending in prop::sample::select(&["\n", "\r\n", "\r"][..]),
            title in prop::sample::select(&["", "Seat plan, 2031; row by row\n\n", "sep=;\n"][..]),
        ) {
            let line = |cells: [&str; 5]| {
                let mut builder = WriterBuilder::new();
                builder.delimiter(separator).terminator(Terminator::Any(b'\n'));
                let mut writer = builder.from_writer(Vec::new());
                writer.write_record(order.map(|at| cells[at])).unwrap();
                String::from_utf8(writer.into_inner().unwrap()).unwrap()
            };
            let mut text = title.to_owned() + &line(["SECTION", " Row ", "Seat no.", "Price (₩)", "Note"]);
            let (mut number, mut expected) = (title.lines().count() + 1, Vec::new());
            for ([section, row, seat, price], blanks) in &rows {
                text += ["", "\n", &(line([""; 5]) + "\n")][*blanks];
                text += &line([section, row, seat, price, "two\nlines"]);
                number += blanks + 1;
                expected.push((number, Ok([section, row, seat, price, "", "", "", ""].map(str::to_owned).to_vec())));
            }
            let sheet = read(&text.replace('\n', ending)).unwrap();
            prop_assert_eq!(sheet.rows(), expected);
            prop_assert_eq!(sheet.ignored(), ["Note"]);
        }

        #[test]
        fn no_text_panics(body in "[a석\u{feff},;\"\n\r\t ]{0,30}") {
            let sheet = read(&format!("{body}\nsection,row,seat,price\n{body}"));
            prop_assert!(sheet.is_ok() || body.contains('"'));
        }
    }
}

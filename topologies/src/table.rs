//! Tables as spreadsheets save them: any usual separator, title rows above the header, and empty rows anywhere.

use csv::{ReaderBuilder, StringRecord};

use crate::Result;
use crate::quantity::Dimension;
use crate::text::{Line, TextFile};

const SEPARATORS: [u8; 4] = *b",;\t|";
const MOST_COLUMNS: usize = 1000;
const HEADER_WITHIN_ROWS: usize = 50;

pub struct Table<'a> {
    file: &'a TextFile,
    separator: u8,
    header: Row<'a>,
    /// Rows up to and including the header.
    skipped: usize,
}

pub struct Column {
    index: usize,
    /// What follows the name in the heading: `us` for `start_us` or `Start (us)`.
    unit: Option<String>,
}

pub struct Row<'a> {
    pub line: Line<'a>,
    cells: StringRecord,
    separator: u8,
}

fn rows(file: &TextFile, separator: u8) -> impl Iterator<Item = Result<Row<'_>>> {
    let mut builder = ReaderBuilder::new();
    builder.has_headers(false).flexible(true).trim(csv::Trim::All).comment(Some(b'#')).delimiter(separator);
    let mut lines = file.records().peekable();
    builder.from_reader(file.text.as_bytes()).into_records().filter_map(move |record| {
        let cells = match record {
            Ok(cells) => cells,
            Err(error) => return Some(Err(file.error(error.to_string()))),
        };
        let number = cells.position()?.line() as usize;
        while lines.next_if(|line| line.number < number).is_some() {}
        cells.iter().any(|cell| !cell.is_empty()).then_some(Ok(Row { line: *lines.peek()?, cells, separator }))
    })
}

impl<'a> Table<'a> {
    /// Finds the first row that names all the `required` columns, each by any of its spellings.
    pub fn find<const N: usize>(file: &'a TextFile, required: [&[&str]; N]) -> Result<(Table<'a>, [Column; N])> {
        for separator in SEPARATORS {
            for (skipped, header) in (1..=HEADER_WITHIN_ROWS).zip(rows(file, separator).flatten()) {
                let table = Table { file, separator, header, skipped };
                if required.iter().all(|names| table.columns(names).next().is_some()) {
                    let columns = required.iter().map(|names| table.column(names)).collect::<Result<Vec<_>>>()?;
                    let mut columns = columns.into_iter().flatten();
                    return Ok((table, required.map(|_| columns.next().expect("each was found"))));
                }
            }
        }
        let header = required.map(|names| names[0]).join(",");
        Err(file
            .error(format!("no row names the columns {header}"))
            .fix(format!("start the table with the row `{header}`")))
    }

    /// Finds the first row from whose cells `understand` makes something.
    pub fn find_by<T>(file: &'a TextFile, understand: impl Fn(&[&str]) -> Option<T>) -> Option<(Table<'a>, T)> {
        SEPARATORS.into_iter().find_map(|separator| {
            (1..=HEADER_WITHIN_ROWS).zip(rows(file, separator).flatten()).find_map(|(skipped, header)| {
                let found = understand(&Vec::from_iter(header.cells.iter().take(MOST_COLUMNS)))?;
                Some((Table { file, separator, header, skipped }, found))
            })
        })
    }

    pub fn header(&self) -> Line<'a> {
        self.header.line
    }

    /// Tables that were joined repeat it.
    pub fn is_header(&self, row: &Row) -> bool {
        row.cells == self.header.cells
    }

    /// Whether the file stops within this row.
    pub fn is_cut_short(&self, row: &Row) -> bool {
        (2..self.header.cells.len()).contains(&row.cells.len()) && self.file.stops_in(row.line)
    }

    fn columns<'s>(&'s self, names: &'s [&str]) -> impl Iterator<Item = Column> + 's {
        self.header.cells.iter().enumerate().filter_map(|(index, heading)| {
            let words: Vec<&str> =
                heading.split([' ', '_', '-', '(', ')', '[', ']']).filter(|word| !word.is_empty()).collect();
            let (first, rest) = words.split_first()?;
            let unit = rest.last().filter(|word| !["time", "host"].contains(&word.to_lowercase().as_str()));
            names
                .contains(&first.to_lowercase().as_str())
                .then(|| Column { index, unit: unit.map(|unit| (*unit).to_owned()) })
        })
    }

    pub fn column(&self, names: &[&str]) -> Result<Option<Column>> {
        let mut found = self.columns(names);
        match (found.next(), found.next()) {
            (Some(one), Some(other)) => {
                let [one, other] = [one, other].map(|column| &self.header.cells[column.index]);
                Err(self
                    .header
                    .line
                    .error(format!("both `{one}` and `{other}` could be `{}`", names[0]))
                    .fix("rename one"))
            }
            (column, _) => Ok(column),
        }
    }

    /// The rows below the header.
    pub fn rows(&self) -> impl Iterator<Item = Result<Row<'a>>> + '_ {
        rows(self.file, self.separator).skip(self.skipped).map(|row| match row {
            Ok(row) if row.cells.iter().skip(self.header.cells.len()).any(|cell| !cell.is_empty()) => Err(row
                .line
                .error("this row has more cells than the header")
                .fix("quote any cell that holds the separator")),
            row => row,
        })
    }
}

impl Column {
    pub fn new(index: usize, unit: Option<String>) -> Column {
        Column { index, unit }
    }
}

impl Row<'_> {
    pub fn text(&self, column: &Column) -> Result<&str> {
        let cell = self.cells.get(column.index).filter(|cell| !cell.is_empty());
        cell.ok_or_else(|| {
            self.line.error(format!("column {} is empty", column.index + 1)).fix("fill it in, or remove the row")
        })
    }

    /// The unit is the cell's own, else the heading's, else `bare_unit`.
    pub fn quantity(&self, column: &Column, dimension: &Dimension, bare_unit: Option<&str>) -> Result<u64> {
        let cell = self.text(column)?;
        let digits = cell.trim_end_matches(|c: char| !c.is_ascii_digit());
        let unit = if digits.len() < cell.len() || cell.starts_with(char::is_alphabetic) {
            ""
        } else {
            column.unit.as_deref().or(bare_unit).unwrap_or("")
        };
        // Semicolons go with decimal commas, and other separators with decimal points. The other mark may group thousands.
        let in_bytes = matches!(unit.to_lowercase().as_str(), "b" | "bytes");
        let suspect =
            |mark: char| mark == if self.separator == b';' { '.' } else { ',' } || (in_bytes && ".,".contains(mark));
        let grouped = |(whole, rest): (&str, &str)| rest.len() == 3 && (1..=3).contains(&whole.len()) && whole != "0";
        if digits.split_once(suspect).is_some_and(grouped) {
            return Err(self
                .line
                .error(format!("`{cell}` could have decimals or thousands"))
                .fix("write it with no mark between thousands"));
        }
        dimension.parse(&format!("{}{unit}", cell.replace(',', "."))).map_err(|error| self.line.place(error))
    }
}

//! A user's own price list: a table with the columns `item` and `price`. The project knows no price.

use std::collections::HashMap;

use rdmasim_topologies::table::Table;
use rdmasim_topologies::text::TextFile;

use crate::Result;

#[derive(Default)]
pub struct Prices(HashMap<String, f64>);

fn key(item: &str) -> String {
    item.chars().filter(|c| c.is_alphanumeric() || *c == '.').collect::<String>().to_lowercase()
}

/// A symbol or a three-letter code. Anything else, such as the k of `12k`, may change the sum.
fn is_currency(text: &str) -> bool {
    let is_symbol = |letter: char| letter == '$' || !(letter.is_ascii() || letter.is_alphanumeric());
    text.chars().all(is_symbol) || (text.len() == 3 && text.chars().all(|letter| letter.is_ascii_uppercase()))
}

/// A lone mark before three digits could be either decimals or thousands, so it is refused.
fn amount(text: &str) -> Option<f64> {
    let number = text.trim_matches(|c: char| !c.is_ascii_digit() && !".,".contains(c));
    let (before, after) = text.split_once(number)?;
    if !(is_currency(before.trim()) && is_currency(after.trim())) || text.contains('\u{2212}') {
        return None;
    }
    let digits = number.replace([' ', '\''], "");
    let marks: Vec<char> = digits.chars().filter(|c| matches!(c, '.' | ',')).collect();
    let (whole, fraction) = match (&marks[..], digits.rsplit_once(['.', ','])) {
        ([_], Some((whole, rest))) if rest.len() == 3 && (1..=3).contains(&whole.len()) => return None,
        ([.., before, last], _) if before == last => (digits.as_str(), "0"),
        (_, parts) => parts.unwrap_or((&digits, "0")),
    };
    let grouped = whole.split(['.', ',']).skip(1).all(|group| group.len() == 3);
    format!("{}.{fraction}", whole.replace(['.', ','], ""))
        .parse()
        .ok()
        .filter(|price| grouped && !digits.is_empty() && *price >= 0.0)
}

impl Prices {
    /// A row with no price is skipped, so that a bill of materials can be filled in and given back.
    pub fn open(path: &std::path::Path) -> Result<Prices> {
        let file = TextFile::read(path)?;
        let (table, [item, price]) = Table::find(&file, [&["item", "part"], &["price"]])?;
        let mut prices = Prices::default();
        for row in table.rows() {
            let row = row?;
            let Ok(text) = row.text(&price) else { continue };
            let unclear =
                || row.line.error(format!("`{text}` is not a clear price")).fix("write it as 12500 or 12500.50");
            let (name, price) = (row.text(&item)?, amount(text).ok_or_else(unclear)?);
            if prices.0.insert(key(name), price).is_some_and(|earlier| earlier != price) {
                return Err(row.line.error(format!("`{name}` has another price above")).fix("keep one of the two"));
            }
        }
        Ok(prices)
    }

    pub(super) fn of(&self, item: &str) -> Option<f64> {
        self.0.get(&key(item)).copied()
    }
}

#[test]
fn a_price_is_read_or_refused_but_never_guessed() {
    for (text, expected) in
        [("12500", 12500.0), ("$12,500.50", 12500.5), ("12.500,50 €", 12500.5), ("1,200,000", 1.2e6), ("99,5", 99.5)]
    {
        assert_eq!(amount(text), Some(expected), "{text}");
    }
    assert_eq!(["12,500", "12.500", "-3", "ask", "1,2,3", "#DIV/0!", "12k", "(40)"].map(amount), [None; 8]);
    assert_eq!(["USD 40", "£40", "40 EUR"].map(amount), [Some(40.0); 3]);
}

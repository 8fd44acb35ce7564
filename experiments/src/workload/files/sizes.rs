//! A distribution of flow sizes, as points of its cumulative curve joined by straight lines.

use rdmasim_topologies::quantity::SIZE;
use rdmasim_topologies::table::{Column, Row, Table};
use rdmasim_topologies::text::{Line, TextFile};

use super::flow_csv::BYTES;
use crate::scenario::values::LARGEST_FLOW;
use crate::{InputError, Result};

const MOST_POINTS: usize = 1_000_000;
const SHARE: &[&str] = &["cdf", "cumulative", "share", "percent", "percentile", "probability"];

#[derive(Clone, Debug, PartialEq)]
pub struct SizeDistribution {
    /// Bytes, and the share of flows up to that size. The first share is 0 and the last 1.
    points: Vec<(f64, f64)>,
}

impl SizeDistribution {
    pub fn fixed(bytes: u64) -> SizeDistribution {
        SizeDistribution { points: vec![(bytes as f64, 0.0), (bytes as f64, 1.0)] }
    }

    /// Shares are on a scale that ends at 1 or at 100.
    pub fn read(file: &TextFile) -> Result<SizeDistribution> {
        let rows = match Table::find(file, [BYTES, SHARE]) {
            Ok((table, columns)) => table
                .rows()
                .take(MOST_POINTS + 1)
                .map(|row| named_point(&row?, &columns))
                .collect::<Result<Vec<_>>>()?,
            Err(_) => {
                let is_title = |line: &Line| !line.text.trim_start_matches('"').starts_with(char::is_numeric);
                let filled =
                    file.records().skip_while(is_title).filter(|line| !line.text.trim_matches([',', ';']).is_empty());
                filled.take(MOST_POINTS + 1).map(bare_point).collect::<Result<_>>()?
            }
        };
        if rows.len() > MOST_POINTS {
            return Err(file.error(format!("this has over {MOST_POINTS} points")).fix("keep every tenth"));
        }
        let mut points: Vec<(f64, f64)> = Vec::new();
        for (line, size, share) in rows {
            let (last_size, last_share) = points.last().copied().unwrap_or_default();
            if !((last_size..=LARGEST_FLOW as f64).contains(&size) && (last_share..=100.0).contains(&share)) {
                return Err(line
                    .error("sizes and cumulative shares must both rise, to 1000 TB and 100 at most")
                    .fix("sort the rows"));
            }
            points.push((size, share));
        }
        let Some(&(1.0.., top @ (1.0 | 100.0))) = points.last() else {
            return Err(file
                .error("the distribution does not end at a share of 1 or 100")
                .fix("check that it was copied whole"));
        };
        points.insert(0, (points[0].0, 0.0));
        Ok(SizeDistribution { points: points.into_iter().map(|(size, share)| (size, share / top)).collect() })
    }

    pub fn points(&self) -> usize {
        self.points.len() - 1
    }

    pub fn largest(&self) -> u64 {
        self.points[self.points()].0.round() as u64
    }

    pub fn mean(&self) -> f64 {
        self.points
            .windows(2)
            .map(|two| f64::midpoint(two[0].0, two[1].0) * (two[1].1 - two[0].1))
            .sum::<f64>()
            .max(1.0)
    }

    /// The size below which `share` of flows lie. `share` is at least 0 and under 1.
    pub fn at(&self, share: f64) -> u64 {
        let above = self.points.partition_point(|point| point.1 <= share);
        let ((low, from), (high, to)) = (self.points[above - 1], self.points[above]);
        ((low + (high - low) * (share - from) / (to - from)).round() as u64).max(1)
    }
}

fn named_point<'a>(row: &Row<'a>, [size, share]: &[Column; 2]) -> Result<(Line<'a>, f64, f64)> {
    let share = row.text(share)?.trim_end_matches([' ', '%']).replace(',', ".");
    Ok((row.line, row.quantity(size, &SIZE, Some("B"))? as f64, share.parse().map_err(|_| not_a_point(row.line))?))
}

/// Bytes come first and the share last. The ns-2 layout has a column between them, which means nothing.
fn bare_point(line: Line<'_>) -> Result<(Line<'_>, f64, f64)> {
    // Where something else separates the columns, a comma marks decimals.
    let by_comma = !line.text.contains([';', '\t']) && (line.text.contains(", ") || !line.text.contains(' '));
    let text = line.text.replace(',', if by_comma { " " } else { "." });
    let words: Vec<&str> = text.split([' ', '\t', ';', '"', '%']).filter(|word| !word.is_empty()).collect();
    let (size, between, share) = match words[..] {
        [size, share] => (size, "", share),
        [size, between, share] => (size, between, share),
        _ => return Err(not_a_point(line)),
    };
    let is_group = |word: &str| word.len() == 3 && word.bytes().all(|byte| byte.is_ascii_digit());
    if is_group(between)
        || size.split_once('.').is_some_and(|(whole, rest)| whole != "0" && whole.len() <= 3 && is_group(rest))
    {
        return Err(line
            .error("this size could have thousands in it")
            .fix("write it in bytes, with no mark between thousands"));
    }
    size.parse().ok().zip(share.parse().ok()).map(|(size, share)| (line, size, share)).ok_or_else(|| not_a_point(line))
}

fn not_a_point(line: Line) -> InputError {
    line.error("this is not a point of the distribution").fix("write `BYTES CUMULATIVE_SHARE`")
}

#[test]
fn a_doubtful_row_is_refused_at_its_line() {
    for text in ["bytes,cdf\n0,n/a\n9,1", "bytes,cdf\n\"1,000\",1", "0 0\n1 000 1", "0;0\n1.000;1", "Sizes\n0 ?\n9 1"] {
        let error = SizeDistribution::read(&TextFile::built_in("f", text)).unwrap_err().to_string();
        assert!(error.starts_with("f:2: "), "{error}");
    }
}

#[test]
fn both_scales_and_both_layouts_read_alike() {
    for text in [
        "0 0\n100 50\n1100 100",
        "bytes,cdf\n0,0\n100,0.5\n1100,1",
        "0 1 0\n100 1 0.5\n1100 1 1",
        "CDF,note,Size (KB)\n0%,,0\n50%,mice,0.1\n100%,,1.1",
        "0;0\n100;0,5\n1100;1",
    ] {
        let sizes = SizeDistribution::read(&TextFile::built_in("f", text)).unwrap();
        assert_eq!((sizes.mean(), sizes.at(0.25), sizes.at(0.75)), (325.0, 50, 600), "{text}");
    }
    assert!(SizeDistribution::read(&TextFile::built_in("f", "0 0\n100 50\n1100 97")).is_err());
}

//! A distribution of flow sizes, as points of its cumulative curve joined by straight lines.

use rdmasim_topologies::text::TextFile;

use crate::Result;
use crate::scenario::values::LARGEST_FLOW;

#[derive(Clone, Debug, PartialEq)]
pub struct SizeDistribution {
    /// Bytes, and the share of flows up to that size. The first share is 0 and the last 1.
    points: Vec<(f64, f64)>,
}

impl SizeDistribution {
    pub fn fixed(bytes: u64) -> SizeDistribution {
        SizeDistribution { points: vec![(bytes as f64, 0.0), (bytes as f64, 1.0)] }
    }

    /// Each row has the size in bytes first and the cumulative share last, on a scale that ends at 1 or at 100.
    pub fn read(file: &TextFile) -> Result<SizeDistribution> {
        let mut points: Vec<(f64, f64)> = Vec::new();
        for line in file.records() {
            // Where something else separates the columns, a comma marks decimals.
            let by_comma = !line.text.contains([';', '\t']) && (line.text.contains(", ") || !line.text.contains(' '));
            let text = line.text.replace(',', if by_comma { " " } else { "." });
            let words = text.split([' ', '\t', ';', '"', '%']).filter(|word| !word.is_empty());
            let (size, share) =
                match words.map(str::parse::<f64>).collect::<std::result::Result<Vec<_>, _>>().as_deref() {
                    Ok([]) => continue,
                    Ok(&[size, share] | &[size, _, share]) => (size, share),
                    Err(_) if points.is_empty() => continue,
                    _ => {
                        return Err(line
                            .error("this is not a point of the distribution")
                            .fix("write `BYTES CUMULATIVE_SHARE`"));
                    }
                };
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

#[test]
fn both_scales_and_both_layouts_read_alike() {
    for text in [
        "0 0\n100 50\n1100 100",
        "bytes,cdf\n0,0\n100,0.5\n1100,1",
        "0 1 0\n100 1 0.5\n1100 1 1",
        "0;0\n100;0,5\n1100;1",
    ] {
        let sizes = SizeDistribution::read(&TextFile::built_in("f", text)).unwrap();
        assert_eq!((sizes.mean(), sizes.at(0.25), sizes.at(0.75)), (325.0, 50, 600), "{text}");
    }
    assert!(SizeDistribution::read(&TextFile::built_in("f", "0 0\n100 50\n1100 97")).is_err());
}

//! The words that a collective's keys can take.

use crate::scenario::values::keywords;

keywords!(CollectiveAlgorithm {
    Ring = "ring",
    Tree = "tree",
    HalvingDoubling = "halving-doubling",
    Direct = "direct",
});
keywords!(Placement { Packed = "packed", Scattered = "scattered", });

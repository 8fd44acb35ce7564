//! The embedded parts. Adding one takes its file and one name here.

use super::PartKind;

macro_rules! parts {
    ($($kind:ident in $folder:literal: $($name:literal),+;)+) => {
        &[$($((PartKind::$kind, $name, include_str!(concat!("../../catalog/", $folder, "/", $name, ".toml"))),)+)+]
    };
}

pub(super) const PARTS: &[(PartKind, &str, &str)] = parts! {
    Nic in "nic": "ideal";
    Switch in "switch": "ideal";
};

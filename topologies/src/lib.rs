//! Fabrics as wiring: generators, routing, the readers of users' files, and the catalog of devices.

pub mod catalog;
mod error;
pub mod generators;
pub mod import;
pub mod quantity;
pub mod routing;
pub mod table;
pub mod text;
mod wiring;

pub use error::{AtKey, InputError, Result, nearest};
pub use wiring::{MAX_HOSTS, MAX_LINKS, PortEnd, Wiring};

//! Readers of other tools' topology files.

pub mod ns3;

//! The whole product, from a scenario's text to its results. One file a topic.

mod bad_input;
mod calibrate;
mod check;
mod collectives;
mod command_line;
mod compare;
mod congestion;
mod design;
mod faults;
mod headroom;
mod hosts;
mod idle;
mod importing;
mod infiniband;
mod perftest;
mod pfc;
mod properties;
mod recovery;
mod requests;
mod statistics;
mod support;
mod switch;
mod traffic;
mod transports;
mod validate;

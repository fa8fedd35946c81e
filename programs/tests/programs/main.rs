//! The programs, run as users run them.

mod crafted;
mod faults;
mod inspect;
mod models;
mod run;
mod support;

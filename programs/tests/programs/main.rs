//! The programs, run as users run them.

mod crafted;
mod faults;
mod inspect;
mod models;
mod reports;
mod run;
mod support;

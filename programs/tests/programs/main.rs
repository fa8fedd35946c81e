//! The programs, run as users run them.

mod accuracy;
mod compatibility;
mod crafted;
mod faults;
mod inspect;
mod limits;
mod loading;
mod manual;
mod models;
mod page;
mod pinning;
mod repeat;
mod reports;
mod run;
mod runtimes;
mod scenarios;
mod shell;
mod storage;
mod support;
mod sweep;
mod versus;

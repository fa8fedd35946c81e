mod batch;
mod common;
mod integers;
mod networks;
mod operators;
mod passes;
mod random;
mod structure;

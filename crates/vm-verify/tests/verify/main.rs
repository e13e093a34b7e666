//! The tests of `vm-verify`. They are modules of one test program, so that Cargo has to build only
//! one executable.
//!
//! `assemble` and `exercise` are helpers, and the other modules hold the tests.

mod assemble;
mod exercise;
mod links;
mod mutation;
mod root_maps;
mod rules;

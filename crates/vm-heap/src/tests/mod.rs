//! Tests of the heap against a small fake VM.
//!
//! `fake` is that VM, and `model` is a random program that runs on it. The other modules hold the
//! tests. A seeded test runs on a thread that is named after its seed, so a failure names the seed.

mod fake;
mod graph;
mod model;
mod policy;
mod references;
mod threads;
mod zygote;

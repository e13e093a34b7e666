//! The heap against a small fake VM. Seeded tests run on threads named for their seeds, so a failure names its seed.

mod fake;
mod graph;
mod model;
mod policy;
mod references;
mod threads;
mod zygote;

//! The dex verifier, and the analyses of registers that the collector and the JIT rest on. Internal to minidvm.
//!
//! [`FlowGraph`] checks the shape of a method's code. Over it run [`Liveness`] and [`Kinds`], which load no class and
//! together give the [`RootMaps`].

#![forbid(unsafe_code)]

mod dataflow;
mod error;
mod graph;
mod hierarchy;
mod kinds;
mod liveness;
mod operands;
mod reg_set;
mod root_maps;

pub use error::VerifyError;
pub use graph::{Block, FlowGraph, Node};
pub use hierarchy::Hierarchy;
pub use kinds::{Kinds, RegKind};
pub use liveness::Liveness;
pub use reg_set::RegSet;
pub use root_maps::RootMaps;

//! The dex bytecode verifier, and the register analyses that the garbage collector and the JIT
//! depend on. This crate is internal to minidvm.
//!
//! The interpreter and the JIT do not check what a register holds before they use it. The verifier
//! makes that safe: it proves, before a method runs, that each instruction gets values of the types
//! that it expects. The crate has four parts:
//!
//! - [`FlowGraph`] decodes a method into basic blocks and checks the structure of its code.
//! - [`Liveness`] finds the registers that may still be read, and [`Kinds`] finds the registers
//!   that hold references. Neither loads a class. Together they give the [`RootMaps`], which tell
//!   the collector where an interpreter frame holds objects.
//! - [`verify_method`] infers the type of every register and checks each instruction against those
//!   types. It learns about classes from a [`Hierarchy`], which is either the VM's class loaders or
//!   a [`ClassPath`] of dex files.
//! - [`LinkChecker`] predicts the linkage errors that the VM would throw later, when it loads a
//!   class or first runs an instruction.
//!
//! Throughout the crate, a *pc* is an offset into a method's code in 16-bit code units, and a
//! *descriptor* is a type's name in dex form, such as `Ljava/lang/String;`. A type's *shorty* is
//! the first character of its descriptor, with `L` standing for every reference type. ART is
//! Android's runtime, whose rules this verifier follows.

#![forbid(unsafe_code)]

mod class_path;
mod dataflow;
mod deferred;
mod descriptors;
mod error;
mod flags;
mod graph;
mod hierarchy;
mod kinds;
mod links;
mod liveness;
mod locks;
mod members;
mod operands;
mod references;
mod reg_set;
mod reg_type;
mod root_maps;
mod rules;
mod static_checks;
mod verifier;

pub use class_path::{ClassPath, Definition};
pub use deferred::{Check, Deferred};
pub use error::VerifyError;
pub use flags::class_fault;
pub use graph::{Block, FlowGraph, Node};
pub use hierarchy::{Hierarchy, Linkage};
pub use kinds::{Kinds, RegKind};
pub use links::{LinkChecker, Links};
pub use liveness::Liveness;
pub use operands::written;
pub use reg_set::RegSet;
pub use root_maps::RootMaps;
pub use rules::Rules;
pub use verifier::{Verified, verify_method, verify_method_by};

//! The sets of rules that a method can be verified by.

/// Selects which rules apply in addition to those that make code safe to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rules {
    /// The rules for code converted from a class file. They leave out every rule that a JVM lacks.
    ClassFile,
    /// The rules for running dex. They are ART's, except for two rules about arrays of interfaces,
    /// which the output of `minidvm dex` may break.
    Dex,
    /// The rules for predicting what a device would do. They are all of ART's, as they apply to an
    /// app that targets a recent API level.
    Device,
}

//! The sets of rules that a method can be verified by. They differ in how closely they follow ART,
//! Android's runtime, which rejects some code that would be safe to run.

/// Selects which rules apply in addition to those that make code safe to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rules {
    /// The rules for code converted from a class file. They leave out each of ART's rules that a
    /// JVM does not have, so that valid class files are not rejected.
    ClassFile,
    /// The rules for running dex. They are ART's rules, but more lenient where an array of an
    /// interface type, such as `Runnable[]`, is expected. There they also accept an `Object[]`. And
    /// they accept a register that holds arrays of different classes on different paths, if each of
    /// those classes implements the interface. javac generates both cases, so the output of
    /// `minidvm dex` may contain them.
    Dex,
    /// The rules for predicting what an Android device would do. They are all of ART's rules, as
    /// those apply to an app that targets a recent API level.
    Device,
}

//! The dex format. Internal to minidvm.

#![forbid(unsafe_code)]

//! Tests what a program gets from the host system: file descriptors, the time zone and
//! certificates.

use crate::Shell;

#[test]
fn running_out_of_descriptors_is_an_io_exception_from_every_door() {
    // The names of the ways in which `java/Host.java` tries to open a descriptor.
    let doors = [
        "stream", "channel", "listing", "pipe", "selector", "socket", "watcher", "process",
    ];
    let refused = doors
        .map(|door| format!("{door}: Too many open files"))
        .join("\n");
    Shell::new().prints(
        "ulimit -n 64; minidvm -cp samples.dex Host descriptors",
        &format!("{refused}\nrecovered"),
    );
}

#[test]
fn the_default_time_zone_is_the_one_that_tz_names_or_else_its_offset() {
    let shell = Shell::new();
    shell.prints(
        "TZ=:Asia/Tokyo minidvm -cp samples.dex Host zone",
        "Asia/Tokyo",
    );
    shell.prints("TZ=XYZ+3:30 minidvm -cp samples.dex Host zone", "GMT-03:30");
}

#[test]
fn tls_trusts_the_hosts_bundle() {
    let both = "own trust store: [secret, TLSv1.3]\ndefault trust store: [secret, TLSv1.3]";
    Shell::new().prints(
        "SSL_CERT_FILE=bundle.pem minidvm programs/io/tls/minidvm.dex bundle.pem",
        both,
    );
}

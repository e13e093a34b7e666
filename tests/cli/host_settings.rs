//! Tests that the default locale and time zone follow the host's settings. They must do so in the
//! sandbox too, where the program cannot read the files that define them.

use crate::Shell;

const RUNS: [&str; 2] = [
    "minidvm -cp samples.dex Settings",
    "minidvm --sandbox -cp samples.dex Settings",
];

#[test]
fn the_default_locale_is_the_environments_if_that_is_installed() {
    let shell = Shell::new();
    // Installs two locales by copying `C.utf8`. The C library accepts the copies because it
    // identifies a locale only by the name of its folder.
    shell.prints("mkdir locales && for name in de_DE fr_FR; do cp -rL /usr/lib/locale/C.utf8 locales/$name; done", "");
    let cases = [
        ("LANG=de_DE", "de_DE 1,5"),
        ("LANG=de_DE LC_ALL=C", "en_US 1.5"),
        ("LC_CTYPE=fr_FR", "en_US 1,5"),
        ("LANG=tr_TR", "en_US 1.5"),
        ("LANG=de_DE LC_TIME=tr_TR", "en_US 1.5"),
    ];
    for (variables, expected) in cases {
        for run in RUNS {
            shell.prints(
                &format!("env -i PATH=\"$PATH\" LOCPATH=$PWD/locales {variables} {run} locale"),
                expected,
            );
        }
    }
}

#[test]
fn a_file_of_rules_gives_a_zone_with_daylight_saving() {
    let shell = Shell::new();
    shell.prints("ln -s /usr/share/zoneinfo/Europe/Lisbon link && cp -L link copy && { cat copy; echo; } >unlike", "");
    for file in ["link", "copy", "unlike"] {
        for run in RUNS {
            shell.prints(&format!("TZ=:$PWD/{file} {run} zone"), "Europe/Lisbon true");
        }
    }
}

#[test]
fn a_fork_servers_child_in_the_sandbox_has_its_clients_settings() {
    let line = "{ cat /usr/share/zoneinfo/Europe/Lisbon; echo; } >zone
        TZ=Asia/Tokyo LC_ALL=C minidvm zygote --socket z 2>log & server=$!
        trap 'kill $server' EXIT
        until grep -qs 'zygote ready' log; do kill -0 $server || exit; sleep 0.05; done
        for setting in locale zone; do
            env TZ=$PWD/zone LC_ALL=C.UTF-8 \
                minidvm run --zygote z --sandbox --main Settings samples.dex $setting
        done";
    Shell::new().prints(line, "en 1.5\nEurope/Lisbon true");
}

#[test]
fn english_loads_no_bundle_of_the_locale_data() {
    let count = |locale: &str| {
        let run = format!("minidvm -verbose:class {locale} -cp samples.dex Settings date");
        Shell::new()
            .run(&format!("{run} 2>&1 | grep -c 'resources.*[.]ext[.]'"))
            .stdout
            .trim()
            .parse::<u32>()
            .unwrap()
    };
    assert_eq!(count("-Duser.language=en -Duser.country=US"), 0);
    assert!(count("-Duser.language=de -Duser.country=DE") > 0);
}

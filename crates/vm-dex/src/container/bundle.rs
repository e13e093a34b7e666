//! Finds the APKs inside a bundle.
//!
//! An APK is the zip in which an Android app is installed. An app may be delivered as several APKs,
//! called *splits*: a *base* with the main code, and others for features, languages or screens. A
//! *bundle* is a zip of them, such as the `.apks` that Android's bundletool makes, or the `.xapk`
//! and `.apkm` of app stores.

use std::cmp::Reverse;

use super::zip::Zip;
use super::{ANDROID_MANIFEST, Result, is_class_name, multidex_name};

/// Returns the splits of a bundle, with the base first. If `zip` is not a bundle, it is returned as
/// the only item. A bundle inside a bundle is not unpacked.
pub(super) fn splits(zip: Zip<'_>) -> Result<Vec<Zip<'_>>> {
    // A zip with code or an Android manifest of its own is not a bundle, even if it also contains
    // APKs.
    if zip.contains(&multidex_name(0))
        || zip.contains(ANDROID_MANIFEST)
        || zip.names().any(is_class_name)
    {
        return Ok(vec![zip]);
    }

    let apks = || zip.names().filter(|name| name.ends_with(".apk"));
    let mut names: Vec<&str> = apks()
        .filter(|name| !is_standalone(name) && !is_variant(&zip, name))
        .collect();
    // bundletool calls the base `splits/base-master.apk`. If there is no such entry, use the first
    // standalone APK, which holds the whole app.
    if !zip.contains("splits/base-master.apk") {
        names.extend(apks().find(|name| is_standalone(name)));
    }
    if names.is_empty() {
        return Ok(vec![zip]);
    }
    // The base cannot always be recognised by name: in an .xapk it has the app's package name, such
    // as `com.example.apk`. In that case, the largest APK is assumed to be the base.
    names.sort_by_key(|name| (!is_named_base(name), Reverse(zip.size(name))));
    zip.check_expansion(names.iter().map(|name| zip.size(name)))?;
    names.iter().map(|name| zip.open_nested(name)).collect()
}

/// Returns whether an APK's name marks it as the base.
fn is_named_base(name: &str) -> bool {
    matches!(
        name.rsplit('/').next(),
        Some("base.apk" | "base-master.apk")
    )
}

/// Returns whether an APK is a copy of the whole app. bundletool makes one for each kind of device
/// that is too old for splits.
fn is_standalone(name: &str) -> bool {
    name.starts_with("standalones/")
}

/// Returns whether an APK is a variant of another split: the same part of the app, built for other
/// devices. bundletool names the variants of `NAME.apk` like `NAME_2.apk`.
fn is_variant(zip: &Zip<'_>, name: &str) -> bool {
    let numbered = name
        .strip_suffix(".apk")
        .and_then(|stem| stem.rsplit_once('_'));
    numbered.is_some_and(|(stem, number)| {
        number.parse::<u32>().is_ok() && zip.contains(&format!("{stem}.apk"))
    })
}

//! Bundles of split APKs: bundletool's `.apks`, and the `.xapk` and `.apkm` of app stores.

use std::cmp::Reverse;

use super::zip::Zip;
use super::{ANDROID_MANIFEST, Result, is_class_name, multidex_name};

/// The APKs of a bundle with the base first, or else the zip itself. Bundles do not nest.
pub(super) fn splits(zip: Zip<'_>) -> Result<Vec<Zip<'_>>> {
    // An app or a library may carry APKs as mere assets.
    if zip.contains(&multidex_name(0))
        || zip.contains(ANDROID_MANIFEST)
        || zip.names().any(is_class_name)
    {
        return Ok(vec![zip]);
    }
    let apks = || zip.names().filter(|name| name.ends_with(".apk"));
    // bundletool repeats the whole app in `standalones/`, once for each kind of old device.
    let standalone = apks()
        .find(|name| is_standalone(name))
        .filter(|_| !zip.contains("splits/base-master.apk"));
    let mut names: Vec<&str> = apks()
        .filter(|name| !is_standalone(name) && !is_variant(&zip, name))
        .chain(standalone)
        .collect();
    if names.is_empty() {
        return Ok(vec![zip]);
    }
    // An .xapk names its base after the app's package; there it is told by its size.
    names.sort_by_key(|name| (!is_named_base(name), Reverse(zip.size(name))));
    zip.check_expansion(names.iter().map(|name| zip.size(name)))?;
    names.iter().map(|name| zip.open_nested(name)).collect()
}

fn is_named_base(name: &str) -> bool {
    matches!(
        name.rsplit('/').next(),
        Some("base.apk" | "base-master.apk")
    )
}

fn is_standalone(name: &str) -> bool {
    name.starts_with("standalones/")
}

/// bundletool repeats a split for other devices as `NAME_2.apk`.
fn is_variant(zip: &Zip<'_>, name: &str) -> bool {
    let numbered = name
        .strip_suffix(".apk")
        .and_then(|stem| stem.rsplit_once('_'));
    numbered.is_some_and(|(stem, number)| {
        number.parse::<u32>().is_ok() && zip.contains(&format!("{stem}.apk"))
    })
}

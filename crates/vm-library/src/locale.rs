//! Finds the host's locale, and turns it into the system properties from which the class library
//! makes its default `Locale`.
//!
//! The choice is the one that `java` makes: `LC_MESSAGES` gives the locale for text, and `LC_CTYPE`
//! the locale for formats. If the environment names any locale that is not installed, the C library
//! uses none of them.

use std::sync::OnceLock;
use std::{env, ptr};

/// The two system properties for each part of a locale. The first applies in general, and the
/// second overrides it for formatting numbers and dates.
const PROPERTIES: [(&str, &str); 4] = [
    ("user.language", "user.language.format"),
    ("user.country", "user.country.format"),
    ("user.script", "user.script.format"),
    ("user.variant", "user.variant.format"),
];

/// The script code for each modifier of a POSIX locale (the part after `@`) that names a script.
const SCRIPTS: &[(&str, &str)] = &[
    ("arabic", "Arab"),
    ("cyrillic", "Cyrl"),
    ("devanagari", "Deva"),
    ("iqtelif", "Latn"),
    ("latin", "Latn"),
];
/// The Java variant for each modifier that names a variant of a language.
const VARIANTS: &[(&str, &str)] = &[("nynorsk", "NY"), ("valencia", "valencia")];

/// The locales that [`capture`] found. Like the environment, they belong to the process and not to
/// one VM.
static CAPTURED: OnceLock<Locales> = OnceLock::new();

/// Looks up the host's locales now, and keeps them for [`current`].
pub(crate) fn capture() {
    CAPTURED.get_or_init(Locales::of_host);
}

/// Returns the captured locales, or looks them up if none were captured.
pub(crate) fn current() -> Locales {
    CAPTURED.get().cloned().unwrap_or_else(Locales::of_host)
}

/// The names of the POSIX locales for text and for formats.
#[derive(Clone)]
pub(crate) struct Locales {
    messages: String,
    formats: String,
}

impl Locales {
    fn of_host() -> Locales {
        if are_installed() {
            Locales {
                messages: chosen_for("LC_MESSAGES"),
                formats: chosen_for("LC_CTYPE"),
            }
        } else {
            Locales {
                messages: "C".to_owned(),
                formats: "C".to_owned(),
            }
        }
    }

    /// Returns the system properties that describe these locales. A part of the locale is left out
    /// if `is_given` says that a `-D` option sets its property.
    pub fn properties(&self, is_given: impl Fn(&str) -> bool) -> Vec<(&'static str, String)> {
        let mut properties = Vec::new();
        let parts = parse(&self.messages).into_iter().zip(parse(&self.formats));
        for ((key, format_key), (value, format_value)) in PROPERTIES.into_iter().zip(parts) {
            if is_given(key) {
                continue;
            }
            properties.extend(value.map(|value| (key, value.to_owned())));
            if format_value != value {
                properties.extend(format_value.map(|value| (format_key, value.to_owned())));
            }
        }
        properties
    }
}

/// Returns whether the C library can load the locale that the environment names for each category.
fn are_installed() -> bool {
    // SAFETY: the name is a C string, and the new locale is freed without ever having been put to
    // use.
    unsafe {
        let locale = libc::newlocale(libc::LC_ALL_MASK, c"".as_ptr(), ptr::null_mut());
        if locale.is_null() {
            return false;
        }
        libc::freelocale(locale);
    }
    true
}

/// Returns the name of the locale that the environment selects for a category such as `LC_CTYPE`.
fn chosen_for(category: &str) -> String {
    let mut names = ["LC_ALL", category, "LANG"]
        .into_iter()
        .filter_map(|variable| env::var(variable).ok());
    names
        .find(|name| !name.is_empty())
        .unwrap_or_else(|| "C".to_owned())
}

/// Splits `language[_COUNTRY][.charset][@modifier]` into the parts that [`PROPERTIES`] lists.
fn parse(name: &str) -> [Option<&str>; 4] {
    let name = if matches!(name, "C" | "POSIX") {
        "en_US"
    } else {
        name
    };
    let (name, modifier) = name.split_once('@').unwrap_or((name, ""));
    let (name, _charset) = name.split_once('.').unwrap_or((name, ""));
    let (language, country) = name
        .split_once('_')
        .map_or((name, None), |(language, rest)| (language, Some(rest)));
    let language = if matches!(language, "C" | "POSIX") {
        "en"
    } else {
        language
    };

    let meaning_in = |table: &[(&str, &'static str)]| {
        table.iter().find(|row| row.0 == modifier).map(|row| row.1)
    };
    [
        Some(language),
        country,
        meaning_in(SCRIPTS),
        meaning_in(VARIANTS),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_posix_locale_gives_language_country_and_script() {
        assert_eq!(
            parse("de_AT.UTF-8@euro"),
            [Some("de"), Some("AT"), None, None]
        );
        assert_eq!(
            parse("sr_RS@latin"),
            [Some("sr"), Some("RS"), Some("Latn"), None]
        );
        assert_eq!(parse("C.UTF-8"), [Some("en"), None, None, None]);
        assert_eq!(parse("C"), [Some("en"), Some("US"), None, None]);
    }

    #[test]
    fn an_option_also_replaces_the_part_for_formats() {
        let locales = Locales {
            messages: "en_GB".into(),
            formats: "de_CH".into(),
        };
        let expected = [
            ("user.country", "GB".to_owned()),
            ("user.country.format", "CH".to_owned()),
        ];
        assert_eq!(locales.properties(|key| key == "user.language"), expected);
    }
}

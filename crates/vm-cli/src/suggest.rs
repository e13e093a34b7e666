//! Suggests similar names when the user mistypes one.

/// The most names to suggest: enough to include the intended one, and few enough for one line.
const MOST_MATCHES: usize = 3;
/// The most names that [`list`] shows.
const MOST_LISTED: usize = 12;

/// Returns a suffix for an error message, such as `; did you mean a.B or a.C?`, with the `names`
/// most similar to `typed`. Returns an empty string if none is similar.
pub fn nearest(typed: &str, names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut near: Vec<(usize, String)> = names
        .into_iter()
        .filter_map(|name| Some((distance(typed, name.as_ref())?, name.as_ref().to_owned())))
        .collect();
    near.sort();
    near.dedup();
    let names: Vec<String> = near
        .into_iter()
        .take(MOST_MATCHES)
        .map(|(_, name)| name)
        .collect();
    if names.is_empty() {
        String::new()
    } else {
        format!("; did you mean {}?", names.join(" or "))
    }
}

/// Joins `names` with commas. A long list is cut short, and ends with the number left out.
pub fn list(names: &[String]) -> String {
    match names.split_at_checked(MOST_LISTED) {
        Some((shown, rest @ [_, ..])) => format!("{} and {} more", shown.join(", "), rest.len()),
        _ => names.join(", "),
    }
}

/// Scores how much `name` differs from `typed`; lower is closer. Returns `None` if it is not
/// similar enough to suggest.
///
/// Similarity depends only on the simple names, without package, outer class or letter case. They
/// are similar if they differ by at most one edit in three letters, or if the typed name has at
/// least three letters and is a prefix of the other.
fn distance(typed: &str, name: &str) -> Option<usize> {
    let simple = |name: &str| {
        name.rsplit(['.', '$'])
            .next()
            .unwrap_or(name)
            .to_lowercase()
    };
    let typed_simple = simple(typed);
    let name_simple = simple(name);

    let edits = strsim::osa_distance(&typed_simple, &name_simple);
    let is_prefix = typed_simple.len() > 2 && name_simple.starts_with(&typed_simple);
    if edits > typed_simple.len().div_ceil(3) && !is_prefix {
        return None;
    }

    // An edit in the simple name weighs more than one in the package.
    Some(edits * 4 + strsim::osa_distance(typed, name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slips_missing_packages_and_prefixes_are_near() {
        let names = ["geo.Square", "geo.Circle", "app.Main"];
        assert_eq!(nearest("geo.Sqaure", names), "; did you mean geo.Square?");
        assert_eq!(nearest("main", names), "; did you mean app.Main?");
        assert_eq!(nearest("geo.Cir", names), "; did you mean geo.Circle?");
        assert_eq!(
            nearest("a.B.Inner", ["a.B$Inner"]),
            "; did you mean a.B$Inner?"
        );
        assert_eq!(nearest("Triangle", names), "");
    }
}

//! The nearest matches for a mistyped name.

/// Enough to hold the name that was meant, and few enough for one line.
const MOST_MATCHES: usize = 3;
const MOST_LISTED: usize = 12;

/// `; did you mean a.B or a.C?`, or nothing if no name is near.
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

/// The names with commas between them, cut short if they are many.
pub fn list(names: &[String]) -> String {
    match names.split_at_checked(MOST_LISTED) {
        Some((shown, rest @ [_, ..])) => format!("{} and {} more", shown.join(", "), rest.len()),
        _ => names.join(", "),
    }
}

/// Near is a slip in every third letter of the simple name, another package, or a name cut short.
fn distance(typed: &str, name: &str) -> Option<usize> {
    let simple = |name: &str| {
        name.rsplit(['.', '$'])
            .next()
            .unwrap_or(name)
            .to_lowercase()
    };
    let (typed_end, name_end) = (simple(typed), simple(name));
    let slips = strsim::osa_distance(&typed_end, &name_end);
    let near = slips <= typed_end.len().div_ceil(3)
        || typed_end.len() > 2 && name_end.starts_with(&typed_end);
    near.then(|| slips * 4 + strsim::osa_distance(typed, name))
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

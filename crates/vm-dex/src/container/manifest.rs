//! Parses a jar's manifest.
//!
//! A manifest is a main section followed by named sections, with empty lines between them. Each
//! section is a list of attributes:
//!
//! ```text
//! Main-Class: a.b.Main
//!
//! Name: a/b/
//! Sealed: true
//! ```

/// The attributes of one section of a manifest.
#[derive(Debug, Default)]
pub struct Attributes(Vec<(String, String)>);

impl Attributes {
    /// Reads the main section.
    pub fn main(manifest: &[u8]) -> Attributes {
        sections(manifest).next().unwrap_or_default()
    }

    /// Reads the attributes of the package in `folder`, such as `a/b/`. They are those of the main
    /// section, overridden by those of the sections that name the package.
    pub fn of_package(manifest: &[u8], folder: &str) -> Attributes {
        let mut sections = sections(manifest);
        let mut attributes = sections.next().unwrap_or_default();
        for section in sections.filter(|section| section.get("Name") == Some(folder)) {
            attributes.0.extend(section.0);
        }
        attributes
    }

    /// Looks up an attribute. As in the JDK, the case of a name does not matter, and the last of
    /// several values is used.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0
            .iter()
            .rfind(|(key, _)| key.eq_ignore_ascii_case(name))
            .map(|(_, value)| value.as_str())
    }
}

/// Returns the sections of a manifest, skipping a byte-order mark at its start.
fn sections(manifest: &[u8]) -> impl Iterator<Item = Attributes> {
    let mut rest = manifest
        .strip_prefix("\u{feff}".as_bytes())
        .unwrap_or(manifest);
    std::iter::from_fn(move || {
        if rest.is_empty() {
            None
        } else {
            Some(take_section(&mut rest))
        }
    })
}

/// Removes one section from the front of `rest`, and returns its attributes.
fn take_section(rest: &mut &[u8]) -> Attributes {
    // A line that starts with a space continues the previous one. The line break may fall between
    // the bytes of one character, so lines are joined before they are decoded as UTF-8.
    let mut headers: Vec<Vec<u8>> = Vec::new();
    loop {
        match (take_line(rest), headers.last_mut()) {
            ([], _) => break,
            ([b' ', continuation @ ..], Some(header)) => header.extend(continuation),
            (line, _) => headers.push(line.to_vec()),
        }
    }
    let split = |header: &Vec<u8>| {
        let header = String::from_utf8_lossy(header);
        let (name, value) = header.split_once(':')?;
        Some((name.to_owned(), value.trim().to_owned()))
    };
    Attributes(headers.iter().filter_map(split).collect())
}

/// Takes a line off the front of `rest`. A line may end with CR LF, LF or a lone CR.
fn take_line<'m>(rest: &mut &'m [u8]) -> &'m [u8] {
    let length = rest
        .iter()
        .position(|byte| matches!(byte, b'\r' | b'\n'))
        .unwrap_or(rest.len());
    let (line, ending) = rest.split_at(length);
    *rest = ending
        .strip_prefix(b"\r\n")
        .or(ending.get(1..))
        .unwrap_or_default();
    line
}

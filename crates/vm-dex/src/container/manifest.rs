//! A jar's manifest: a main section and then named ones, separated by empty lines, each a list of `Name: value`.

/// The attributes of one section of a manifest.
#[derive(Debug, Default)]
pub struct Attributes(Vec<(String, String)>);

impl Attributes {
    /// Reads the main section.
    pub fn main(manifest: &[u8]) -> Attributes {
        sections(manifest).next().unwrap_or_default()
    }

    /// Reads the attributes of a package, such as `a/b/`: those of the main section, overridden by its own.
    pub fn of_package(manifest: &[u8], folder: &str) -> Attributes {
        let mut sections = sections(manifest);
        let mut attributes = sections.next().unwrap_or_default();
        for section in sections.filter(|section| section.get("Name") == Some(folder)) {
            attributes.0.extend(section.0);
        }
        attributes
    }

    /// Looks up an attribute. As in the JDK, names match in either case, and the last of several values counts.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0
            .iter()
            .rfind(|(key, _)| key.eq_ignore_ascii_case(name))
            .map(|(_, value)| value.as_str())
    }
}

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

fn take_section(rest: &mut &[u8]) -> Attributes {
    // A long line goes on after a line break and a space. The break may fall inside a character, so join bytes.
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

/// Takes a line off the front of `rest`. It ends with CR LF, with LF, or with a lone CR.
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

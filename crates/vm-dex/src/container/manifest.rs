//! A jar's manifest.

/// Looks in the main section, which ends at the first empty line. Names match in either case.
pub(super) fn main_attribute(manifest: &[u8], name: &str) -> Option<String> {
    // A long line goes on after a line break and a space. The break may fall inside a character, so join bytes.
    let mut headers: Vec<Vec<u8>> = Vec::new();
    let lines = manifest.split(|&byte| byte == b'\n').map(|line| line.strip_suffix(b"\r").unwrap_or(line));
    for line in lines.take_while(|line| !line.is_empty()) {
        match (line.strip_prefix(b" "), headers.last_mut()) {
            (Some(rest), Some(header)) => header.extend(rest),
            _ => headers.push(line.to_vec()),
        }
    }
    headers.iter().find_map(|header| {
        let header = String::from_utf8_lossy(header);
        let (key, value) = header.trim_start_matches('\u{feff}').split_once(':')?;
        key.eq_ignore_ascii_case(name).then(|| value.trim().to_owned())
    })
}

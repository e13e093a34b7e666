//! Follows the `Class-Path` attribute in the manifests of jars, as `java` does.
//!
//! The attribute lists URLs relative to the jar's folder, and a URL that ends in `/` names a
//! folder. These *dependencies* are searched right after the jar that names them. Each is added
//! only once, and those that cannot be opened are skipped. For example, if `a.jar` names `c.jar`,
//! the class path `a.jar:b.jar` becomes `a.jar:c.jar:b.jar`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use rustc_hash::FxHashSet;
use vm_dex::container::{Attributes, Container};

use super::entry::Provenance;
use super::open::Input;
use super::{PathEntry, open_container};

/// The kind of process that will use the class path. It decides which entries a manifest may add.
#[derive(Clone, Copy, PartialEq)]
pub enum Setting {
    /// An ordinary run, in which a manifest may add any zip or folder.
    Unconfined,
    /// A run in the sandbox. The jar is not trusted, and it can read whatever is on its class path.
    /// Its manifest may therefore add only zips whose names end in `.jar`. That rules out folders,
    /// and the user's archives and documents, which are often zips too.
    Sandbox,
    /// A fork server. It copies each jar into memory, because the files may be rebuilt while it
    /// runs.
    ForkServer,
}

/// Returns the class path with the dependencies of each jar inserted after that jar.
pub fn with_dependencies(
    class_path: Vec<&'static PathEntry>,
    setting: Setting,
) -> Vec<&'static PathEntry> {
    if class_path
        .iter()
        .all(|entry| dependencies_of(entry).is_empty())
    {
        return class_path;
    }

    let real_paths: Vec<Option<PathBuf>> = class_path
        .iter()
        .map(|entry| entry.path()?.canonicalize().ok())
        .collect();

    let mut result = Vec::new();
    let mut seen = FxHashSet::default();
    for (&given, real_path) in class_path.iter().zip(&real_paths) {
        if let Some(path) = real_path
            && !seen.insert(path.clone())
        {
            continue;
        }
        result.push(given);

        // A depth-first search, with the next dependency on top of the stack.
        let mut pending = Vec::from_iter(dependencies_of(given).into_iter().rev());
        while let Some(dependency) = pending.pop() {
            let Ok(real_path) = dependency.path.canonicalize() else {
                continue;
            };
            if seen.contains(&real_path) {
                continue;
            }

            let also_given = real_paths
                .iter()
                .position(|path| path.as_ref() == Some(&real_path));
            let entry = match also_given {
                Some(index) => Some(class_path[index]),
                None => dependency.open(&real_path, setting),
            };
            if let Some(entry) = entry {
                seen.insert(real_path);
                result.push(entry);
                pending.extend(dependencies_of(entry).into_iter().rev());
            }
        }
    }
    result
}

/// A file or folder that a `Class-Path` attribute names.
#[derive(Debug, PartialEq)]
struct Dependency {
    path: PathBuf,
    is_folder: bool,
}

impl Dependency {
    /// Resolves a URL against `base`, the folder of the jar. Returns `None` unless the URL names a
    /// local file.
    fn parse(url: &str, base: &Path) -> Option<Dependency> {
        let path = match url.split_once(':') {
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("file") => {
                match rest.strip_prefix("//") {
                    Some(rest) => Some(rest.trim_start_matches("localhost"))
                        .filter(|path| path.starts_with('/'))?,
                    None => rest,
                }
            }
            Some((scheme, _)) if !scheme.contains('/') => return None,
            _ => url,
        };

        let is_folder = matches!(path.rsplit('/').next(), Some("" | "." | ".."));
        let decoded: Vec<u8> = percent_decode_str(path).collect();
        let mut path = PathBuf::new();
        for part in base.join(OsStr::from_bytes(&decoded)).iter() {
            // In a URL, `..` removes the preceding component, even if that is a symbolic link.
            if part == ".." {
                path.pop();
            } else {
                path.push(part);
            }
        }
        Some(Dependency { path, is_folder })
    }

    /// Opens the dependency, whose path with all links resolved is `real_path`. Returns `None` if
    /// it cannot be opened or `setting` does not allow it.
    fn open(&self, real_path: &Path, setting: Setting) -> Option<&'static PathEntry> {
        let is_named_jar = real_path
            .extension()
            .is_some_and(|extension| extension.eq_ignore_ascii_case("jar"));
        if setting == Setting::Sandbox && (self.is_folder || !is_named_jar) {
            return None;
        }

        let container = match setting {
            _ if self.is_folder && real_path.is_dir() => Container::folder(real_path),
            // Opening a pipe or a device could block, or take the program's input.
            _ if self.is_folder || !real_path.is_file() => return None,
            Setting::ForkServer => Input::open(real_path, u64::MAX)
                .ok()?
                .into_container(real_path)
                .ok()?,
            Setting::Unconfined | Setting::Sandbox => open_container(real_path).ok()?,
        };
        if !container.is_folder() && !container.is_zip() {
            return None;
        }

        PathEntry::with_provenance(
            Some(&self.path),
            Box::leak(Box::new(container)),
            Provenance::Manifest,
        )
        .ok()
    }
}

/// Returns the dependencies that the manifest of `jar` lists, in order.
fn dependencies_of(jar: &PathEntry) -> Vec<Dependency> {
    let attributes = Attributes::main(jar.manifest());
    let (Some(urls), Some(path)) = (attributes.get("Class-Path"), jar.path()) else {
        return Vec::new();
    };

    // The URLs are relative to the jar's folder. As in `java`, symbolic links in the jar's path are
    // resolved first if the command line names the jar, but not if a manifest does.
    let path = if jar.is_dependency() {
        Ok(path.to_owned())
    } else {
        path.canonicalize()
    };
    let Some(base) = path.as_deref().ok().and_then(Path::parent) else {
        return Vec::new();
    };

    urls.split_ascii_whitespace()
        .filter_map(|url| Dependency::parse(url, base))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_names_a_local_file_or_folder() {
        let parse = |url| Dependency::parse(url, Path::new("/app/bin"));
        let named = |path: &str, is_folder| {
            Some(Dependency {
                path: path.into(),
                is_folder,
            })
        };
        assert_eq!(
            parse("../my%20lib/a.jar"),
            named("/app/my lib/a.jar", false)
        );
        assert_eq!(parse("."), named("/app/bin", true));
        assert_eq!(parse("file:///opt/classes/"), named("/opt/classes", true));
        assert_eq!(parse("file:a.jar"), named("/app/bin/a.jar", false));
        assert_eq!(parse("other:a.jar"), None);
    }
}

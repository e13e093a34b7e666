//! What the image takes from the JDK's folder besides its modules: the files of `java.home`, and licence notices.

use std::collections::HashSet;
use std::fs;

use anyhow::{Context, Result};

use crate::cache::read_tree;
use crate::jdk::Jdk;

const SECURITY_PROPERTIES: &str = "conf/security/java.security";
const REQUIRED: [&str; 4] = [
    "lib/tzdb.dat",
    SECURITY_PROPERTIES,
    "conf/logging.properties",
    "conf/net.properties",
];
/// Some vendors leave these out, and the library does without.
const OPTIONAL: [&str; 2] = [
    "lib/security/blocked.certs",
    "lib/security/public_suffix_list.dat",
];

/// The security providers whose modules are embedded, in the JDK's order.
const PROVIDERS: [&str; 5] = ["SUN", "SunRsaSign", "SunEC", "SunJSSE", "SunJCE"];

/// The files that the library opens under `java.home`, by relative path.
pub fn files(jdk: &Jdk) -> Result<Vec<(&'static str, Vec<u8>)>> {
    let mut files = Vec::new();
    for name in REQUIRED {
        let path = jdk.home.join(name);
        let content = fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
        files.push((
            name,
            if name == SECURITY_PROPERTIES {
                trim_security_properties(&content)
            } else {
                content
            },
        ));
    }
    files.extend(
        OPTIONAL
            .into_iter()
            .filter_map(|name| Some((name, fs::read(jdk.home.join(name)).ok()?))),
    );
    Ok(files)
}

/// Lists only our providers, and drops the comments, which are most of the file and slow to parse.
fn trim_security_properties(content: &[u8]) -> Vec<u8> {
    let providers = (1..)
        .zip(PROVIDERS)
        .map(|(rank, name)| format!("security.provider.{rank}={name}\n"));
    let text = String::from_utf8_lossy(content);
    let is_kept = |line: &&str| {
        !(line.is_empty() || line.starts_with('#') || line.starts_with("security.provider."))
    };
    let settings = text
        .lines()
        .map(str::trim)
        .filter(is_kept)
        .map(|line| format!("{line}\n"));
    providers.chain(settings).collect::<String>().into_bytes()
}

/// The notices that the JDK ships for `modules`, each once.
pub fn notices(jdk: &Jdk, modules: &[&str]) -> Result<String> {
    let mut text = format!(
        "minidvm embeds the class library of OpenJDK {}, converted to dex and patched.\n\
         It is under the GNU General Public License, version 2, with the Classpath Exception\n\
         (https://openjdk.org/legal/gplv2+ce.html); its source is at https://github.com/openjdk/jdk17u.\n",
        jdk.version()
    );
    let legal = jdk.home.join("legal");
    let mut seen = HashSet::new();
    for folder in modules
        .iter()
        .map(|module| legal.join(module))
        .filter(|folder| folder.is_dir())
    {
        for (path, content) in read_tree(&folder)? {
            if seen.insert(content.clone()) {
                let name = path.strip_prefix(&legal)?.display();
                text += &format!(
                    "\n===== {name} =====\n\n{}",
                    String::from_utf8_lossy(&content)
                );
            }
        }
    }
    Ok(text)
}

//! Collects the files that minidvm embeds from the JDK's folder, apart from the modules. They are
//! the data and configuration files that the class library reads from `java.home`, and the licence
//! notices.

use std::collections::HashSet;
use std::fs;

use anyhow::{Context, Result};

use crate::cache::read_tree;
use crate::jdk::Jdk;

const SECURITY_PROPERTIES: &str = "conf/security/java.security";
/// The files that every JDK has, and without which the build fails.
const REQUIRED: [&str; 4] = [
    "lib/tzdb.dat",
    SECURITY_PROPERTIES,
    "conf/logging.properties",
    "conf/net.properties",
];
/// The files that some vendors leave out. The class library works without them.
const OPTIONAL: [&str; 2] = [
    "lib/security/blocked.certs",
    "lib/security/public_suffix_list.dat",
];

/// The security providers whose modules minidvm embeds, in the JDK's order of preference.
const PROVIDERS: [&str; 5] = ["SUN", "SunRsaSign", "SunEC", "SunJSSE", "SunJCE"];

/// Returns the relative path and content of each file that the class library opens under
/// `java.home`.
pub fn files(jdk: &Jdk) -> Result<Vec<(&'static str, Vec<u8>)>> {
    let mut files = Vec::new();
    for name in REQUIRED {
        let path = jdk.home.join(name);
        let mut content =
            fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
        if name == SECURITY_PROPERTIES {
            content = trim_security_properties(&content);
        }
        files.push((name, content));
    }
    for name in OPTIONAL {
        if let Ok(content) = fs::read(jdk.home.join(name)) {
            files.push((name, content));
        }
    }
    Ok(files)
}

/// Rewrites `java.security` so that it lists only the embedded providers. It also drops the
/// comments, which make up most of the file and are slow to parse.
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

/// Returns the class library's licence, followed by the notices that the JDK ships for `modules`. A
/// notice that several modules share appears once.
pub fn notices(jdk: &Jdk, modules: &[&str]) -> Result<String> {
    let mut text = format!(
        "minidvm embeds the class library of OpenJDK {}, converted to dex and patched.\n\
         It is under the GNU General Public License, version 2, with the Classpath Exception\n\
         (https://openjdk.org/legal/gplv2+ce.html); its source is at \
         https://github.com/openjdk/jdk17u.\n",
        jdk.version()
    );

    let legal = jdk.home.join("legal");
    let mut seen = HashSet::new();
    for module in modules {
        let folder = legal.join(module);
        if !folder.is_dir() {
            continue;
        }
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

//! Finding a JDK 17, and running its tools.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};

/// Folders whose children are JDKs; a relative one is under the home folder.
const USUAL_FOLDERS: [&str; 8] = [
    "/usr/lib/jvm",
    "/usr/lib64/jvm",
    "/usr/java",
    "/opt/java",
    "/opt",
    ".sdkman/candidates/java",
    ".jdks",
    ".gradle/jdks",
];

const HOW_TO_INSTALL: &str = "Install one, or point JAVA_HOME at one:
    Debian, Ubuntu:  sudo apt-get install openjdk-17-jdk-headless
    Fedora, RHEL:    sudo dnf install java-17-openjdk-devel
    Arch:            sudo pacman -S jdk17-openjdk
    anywhere:        conda create -p ~/.jdks/conda-17 -c conda-forge openjdk=17";

/// The tools run for a second or two, so start-up time is all that counts.
const QUICK_JVM: [&str; 3] = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"];

#[derive(Hash)]
pub struct Jdk {
    pub home: PathBuf,
    /// The text of its `release` file, which tells one build from another.
    release: String,
}

impl Jdk {
    /// The first JDK 17 for HotSpot in `JAVA_HOME`, on `PATH`, or in the usual folders.
    pub fn find() -> Result<Jdk> {
        let mut refusals = String::new();
        for home in candidates() {
            let Ok(release) = fs::read_to_string(home.join("release")) else { continue };
            let jdk = Jdk { home, release };
            match jdk.flaw() {
                None => return Ok(jdk),
                Some(flaw) => refusals += &format!("{} {flaw}.\n", jdk.home.display()),
            }
        }
        bail!("minidvm's class library is built from OpenJDK 17, and none was found.\n{refusals}{HOW_TO_INSTALL}")
    }

    fn flaw(&self) -> Option<String> {
        let version = self.property("JAVA_VERSION").unwrap_or("unknown");
        if version.split(['.', '-', '+']).next() != Some("17") {
            Some(format!("is version {version}"))
        } else if self.release.to_lowercase().contains("openj9") {
            Some("is OpenJ9, which has another java.lang".to_owned())
        } else if !self.home.join("bin/javac").exists() {
            Some("has no javac".to_owned())
        } else {
            None
        }
    }

    fn property(&self, key: &str) -> Option<&str> {
        let value = self.release.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix('='))?;
        Some(value.trim_matches('"'))
    }

    /// Such as `17.0.9 (Eclipse Adoptium)`.
    pub fn version(&self) -> String {
        let version = self.property("JAVA_VERSION").unwrap_or("17");
        self.property("IMPLEMENTOR").map_or_else(|| version.to_owned(), |vendor| format!("{version} ({vendor})"))
    }

    pub fn java(&self) -> Command {
        let mut command = Command::new(self.home.join("bin/java"));
        command.args(QUICK_JVM);
        command
    }

    pub fn javac(&self) -> Command {
        let mut command = Command::new(self.home.join("bin/javac"));
        command.args(QUICK_JVM.map(|option| format!("-J{option}")));
        command
    }
}

/// Runs a tool to its end and returns its stdout. Its complaints go to the build's stderr.
pub fn run(command: &mut Command) -> Result<Vec<u8>> {
    let tool = Path::new(command.get_program()).display().to_string();
    let output = command.stderr(Stdio::inherit()).output().with_context(|| format!("cannot run {tool}"))?;
    ensure!(output.status.success(), "{tool} failed ({})", output.status);
    Ok(output.stdout)
}

fn candidates() -> Vec<PathBuf> {
    let mut homes: Vec<PathBuf> = env::var_os("JAVA_HOME").map(PathBuf::from).into_iter().collect();
    for folder in env::split_paths(&env::var_os("PATH").unwrap_or_default()) {
        homes.extend(folder.join("javac").canonicalize().ok().and_then(|javac| Some(javac.ancestors().nth(2)?.into())));
    }
    let user_home = env::home_dir().unwrap_or_default();
    for folder in USUAL_FOLDERS {
        let entries = fs::read_dir(user_home.join(folder)).into_iter().flatten().flatten();
        let mut children: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
        children.sort();
        homes.extend(children);
    }
    let mut distinct = Vec::new();
    // A conda environment keeps its JDK in lib/jvm.
    for home in homes.iter().flat_map(|home| [home.clone(), home.join("lib/jvm")]) {
        distinct.extend(home.canonicalize().ok().filter(|home| !distinct.contains(home)));
    }
    distinct
}

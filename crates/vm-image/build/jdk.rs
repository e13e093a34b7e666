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
const QUICK_JVM: [&str; 3] = [
    "-XX:TieredStopAtLevel=1",
    "-XX:+UseSerialGC",
    "-XX:-UsePerfData",
];

#[derive(Hash)]
pub struct Jdk {
    pub home: PathBuf,
    version: String,
    vendor: String,
    /// Tells one build from another.
    build: String,
    vm_name: String,
}

impl Jdk {
    /// The first JDK 17 for HotSpot in `JAVA_HOME`, on `PATH`, or in the usual folders.
    pub fn find() -> Result<Jdk> {
        let mut refusals = String::new();
        for home in candidates() {
            let Some(jdk) = Jdk::at(home) else { continue };
            match jdk.flaw() {
                None => return Ok(jdk),
                Some(flaw) => refusals += &format!("{} {flaw}.\n", jdk.home.display()),
            }
        }
        bail!(
            "minidvm's class library is built from OpenJDK 17, and none was found.\n{refusals}{HOW_TO_INSTALL}"
        )
    }

    /// Asks its `java`, since not every JDK has a `release` file: some of conda-forge's do not.
    fn at(home: PathBuf) -> Option<Jdk> {
        let answer = Command::new(home.join("bin/java"))
            .args(["-XshowSettings:properties", "-version"])
            .output()
            .ok()?;
        let settings = String::from_utf8_lossy(&answer.stderr);
        let [version, vendor, build, vm_name] = [
            "java.version",
            "java.vendor",
            "java.runtime.version",
            "java.vm.name",
        ]
        .map(|key| {
            settings
                .lines()
                .find_map(|line| line.trim().strip_prefix(key)?.strip_prefix(" = "))
        });
        Some(Jdk {
            home,
            version: version?.into(),
            vendor: vendor?.into(),
            build: build?.into(),
            vm_name: vm_name?.into(),
        })
    }

    fn flaw(&self) -> Option<String> {
        let version = &self.version;
        if version.split(['.', '-', '+']).next() != Some("17") {
            Some(format!("is version {version}"))
        } else if self.vm_name.contains("OpenJ9") {
            Some("is OpenJ9, which has another java.lang".to_owned())
        } else if !self.home.join("bin/javac").exists() {
            Some("has no javac".to_owned())
        } else {
            None
        }
    }

    /// Such as `17.0.9 (Eclipse Adoptium)`.
    pub fn version(&self) -> String {
        format!("{} ({})", self.version, self.vendor)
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
    let output = command
        .stderr(Stdio::inherit())
        .output()
        .with_context(|| format!("cannot run {tool}"))?;
    ensure!(output.status.success(), "{tool} failed ({})", output.status);
    Ok(output.stdout)
}

fn candidates() -> Vec<PathBuf> {
    let mut homes: Vec<PathBuf> = env::var_os("JAVA_HOME")
        .map(PathBuf::from)
        .into_iter()
        .collect();
    for folder in env::split_paths(&env::var_os("PATH").unwrap_or_default()) {
        homes.extend(
            folder
                .join("javac")
                .canonicalize()
                .ok()
                .and_then(|javac| Some(javac.ancestors().nth(2)?.into())),
        );
    }
    let user_home = env::home_dir().unwrap_or_default();
    for folder in USUAL_FOLDERS {
        let entries = fs::read_dir(user_home.join(folder))
            .into_iter()
            .flatten()
            .flatten();
        let mut children: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
        children.sort();
        homes.extend(children);
    }
    let mut distinct = Vec::new();
    // A conda environment has only links in its `bin`.
    for home in homes {
        let real_home = home
            .join("bin/java")
            .canonicalize()
            .ok()
            .and_then(|java| Some(java.ancestors().nth(2)?.into()));
        distinct.extend(real_home.filter(|home| !distinct.contains(home)));
    }
    distinct
}

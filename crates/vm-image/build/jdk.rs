//! Finds an installed JDK 17, and runs its tools.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};

/// The folders in which JDKs are commonly installed. A relative path starts at the user's home
/// folder.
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

/// JVM options that shorten start-up. The tools run for only a second or two, so their peak speed
/// does not matter.
const QUICK_JVM: [&str; 3] = [
    "-XX:TieredStopAtLevel=1",
    "-XX:+UseSerialGC",
    "-XX:-UsePerfData",
];

/// An installed JDK. The build's cache includes a hash of this value in its keys, so switching to
/// another JDK rebuilds the class library.
#[derive(Hash)]
pub struct Jdk {
    pub home: PathBuf,
    version: String,
    vendor: String,
    /// The property `java.runtime.version`, which distinguishes builds of the same version.
    build: String,
    vm_name: String,
}

impl Jdk {
    /// Returns the first suitable JDK in `JAVA_HOME`, on `PATH`, or in the usual folders. If there
    /// is none, the error says why each candidate was refused.
    pub fn find() -> Result<Jdk> {
        let mut refusals = String::new();
        for home in candidates() {
            let Some(jdk) = Jdk::at(home) else { continue };
            match jdk.unsuitability() {
                None => return Ok(jdk),
                Some(reason) => refusals += &format!("{} {reason}.\n", jdk.home.display()),
            }
        }
        bail!(
            "minidvm's class library is built from OpenJDK 17, and none was found.\n\
             {refusals}{HOW_TO_INSTALL}"
        )
    }

    /// Describes the JDK in `home`, or returns `None` if there is none. It runs `java` to find out,
    /// because some JDKs, such as some builds from conda-forge, have no `release` file.
    fn at(home: PathBuf) -> Option<Jdk> {
        let answer = Command::new(home.join("bin/java"))
            .args(["-XshowSettings:properties", "-version"])
            .output()
            .ok()?;
        let settings = String::from_utf8_lossy(&answer.stderr);
        let property = |key: &str| {
            settings
                .lines()
                .find_map(|line| line.trim().strip_prefix(key)?.strip_prefix(" = "))
        };
        Some(Jdk {
            home,
            version: property("java.version")?.into(),
            vendor: property("java.vendor")?.into(),
            build: property("java.runtime.version")?.into(),
            vm_name: property("java.vm.name")?.into(),
        })
    }

    /// Returns the reason why the class library cannot be built from this JDK, or `None` if it can.
    fn unsuitability(&self) -> Option<String> {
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

    /// Returns the version and the vendor, such as `17.0.9 (Eclipse Adoptium)`.
    pub fn version(&self) -> String {
        format!("{} ({})", self.version, self.vendor)
    }

    /// Returns a command that runs this JDK's `java`.
    pub fn java(&self) -> Command {
        let mut command = Command::new(self.home.join("bin/java"));
        command.args(QUICK_JVM);
        command
    }

    /// Returns a command that runs this JDK's `javac`.
    pub fn javac(&self) -> Command {
        let mut command = Command::new(self.home.join("bin/javac"));
        command.args(QUICK_JVM.map(|option| format!("-J{option}")));
        command
    }
}

/// Runs a tool to completion and returns its standard output. The tool shares the build script's
/// standard error.
pub fn run(command: &mut Command) -> Result<Vec<u8>> {
    let tool = Path::new(command.get_program()).display().to_string();
    let output = command
        .stderr(Stdio::inherit())
        .output()
        .with_context(|| format!("cannot run {tool}"))?;
    ensure!(output.status.success(), "{tool} failed ({})", output.status);
    Ok(output.stdout)
}

/// Returns the folders that may hold a JDK, in order of preference and without duplicates.
fn candidates() -> Vec<PathBuf> {
    let mut homes = Vec::new();
    if let Some(java_home) = env::var_os("JAVA_HOME") {
        homes.push(PathBuf::from(java_home));
    }
    for folder in env::split_paths(&env::var_os("PATH").unwrap_or_default()) {
        if let Some(home) = home_of_tool(&folder.join("javac")) {
            homes.push(home);
        }
    }
    let user_home = env::home_dir().unwrap_or_default();
    for folder in USUAL_FOLDERS {
        homes.extend(sorted_children(&user_home.join(folder)));
    }

    // A candidate's `bin/java` may be a symbolic link to a JDK elsewhere, as in a conda
    // environment. Replace each candidate with the real folder of its JDK.
    let mut distinct = Vec::new();
    for home in homes {
        if let Some(real_home) = home_of_tool(&home.join("bin/java"))
            && !distinct.contains(&real_home)
        {
            distinct.push(real_home);
        }
    }
    distinct
}

/// Follows the symbolic links from `tool` to a file `HOME/bin/TOOL`, and returns `HOME`.
fn home_of_tool(tool: &Path) -> Option<PathBuf> {
    let real_tool = tool.canonicalize().ok()?;
    Some(real_tool.parent()?.parent()?.to_owned())
}

/// Returns the sorted paths of the entries in `folder`, or none if it cannot be read.
fn sorted_children(folder: &Path) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(folder) else {
        return Vec::new();
    };
    let mut children: Vec<PathBuf> = entries.flatten().map(|entry| entry.path()).collect();
    children.sort();
    children
}

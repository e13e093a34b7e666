//! The files in `passes/`, each of which shows what one pass does.
//!
//! A file starts with lines of introduction, which begin with `##`. Then come its cases:
//!
//! ```text
//! # The title, which states what the case shows
//! static int test(int a) { return a + 1; }
//! static void run() { test(1); }
//! --- before
//! (generated: the graph of `test` before the first run of the pass)
//! --- after
//! (generated: the graph after it)
//! ```
//!
//! To add a case, write its title and its Java, and run the test with `UPDATE_LISTINGS=1`. Keep a
//! method that is to be inlined under 20 dex instructions. Whether a larger one is inlined depends
//! on how hot it seems, and the interpreter measures that only by sampling.
//!
//! `docs/internals/tour.md` explains the notation of the graphs.

use std::fs;
use std::path::{Path, PathBuf};

use vm_jit::listing::Pass;

use crate::example::{Example, Listings};
use crate::{Document, in_crate};

/// The name of each file, and the pass that it shows. Constants are folded while the graph is
/// built, so both `build` and `fold` show `Pass::Build`.
const FILES: [(&str, Pass); 8] = [
    ("build", Pass::Build),
    ("fold", Pass::Build),
    ("cleanup", Pass::Cleanup),
    ("redundancy", Pass::Redundancy),
    ("escape", Pass::Escape),
    ("branches", Pass::Branches),
    ("hoist", Pass::Hoist),
    ("bounds", Pass::Bounds),
];

/// One file of `passes/`, without its generated listings.
pub struct PassFile {
    path: PathBuf,
    pass: Pass,
    introduction: String,
    cases: Vec<Case>,
}

struct Case {
    title: String,
    java: String,
}

impl PassFile {
    pub fn read_all() -> Vec<PassFile> {
        FILES.map(|(name, pass)| PassFile::read(name, pass)).into()
    }

    fn read(name: &str, pass: Pass) -> PassFile {
        let path = in_crate(&format!("tests/listings/passes/{name}.txt"));
        let text = fs::read_to_string(&path).unwrap();
        let mut sections = text.split("\n# ");
        let introduction = sections.next().unwrap().to_owned();
        let cases: Vec<Case> = sections.map(Case::parse).collect();
        assert!(!cases.is_empty(), "{name}.txt has no cases");
        PassFile {
            path,
            pass,
            introduction,
            cases,
        }
    }
}

impl Case {
    /// Parses the text that follows a case's `# `, and drops the generated listings.
    fn parse(section: &str) -> Case {
        let mut lines = section.trim_end().lines();
        let title = lines.next().unwrap().to_owned();
        let java = lines
            .take_while(|line| !line.starts_with("--- "))
            .map(|line| format!("{line}\n"))
            .collect();
        Case { title, java }
    }
}

impl Document for PassFile {
    fn path(&self) -> &Path {
        &self.path
    }

    fn examples(&self) -> Vec<Example> {
        let example = |case: &Case| Example {
            members: case.java.clone(),
            method: "test",
            wants_machine_code: false,
        };
        self.cases.iter().map(example).collect()
    }

    fn render(&self, listings: &[Listings]) -> String {
        let mut text = self.introduction.clone();
        for (Case { title, java }, listings) in self.cases.iter().zip(listings) {
            let graphs = &listings.graphs;
            let index = graphs.iter().position(|it| it.0 == self.pass).unwrap();
            // The first pass builds the graph, so its input is the dex code.
            let before = match index {
                0 => &listings.dex,
                _ => &graphs[index - 1].1,
            };
            let after = &graphs[index].1;
            text += &format!("\n# {title}\n{java}--- before\n{before}--- after\n{after}");
        }
        text
    }
}

//! The page `docs/internals/tour.md`, which follows one method through the VM.
//!
//! A line such as `<!-- listing: dex -->` names the code block that follows it. The block named
//! `java` is the example, and all the others are generated from it.

use std::fs;
use std::path::{Path, PathBuf};

use vm_heap::{DATA_OFFSET, LENGTH_OFFSET};
use vm_jit::listing::Pass;

use crate::example::{Example, Listings};
use crate::{Document, in_crate};

/// The start of the line that names a code block.
const MARKER: &str = "<!-- listing: ";

pub struct Tour {
    path: PathBuf,
    text: String,
}

/// A named code block, with the prose that follows it.
struct Section<'a> {
    name: &'a str,
    /// The word after the block's opening fence.
    language: &'a str,
    code: &'a str,
    prose: &'a str,
}

impl Tour {
    pub fn read() -> Tour {
        let path = in_crate("../../docs/internals/tour.md");
        let text = fs::read_to_string(&path).unwrap();
        Tour { path, text }
    }

    fn sections(&self) -> impl Iterator<Item = Section<'_>> {
        self.text.split(MARKER).skip(1).map(|text| {
            let (name, text) = text
                .split_once(" -->\n```")
                .expect("a block follows a marker");
            let (language, text) = text.split_once('\n').unwrap();
            let (code, prose) = text.split_once("```").expect("the block is closed");
            Section {
                name,
                language,
                code,
                prose,
            }
        })
    }
}

impl Document for Tour {
    fn path(&self) -> &Path {
        &self.path
    }

    fn examples(&self) -> Vec<Example> {
        let java = self.sections().find(|section| section.name == "java");
        vec![Example {
            members: java.expect("the page has its example").code.to_owned(),
            method: "sum",
            wants_machine_code: true,
        }]
    }

    fn render(&self, listings: &[Listings]) -> String {
        let listings = &listings[0];
        let graph_after = |pass| {
            let found = listings.graphs.iter().find(|graph| graph.0 == pass);
            found.unwrap().1.clone()
        };

        let mut text = self.text.split(MARKER).next().unwrap().to_owned();
        for Section {
            name,
            language,
            code,
            prose,
        } in self.sections()
        {
            let code = match name {
                "java" => code.to_owned(),
                "dex" => listings.dex.clone(),
                "slots" => listings.slots.clone(),
                "built graph" => graph_after(Pass::Build),
                "optimised graph" => graph_after(Pass::Finish),
                "machine code" => machine_code(listings),
                _ => panic!("the page asks for an unknown listing, {name}"),
            };
            text += &format!("{MARKER}{name} -->\n```{language}\n{code}```{prose}");
        }
        text
    }
}

/// Tidies Cranelift's listing of the machine code: it gives names to addresses, and drops the
/// `uninit` lines, which are notes for the register allocator and produce no code.
fn machine_code(listings: &Listings) -> String {
    let mut text = String::new();
    for line in listings.machine_code.as_ref().unwrap().lines() {
        let mut words = line.split_whitespace();
        match words.next() {
            None | Some("uninit") => {}
            Some(label) if label.ends_with(':') => text += &format!("{label}\n"),
            Some(mnemonic) => {
                let operands = words.collect::<Vec<_>>().join(" ");
                text += format!("  {mnemonic:6}{operands}").trim_end();
                text += "\n";
            }
        }
    }

    for offset in [LENGTH_OFFSET, DATA_OFFSET] {
        let address = format!("{:#x}", listings.heap_base + offset);
        text = text.replace(&address, &format!("HEAP+{offset}"));
    }
    text.replace("label", "block")
        .replace("User(userextname0)", "runtime")
        .replace("<offset:1>+(", "SPILL(")
        .replace("<offset:1>", "SPILL")
}

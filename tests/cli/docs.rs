//! Checks the manual: the examples in the guides print what they show, and every link resolves.

use std::fs;
use std::path::{Path, PathBuf};

use crate::{Shell, repository};

/// Runs the examples in a page of `docs/users`.
///
/// In a `console` block, a line that starts with `$` is a command. The lines up to the next
/// command are what it must print, on stdout and stderr together.
fn check_examples(page: &str) {
    let shell = Shell::new();
    let text = fs::read_to_string(repository().join("docs/users").join(page)).unwrap();

    let blocks = text
        .split("```console")
        .skip(1)
        .map(|rest| rest.split("\n```").next().unwrap());
    let examples: Vec<String> = blocks
        .flat_map(|block| block.split("\n$ ").skip(1))
        .map(|example| example.replace("\\\n", ""))
        .collect();
    assert!(!examples.is_empty());

    for example in examples {
        let (command, expected) = example.split_once('\n').unwrap_or((&example, ""));
        let output = shell.run(&format!("exec 2>&1; {command}"));
        assert_eq!(output.stdout.trim_end(), expected, "{command}");
    }
}

#[test]
fn decrypting_strings_goes_as_described() {
    check_examples("decrypt-strings.md");
}

#[test]
fn verifying_in_ci_goes_as_described() {
    check_examples("verify-in-ci.md");
}

/// Returns the Markdown files in `folder` and in its subfolders.
fn pages_under(folder: &Path) -> Vec<PathBuf> {
    let mut pages = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            pages.extend(pages_under(&path));
        } else if path.extension().is_some_and(|extension| extension == "md") {
            pages.push(path);
        }
    }
    pages
}

/// Returns `markdown` without its fenced code blocks, which contain neither links nor headings.
fn without_code_blocks(markdown: &str) -> String {
    let mut prose = String::new();
    let mut in_code_block = false;
    for line in markdown.lines() {
        if line.trim_start().starts_with("```") {
            in_code_block = !in_code_block;
        } else if !in_code_block {
            prose.push_str(line);
            prose.push('\n');
        }
    }
    prose
}

/// Returns the target of each link and image, which is the part in parentheses in `[text](target)`.
fn link_targets(markdown: &str) -> Vec<String> {
    let prose = without_code_blocks(markdown);
    // Splitting at backticks gives pieces that are alternately outside and inside inline code.
    let outside_code: String = prose.split('`').step_by(2).collect();

    outside_code
        .split("](")
        .skip(1)
        .filter_map(|rest| rest.split_once(')'))
        .map(|(target, _)| target.to_owned())
        .collect()
}

/// Returns the anchor of each heading. As on GitHub, that is the heading in lower case, without
/// punctuation, and with hyphens in place of spaces.
fn anchors(markdown: &str) -> Vec<String> {
    let mut anchors = Vec::new();
    for line in without_code_blocks(markdown).lines() {
        if line.starts_with('#') {
            let heading = line.trim_start_matches('#').trim();
            let mut anchor = heading.to_lowercase().replace(' ', "-");
            anchor.retain(|letter| letter.is_alphanumeric() || matches!(letter, '-' | '_'));
            anchors.push(anchor);
        }
    }
    anchors
}

/// Returns whether a relative link in `page` leads to a file that exists and, if the link has an
/// anchor, to a heading in that file.
fn resolves(page: &Path, target: &str) -> bool {
    let (path, anchor) = target.split_once('#').unwrap_or((target, ""));
    let file = if path.is_empty() {
        page.to_owned()
    } else {
        page.parent().unwrap().join(path)
    };

    if anchor.is_empty() {
        return file.exists();
    }
    fs::read_to_string(file).is_ok_and(|text| anchors(&text).contains(&anchor.to_owned()))
}

#[test]
fn every_relative_link_resolves() {
    let root = repository();
    let mut pages = pages_under(&root.join("docs"));
    pages.extend(["README.md", "CHANGELOG.md", "programs/README.md"].map(|name| root.join(name)));

    let mut broken = Vec::new();
    for page in &pages {
        for target in link_targets(&fs::read_to_string(page).unwrap()) {
            let is_relative = !target.contains("://");
            if is_relative && !resolves(page, &target) {
                let name = page.strip_prefix(&root).unwrap().display();
                broken.push(format!("{name}: {target}"));
            }
        }
    }
    assert!(broken.is_empty(), "broken links:\n{}", broken.join("\n"));
}

#[test]
fn links_and_headings_are_found_only_outside_code() {
    let markdown = "\
## What `call` can't do
See [`a`](a.md#b) and ![c](c.png), but not `table[0](x)`.
```sh
# comment [d](d.md)
```
";
    assert_eq!(link_targets(markdown), ["a.md#b", "c.png"]);
    assert_eq!(anchors(markdown), ["what-call-cant-do"]);
}

#[test]
fn a_missing_file_or_heading_is_a_broken_link() {
    let readme = repository().join("README.md");
    assert!(resolves(&readme, "LICENSE"));
    assert!(resolves(&readme, "#minidvm"));
    assert!(!resolves(&readme, "no-such-page.md"));
    assert!(!resolves(&readme, "README.md#no-such-heading"));
}

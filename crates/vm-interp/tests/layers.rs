//! Checks the dependencies between the modules of the workspace, by reading their source files.
//!
//! In this crate, each top-level module is a *layer* that may use only the layers before it in
//! [`LAYERS`]. In every crate, the top-level modules must form no cycle. The checks search the text
//! for patterns instead of parsing it, and so rely on rustfmt's formatting.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

/// The top-level modules of `vm-interp`, lowest first.
const LAYERS: [&str; 9] = [
    "meta", "thread", "runtime", "invoke", "tiering", "interp", "api", "raw", "abi",
];

/// Method names that the search for calls ignores. A higher layer adds a method with each of these
/// names to one of our types, but another crate has a method of the same name. A text search cannot
/// tell which of the two a call means.
const HOMONYMS: [&str; 5] = ["code", "entry", "find", "load", "method_id"];

/// One source file of a crate.
struct Source {
    path: PathBuf,
    /// The top-level module that the file belongs to: `lib` or `main` for the crate's root.
    module: String,
    /// The text, without comments and without the file's unit tests.
    code: String,
}

/// Reads every Rust file under a crate's `src`.
fn read_sources(crate_folder: &Path) -> Vec<Source> {
    let root = crate_folder.join("src");
    let mut sources = Vec::new();
    let mut pending = vec![root.clone()];
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(entries_of(&path));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let top = path.strip_prefix(&root).unwrap().iter().next().unwrap();
            let module = top.to_str().unwrap().trim_end_matches(".rs").to_owned();
            let code = code_of(&fs::read_to_string(&path).unwrap());
            sources.push(Source { path, module, code });
        }
    }
    sources
}

fn entries_of(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
}

/// Drops the lines that are comments, and the module of tests at the end.
fn code_of(text: &str) -> String {
    let before_tests = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let lines = before_tests
        .lines()
        .filter(|line| !line.trim_start().starts_with("//"));
    lines.collect::<Vec<_>>().join("\n")
}

fn is_name_character(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// Returns the name that `text` starts with, after any white space.
fn first_name(text: &str) -> &str {
    text.trim_start()
        .split(|c| !is_name_character(c))
        .next()
        .unwrap()
}

/// Returns the first segment of each path after `crate::`. For `crate::{a::B, C}` they are `a` and
/// `C`. A macro's `$crate::` is left out, because it is resolved where the macro is used.
fn names_from_root(code: &str) -> Vec<&str> {
    let mut names = Vec::new();
    for (position, prefix) in code.match_indices("crate::") {
        let rest = &code[position + prefix.len()..];
        if code[..position].ends_with('$') {
            continue;
        }
        if !rest.starts_with('{') {
            names.push(first_name(rest));
            continue;
        }

        // In a braced list, a path starts after the opening brace and after each comma that is not
        // inside a nested list.
        let mut depth = 0;
        for (index, character) in rest.char_indices() {
            match character {
                '{' => depth += 1,
                '}' if depth == 1 => break,
                '}' => depth -= 1,
                _ => {}
            }
            if depth == 1 && matches!(character, '{' | ',') {
                names.push(first_name(&rest[index + 1..]));
            }
        }
    }
    names
}

/// Returns the position of a module in [`LAYERS`].
fn layer_of(module: &str) -> Option<usize> {
    LAYERS.iter().position(|&layer| layer == module)
}

/// Reads the files of this crate's layers, each with the number of its layer.
fn layered_sources() -> Vec<(usize, Source)> {
    let mut sources = read_sources(Path::new(env!("CARGO_MANIFEST_DIR")));
    sources.retain(|source| source.module != "lib");
    let with_layer = |source: Source| (layer_of(&source.module).expect("a known layer"), source);
    sources.into_iter().map(with_layer).collect()
}

#[test]
fn a_layer_imports_only_from_those_before_it() {
    let mut offences = Vec::new();
    for (layer, source) in layered_sources() {
        for name in names_from_root(&source.code) {
            // Rust puts an exported macro at the root, wherever it is defined.
            let is_macro = name.starts_with("__");
            if !is_macro && layer_of(name).is_none_or(|used| used > layer) {
                offences.push(format!("{} uses crate::{name}", source.path.display()));
            }
        }
    }
    assert!(offences.is_empty(), "{offences:#?}");
}

/// Returns the name of each function that is defined in `code`.
fn functions_in(code: &str) -> impl Iterator<Item = &str> {
    code.split("fn ").skip(1).map(first_name)
}

/// Returns the type's name and the text of each inherent `impl` block in `code`.
fn inherent_impls(code: &str) -> Vec<(&str, &str)> {
    let mut impls = Vec::new();
    for rest in code.split("\nimpl").skip(1) {
        let (heading, body) = rest.split_once('{').unwrap();
        if !heading.contains(" for ") {
            let type_name = first_name(heading.trim_end().rsplit(' ').next().unwrap());
            impls.push((type_name, body.split("\n}").next().unwrap()));
        }
    }
    impls
}

/// A higher layer may add methods to a type of a lower one. Calling such a method needs no import,
/// so the test above would not see a lower layer do it.
#[test]
fn a_layer_calls_no_method_that_a_later_one_adds() {
    let sources = layered_sources();
    let mut offences = BTreeSet::new();
    for (layer, caller) in &sources {
        // The file `caller` may use its own layer and the earlier ones. Find the methods that only
        // later layers add to the types of those permitted layers, and search the file for calls of
        // them.
        let (visible, later): (Vec<_>, Vec<_>) =
            sources.iter().partition(|(other, _)| other <= layer);
        let visible: String = visible
            .iter()
            .map(|(_, source)| source.code.as_str())
            .collect();
        let functions: BTreeSet<&str> = functions_in(&visible).chain(HOMONYMS).collect();
        let types: BTreeSet<&str> = visible.split("struct ").skip(1).map(first_name).collect();

        for (type_name, body) in later
            .iter()
            .flat_map(|(_, source)| inherent_impls(&source.code))
        {
            if !types.contains(type_name) {
                continue;
            }
            for method in functions_in(body).filter(|method| !functions.contains(method)) {
                let calls = [format!(".{method}("), format!("{type_name}::{method}")];
                if calls.iter().any(|call| caller.code.contains(call)) {
                    offences.insert(format!(
                        "{} calls {type_name}::{method}",
                        caller.path.display()
                    ));
                }
            }
        }
    }
    assert!(offences.is_empty(), "{offences:#?}");
}

/// For each top-level module of a crate, the other top-level modules that it uses.
type Graph = BTreeMap<String, BTreeSet<String>>;

/// Builds the graph of a crate. If the crate's root re-exports a name, a use of that name counts as
/// a use of the module that defines it.
fn module_graph(sources: &[Source]) -> Graph {
    let (roots, modules): (Vec<_>, Vec<_>) = sources
        .iter()
        .partition(|source| source.module == "lib" || source.module == "main");

    // Map each name that can follow `crate::` to the module that defines it: first the modules
    // themselves, and then the names that the crate's root imports from them.
    let mut module_of: BTreeMap<&str, &str> = BTreeMap::new();
    for source in &modules {
        module_of.insert(&source.module, &source.module);
    }
    for import in roots
        .iter()
        .flat_map(|root| root.code.split("use ").skip(1))
    {
        let path = import.split(';').next().unwrap();
        let path = path
            .trim_start_matches("crate::")
            .trim_start_matches("self::");
        let module = first_name(path);
        if module_of.get(module) == Some(&module) {
            for name in path.split([',', '{', '}']) {
                let last_segment = name.trim().rsplit([':', ' ']).next().unwrap();
                module_of.entry(last_segment).or_insert(module);
            }
        }
    }
    module_of.remove("");

    let mut graph = Graph::new();
    for source in modules {
        let used = graph.entry(source.module.clone()).or_default();
        for name in names_from_root(&source.code) {
            used.extend(module_of.get(name).map(|&module| module.to_owned()));
        }
        used.remove(&source.module);
    }
    graph
}

/// Returns whether a chain of uses leads from `start` back to itself.
fn is_on_cycle(graph: &Graph, start: &String) -> bool {
    let mut seen = BTreeSet::new();
    let mut pending: Vec<&String> = graph[start].iter().collect();
    while let Some(module) = pending.pop() {
        if seen.insert(module) {
            pending.extend(&graph[module]);
        }
    }
    seen.contains(start)
}

#[test]
fn the_modules_of_each_crate_form_no_cycle() {
    let crates = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let mut offences = Vec::new();
    for folder in entries_of(crates) {
        let name = folder.file_name().unwrap().to_str().unwrap();
        let graph = module_graph(&read_sources(&folder));
        let tangled: Vec<_> = graph
            .keys()
            .filter(|module| is_on_cycle(&graph, module))
            .collect();
        if !tangled.is_empty() {
            offences.push(format!("{name}: {tangled:?}"));
        }
    }
    assert!(offences.is_empty(), "{offences:#?}");
}

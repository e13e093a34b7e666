//! Translates the options of Android's `dalvikvm` command into minidvm's own.

use anyhow::{Result, anyhow, bail};

/// A hidden flag that `-cp` implies. It says that the first argument that is not an option is the
/// name of a class on the class path, not a file.
pub(super) const NAMED_CLASS: &str = "--named-class";

/// The options that must match exactly, each with the options that replace it.
const WHOLE_WORDS: &[(&str, &[&str])] = &[
    ("-cp", &[NAMED_CLASS, "--cp"]),
    ("-classpath", &[NAMED_CLASS, "--cp"]),
    ("-ea", &["--ea"]),
    ("-enableassertions", &["--ea"]),
    ("-showversion", &["--show-version"]),
    ("-verbose:class", &["--log-classes"]),
    ("-verbose:gc", &["--log-gc"]),
    ("-Xint", &["--no-jit"]),
];

/// The options whose value is attached, as in `-Xmx64m`, each with the option that replaces it.
const PREFIXES: &[(&str, &str)] = &[
    ("-Xms", "--heap-start"),
    ("-Xmx", "--heap-max"),
    ("-Xss", "--stack-size"),
    ("-Xlockprofthreshold:", "--lock-threshold"),
];

/// The items of `-Xgc:`, which are separated by commas.
const GC_ITEMS: &[(&str, &str)] = &[
    ("concurrent", "--gc=concurrent"),
    ("noconcurrent", "--gc=stop-the-world"),
    ("preverify", "--verify-before=true"),
    ("nopreverify", "--verify-before=false"),
    ("postverify", "--verify-after=true"),
    ("nopostverify", "--verify-after=false"),
    ("verifycardtable", "--verify-cards=true"),
    ("noverifycardtable", "--verify-cards=false"),
];

/// Returns the options that replace `word`, or `None` if `word` is not an option of `dalvikvm`.
pub(super) fn translate(word: &str) -> Result<Option<Vec<String>>> {
    if let Some((_, ours)) = WHOLE_WORDS.iter().find(|(theirs, _)| *theirs == word) {
        return Ok(Some(ours.iter().map(|&option| option.to_owned()).collect()));
    }

    for (theirs, ours) in PREFIXES {
        if let Some(value) = word.strip_prefix(theirs) {
            return Ok(Some(vec![format!("{ours}={value}")]));
        }
    }

    if let Some(items) = word.strip_prefix("-Xgc:") {
        let translate_item = |item| match GC_ITEMS.iter().find(|(theirs, _)| *theirs == item) {
            Some(&(_, ours)) => Ok(ours.to_owned()),
            None => Err(anyhow!(
                "{word}: '{item}' is none of [no]concurrent, [no]preverify, [no]postverify, [no]verifycardtable"
            )),
        };
        return items
            .split(',')
            .map(translate_item)
            .collect::<Result<_>>()
            .map(Some);
    }

    if word.starts_with("-X") || word.starts_with("-verbose") {
        bail!("{word}: unknown option; 'minidvm run --help' lists them");
    }
    Ok(None)
}

//! The how-tos show real output: each `$` line of a `console` block is run, and must print what follows it.

use crate::{Shell, repository};

fn check(page: &str) {
    let (shell, text) = (
        Shell::new(),
        std::fs::read_to_string(repository().join("docs/users").join(page)).unwrap(),
    );
    let blocks = text
        .split("```console")
        .skip(1)
        .map(|rest| rest.split("\n```").next().unwrap());
    let examples: Vec<String> = blocks
        .flat_map(|it| it.split("\n$ ").skip(1))
        .map(|it| it.replace("\\\n", ""))
        .collect();
    assert!(!examples.is_empty());
    for example in examples {
        let (command, expected) = example.split_once('\n').unwrap_or((&example, ""));
        assert_eq!(
            shell
                .run(&format!("exec 2>&1; {command}"))
                .stdout
                .trim_end(),
            expected,
            "{command}"
        );
    }
}

#[test]
fn decrypting_strings_goes_as_described() {
    check("decrypt-strings.md");
}

#[test]
fn verifying_in_ci_goes_as_described() {
    check("verify-in-ci.md");
}

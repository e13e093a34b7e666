//! The link check.

use vm_dex::Dex;
use vm_dex::write::{Field, write_dex};
use vm_verify::{ClassPath, LinkChecker};

use crate::assemble::{class, parse_method, subject};

/// The complaints about `statement`, in a file whose `Base` has `g()V` and `i:I`, with `Object` in a library.
fn complaints(statement: &str) -> Vec<String> {
    let (mut test, mut base) = (class("LTest;", Some("LBase;")), class("LBase;", Some("LO;")));
    test.methods.push(parse_method(&format!("f()V 1 | {statement} | return-void")));
    base.methods.push(parse_method("g()V 1 | return-void"));
    base.fields.push(Field { name: "i".into(), descriptor: "I".into(), ..Field::default() });
    let cycle = [class("LHen;", Some("LEgg;")), class("LEgg;", Some("LHen;"))];
    let program = write_dex(&[&[test, base, class("LOrphan;", Some("LGone;"))][..], &cycle].concat()).unwrap();
    let library = write_dex(&[class("LO;", None)]).unwrap();

    let dex = Dex::open(&program).unwrap();
    let path = ClassPath::new([dex, Dex::open(&library).unwrap()]);
    let code = dex.code(&subject(&dex).1).unwrap().unwrap();
    LinkChecker::new(&path, 0..1).check(0, &code).errors.into_iter().map(|error| error.message).collect()
}

#[test]
fn an_inherited_member_links() {
    assert!(complaints("invoke-virtual v0 LTest;->g()V | iget v0 v0 LTest;->i:I").is_empty());
}

#[test]
fn a_member_of_another_type_does_not_link() {
    assert_eq!(
        complaints("invoke-virtual v0 LTest;->g()I | iget v0 v0 LBase;->i:F"),
        [
            "Test neither declares nor inherits the method int Test.g()",
            "Base neither declares nor inherits the field float Base.i"
        ]
    );
}

#[test]
fn missing_classes_and_libraries_get_the_benefit_of_the_doubt() {
    assert!(complaints("sget v0 LGone;->x:I | sget v0 LOrphan;->x:I | sget v0 LO;->x:I").is_empty());
}

#[test]
fn a_cyclic_hierarchy_ends_the_search() {
    assert_eq!(complaints("sget v0 LHen;->x:I").len(), 1);
}

//! Tests the attributes of a jar's manifest: `Class-Path`, `Multi-Release`, the versions of
//! packages, and sealing.

use std::fs;

use vm_dex::container::{MANIFEST, ZipWriter};

use crate::Shell;

/// A program that prints a line for each argument. An argument that ends in `.txt` names a
/// resource, whose text is printed. Any other argument names a class. The program loads that class,
/// and then prints the attributes of the package `lib`.
const APP: &str = r#"
    import java.io.InputStream;

    public class App {
        public static void main(String[] names) throws Exception {
            for (String name : names) {
                System.out.println(describe(name));
            }
        }

        static String describe(String name) throws Exception {
            if (name.endsWith(".txt")) {
                InputStream text = App.class.getResourceAsStream(name);
                return text == null ? "none" : new String(text.readAllBytes());
            }
            try {
                Class.forName(name);
            } catch (SecurityException e) {
                return e.getMessage();
            }
            Package lib = App.class.getClassLoader().getDefinedPackage("lib");
            return lib.getImplementationVersion() + " " + lib.getSpecificationTitle() + " " + lib.isSealed();
        }
    }"#;

/// Returns a shell whose folder `classes` contains the compiled classes `App`, `lib.A` and `lib.B`.
fn compiled() -> Shell {
    let shell = Shell::new();
    fs::write(shell.path("App.java"), APP).unwrap();
    shell.prints("echo 'package lib; class A {} class B {}' >A.java && javac -d classes *.java && mkdir libs", "");
    shell
}

/// Writes the jar `name`. Each of `files` is either the path of a file in the folder `classes`, or
/// `NAME=TEXT` for an entry with that text.
fn jar(shell: &Shell, name: &str, manifest: &str, files: &[&str]) {
    let mut zip = ZipWriter::new(fs::File::create(shell.path(name)).unwrap());
    zip.add_deflated(MANIFEST, manifest.as_bytes()).unwrap();
    for file in files {
        match file.split_once('=') {
            Some((name, text)) => zip.add_deflated(name, text.as_bytes()).unwrap(),
            None => zip
                .add_deflated(file, &fs::read(shell.path("classes").join(file)).unwrap())
                .unwrap(),
        }
    }
    zip.finish().unwrap();
}

#[test]
fn a_jar_runs_as_under_java() {
    let shell = compiled();
    jar(
        &shell,
        "app.jar",
        "Main-Class: App\nClass-Path: absent.jar libs/a%20b.jar libs/late.jar\n",
        &["App.class"],
    );
    let sealing = "Class-Path: deep.jar ../app.jar\nImplementation-Version: 1\nSpecification-Title: All\n\n\
                   Name: lib/\nImplementation-Version: 2.5\nSealed: true\n";
    jar(&shell, "libs/a b.jar", sealing, &["lib/A.class"]);
    jar(
        &shell,
        "libs/deep.jar",
        "Multi-Release: true\n",
        &["x.txt=old", "META-INF/versions/11/x.txt=new"],
    );
    jar(&shell, "libs/late.jar", "", &["x.txt=late", "lib/B.class"]);

    for command in [
        "java -jar app.jar",
        "minidvm app.jar",
        "minidvm -cp app.jar App",
        "minidvm --sandbox app.jar",
    ] {
        let expected = "new\n2.5 All true\nsealing violation: package lib is sealed";
        shell.prints(&format!("{command} x.txt lib.A lib.B"), expected);
    }
    shell.prints(
        "minidvm app.jar lib.B lib.A",
        "null null false\nsealing violation: can't seal package lib: already defined",
    );
    shell.prints(
        "mkdir bin && ln -s ../app.jar bin && minidvm call bin/app.jar App.describe x.txt",
        "new",
    );
}

#[test]
fn in_the_sandbox_a_manifest_adds_only_jars() {
    let shell = compiled();
    jar(
        &shell,
        "app.jar",
        "Main-Class: App\nClass-Path: libs/ letter.docx link.jar pipe.jar\n",
        &["App.class"],
    );
    jar(&shell, "letter.docx", "", &["letter.txt=letter"]);
    shell.prints(
        "printf note >libs/note.txt; ln -s letter.docx link.jar; mkfifo pipe.jar",
        "",
    );
    shell.prints("minidvm app.jar note.txt letter.txt", "note\nletter");
    shell.prints(
        "minidvm --sandbox app.jar note.txt letter.txt",
        "none\nnone",
    );
}

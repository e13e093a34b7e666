//! Tests the kinds of input file that the commands accept, and the commands that do not run the
//! program: `dex`, `dump` and `verify`.

use std::fs;

use vm_dex::container::ZipWriter;

use crate::Shell;

#[test]
fn a_file_is_told_by_its_content() {
    let shell = Shell::new();
    shell.prints(
        "cp samples.dex 'é a:b.APK' && minidvm 'é a:b.APK'",
        "[] null false",
    );
    shell.prints("minidvm <(cat samples.dex)", "[] null false");
}

#[test]
fn every_command_refuses_a_bad_file_by_name() {
    let shell = Shell::new();
    shell.prints(
        "head -c 200 samples.dex >cut.dex; : >empty.dex; echo text >text.dex; mkdir folder",
        "",
    );
    for file in ["cut.dex", "empty.dex", "text.dex", "folder", "absent.dex"] {
        for command in [
            "run FILE",
            "call FILE a.B.f",
            "verify FILE",
            "dump FILE",
            "dex FILE -o out.dex",
        ] {
            shell.refuses(
                &format!("minidvm {}", command.replace("FILE", file)),
                &format!("minidvm: {file}: "),
            );
        }
    }
    assert!(!shell.path("out.dex").exists());
}

#[test]
fn dex_keeps_resources_and_a_bad_class_file_sinks_only_the_conversion() {
    let shell = Shell::new();
    shell.prints(
        "javac -d classes programs/Hello.java && echo kept >classes/note.txt",
        "",
    );
    shell.prints(
        "minidvm dex classes -o app.jar && minidvm call --cp app.jar samples.dex Probe.resource note.txt",
        "kept",
    );
    shell.refuses(
        "minidvm dex classes -o absent/app.dex",
        "absent/app.dex: No such file",
    );

    shell.prints(
        "head -c 40 classes/Hello.class >classes/Bad.class; cp app.jar before.jar",
        "",
    );
    shell.refuses("minidvm dex classes -o app.jar", "classes: Bad.class: ");
    shell.prints(
        "cmp app.jar before.jar && diff <(minidvm classes/) <(minidvm programs/hello.dex)",
        "",
    );
    shell.prints("minidvm verify classes | cut -d: -f1", "LBad;");
}

#[test]
fn java_source_finds_the_other_sources_of_its_package() {
    let shell = Shell::new();
    let tool = "package a.b; class Tool { public static void main(String[] x) { System.out.print(Part.N); } }";
    let part =
        "package a.b; class Part { static int N = 7; public static void main(String[] x) {} }";
    shell.prints(
        &format!("mkdir -p a/b; cd a/b; echo '{tool}' >Tool.java; echo '{part}' >Part.java"),
        "",
    );
    shell.prints("cd a/b; minidvm Tool.java", "7");
    shell.refuses(
        "PATH=$(dirname $(which minidvm)) minidvm a/b/Tool.java",
        "javac",
    );
}

#[test]
fn dump_filters_exactly_and_suggests_names() {
    let shell = Shell::new();
    let headers = "minidvm dump --class 'LSample;' --method pick samples.dex | grep -F .method";
    shell.prints(
        headers,
        ".method LSample;->pick(I)I\n.method LSample;->pick(J)I",
    );
    shell.refuses(
        "minidvm dump --class Smaple samples.dex",
        "did you mean Sample?",
    );
    shell.refuses(
        "minidvm dump --method answr samples.dex",
        "did you mean answer?",
    );
}

#[test]
fn dump_is_quiet_on_a_closed_pipe() {
    Shell::new().prints(
        "mkfifo pipe; exec 3<>pipe 4>pipe 3<&-; minidvm dump samples.dex 2>&1 >&4",
        "",
    );
}

#[test]
fn a_baseline_hides_old_failures() {
    let shell = Shell::new();
    shell.throws("minidvm verify programs/notes/patched.apk", "2 failed");
    shell.prints(
        "minidvm verify --baseline programs/notes/patched.apk programs/notes/patched.apk",
        "",
    );
}

#[test]
fn a_file_may_be_rewritten_while_it_runs() {
    let shell = Shell::new();
    // The resource makes the APK so large that the VM reads its entries on demand, instead of
    // reading the whole file at the start.
    let apk = |text: &[u8]| {
        let mut zip = ZipWriter::new(Vec::new());
        zip.add_stored("classes.dex", &fs::read(shell.path("samples.dex")).unwrap())
            .unwrap();
        zip.add_stored("asset", &text.repeat(200_000)).unwrap();
        zip.finish().unwrap()
    };
    fs::write(shell.path("old.apk"), apk(b"old")).unwrap();
    fs::write(shell.path("new.apk"), apk(b"new")).unwrap();
    let changed = "late\nasset: the file has changed since it was opened";
    // Each case gives the program's file, the resource to read, the command that rewrites the file
    // while the program waits, and the expected output.
    let cases = [
        ("samples.dex", "", ": >app", "late"),
        ("old.apk", "asset", ": >app", changed),
        ("old.apk", "asset", "cat new.apk >app", changed),
        (
            "old.apk",
            "asset",
            "cp new.apk next; mv next app",
            "late\nold",
        ),
    ];
    for (file, resource, rewrite, expected) in cases {
        for flag in ["", "--sandbox"] {
            let run = format!("minidvm {flag} --main Rebuilt app {resource} <go");
            let watch = format!("exec 3>go; read -r up; {rewrite}; echo >&3; cat");
            shell.prints(
                &format!("rm -f go; mkfifo go; cp {file} app; {run} | {{ {watch}; }}"),
                expected,
            );
        }
    }
}

#[test]
fn converted_class_files_run_with_names_that_only_a_jvm_allows() {
    let shell = Shell::new();
    let source = "class App { static int oddXname() { return 7; } \
                  public static void main(String[] args) { System.out.println(oddXname()); } }";
    shell.prints(
        &format!(
            "echo '{source}' >App.java && javac App.java && sed -i s/oddXname/odd,name/ App.class"
        ),
        "",
    );
    shell.prints("minidvm dex App.class -o app.dex && minidvm app.dex", "7");
    shell.refuses("minidvm verify app.dex", "odd,name");
}

//! Tests the ways in which a program can load classes: class files, `defineClass`, and Android's
//! loaders.

use crate::Shell;

/// Returns a shell whose folder `classes` contains the compiled classes of `loaders/`.
fn compiled() -> Shell {
    let shell = Shell::new();
    let sources = crate::repository().join("tests/cli/loaders");
    shell.prints(
        &format!("javac -d classes '{}'/*.java", sources.display()),
        "",
    );
    shell
}

#[test]
fn class_files_are_defined_and_refused_as_on_a_jvm() {
    let shell = compiled();
    shell.prints("minidvm --main Definer classes >ours && java -cp classes Definer | diff - ours && wc -l <ours", "10");
}

#[test]
fn androids_loaders_search_in_their_order() {
    let shell = compiled();
    shell.prints(
        "mkdir plugin && cp classes/Plugin.class plugin && minidvm dex plugin -o plugin.dex",
        "",
    );
    shell.prints(
        "echo 'its note' >'plugin/a note.txt' && minidvm dex plugin -o plugin.jar",
        "",
    );
    shell.prints(
        "minidvm --main DexLoaders classes",
        "PathClassLoader: parent's, its note\n\
         PathClassLoader: own, its note\n\
         PathClassLoader: ClassNotFoundException\n\
         DelegateLastClassLoader: own, its note\n\
         InMemoryDexClassLoader: own, no note\n\
         Plugin\n\
         call 1",
    );
}

#[test]
fn a_lone_class_file_finds_the_classes_beside_it() {
    let shell = Shell::new();
    let source = "package a.b; class App { interface Inner {} \
                  public static void main(String[] args) { System.out.println(Inner.class); } }";
    shell.prints(
        &format!("echo '{source}' >App.java && javac -d out App.java"),
        "",
    );
    shell.prints("minidvm out/a/b/App.class", "interface a.b.App$Inner");
    shell.prints("cd out/a/b && minidvm App.class", "interface a.b.App$Inner");
}

#[test]
fn every_payload_is_saved_as_it_was_given() {
    let shell = compiled();
    shell.prints(
        "mkdir plugin && cp classes/Plugin.class plugin && jar cf classes.jar -C plugin .",
        "",
    );
    shell.prints(
        "minidvm dex plugin -o good.dex && minidvm dex plugin -o good.jar",
        "",
    );
    shell.prints(
        "head -c 200 good.dex >cut.dex; head -c 40 plugin/Plugin.class >cut.class",
        "",
    );
    shell.prints(
        "cat good.dex cut.dex >long.dex; cat good.jar cut.dex >long.jar",
        "",
    );
    // Each case has four parts: how `Packer` loads its input; the input file; a file with the bytes
    // that `--save-loaded-dex` must save; and what the program prints.
    let cases = [
        ("buffer", "long.dex", "long.dex", ""),
        ("buffer", "cut.dex", "cut.dex", "refused"),
        ("file", "cut.dex", "cut.dex", "refused"),
        ("path", "good.jar", "good.dex", ""),
        ("path", "long.jar", "long.jar", "refused"),
        ("path", "classes.jar", "classes.jar", ""),
        ("path", "plugin", "plugin/Plugin.class", ""),
        ("define", "cut.class", "cut.class", "refused"),
        ("hidden", "plugin/Plugin.class", "plugin/Plugin.class", ""),
    ];
    for (way, file, saved, printed) in cases {
        let run = format!("minidvm --save-loaded-dex saved --main Packer classes {way} {file}");
        shell.prints(
            &format!("rm -rf saved; {run} && cat saved/* | cmp - {saved}"),
            printed,
        );
    }
}

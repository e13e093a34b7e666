//! Tests `minidvm run` and the forms of its command line, including the form that Android's
//! `dalvikvm` accepts.

use crate::Shell;

#[test]
fn what_follows_the_file_is_the_programs() {
    Shell::new().prints(
        "minidvm -D colour=teal --ea samples.dex --help 'two words'",
        "[--help, two words] teal true",
    );
}

#[test]
fn dalvikvms_form_names_a_class() {
    let shell = Shell::new();
    shell.prints(
        "minidvm -Xmx32m -Xint -Dcolour=a=b -cp samples.dex Main -cp",
        "[-cp] a=b false",
    );
    shell.refuses(
        "minidvm -cp samples.dex Mian",
        "samples.dex: no class named Mian; did you mean Main?",
    );
    shell.refuses("minidvm -Xgc:sometimes -cp samples.dex Main", "sometimes");
}

#[test]
fn the_main_option_wins_over_the_manifest_and_that_over_the_name() {
    let shell = Shell::new();
    let jar =
        "mkdir -p in/META-INF && printf 'Main-Class: Main$Other\\r\\n' >in/META-INF/MANIFEST.MF";
    shell.prints(
        &format!("{jar} && cp samples.dex in/classes.dex && minidvm in/"),
        "other 42",
    );
    shell.prints("minidvm --main Main in/", "[] null false");
    shell.refuses(
        "minidvm --main Sample in/",
        "Sample has no public static void main",
    );
    shell.refuses(
        "minidvm programs/notes/app.apk",
        "no class has a public static void main",
    );
}

#[test]
fn a_stack_larger_than_the_processs_own_is_made() {
    Shell::new().prints(
        "ulimit -s 1024; minidvm --stack-size 64m samples.dex",
        "[] null false",
    );
}

#[test]
fn source_may_start_with_a_byte_order_mark() {
    let line =
        r"{ printf '\xef\xbb\xbf'; cat programs/Hello.java; } >Hello.java; minidvm Hello.java";
    Shell::new().prints(line, "Hello, world!");
}

#[test]
fn no_output_replaces_the_program() {
    Shell::new().refuses(
        "minidvm --heap-dump ./samples.dex samples.dex",
        "the output would replace this input",
    );
}

#[test]
fn bad_options_get_one_line() {
    let shell = Shell::new();
    shell.refuses("minidvm --heap-max 12q samples.dex", "such as 64m");
    shell.refuses("minidvm --heap-max 5g samples.dex", "from 1m to 4g");
    shell.refuses("minidvm --log-gcc samples.dex", "--log-gc");
    shell.refuses("minidvm verfy samples.dex", "did you mean verify?");
    shell.refuses(
        "minidvm --cp absent.jar samples.dex",
        "absent.jar: No such file",
    );
}

#[test]
fn a_stub_replaces_a_method_of_the_program() {
    Shell::new().prints(
        "minidvm --stub Sample.answer=0x10 --main 'Main$Other' samples.dex",
        "other 16",
    );
}

#[test]
fn the_version_names_the_jdk_and_the_man_page_every_command() {
    let shell = Shell::new();
    shell.prints("minidvm --version | grep -o 'OpenJDK 17'", "OpenJDK 17");
    shell.prints(
        "minidvm generate man | grep -cE '^.SH \"MINIDVM (RUN|CALL|VERIFY|DUMP|DEX)\"'",
        "5",
    );
}

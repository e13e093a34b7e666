//! Tests classes that refer to classes from a different class loader. Most important are the loader
//! constraints: two loaders whose classes pass objects to each other must resolve the name of each
//! object's type to the same class.

use crate::Shell;

#[test]
fn loaders_that_disagree_on_a_class_cannot_link_as_on_a_jvm() {
    let shell = Shell::new();
    let sources = crate::repository().join("tests/cli/loaders");
    shell.prints(
        &format!(
            "javac -d guest '{}'/{{host,guest}}/*.java",
            sources.display()
        ),
        "",
    );
    shell.prints("mkdir host && cp guest/Constraints*.class host", "");
    shell.prints("minidvm host >ours && java -cp host Constraints | diff - ours && grep -c LinkageError ours", "6");
}

#[test]
fn a_copy_of_a_nested_class_runs_its_own_lambdas() {
    let source = crate::repository().join("tests/cli/loaders/host/Reloading.java");
    Shell::new().prints(
        &format!("minidvm '{}'", source.display()),
        "copy's count 1\noriginal's count 0\nlambda ran",
    );
}

#[test]
fn a_loader_that_answers_null_to_dex_code_causes_a_null_pointer_exception() {
    let source = crate::repository().join("tests/cli/loaders/host/NullAnswer.java");
    Shell::new().prints(
        &format!(
            "minidvm dex '{}' -o app.dex && minidvm app.dex app.dex",
            source.display()
        ),
        "java.lang.NullPointerException: ClassLoader.loadClass returned null for NullAnswer$Parent",
    );
}

/// The Eclipse compiler and R8 compile a reference to a protected method into a handle to that
/// method, whereas javac wraps the call in a lambda. To get such a class file from javac, the test
/// compiles the caller while the methods are public, and then makes them protected.
#[test]
fn a_method_reference_may_name_an_inherited_protected_method() {
    let shell = Shell::new();
    let base = "package lib; public class Base { public String name() { return \"name\"; } \
                public static String kind() { return \"kind\"; } }";
    let app = "import java.util.function.Supplier; class App extends lib.Base { \
               public static void main(String[] args) { Supplier<String> name = new App()::name; \
               Supplier<String> kind = App::kind; System.out.println(name.get() + kind.get()); } }";
    std::fs::write(shell.path("Base.java"), base).unwrap();
    std::fs::write(shell.path("App.java"), app).unwrap();
    shell.prints("javac -d classes Base.java App.java", "");
    shell.prints(
        "sed -i -E 's/public (static )?String/protected \\1String/g' Base.java \
         && javac -d classes Base.java",
        "",
    );
    shell.prints("minidvm verify classes && minidvm classes", "namekind");
    shell.prints(
        "minidvm dex classes -o app.dex && minidvm app.dex",
        "namekind",
    );
}

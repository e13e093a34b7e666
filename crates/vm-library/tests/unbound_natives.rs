//! Checks that every native method of the class library is either bound to a function with the
//! right types, or listed with a reason in `unbound_natives.txt`.

use vm_dex::Mutf8;
use vm_interp::api::{Method, QuietEmbedder, VmOptions};

const LIST: &str = include_str!("unbound_natives.txt");

/// Returns the patterns in the list. A pattern is a name such as `a.B.method`, or a prefix of such
/// names followed by `*`.
fn patterns() -> impl Iterator<Item = &'static str> {
    LIST.lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
}

fn matches(pattern: &str, method: &Method) -> bool {
    let name = format!("{}.{}", method.class(), method.name());
    pattern
        .strip_suffix('*')
        .map_or(pattern == name, |prefix| name.starts_with(prefix))
}

/// Returns whether the list names the method in full, and not only through a prefix.
fn is_listed_by_name(method: &Method) -> bool {
    patterns().any(|pattern| !pattern.ends_with('*') && matches(pattern, method))
}

#[test]
fn every_native_is_bound_or_has_a_reason_not_to_be() {
    let vm = vm_library::new_vm(VmOptions::default(), &QuietEmbedder).unwrap();
    let classes = vm.attach(1 << 20).unwrap().with_env(|env| {
        env.load_core().unwrap();
        let load = |descriptor| vm.boot_loader().resolve(env, Mutf8::new(descriptor));
        Vec::from_iter(vm_image::class_descriptors().map(|descriptor| load(descriptor).unwrap()))
    });

    let mut faults = Vec::new();
    for method in classes.iter().flat_map(|class| class.methods()) {
        match vm.natives.registered(method) {
            Some(native) if !native.suits(method) => {
                faults.push(format!("bound with other types: {method}"))
            }
            Some(_) if is_listed_by_name(method) => {
                faults.push(format!("bound, yet listed: {method}"));
            }
            None if method.is_native() && !patterns().any(|pattern| matches(pattern, method)) => {
                faults.push(format!(
                    "neither bound nor listed: {}.{}",
                    method.class(),
                    method.name()
                ));
            }
            _ => {}
        }
    }

    faults.sort();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn each_group_of_the_list_starts_with_its_reason() {
    assert!(LIST.split("\n\n").all(|group| group.starts_with("# ")));
}

//! Every native method of the library is either bound, with the right types, or listed with a reason.

use vm_dex::Mutf8;
use vm_interp::{Method, VmOptions};

const LIST: &str = include_str!("unbound_natives.txt");

/// The lines of the list that name natives: `a.B.method`, or a prefix of such names and `*`.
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

#[test]
fn every_native_is_bound_or_has_a_reason_not_to_be() {
    let vm = vm_library::new_vm(VmOptions::default()).unwrap();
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
            Some(_)
                if patterns()
                    .any(|pattern| !pattern.ends_with('*') && matches(pattern, method)) =>
            {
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

//! Tests the natives of `minidvm.loader.PathEntry` on objects that the VM did not make.

use vm_interp::api::{QuietEmbedder, VmOptions, args};

#[test]
fn an_entry_with_an_unknown_id_throws() {
    let vm = vm_library::new_vm(VmOptions::default(), &QuietEmbedder).unwrap();
    vm.attach(1 << 20).unwrap().with_env(|env| {
        vm_library::boot(env).unwrap();
        let class = env.boot_class("minidvm/loader/PathEntry").unwrap();

        for id in [-1, 7] {
            let entry = env.construct(class, "(ILjava/lang/String;)V", args![id, None]);
            assert!(entry.unwrap().call("isFolder", "()Z", &[]).is_err());

            let thrown = env.take_exception().unwrap().class();
            assert_eq!(thrown.to_string(), "java.lang.IllegalArgumentException");
        }
    });
}

//! Tests the public API as a host program uses it.

use std::sync::{Arc, Mutex, mpsc};
use std::thread;

use minidvm::{Env, Error, Object, Result, Vm};

fn new_vm() -> Vm {
    Vm::builder().build().unwrap()
}

fn collect(env: &Env) -> Result<()> {
    env.call_static("java.lang.System.gc", ())
}

#[test]
fn an_exception_is_an_error_and_the_vm_goes_on() {
    let vm = new_vm();
    let parse = |text| vm.with(|env| env.call_static::<i32>("java.lang.Integer.parseInt", (text,)));

    let Err(Error::Java {
        class,
        message,
        stack_trace,
    }) = parse("x")
    else {
        panic!("expected an exception");
    };
    assert_eq!(class, "java.lang.NumberFormatException");
    assert_eq!(message.unwrap(), "For input string: \"x\"");
    assert!(
        stack_trace.contains("at java.lang.Integer.parseInt"),
        "{stack_trace}"
    );
    assert_eq!(parse("12").unwrap(), 12);
}

#[test]
fn an_exit_ends_one_vm_and_not_the_process() {
    let vm = new_vm();
    vm.with(|env| {
        let exit = env.call_static::<()>("java.lang.System.exit", (3,));
        assert!(matches!(exit, Err(Error::Exit(3))), "{exit:?}");
        assert!(matches!(collect(env), Err(Error::Exit(3))));
        Ok(())
    })
    .unwrap();

    assert!(matches!(vm.with(collect), Err(Error::Exit(3))));
    new_vm().with(collect).unwrap();
}

#[test]
fn a_handle_keeps_its_object_alive_until_it_is_dropped() {
    let vm = new_vm();
    let object = vm
        .with(|env| env.new_object("java.lang.StringBuilder", ("kept",)))
        .unwrap();
    let weak = vm
        .with(|env| env.new_object("java.lang.ref.WeakReference", (&object,)))
        .unwrap();
    let survives = || {
        vm.with(collect).unwrap();
        let referent: Option<Object> = vm.with(|env| env.call(&weak, "get", ())).unwrap();
        referent.is_some()
    };

    assert!(survives());
    let text: String = vm.with(|env| env.call(&object, "toString", ())).unwrap();
    assert_eq!(text, "kept");

    thread::spawn(move || drop(object)).join().unwrap();
    assert!(!survives());
}

#[test]
fn a_handle_of_another_vm_is_refused() {
    let object = new_vm()
        .with(|env| env.new_object("java.lang.Object", ()))
        .unwrap();
    let other = new_vm();

    let as_receiver = other.with(|env| env.call::<i32>(&object, "hashCode", ()));
    assert!(matches!(as_receiver, Err(Error::WrongVm)));
    let as_argument =
        other.with(|env| env.call_static::<String>("java.lang.String.valueOf", (&object,)));
    assert!(matches!(as_argument, Err(Error::WrongVm)));
}

#[test]
fn an_idle_thread_stalls_no_collection() {
    let lines = Arc::new(Mutex::new(Vec::new()));
    let sink = lines.clone();
    let vm = Vm::builder()
        .log_gc(true)
        .log(move |line| sink.lock().unwrap().push(line.to_owned()))
        .build()
        .unwrap();

    let (sender, receiver) = mpsc::channel();
    let collector = vm.clone();
    // This thread stays attached, and blocks until the other has finished a collection.
    vm.with(|_| {
        thread::spawn(move || sender.send(collector.with(collect)));
        receiver.recv().unwrap()
    })
    .unwrap();
    assert!(!lines.lock().unwrap().is_empty());
}

#[test]
fn a_small_host_stack_gives_an_error_and_no_crash() {
    let vm = new_vm();
    let recurse_with_stack = |bytes| {
        let vm = vm.clone();
        // The hash code of a list that contains itself recurses without end.
        let recurse = |env: &Env| {
            let list = env.new_object("java.util.ArrayList", ())?;
            env.call::<()>(&list, "add", (&list,))?;
            env.call::<i32>(&list, "hashCode", ())
        };
        let builder = thread::Builder::new().stack_size(bytes);
        let thread = builder.spawn(move || vm.with(recurse)).unwrap();
        thread.join().unwrap().unwrap_err()
    };

    assert!(matches!(recurse_with_stack(128 << 10), Error::Thread(_)));
    // The later rounds are likely to run compiled code, which uses the host thread's stack.
    for _ in 0..10 {
        let error = recurse_with_stack(600 << 10).to_string();
        assert!(error.starts_with("java.lang.StackOverflowError"), "{error}");
    }
}

#[test]
fn arguments_choose_the_overload_as_in_java() {
    let check = |env: &Env| {
        let value_of = "java.lang.String.valueOf";
        assert_eq!(env.call_static::<String>(value_of, (65u16,))?, "A");
        assert_eq!(env.call_static::<String>(value_of, (65i8,))?, "65");
        assert_eq!(env.call_static::<String>(value_of, ([104u16, 105],))?, "hi");
        assert_eq!(env.call_static::<i64>("java.lang.Math.max", (1, 2i64))?, 2);

        // `remove(int)` takes an index, and `remove(Object)` an element.
        let list = env.new_object("java.util.ArrayList", ())?;
        env.call::<()>(&list, "add", (7,))?;
        env.call::<()>(&list, "add", (0,))?;
        assert_eq!(env.call::<i32>(&list, "remove", (0,))?, 7);
        assert!(env.call::<bool>(&list, "remove(Ljava/lang/Object;)Z", (0,))?);

        let text = env.new_object("java.lang.String", (b"caf\xc3\xa9", "UTF-8"))?;
        assert_eq!(
            env.call::<Vec<u8>>(&text, "getBytes", ("ISO-8859-1",))?,
            b"caf\xe9"
        );
        Ok(())
    };
    new_vm().with(check).unwrap();
}

#[test]
fn fields_are_read_and_written_with_their_types_checked() {
    let check = |env: &Env| {
        let exception = env.new_object("java.io.InterruptedIOException", ())?;
        env.set(&exception, "bytesTransferred", 5i8)?;
        assert_eq!(env.get::<i32>(&exception, "bytesTransferred")?, 5);

        let wrong_type = env.set(&exception, "bytesTransferred", "five");
        assert!(matches!(wrong_type, Err(Error::Conversion(_))));
        let constant = env.set_static("java.lang.Integer.MAX_VALUE", 0);
        assert!(matches!(constant, Err(Error::Lookup(_))));
        Ok(())
    };
    new_vm().with(check).unwrap();
}

#[test]
fn bad_input_is_named() {
    let missing = Vm::builder().class_path("missing.dex").build().unwrap_err();
    assert!(
        missing.to_string().starts_with("missing.dex: "),
        "{missing}"
    );
    assert!(matches!(
        Vm::builder().heap_max(1).build(),
        Err(Error::Start(_))
    ));

    let vm = new_vm();
    for (method, expected) in [
        ("abs", "CLASS.MEMBER"),
        ("no.Such.method", "no class named no.Such"),
        (".;[.x", "no class named"),
        ("java.lang.Math.<clinit>", "no accessible static method"),
        ("java.lang.Math.abs", "does not take (null)"),
        ("java.util.Arrays.toString", "is ambiguous for (null)"),
        (
            "java.util.Objects.toString",
            "cannot convert Java's java.lang.String to i32",
        ),
    ] {
        let result = vm.with(|env| env.call_static::<i32>(method, (None::<Object>,)));
        let message = result.unwrap_err().to_string();
        assert!(message.contains(expected), "{method}: {message}");
    }
}

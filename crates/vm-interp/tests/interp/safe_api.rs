//! The safe API refuses what would break the assumptions of verified code.

use vm_interp::api::{ClassNatives, Env, Obj, Result, Value, args, natives};

use crate::{describe_exception, with_vm};

#[test]
fn a_call_refuses_an_argument_of_the_wrong_class() {
    with_vm(|env| {
        let text = env.string("no array")?;
        let result = env.call_static("java/util/Arrays", "sort", "([I)V", args![text]);
        assert!(result.is_err());
        assert_eq!(
            describe_exception(env),
            "java.lang.IllegalArgumentException: void java.util.Arrays.sort(int[]) \
             cannot take an instance of java.lang.String"
        );
        Ok(())
    });
}

#[test]
fn a_call_refuses_a_null_or_foreign_receiver() {
    with_vm(|env| {
        let length = env.well_known().string.method(env, "length", "()I")?;
        assert!(env.invoke(length, &[Value::NULL]).is_err());
        assert!(describe_exception(env).starts_with("java.lang.NullPointerException"));

        assert!(env.invoke(length, args![env.array_from(&[1, 2])?]).is_err());
        assert!(describe_exception(env).ends_with("cannot take an instance of int[]"));
        Ok(())
    });
}

#[test]
#[should_panic(expected = "java.lang.String.value cannot hold int[]")]
fn a_field_refuses_a_value_of_the_wrong_class() {
    with_vm(|env| {
        env.string("text")?.set("value", env.array_from(&[1, 2])?);
        Ok(())
    });
}

#[test]
#[should_panic(expected = "cannot be thrown")]
fn only_a_throwable_can_be_thrown() {
    with_vm(|env| Err(env.rethrow(env.string("text")?)));
}

fn some_array(env: Env<'_>) -> Result<Obj<'_>> {
    Ok(env.array_from(&[1, 2])?.object())
}

#[test]
fn a_native_cannot_return_an_object_of_the_wrong_class() {
    const WRONG: &[ClassNatives] = natives! { "java/lang/String" { "intern" => some_array } };
    with_vm(|env| {
        env.vm().natives.register(WRONG);
        // The first call resolves the method's return type and caches it. The second call checks
        // the result against the cached class.
        for _ in 0..2 {
            let result = env
                .string("text")?
                .call("intern", "()Ljava/lang/String;", &[]);
            assert!(result.is_err());
            assert_eq!(
                describe_exception(env),
                "java.lang.ClassCastException: int[] cannot be cast to java.lang.String"
            );
        }
        Ok(())
    });
}

#[test]
fn a_root_keeps_its_object_beyond_the_scope() {
    with_vm(|env| {
        let root = env.vm().permanent_root(None);
        env.scope(|env| env.string("kept").map(|text| root.set(Some(text))))?;
        assert_eq!(root.get(env).map(Obj::text).as_deref(), Some("kept"));
        Ok(())
    });
}

#[test]
fn an_exit_unwinds_the_thread_if_the_embedder_returns() {
    with_vm(|env| {
        assert_eq!(env.vm().exit_status(), None);
        let _ = env.exit(3);
        assert_eq!(env.vm().exit_status(), Some(3));
        assert_eq!(
            describe_exception(env),
            "java.lang.Error: the program has exited with status 3"
        );
        Ok(())
    });
}

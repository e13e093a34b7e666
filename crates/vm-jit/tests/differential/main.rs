//! Differential tests of the JIT. They generate random programs, and run each in a VM without a
//! compiler and in a VM with one. The results, stores, exceptions and stack traces must be the
//! same.
//!
//! A program is determined by its *seed*, and has four methods under test. A *round* calls each of
//! them once, with new random arguments. Set `SEEDS`, as in `SEEDS=100..5000`, to try other
//! programs than the usual ones.

mod assembler;
mod generator;
mod machine;
mod program;

use std::num::NonZeroU32;
use std::ops::Range;

use fastrand::Rng;
use vm_heap::HeapOptions;
use vm_interp::abi::TICK_PERIOD;
use vm_interp::api::{ClassRef, Env, Obj, Result, Value, VmOptions, args};
use vm_jit::{JitOptions, Statistics};

use crate::generator::Style;
use crate::machine::{TRACES, with_vm};
use crate::program::{Names, SHAPES, STATIC_METHODS};

/// The most programs that one VM runs. With many more, its code cache would fill up.
const BATCH: usize = 250;
/// How many calls of generated methods may result from one call that the test makes. Any further
/// call returns at once. A dozen allows nested and recursive calls, and keeps the test quick.
const FUEL: i32 = 12;

#[test]
fn code_that_is_compiled_before_it_has_run_agrees_with_the_interpreter() {
    compare(
        Style::Structured,
        &Vec::from_iter(seeds(0..15)),
        0,
        HeapOptions::default(),
    );
}

#[test]
fn code_that_is_compiled_from_a_profile_agrees_with_the_interpreter() {
    compare(
        Style::Structured,
        &Vec::from_iter(seeds(15..65)),
        12,
        HeapOptions::default(),
    );
}

#[test]
fn compiled_code_shows_the_collector_every_reference() {
    compare(
        Style::Structured,
        &Vec::from_iter(seeds(65..75)),
        5,
        stressed_heap(7),
    );
}

#[test]
fn arbitrary_control_flow_that_has_never_run() {
    compare_arbitrary(0, 0, HeapOptions::default());
}

#[test]
fn arbitrary_control_flow_that_has_hardly_run() {
    compare_arbitrary(1, 3, HeapOptions::default());
}

#[test]
fn arbitrary_control_flow_with_a_profile() {
    compare_arbitrary(2, 10, HeapOptions::default());
}

#[test]
fn arbitrary_control_flow_under_collection() {
    compare_arbitrary(3, 6, stressed_heap(199));
}

/// Returns the range of seeds in the variable `SEEDS`, or else `usual`.
fn seeds(usual: Range<u64>) -> Range<u64> {
    let Ok(text) = std::env::var("SEEDS") else {
        return usual;
    };
    let (start, end) = text
        .split_once("..")
        .expect("SEEDS is a range, such as 0..100");
    start.parse().unwrap()..end.parse().unwrap()
}

/// Returns the options for a heap that is verified and collected after every `period` allocations.
fn stressed_heap(period: u32) -> HeapOptions {
    let stress = NonZeroU32::new(period);
    HeapOptions {
        stress,
        concurrent: false,
        verify_before: true,
        verify_cards: true,
        ..HeapOptions::default()
    }
}

/// Compares programs with arbitrary control flow, and checks that some of them were irreducible
/// (had a cycle with several entries). Four tests share the seeds: each runs those for which
/// `seed % 4 == quarter`.
fn compare_arbitrary(quarter: u64, threshold: u32, heap: HeapOptions) {
    let seeds: Vec<u64> = seeds(0..100).filter(|seed| seed % 4 == quarter).collect();
    let batches = compare(Style::Arbitrary, &seeds, threshold, heap);
    let total = |count: fn(&Statistics) -> u64| batches.iter().map(count).sum::<u64>();
    let irreducible = total(|it| it.irreducible);
    let irreducible_osr = total(|it| it.irreducible_osr);
    println!(
        "{} methods agree; of {} compilations {irreducible} were irreducible, \
         {irreducible_osr} of those for OSR",
        seeds.len() * STATIC_METHODS,
        total(|it| it.compiled),
    );
    // A short range in `SEEDS` may have no irreducible graph by chance.
    let is_large_sample = seeds.len() >= 25;
    assert!(
        !is_large_sample || irreducible > irreducible_osr && irreducible_osr > 0,
        "the generator no longer makes irreducible graphs, both with and without OSR"
    );
}

/// Checks that each program does the same with and without the JIT, which compiles a method after
/// `threshold` calls and backward branches. Returns the compiler's statistics for each batch of
/// programs.
fn compare(style: Style, seeds: &[u64], threshold: u32, heap: HeapOptions) -> Vec<Statistics> {
    seeds
        .chunks(BATCH)
        .map(|batch| compare_batch(style, batch, threshold, heap))
        .collect()
}

/// Like [`compare`], for programs that are few enough to share a VM.
fn compare_batch(style: Style, seeds: &[u64], threshold: u32, heap: HeapOptions) -> Statistics {
    let generate = |&seed: &u64| &*program::generate(seed, style).leak();
    let programs = machine::open(seeds.iter().map(generate));
    let run = |env: Env, seed| env.scope(|env| run_program(env, seed, style)).unwrap();

    let interpreted: Vec<_> = with_vm(VmOptions::default(), programs, |env| {
        seeds.iter().map(|&seed| run(env, seed)).collect()
    });

    let options = VmOptions {
        heap,
        ..VmOptions::default()
    };
    with_vm(options, programs, |env| {
        install_jit(env, threshold);
        for (&seed, expected) in seeds.iter().zip(interpreted) {
            let rounds = run(env, seed).into_iter().zip(expected);
            for (round, (found, expected)) in rounds.enumerate() {
                assert_eq!(found, expected, "seed {seed}, round {round}");
            }
            assert_was_compiled(env, seed);
        }
        vm_jit::statistics(env.vm())
    })
}

/// Gives the VM a compiler, and makes this thread count every call from now on.
fn install_jit(env: Env, threshold: u32) {
    let options = JitOptions {
        threshold: Some(threshold),
        perf_map: false,
    };
    vm_jit::install(env.vm(), options).unwrap();

    // A thread normally reports to the compiler only once in `TICK_PERIOD` calls. This thread began
    // such a countdown before the compiler was installed, so call a constructor often enough to
    // finish that countdown.
    for _ in 0..=TICK_PERIOD {
        env.scope(|env| env.construct(env.well_known().object, "()V", &[]).map(drop))
            .unwrap();
    }
}

/// Checks that the compiler has not failed, and that each of the program's methods under test has
/// compiled code. Otherwise the comparison would prove nothing.
fn assert_was_compiled(env: Env, seed: u64) {
    let failures = vm_jit::statistics(env.vm()).failed;
    assert_eq!(failures, 0, "the compiler failed on seed {seed}");
    for method in shape_class(env, seed, 0).unwrap().direct_methods() {
        if method.is_static() {
            assert!(method.compiled().is_some(), "seed {seed} was not compiled");
        }
    }
}

/// Loads a class of the program with this seed. `number` is an index into [`SHAPES`], which lists
/// the generated class `Shape` (the class of the methods under test) and then its subclasses.
fn shape_class(env: Env, seed: u64, number: usize) -> Result<ClassRef> {
    let descriptor = Names(seed).of(SHAPES[number].0).to_string();
    env.boot_class(&descriptor[1..descriptor.len() - 1])
}

/// Runs a program, and returns a text for each round. For each call, the text has its result or
/// exception, the state of the arguments and static fields after it, and the stack trace of each
/// exception that was created during it.
fn run_program(env: Env, seed: u64, style: Style) -> Result<Vec<String>> {
    // The first rounds have *tame* arguments, which are all alike, so that the compiler specialises
    // the code for such arguments. The *wild* arguments of the later rounds break those
    // assumptions.
    let (tame_rounds, rounds) = match style {
        Style::Structured => (25, 60),
        Style::Arbitrary => (5, 14),
    };
    let mut random = Rng::with_seed(seed);
    let classes = (0..SHAPES.len())
        .map(|number| shape_class(env, seed, number))
        .collect::<Result<Vec<_>>>()?;
    let shape = classes[0];
    let methods: Vec<_> = shape
        .direct_methods()
        .iter()
        .filter(|method| method.is_static())
        .collect();
    // A class's static fields are stored in its mirror, which is its `java.lang.Class` object.
    let statics = shape.initialized_mirror(env)?;

    let round = |round: usize| {
        env.scope(|env| {
            let mut text = String::new();
            for method in &methods[..STATIC_METHODS] {
                let arguments = arguments(env, &mut random, &classes, round >= tame_rounds)?;
                statics.set_field(shape.field("fuel"), FUEL);
                match env.invoke(method, &arguments) {
                    Ok(result) => text += &describe(result),
                    Err(_) => text += &describe(env.take_exception().unwrap().get("detailMessage")),
                }

                text.extend(arguments.into_iter().map(describe));
                for field in shape.static_fields() {
                    text += &describe(statics.within(env).get_field(field));
                }
                text.extend(TRACES.take());
            }
            Ok(text)
        })
    };
    (0..rounds).map(round).collect()
}

/// Returns random arguments for a method under test, one for each type in [`program::VARIABLES`].
/// `classes` holds the generated class `Shape`, followed by its subclasses.
///
/// Tame arguments are small positive numbers, arrays of one length, and objects of one class. If
/// `wild` is set they include extreme numbers, shorter arrays, other classes, aliases and null.
fn arguments<'e>(
    env: Env<'e>,
    random: &mut Rng,
    classes: &[ClassRef],
    wild: bool,
) -> Result<Vec<Value<'e>>> {
    let mut class_random = random.fork();
    let mut new_shape = || {
        let index = if wild {
            class_random.usize(..classes.len())
        } else {
            1
        };
        env.allocate(classes[index])
    };

    // Sometimes pass an array of the subclass `Shape1` as the `Shape[]` argument. Storing a plain
    // `Shape` in that array throws `ArrayStoreException`.
    let element_class = if wild && random.bool() {
        classes[1]
    } else {
        classes[0]
    };
    let shapes = env.new_object_array(element_class, 8)?;
    for index in 0..8 {
        shapes.store(index, Some(env.allocate(classes[1])?))?;
    }

    let numbers: [i64; 8] = std::array::from_fn(|_| number(random, wild));
    let mut elements = || {
        let length = if wild { random.usize(..9) } else { 8 };
        numbers[..length].iter()
    };
    let first_ints = env.array_from(&Vec::from_iter(elements().map(|&it| it as i32)))?;
    let second_ints = env.array_from(&Vec::from_iter(elements().map(|&it| it as i32)))?;
    let bytes = env.array_from(&Vec::from_iter(elements().map(|&it| it as i8)))?;
    let doubles = env.array_from(&Vec::from_iter(elements().map(|&it| it as f64 / 4.0)))?;

    let mut values = args![
        new_shape()?,
        new_shape()?,
        numbers[0] as i32,
        numbers[1] as i32,
        numbers[2] as i32,
        numbers[3],
        numbers[4],
        numbers[5] as f32 / 2.0,
        numbers[6] as f64 / 3.0,
        first_ints,
        second_ints,
        bytes,
        doubles,
        shapes,
        new_shape()?
    ]
    .to_vec();
    if wild {
        match random.u32(..12) {
            // Test aliasing: pass the same object for both arguments of the generated class `Shape`
            // (0 and 1), and the same array for both `int[]` arguments (9 and 10).
            0 | 1 => {
                values[1] = values[0];
                values[10] = values[9];
            }
            // Pass one of the arrays (9 to 13) as the last argument, whose type is `Object`.
            2 => values[14] = values[random.usize(9..14)],
            3 => {
                let nullable = [0, 1, 9, 10, 11, 13, 14];
                values[nullable[random.usize(..nullable.len())]] = Value::NULL;
            }
            _ => {}
        }
    }
    Ok(values)
}

/// Returns a small positive number or, if `wild` is set, sometimes any other.
fn number(random: &mut Rng, wild: bool) -> i64 {
    match random.u32(..if wild { 8 } else { 1 }) {
        0..4 => random.i64(1..9),
        4 => random.i64(-2..1),
        5 => [i64::MIN, i64::MAX, i32::MIN.into(), i32::MAX.into()][random.usize(..4)],
        _ => random.i64(..),
    }
}

/// Returns a value as text that is the same in both VMs. For an object it gives the class, the
/// contents, and whether this thread holds its lock. Objects within the contents appear only as
/// their class.
fn describe(value: Value) -> String {
    let Value::Object(Some(object)) = value else {
        return format!("{value:?} ");
    };
    let shallow = |value| match value {
        Value::Object(Some(object)) => format!("{} ", Obj::class(object)),
        other => format!("{other:?} "),
    };
    let contents = match object.class().descriptor().as_bytes() {
        b"Ljava/lang/String;" => object.text(),
        b"[I" => format!("{:?}", object.as_array::<i32>().unwrap().to_vec()),
        b"[B" => format!("{:?}", object.as_array::<i8>().unwrap().to_vec()),
        b"[D" => format!("{:?}", object.as_array::<f64>().unwrap().to_vec()),
        [b'[', ..] => object
            .as_object_array()
            .unwrap()
            .iter()
            .map(Value::Object)
            .map(shallow)
            .collect(),
        _ => object
            .class()
            .ancestry()
            .flat_map(ClassRef::instance_fields)
            .map(|it| shallow(object.get_field(it)))
            .collect(),
    };
    format!(
        "{}({contents}){}\n",
        object.class(),
        if object.holds_lock() { " locked" } else { "" }
    )
}

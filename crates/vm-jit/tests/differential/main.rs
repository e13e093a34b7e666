//! Generated programs do the same compiled as interpreted: the same results, stores, exceptions and stack traces.
//!
//! `SEEDS=100..5000` tries other programs than the usual ones. Each program has four methods under test.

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

/// One VM runs at most so many programs, so that its code cache does not fill up.
const BATCH: usize = 250;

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

fn seeds(usual: Range<u64>) -> Range<u64> {
    let parse = |text: String| {
        text.split_once("..")
            .map(|(start, end)| start.parse().unwrap()..end.parse().unwrap())
    };
    std::env::var("SEEDS").ok().and_then(parse).unwrap_or(usual)
}

/// A heap that is collected and verified after every so many allocations.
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

/// The four tests of arbitrary control flow take a quarter of the seeds each.
fn compare_arbitrary(quarter: u64, threshold: u32, heap: HeapOptions) {
    let seeds: Vec<u64> = seeds(0..100).filter(|seed| seed % 4 == quarter).collect();
    let batches = compare(Style::Arbitrary, &seeds, threshold, heap);
    let total = |count: fn(&Statistics) -> u64| batches.iter().map(count).sum::<u64>();
    let irreducible = total(|it| it.irreducible);
    let irreducible_osr = total(|it| it.irreducible_osr);
    println!(
        "{} methods agree; of {} compilations {irreducible} were irreducible, {irreducible_osr} of those for OSR",
        seeds.len() * STATIC_METHODS,
        total(|it| it.compiled),
    );
    let is_large_sample = seeds.len() >= 25;
    assert!(
        !is_large_sample || irreducible > irreducible_osr && irreducible_osr > 0,
        "the generator has gone tame"
    );
}

/// Returns the compiler's statistics for each batch.
fn compare(style: Style, seeds: &[u64], threshold: u32, heap: HeapOptions) -> Vec<Statistics> {
    seeds
        .chunks(BATCH)
        .map(|batch| compare_batch(style, batch, threshold, heap))
        .collect()
}

fn compare_batch(style: Style, seeds: &[u64], threshold: u32, heap: HeapOptions) -> Statistics {
    let programs = machine::open(
        seeds
            .iter()
            .map(|&seed| &*program::generate(seed, style).leak()),
    );
    let run = |env: Env, seed| env.scope(|env| run_program(env, seed, style)).unwrap();
    let expected: Vec<_> = with_vm(VmOptions::default(), programs, |env| {
        seeds.iter().map(|&seed| run(env, seed)).collect()
    });
    with_vm(
        VmOptions {
            heap,
            ..VmOptions::default()
        },
        programs,
        |env| {
            vm_jit::install(
                env.vm(),
                JitOptions {
                    threshold: Some(threshold),
                    perf_map: false,
                },
            )
            .unwrap();
            // The thread's first sample was scheduled before there was a compiler.
            for _ in 0..=TICK_PERIOD {
                env.scope(|env| env.construct(env.well_known().object, "()V", &[]).map(drop))
                    .unwrap();
            }
            for (&seed, expected) in seeds.iter().zip(expected) {
                for (round, (found, expected)) in
                    run(env, seed).into_iter().zip(expected).enumerate()
                {
                    assert_eq!(found, expected, "seed {seed}, round {round}");
                }
                assert_eq!(
                    vm_jit::statistics(env.vm()).failed,
                    0,
                    "the compiler failed on seed {seed}"
                );
                let mut entries = shape_class(env, seed, 0)
                    .unwrap()
                    .direct_methods()
                    .iter()
                    .filter(|it| it.is_static());
                assert!(
                    entries.all(|method| method.compiled().is_some()),
                    "seed {seed} was not compiled"
                );
            }
            vm_jit::statistics(env.vm())
        },
    )
}

fn shape_class(env: Env, seed: u64, number: usize) -> Result<ClassRef> {
    let descriptor = Names(seed).of(SHAPES[number].0).to_string();
    env.boot_class(&descriptor[1..descriptor.len() - 1])
}

/// What each round has done, as text.
fn run_program(env: Env, seed: u64, style: Style) -> Result<Vec<String>> {
    // The first rounds have tame arguments, so that the compiler speculates in ways that the later ones refute.
    let (tame_rounds, rounds) = match style {
        Style::Structured => (25, 60),
        Style::Arbitrary => (5, 14),
    };
    let mut random = Rng::with_seed(seed);
    let classes = (0..SHAPES.len())
        .map(|number| shape_class(env, seed, number))
        .collect::<Result<Vec<_>>>()?;
    let methods: Vec<_> = classes[0]
        .direct_methods()
        .iter()
        .filter(|method| method.is_static())
        .collect();
    let statics = classes[0].initialized_mirror(env)?;
    let round = |round: usize| {
        env.scope(|env| {
            let mut text = String::new();
            for method in &methods[..STATIC_METHODS] {
                let arguments = arguments(env, &mut random, &classes, round >= tame_rounds)?;
                statics.set_field(classes[0].field("fuel"), 12);
                match env.invoke(method, &arguments) {
                    Ok(result) => text += &describe(result),
                    Err(_) => text += &describe(env.take_exception().unwrap().get("detailMessage")),
                }
                let fields = classes[0]
                    .static_fields()
                    .iter()
                    .map(|field| statics.within(env).get_field(field));
                text.extend(
                    arguments
                        .into_iter()
                        .chain(fields)
                        .map(describe)
                        .chain(TRACES.take()),
                );
            }
            Ok(text)
        })
    };
    (0..rounds).map(round).collect()
}

/// A value for each of `program::VARIABLES`.
fn arguments<'e>(
    env: Env<'e>,
    random: &mut Rng,
    classes: &[ClassRef],
    wild: bool,
) -> Result<Vec<Value<'e>>> {
    let mut source = random.fork();
    let mut class = || {
        classes[if wild {
            source.usize(..classes.len())
        } else {
            1
        }]
    };
    let shapes = env.new_object_array(
        if wild && random.bool() {
            classes[1]
        } else {
            classes[0]
        },
        8,
    )?;
    (0..8).try_for_each(|index| shapes.store(index, Some(env.allocate(classes[1])?)))?;
    let mut number = || match random.u32(..if wild { 8 } else { 1 }) {
        0..4 => random.i64(1..9),
        4 => random.i64(-2..1),
        5 => [i64::MIN, i64::MAX, i32::MIN.into(), i32::MAX.into()][random.usize(..4)],
        _ => random.i64(..),
    };
    let numbers: [i64; 8] = std::array::from_fn(|_| number());
    let [a, b, c, d, e, f, g, _] = numbers;
    let mut some = || &numbers[..if wild { random.usize(..9) } else { 8 }];
    let mut ints = || env.array_from(&Vec::from_iter(some().iter().map(|&it| it as i32)));
    let (first_ints, second_ints) = (ints()?, ints()?);
    let bytes = env.array_from(&Vec::from_iter(some().iter().map(|&it| it as i8)))?;
    let doubles = env.array_from(&Vec::from_iter(some().iter().map(|&it| it as f64 / 4.0)))?;
    let [this, other, any] = [
        env.allocate(class())?,
        env.allocate(class())?,
        env.allocate(class())?,
    ];
    let (a, b, c, f, g) = (a as i32, b as i32, c as i32, f as f32 / 2.0, g as f64 / 3.0);
    let mut values = args![
        this,
        other,
        a,
        b,
        c,
        d,
        e,
        f,
        g,
        first_ints,
        second_ints,
        bytes,
        doubles,
        shapes,
        any
    ]
    .to_vec();
    if wild {
        // Aliases, and now and then a null or an object of another type.
        match random.u32(..12) {
            0 | 1 => (values[1], values[10]) = (values[0], values[9]),
            2 => values[14] = values[random.usize(9..14)],
            3 => values[[0, 1, 9, 10, 11, 13, 14][random.usize(..7)]] = Value::NULL,
            _ => {}
        }
    }
    Ok(values)
}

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

//! Tests of the writer. Most write a class, read it back, and compare the two.
//!
//! The property tests do this for random fields and code, which the first functions here generate.

use std::collections::BTreeMap;

use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::{
    AccessFlags, ClassDef, ClassDefIdx, CodeItem, Dex, EncodedValue, FieldIdx, Flow, Format,
    IndexKind,
};
use crate::{MethodIdx, Op, Opcode, StringIdx, Visibility};

const CLASS: &str = "LTest;";
/// The numbers of `nop`s to put in the middle of a method. A branch across 130 of them needs more
/// than an 8-bit offset, and one across 33,000 needs more than a 16-bit offset.
const PADDINGS: [usize; 4] = [0, 0, 130, 33_000];

/// Generates short strings whose characters take one, two, three and six bytes in modified UTF-8.
fn text() -> impl Strategy<Value = Text> + Clone {
    let characters = select(&['a', 'b', '\0', 'é', '\u{ffff}', '😀'][..]);
    vec(characters, 0..4)
        .prop_map(|characters| characters.into_iter().collect::<String>().as_str().into())
}

/// Generates type descriptors.
fn ty() -> impl Strategy<Value = Text> + Clone {
    select(&["I", "J", "[Z", "La/B;", "[[La;", "Lé;"][..]).prop_map(Text::from)
}

/// Generates references to methods if `is_method`, and otherwise to fields.
fn member(is_method: bool) -> impl Strategy<Value = MemberRef> {
    (text(), ty(), vec(ty(), 0..3)).prop_map(move |(name, ty, parameters)| {
        let parameters: Vec<&[u8]> = parameters.iter().map(Text::as_bytes).collect();
        let descriptor = if is_method {
            Text::concat(&[b"(", &parameters.concat(), b")", &ty])
        } else {
            ty
        };
        MemberRef::new("La/B;", name, descriptor)
    })
}

/// Generates numbers that need anything from one to eight bytes.
fn number() -> impl Strategy<Value = i64> {
    (any::<i64>(), 0..64u32).prop_map(|(bits, shift)| bits >> shift)
}

/// Generates constants, including nested arrays and annotations.
fn value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::Boolean),
        (number(), 0..5).prop_map(|(bits, kind)| match kind {
            0 => Value::Byte(bits as i8),
            1 => Value::Short(bits as i16),
            2 => Value::Char(bits as u16),
            3 => Value::Int(bits as i32),
            _ => Value::Long(bits),
        }),
        number().prop_map(|bits| Value::Float(bits as f32 / 8.0)),
        number().prop_map(|bits| Value::Double(bits as f64 / 8.0)),
        text().prop_map(Value::String),
        ty().prop_map(Value::Type),
        member(false).prop_map(|field| Value::Enum(field.into())),
        member(true).prop_map(|method| Value::Method(method.into())),
    ];
    leaf.prop_recursive(3, 16, 4, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..4).prop_map(Value::Array),
            btree_map(text(), inner, 0..3)
                .prop_map(|map| Value::Annotation("La;".into(), map.into_iter().collect())),
        ]
    })
}

/// Generates an instruction. A branch gets any 32-bit number as its label, so the caller must take
/// that label modulo the number of instructions.
fn instruction() -> impl Strategy<Value = Instruction> {
    // Leave out the opcodes that need a payload, a range of registers, a shifted literal, or an
    // index into one of the rarer tables.
    let is_plain = |opcode: &Opcode| {
        use IndexKind::*;
        matches!(opcode.index_kind(), None | String | Type | Field | Method)
            && !matches!(
                opcode.op(),
                Op::FillArrayData | Op::PackedSwitch | Op::SparseSwitch
            )
            && !matches!(opcode.format(), Format::F3rc | Format::F21h)
    };
    let opcodes = select(
        Opcode::ALL
            .iter()
            .copied()
            .filter(is_plain)
            .collect::<Vec<_>>(),
    );
    let operands = (text(), ty(), member(false), member(true), any::<i64>());
    (opcodes, vec(0..16u16, 5), operands).prop_map(
        |(opcode, registers, (text, ty, field, method, bits))| {
            let operand = match (opcode.index_kind(), opcode.format()) {
                (IndexKind::String, _) => Operand::String(text),
                (IndexKind::Type, _) => Operand::Type(ty),
                (IndexKind::Field, _) => Operand::Field(field.into()),
                (IndexKind::Method, _) => Operand::Method(method.into()),
                _ if opcode.flow().contains(Flow::BRANCH) => Operand::Target(bits as Label),
                (_, Format::F11n) => Operand::Literal(bits >> 60),
                (_, Format::F22b) => Operand::Literal(bits >> 56),
                (_, Format::F21s | Format::F22s) => Operand::Literal(bits >> 48),
                (_, Format::F31i) => Operand::Literal(bits >> 32),
                (_, Format::F51l) => Operand::Literal(bits),
                _ => Operand::None,
            };
            Instruction::new(opcode, &registers, operand)
        },
    )
}

/// Converts a field id of the file back to the writer's model.
fn field_at(dex: &Dex<'_>, index: FieldIdx) -> MemberRef {
    let id = dex.field_id(index);
    MemberRef::new(
        dex.descriptor(id.class),
        dex.string(id.name),
        dex.descriptor(id.ty),
    )
}

/// Converts a method id of the file back to the writer's model.
fn method_at(dex: &Dex<'_>, index: MethodIdx) -> MemberRef {
    let id = dex.method_id(index);
    MemberRef::new(
        dex.descriptor(id.class),
        dex.string(id.name),
        dex.signature(id.proto).as_str(),
    )
}

/// Converts an annotation's elements back to the writer's model, sorted by name.
fn model_elements(dex: &Dex<'_>, elements: &[(StringIdx, EncodedValue)]) -> Vec<(Text, Value)> {
    let mut converted: Vec<(Text, Value)> = elements
        .iter()
        .map(|(name, value)| (dex.string(*name).into(), model_value(dex, value)))
        .collect();
    converted.sort_by(|a, b| a.0.cmp(&b.0));
    converted
}

/// Converts a constant of the file back to the writer's model.
fn model_value(dex: &Dex<'_>, value: &EncodedValue) -> Value {
    match *value {
        EncodedValue::Null => Value::Null,
        EncodedValue::Boolean(value) => Value::Boolean(value),
        EncodedValue::Byte(value) => Value::Byte(value),
        EncodedValue::Short(value) => Value::Short(value),
        EncodedValue::Char(value) => Value::Char(value),
        EncodedValue::Int(value) => Value::Int(value),
        EncodedValue::Long(value) => Value::Long(value),
        EncodedValue::Float(value) => Value::Float(value),
        EncodedValue::Double(value) => Value::Double(value),
        EncodedValue::String(index) => Value::String(dex.string(index).into()),
        EncodedValue::Type(index) => Value::Type(dex.descriptor(index).into()),
        EncodedValue::Enum(index) => Value::Enum(field_at(dex, index).into()),
        EncodedValue::Method(index) => Value::Method(method_at(dex, index).into()),
        EncodedValue::Array(ref values) => {
            Value::Array(values.iter().map(|value| model_value(dex, value)).collect())
        }
        EncodedValue::Annotation(ref nested) => Value::Annotation(
            dex.descriptor(nested.ty).into(),
            model_elements(dex, &nested.elements),
        ),
        ref other => panic!("{other:?} was not written"),
    }
}

/// Writes a file that holds only `class`, under the name [`CLASS`].
fn file_of(class: Class) -> Vec<u8> {
    write_dex(&[Class {
        descriptor: CLASS.into(),
        ..class
    }])
    .unwrap()
}

/// Opens a file, and returns it with its first class.
fn open(file: &[u8]) -> (Dex<'_>, ClassDef<'_>) {
    let dex = Dex::open(file).unwrap();
    // Only the tables of ids are validated, since the classes have names, flags and values that
    // Android refuses.
    dex.validate_ids().unwrap();
    (dex, dex.class_def(ClassDefIdx(0)))
}

/// Returns an annotation whose only element holds `value`.
fn annotation(value: Value) -> Annotation {
    Annotation {
        visibility: Visibility::Runtime,
        descriptor: "LNote;".into(),
        elements: vec![("value".into(), value)],
    }
}

fn method_with(code: Option<Code>) -> Method {
    Method {
        name: "run".into(),
        descriptor: "()V".into(),
        code,
        ..Method::default()
    }
}

/// Checks that the code read from the file has the operands, targets and lines that were written.
fn check_code(dex: &Dex<'_>, item: &CodeItem<'_>, written: &Code) {
    let mut decoded = item.instructions().map(Result::unwrap);
    let mut pcs = Vec::new();
    let mut branches = Vec::new();
    for (expected, &(_, line)) in written.instructions.iter().zip(&written.lines) {
        let (pc, found) = decoded.next().unwrap();
        pcs.push(pc);
        match &expected.operand {
            Operand::Target(label) if found.op() == expected.opcode.op() => {
                branches.push((*label, found.target(pc)))
            }
            // A far conditional branch was written as its opposite, followed by a `goto/32`.
            Operand::Target(label) => {
                let (at, far) = decoded.next().unwrap();
                assert_eq!(
                    (found.opcode.opposite(), far.opcode),
                    (expected.opcode, Opcode::Goto32)
                );
                assert_eq!(found.target(pc), at + far.units());
                branches.push((*label, far.target(at)));
            }
            Operand::Literal(literal) => assert_eq!(found.literal, *literal),
            Operand::String(text) => assert_eq!(Text::from(dex.string(found.string())), *text),
            Operand::Type(ty) => assert_eq!(Text::from(dex.descriptor(found.type_idx())), *ty),
            Operand::Field(field) => assert_eq!(field_at(dex, found.field()), **field),
            Operand::Method(method) => assert_eq!(method_at(dex, found.method()), **method),
            _ => assert_eq!(found.opcode, expected.opcode),
        }
        match expected.opcode.format() {
            Format::F10x | Format::F10t | Format::F20t | Format::F30t => continue,
            Format::F35c => assert!(found.args.iter().eq(expected.registers)),
            Format::F23x => assert_eq!([found.a, found.b, found.c], expected.registers[..3]),
            _ => assert_eq!(found.a, expected.registers[0]),
        }
        assert_eq!(dex.line_at(item, pc), Some(line));
    }
    assert!(decoded.next().is_none());
    for (label, target) in branches {
        assert_eq!(pcs[label as usize], target);
    }
}

/// Writes static fields and reads them back. `fields` maps the name of each to its type, its
/// initial value, and the value in its annotation.
fn check_fields_round_trip(fields: &BTreeMap<Text, (Text, Value, Value)>) {
    let mut class = Class::default();
    for (name, (descriptor, value, annotated)) in fields {
        class.fields.push(Field {
            name: name.clone(),
            descriptor: descriptor.clone(),
            flags: AccessFlags::STATIC,
            value: Some(value.clone()),
            annotations: vec![annotation(annotated.clone())],
        });
    }
    let file = file_of(class);

    let (dex, def) = open(&file);
    let static_fields = dex.class_data(&def).unwrap().static_fields;
    let mut found = BTreeMap::new();
    for (field, value) in static_fields.iter().zip(dex.static_values(&def).unwrap()) {
        let member = field_at(&dex, field.field);
        let annotations = dex.field_annotations(&def, field.field).unwrap();
        let annotated = model_value(&dex, annotations[0].element(&dex, "value").unwrap());
        let value = model_value(&dex, &value);
        found.insert(member.name, (member.descriptor, value, annotated));
    }
    assert_eq!(&found, fields);
}

/// Writes `instructions` as a method with `padding` `nop`s in its middle, and reads it back.
fn check_code_round_trip(mut instructions: Vec<Instruction>, padding: usize, lines: Vec<u32>) {
    let middle = instructions.len() / 2;
    let nop = Instruction::new(Opcode::Nop, &[], Operand::None);
    instructions.splice(middle..middle, vec![nop; padding]);
    let count = instructions.len() as Label;
    for instruction in &mut instructions {
        if let Operand::Target(label) = &mut instruction.operand {
            *label %= count;
        }
    }
    let lines = (0..count).zip(lines.into_iter().cycle()).collect();
    let code = Code {
        registers: 16,
        instructions,
        lines,
        ..Code::default()
    };
    let file = file_of(Class {
        methods: vec![method_with(Some(code.clone()))],
        ..Class::default()
    });

    let (dex, def) = open(&file);
    let method = dex.class_data(&def).unwrap().virtual_methods[0];
    check_code(&dex, &dex.code(&method).unwrap().unwrap(), &code);
}

proptest! {
    #![proptest_config(Config {
        cases: 128,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn fields_keep_their_values_and_annotations(
        fields in btree_map(text(), (ty(), value(), value()), 0..6),
    ) {
        check_fields_round_trip(&fields);
    }

    #[test]
    fn code_keeps_its_operands_targets_and_lines(
        instructions in vec(instruction(), 1..24),
        padding in select(&PADDINGS[..]),
        lines in vec(1..70_000u32, 24),
    ) {
        check_code_round_trip(instructions, padding, lines);
    }
}

#[test]
fn classes_that_overflow_one_file_go_on_in_the_next() {
    let field = |number: u32| Field {
        name: number.to_string().as_str().into(),
        descriptor: "I".into(),
        ..Field::default()
    };
    let fields: Vec<Field> = (0..30_000).map(field).collect();
    let classes = ["LA;", "LB;", "LC;"].map(|name| Class {
        descriptor: name.into(),
        fields: fields.clone(),
        ..Class::default()
    });
    assert_eq!(write_dex(&classes), Err(WriteError::TooMany("fields")));
    let files = write_multidex(&classes).unwrap();
    let class_counts: Vec<u32> = files
        .iter()
        .map(|file| open(file).0.class_count())
        .collect();
    assert_eq!(class_counts, [2, 1]);
}

#[test]
fn only_a_space_in_a_name_needs_version_040() {
    for (name, version) in [("é", 39), ("a b", 40), ("a\u{a0}b", 40), ("a\u{2009}b", 40)] {
        let field = Field {
            name: name.into(),
            descriptor: "I".into(),
            ..Field::default()
        };
        let file = file_of(Class {
            fields: vec![field],
            ..Class::default()
        });
        let (dex, _) = open(&file);
        assert_eq!(dex.version(), version);
    }
}

#[test]
fn the_reader_accepts_values_nested_at_most_64_deep() {
    let read = |depth: usize| {
        let value = (0..depth).fold(Value::Null, |inner, _| Value::Array(vec![inner]));
        let file = file_of(Class {
            annotations: vec![annotation(value)],
            ..Class::default()
        });
        let (dex, def) = open(&file);
        dex.class_annotations(&def)
            .map(drop)
            .map_err(|error| error.to_string())
    };
    assert_eq!(read(64), Ok(()));
    assert!(
        read(65)
            .unwrap_err()
            .ends_with("values are nested more than 64 deep")
    );
}

#[test]
fn a_repeated_annotation_cannot_outgrow_the_file() {
    let large = vec![annotation(Value::Array(vec![Value::Null; 100_000]))];
    let method = Method {
        parameter_annotations: vec![large; 20],
        ..method_with(None)
    };
    let file = file_of(Class {
        methods: vec![method],
        ..Class::default()
    });
    let (dex, def) = open(&file);
    let error = dex.parameter_annotations(&def, MethodIdx(0)).unwrap_err();
    assert!(error.to_string().ends_with("outgrows the file"));
}

/// Returns code that starts with a packed switch, a sparse switch and a `fill-array-data`, and ends
/// with a `const-string` of `text` and a return. Its one try range covers more than 65,535 code
/// units, so the writer must split it.
fn code_with_payloads(text: Text) -> Code {
    let cases = || Operand::Switch([(-1, 0), (1, 2)].into());
    let array = ArrayData {
        element_width: 1,
        bytes: vec![1, 2, 3],
    };
    let mut instructions = vec![
        Instruction::new(Opcode::PackedSwitch, &[0], cases()),
        Instruction::new(Opcode::SparseSwitch, &[0], cases()),
        Instruction::new(
            Opcode::FillArrayData,
            &[0],
            Operand::ArrayData(array.into()),
        ),
    ];
    instructions.resize(70_000, Instruction::new(Opcode::Nop, &[], Operand::None));
    instructions.push(Instruction::new(
        Opcode::ConstString,
        &[0],
        Operand::String(text),
    ));
    instructions.push(Instruction::new(Opcode::ReturnVoid, &[], Operand::None));
    let range = Try {
        start: 0,
        end: 70_000,
        catches: Vec::new(),
        catch_all: Some(70_001),
    };
    Code {
        registers: 1,
        instructions,
        tries: vec![range],
        ..Code::default()
    }
}

#[test]
fn payloads_long_try_ranges_and_jumbo_strings_keep_their_encoding() {
    // These strings sort before "z", and so push its index beyond 16 bits.
    let numbers = (0..0x1_0000).map(|number| Value::String(number.to_string().as_str().into()));
    let file = file_of(Class {
        annotations: vec![annotation(Value::Array(numbers.collect()))],
        methods: vec![method_with(Some(code_with_payloads("z".into())))],
        ..Class::default()
    });
    let (dex, def) = open(&file);
    let method = dex.class_data(&def).unwrap().virtual_methods[0];
    let code = dex.code(&method).unwrap().unwrap();

    let payload_of = |pc| code.bytecode.decode(pc).unwrap().target(pc);
    let cases_of = |pc| Vec::from_iter(code.bytecode.switch(payload_of(pc)).unwrap().cases());
    assert_eq!(cases_of(0), [(-1, 0), (0, 3), (1, 6)]);
    assert_eq!(cases_of(3), [(-1, -3), (1, 3)]);
    let array = code.bytecode.array_data(payload_of(6)).unwrap();
    assert_eq!(array.bytes, [1, 2, 3]);

    let ranges = Vec::from_iter(code.tries().map(|item| (item.start, item.end)));
    assert_eq!(ranges, [(0, 0xffff), (0xffff, 70_006)]);

    let load = code.bytecode.decode(70_006).unwrap();
    assert_eq!(load.opcode, Opcode::ConstStringJumbo);
    assert_eq!(dex.string(load.string()), "z");

    // The checksum covers the whole file, so this fails if the writer's output changes at all.
    assert_eq!(dex.checksum(), 0x01ea_77df);
}

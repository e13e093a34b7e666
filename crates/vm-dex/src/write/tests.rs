//! What the writer writes, the reader reads back.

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
/// Enough to push a branch past each of its widths.
const PADDINGS: [usize; 4] = [0, 0, 130, 33_000];

fn text() -> impl Strategy<Value = Text> + Clone {
    let letters = select(&['a', 'b', '\0', 'é', '\u{ffff}', '😀'][..]);
    vec(letters, 0..4).prop_map(|letters| letters.into_iter().collect::<String>().as_str().into())
}

fn ty() -> impl Strategy<Value = Text> + Clone {
    select(&["I", "J", "[Z", "La/B;", "[[La;", "Lé;"][..]).prop_map(Text::from)
}

fn member(is_method: bool) -> impl Strategy<Value = MemberRef> {
    (text(), ty(), vec(ty(), 0..3)).prop_map(move |(name, ty, parameters)| {
        let parameters: Vec<&[u8]> = parameters.iter().map(Text::as_bytes).collect();
        MemberRef::new(
            "La/B;",
            name,
            if is_method {
                Text::concat(&[b"(", &parameters.concat(), b")", &ty])
            } else {
                ty
            },
        )
    })
}

/// Of every length in bytes.
fn number() -> impl Strategy<Value = i64> {
    (any::<i64>(), 0..64u32).prop_map(|(bits, shift)| bits >> shift)
}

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

/// An instruction whose target, if it has one, is still to be brought into the code.
fn instruction() -> impl Strategy<Value = Instruction> {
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

fn field_at(dex: &Dex<'_>, index: FieldIdx) -> MemberRef {
    let id = dex.field_id(index);
    MemberRef::new(
        dex.descriptor(id.class),
        dex.string(id.name),
        dex.descriptor(id.ty),
    )
}

fn method_at(dex: &Dex<'_>, index: MethodIdx) -> MemberRef {
    let id = dex.method_id(index);
    MemberRef::new(
        dex.descriptor(id.class),
        dex.string(id.name),
        dex.signature(id.proto).as_str(),
    )
}

fn lift_elements(dex: &Dex<'_>, elements: &[(StringIdx, EncodedValue)]) -> Vec<(Text, Value)> {
    let mut lifted: Vec<(Text, Value)> = elements
        .iter()
        .map(|(name, value)| (dex.string(*name).into(), lift(dex, value)))
        .collect();
    lifted.sort_by(|a, b| a.0.cmp(&b.0));
    lifted
}

fn lift(dex: &Dex<'_>, value: &EncodedValue) -> Value {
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
            Value::Array(values.iter().map(|value| lift(dex, value)).collect())
        }
        EncodedValue::Annotation(ref nested) => Value::Annotation(
            dex.descriptor(nested.ty).into(),
            lift_elements(dex, &nested.elements),
        ),
        ref other => panic!("{other:?} was not written"),
    }
}

fn file_of(class: Class) -> Vec<u8> {
    write_dex(&[Class {
        descriptor: CLASS.into(),
        ..class
    }])
    .unwrap()
}

fn open(file: &[u8]) -> (Dex<'_>, ClassDef<'_>) {
    let dex = Dex::open(file).unwrap();
    // The classes have names, flags and values that Android would refuse.
    dex.validate_ids().unwrap();
    (dex, dex.class_def(ClassDefIdx(0)))
}

fn note(value: Value) -> Annotation {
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

fn check_code(dex: &Dex<'_>, item: &CodeItem<'_>, written: &Code) {
    let mut decoded = item.instructions().map(Result::unwrap);
    let (mut pcs, mut branches) = (Vec::new(), Vec::new());
    for (expected, &(_, line)) in written.instructions.iter().zip(&written.lines) {
        let (pc, found) = decoded.next().unwrap();
        pcs.push(pc);
        match &expected.operand {
            Operand::Target(label) if found.op() == expected.opcode.op() => {
                branches.push((*label, found.target(pc)))
            }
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
    assert!(
        branches
            .iter()
            .all(|&(label, target)| pcs[label as usize] == target)
    );
}

proptest! {
    #![proptest_config(Config { cases: 128, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn fields_keep_their_values_and_annotations(values in btree_map(text(), (ty(), value(), value()), 0..6)) {
        let field = |(name, (descriptor, value, noted)): (&Text, &(Text, Value, Value))| Field {
            name: name.clone(),
            descriptor: descriptor.clone(),
            flags: AccessFlags::STATIC,
            value: Some(value.clone()),
            annotations: vec![note(noted.clone())],
        };
        let file = file_of(Class { fields: values.iter().map(field).collect(), ..Class::default() });
        let (dex, def) = open(&file);
        let fields = dex.class_data(&def).unwrap().static_fields;
        let found = fields.iter().zip(dex.static_values(&def).unwrap()).map(|(field, value)| {
            let MemberRef { name, descriptor, .. } = field_at(&dex, field.field);
            let noted = lift(&dex, &dex.field_annotations(&def, field.field).unwrap()[0].elements[0].1);
            (name, (descriptor, lift(&dex, &value), noted))
        });
        prop_assert_eq!(&found.collect::<std::collections::BTreeMap<_, _>>(), &values);
    }

    #[test]
    fn code_keeps_its_operands_targets_and_lines(
        mut instructions in vec(instruction(), 1..24),
        padding in select(&PADDINGS[..]),
        lines in vec(1..70_000u32, 24),
    ) {
        let middle = instructions.len() / 2;
        instructions.splice(middle..middle, vec![Instruction::new(Opcode::Nop, &[], Operand::None); padding]);
        let count = instructions.len() as Label;
        for instruction in &mut instructions {
            if let Operand::Target(label) = &mut instruction.operand {
                *label %= count;
            }
        }
        let lines = (0..count).zip(lines.into_iter().cycle()).collect();
        let code = Code { registers: 16, instructions, lines, ..Code::default() };
        let file = file_of(Class { methods: vec![method_with(Some(code.clone()))], ..Class::default() });
        let (dex, def) = open(&file);
        check_code(&dex, &dex.code(&dex.class_data(&def).unwrap().virtual_methods[0]).unwrap().unwrap(), &code);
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
    assert_eq!(
        files
            .iter()
            .map(|file| open(file).0.class_count())
            .collect::<Vec<_>>(),
        [2, 1]
    );
}

#[test]
fn only_a_space_in_a_name_needs_version_040() {
    for (name, version) in [("é", 39), ("a b", 40), ("a\u{a0}b", 40), ("a\u{2009}b", 40)] {
        let field = Field {
            name: name.into(),
            descriptor: "I".into(),
            ..Field::default()
        };
        assert_eq!(
            open(&file_of(Class {
                fields: vec![field],
                ..Class::default()
            }))
            .0
            .version(),
            version
        );
    }
}

#[test]
fn values_nest_only_so_deep() {
    let read = |depth: usize| {
        let value = (0..depth).fold(Value::Null, |inner, _| Value::Array(vec![inner]));
        let file = file_of(Class {
            annotations: vec![note(value)],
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
    let large = vec![note(Value::Array(vec![Value::Null; 100_000]))];
    let method = Method {
        parameter_annotations: vec![large; 20],
        ..method_with(None)
    };
    let file = file_of(Class {
        methods: vec![method],
        ..Class::default()
    });
    let (dex, def) = open(&file);
    assert!(
        dex.parameter_annotations(&def, MethodIdx(0))
            .unwrap_err()
            .to_string()
            .ends_with("outgrows the file")
    );
}

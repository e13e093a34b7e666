//! Tests of the validator. Most are tables, in which each row changes one thing in the valid file
//! from `sample` and gives a part of the error message to expect. That file defines an interface
//! `B` and then a class `C`.

mod sample;

use sample::{CLASS, File, INTERFACE, annotation, classes, field, method};

use crate::header::at;
use crate::section::Section::{self, *};
use crate::write::{Class, Method, Value};
use crate::{AccessFlags as Flags, ClassDefIdx, Dex, EncodedValue};

/// The value that a test gives as its expected error message when the file must be accepted.
const ACCEPTED: &str = "";

/// The offset of class `C`'s definition within its section.
const DEF: usize = 32;
/// The offset of class `C`'s class data within its section.
const DATA: usize = 8;
/// The offset of the first try range within the section of code.
const TRIES: usize = 28;
/// The offset of `C`'s first method within the section of class data. It follows the lengths of
/// `C`'s four lists of members (one byte each) and `C`'s three fields (two bytes each).
const METHODS: usize = DATA + 10;

/// Checks that the file is accepted, or refused with a message that contains `expected`.
#[track_caller]
fn check(file: &mut File, expected: &str) {
    match file.fault() {
        None => assert_eq!(expected, ACCEPTED, "the file is accepted"),
        Some(fault) => assert!(
            expected != ACCEPTED && fault.contains(expected),
            "{fault:?} is not {expected:?}"
        ),
    }
}

#[test]
fn damaged_items() {
    // Each row gives a section, an offset within it, the bytes to write there, and the result.
    let rules: &[(Section, usize, &[u8], &str)] = &[
        (Header, 4, b"035", ACCEPTED),
        (
            Header,
            4,
            b"036",
            "bad dex header: Android does not open version 036",
        ),
        (Header, 4, b"040", ACCEPTED),
        (Header, 12, b"any signature", ACCEPTED),
        (Header, 0x24, &[0x78], "it gives its size as 0x78, not 0x70"),
        (
            Header,
            0x30,
            &[8],
            "the link section is empty, but its offset is 0x8",
        ),
        (
            Header,
            0x3c,
            &[0x71],
            "the string id section at offset 0x71 is not aligned",
        ),
        (
            Header,
            0x68,
            &[1, 0],
            "items, but the data section has only 1 bytes",
        ),
        (Header, 0x68, &[64, 0], "is not inside the data section"),
        (Header, 0x6a, &[1], "is not inside the file"),
        (Map, 4, &[0x77], "unknown section 0x0077"),
        (Map, 16, &[0], "it lists the header section twice"),
        (
            Map,
            20,
            &[1],
            "it gives the string id section 1 items at offset 0x70, but the header gives",
        ),
        (
            Map,
            24,
            &[0],
            "the offset of the string id section is out of order",
        ),
        (
            Map,
            26,
            &[1],
            "the string id section at offset 0x10070 is not inside the file",
        ),
        (
            StringData,
            0,
            &[2],
            "it states a length of 2, but has 1 code units",
        ),
        (StringData, 1, &[0x80], "it is not modified UTF-8"),
        (
            StringData,
            1,
            b"Z",
            "string id 1: its string is out of order",
        ),
        (
            StringIds,
            0,
            &[0, 0],
            "string id 0: no string starts at offset 0x0",
        ),
        (
            TypeIds,
            0,
            &[99],
            "type id 0: string index 99 is out of range",
        ),
        (
            TypeIds,
            4,
            &[0],
            "type id 1: it is out of order or repeated",
        ),
        (TypeLists, 4, &[99], "type index 99 is out of range"),
        (
            ProtoIds,
            0,
            &[0],
            "prototype id 0: its shorty \"I\" does not match",
        ),
        (
            ProtoIds,
            8,
            &[0x70],
            "prototype id 0: no type list starts at offset 0x70",
        ),
        (
            FieldIds,
            0,
            &[0],
            "field id 0: it belongs to \"I\", which is no class",
        ),
        (FieldIds, 2, &[4], "field id 0: its type is void"),
        (FieldIds, 0, &[3], "field id 1: it is out of order"),
        (MethodIds, 0, &[3], "method id 1: it is out of order"),
        (
            MethodIds,
            2,
            &[9],
            "method id 0: prototype index 9 is out of range",
        ),
        (MethodHandles, 0, &[9], "unknown kind of method handle 9"),
        (MethodHandles, 4, &[99], "method index 99 is out of range"),
        (
            CallSiteIds,
            0,
            &[0, 0],
            "no encoded array starts at offset 0x0",
        ),
        (
            EncodedArrays,
            1,
            &[0x04],
            "value 0 of its array is not a method handle",
        ),
        (EncodedArrays, 1, &[0x05], "unknown value type 0x05"),
        (
            EncodedArrays,
            1,
            &[0x3e],
            "a value of type 0x1e cannot have the size argument 1",
        ),
        (
            EncodedArrays,
            2,
            &[1],
            "method handle index 1 is out of range",
        ),
        (
            EncodedArrays,
            8,
            &[0x02],
            "the initial value of LC;->a:I is of another type",
        ),
        (Annotations, 0, &[3], "unknown visibility 3"),
        (
            Annotations,
            1,
            &[2],
            "the type of an annotation is out of order or repeated",
        ),
        (Annotations, 1, &[99], "type index 99 is out of range"),
        (
            Annotations,
            6,
            &[0],
            "the name of an element is out of order",
        ),
        (
            AnnotationSets,
            4,
            &[1, 0],
            "no annotation starts at offset 0x1",
        ),
        (AnnotationSetLists, 4, &[0, 0], ACCEPTED),
        (
            AnnotationSetLists,
            4,
            &[1, 0],
            "no annotation set starts at offset 0x1",
        ),
        (
            AnnotationDirectories,
            16,
            &[1],
            "member 1 is out of order or repeated",
        ),
        (
            AnnotationDirectories,
            20,
            &[0, 0],
            "no annotation set starts at offset 0x0",
        ),
        (
            AnnotationDirectories,
            40,
            &[0],
            "member 0 belongs to another class",
        ),
        (
            Code,
            2,
            &[3],
            "it has 3 words of arguments, but only 2 registers",
        ),
        (Code, 4, &[5], ACCEPTED),
        (Code, 4, &[6], "it passes 6 words, but has only 2 registers"),
        (Code, 8, &[1, 2, 3, 4], ACCEPTED),
        (Code, 14, &[1], "runs past the end of the file"),
        (
            Code,
            TRIES - 2,
            &[1],
            "the padding before its try ranges is not zero",
        ),
        (
            Code,
            TRIES + 4,
            &[4],
            "the try range at 0x0003 is out of order or overlaps",
        ),
        (
            Code,
            TRIES + 4,
            &[6],
            "the try range at 0x0000 lies outside the code",
        ),
        (
            Code,
            TRIES + 6,
            &[2],
            "the try range at 0x0000 points to no list of handlers",
        ),
        (
            Code,
            TRIES + 16,
            &[0],
            "it has try ranges and 0 lists of handlers",
        ),
        (Code, TRIES + 18, &[99], "type index 99 is out of range"),
        (
            Code,
            TRIES + 20,
            &[5],
            "the handler at 0x0005 lies outside the code",
        ),
        (Code, TRIES + 21, &[1], "before the code item, is not zero"),
        (DebugInfo, 2, &[100], "string index 99 is out of range"),
        (
            DebugInfo,
            3,
            &[3, 0, 0, 100],
            "type index 99 is out of range",
        ),
        (DebugInfo, 3, &[5, 0x80, 0x80, 4], "it names register 65536"),
        (
            ClassDefs,
            DEF,
            &[1],
            "class definition 1: LB;: the class is defined twice",
        ),
        (
            ClassDefs,
            DEF + 6,
            &[1],
            "class definition 1: LC;: unknown access flags 0x10000",
        ),
        (ClassDefs, DEF + 8, &[0], "its supertype I is no class"),
        (ClassDefs, DEF + 8, &[2], "it is its own supertype"),
        (ClassDefs, 8, &[2], "it is defined before its supertype LC;"),
        (ClassDefs, DEF + 16, &[0, 0, 1], ACCEPTED),
        (
            ClassDefs,
            DEF + 20,
            &[1, 0],
            "no annotation directory starts at offset 0x1",
        ),
        (
            ClassDefs,
            DEF + 24,
            &[1, 0],
            "no class data starts at offset 0x1",
        ),
        (
            ClassDefs,
            DEF + 28,
            &[1, 0],
            "no encoded array starts at offset 0x1",
        ),
        (ClassData, DATA + 4, &[99], "field index 99 is out of range"),
        (
            ClassData,
            DATA + 5,
            &[0],
            "LC;->a:I is among the static fields, but is not static",
        ),
        (
            ClassData,
            DATA,
            &[2, 1],
            "LC;->b:I is among the instance fields, but is static",
        ),
        (
            ClassData,
            METHODS,
            &[0],
            "LB;->a()V: it is among the members of LC;",
        ),
        (
            ClassData,
            METHODS + 1,
            &[1],
            "LC;->a(I)V: it is among the direct methods, but is not static",
        ),
        (
            ClassData,
            METHODS + 2,
            &[0x81],
            "no code item starts at offset",
        ),
        (
            ClassData,
            METHODS + 8,
            &[1],
            "LC;->a(I)V is both direct and virtual",
        ),
        (
            ClassData,
            METHODS + 9,
            &[2],
            "LC;->c()V: it is static, private or a constructor, but is among the virtual",
        ),
    ];
    for &(section, distance, bytes, expected) in rules {
        let mut file = File::of(&classes());
        file.patch(section, distance, bytes);
        check(&mut file, expected);
    }
}

#[test]
fn damaged_layouts() {
    type Damage = fn(&mut File);
    let rules: &[(Damage, &str)] = &[
        (|file| file.0.extend(b"bytes after the end"), ACCEPTED),
        (
            |file| file.set(file.row(Map), &[0, 0xf0]),
            "it does not list the map section",
        ),
        (
            |file| file.set_word(file.row(ClassData) + 4, 3),
            "ends after 2 of its 3 items",
        ),
        (
            |file| file.set_word(file.row(ClassData) + 4, 1),
            "before the encoded array, is not zero",
        ),
        (
            |file| file.set_word(file.row(ClassData) + 8, file.start(ClassData) - 1),
            "overlaps the class data section",
        ),
        (|file| file.append(HiddenApi, 0, &[0; 4]), "is empty"),
        (
            |file| {
                file.set_word(
                    file.start(ClassDefs) + 20,
                    file.start(AnnotationDirectories),
                )
            },
            "members of LC;",
        ),
        (
            |file| file.set_word(file.start(ClassDefs) + 24, file.start(ClassData) + DATA),
            "holds the members of LC;",
        ),
        (
            |file| file.set_word(file.start(ClassDefs) + 28, file.start(EncodedArrays)),
            "3 initial values for 0 static",
        ),
    ];
    for (damage, expected) in rules {
        let mut file = File::of(&classes());
        damage(&mut file);
        check(&mut file, expected);
    }
}

#[test]
fn hidden_api_data() {
    // Each row gives the item's size, the offset of the flags for the interface, the flags of the
    // interface's only member, and the result.
    for (size, offset, flags, expected) in [
        (13, 12, 2, ACCEPTED),
        (14, 12, 2, "it gives its size as 14, but has 13 bytes"),
        (13, 11, 2, "it puts the flags of LB; at 0xb, not 0xc"),
        (13, 12, 15, "a member of LB; has the invalid flags 0xf"),
    ] {
        let mut file = File::of(&classes());
        file.append(
            HiddenApi,
            1,
            &[size, 0, 0, 0, offset, 0, 0, 0, 0, 0, 0, 0, flags],
        );
        check(&mut file, expected);
    }
}

#[test]
fn damaged_classes() {
    type Damage = fn(&mut Class);
    let rules: &[(Damage, &str)] = &[
        (
            |class| class.interfaces.push("LB;".into()),
            "it lists the interface LB; twice",
        ),
        (
            |class| class.superclass = Some("[I".into()),
            "its supertype [I is no class",
        ),
        (|class| class.superclass = None, ACCEPTED),
        (
            |class| class.methods[1].code = None,
            "it has no code, but is neither abstract nor native",
        ),
        (
            |class| class.methods[1].flags |= Flags::NATIVE,
            "it is abstract or native, but has code",
        ),
        (
            |class| class.methods[0].name = "<clinit>".into(),
            "a static initialiser must take nothing",
        ),
        (
            |class| {
                class.methods.push(Method {
                    descriptor: "()I".into(),
                    ..method("<init>", Flags::PRIVATE)
                })
            },
            "void",
        ),
        (
            |class| class.fields[0].value = Some(Value::Null),
            "the initial value of LC;->a:I is of another type",
        ),
        (
            |class| class.annotations = vec![annotation("LB;", (0..200).fold(Value::Null, nest))],
            ACCEPTED,
        ),
    ];
    fn nest(inner: Value, _depth: u32) -> Value {
        Value::Array(vec![inner])
    }
    for (damage, expected) in rules {
        let mut classes = classes();
        damage(&mut classes[CLASS]);
        check(&mut File::of(&classes), expected);
    }
}

#[test]
fn names() {
    let valid = ["a$-_0", "a b", "é", "\u{a0}", "\u{202f}", "😀"].map(|name| (name, true));
    let invalid = [
        "a!", "a.b", "a\n", "\0", "\u{9f}", "\u{200b}", "\u{2028}", "\u{fff0}", "<a",
    ]
    .map(|name| (name, false));
    for (name, is_valid) in valid.into_iter().chain(invalid) {
        let mut with_field = classes();
        with_field[CLASS].fields.push(field(name, Flags::empty()));
        let mut file = File::of(&with_field);
        check(&mut file, if is_valid { ACCEPTED } else { "invalid name" });
        assert_eq!(
            Dex::open(&file.0).unwrap().validate_ids(),
            Ok(()),
            "converted code may have any name"
        );

        let mut with_type = classes();
        with_type[CLASS].superclass = Some(format!("Lp/{name};").as_str().into());
        check(
            &mut File::of(&with_type),
            if is_valid {
                ACCEPTED
            } else {
                "invalid type descriptor"
            },
        );
    }
}

#[test]
fn the_flags_of_members() {
    /// The rule holds in every version of the format.
    const ALWAYS: bool = true;
    /// The rule holds only from version 037 on.
    const LATER: bool = false;
    // Each row adds a member, and gives its class, its name, its `AccessFlags` as a number, the
    // versions in which the rule holds, and the result. `f` is a field, and the others are methods.
    let rules = [
        (CLASS, "f", 0xa700, ALWAYS, ACCEPTED),
        (
            CLASS,
            "f",
            0x1_0000,
            ALWAYS,
            "LC;->f:I: unknown access flags 0x10000",
        ),
        (
            CLASS,
            "f",
            0x3,
            ALWAYS,
            "more than one of public, protected and private",
        ),
        (CLASS, "f", 0x50, ALWAYS, "both volatile and final"),
        (INTERFACE, "f", 0x1019, ALWAYS, ACCEPTED),
        (
            INTERFACE,
            "f",
            0x9,
            LATER,
            "must be public, static and final",
        ),
        (INTERFACE, "f", 0x59, LATER, "cannot be volatile"),
        (CLASS, "m", 0x2_e200, ALWAYS, ACCEPTED),
        (CLASS, "m", 0x400, ALWAYS, ACCEPTED),
        (
            CLASS,
            "m",
            0x200_0000,
            ALWAYS,
            "LC;->m()V: unknown access flags 0x2000000",
        ),
        (
            CLASS,
            "m",
            0x5,
            ALWAYS,
            "more than one of public, protected and private",
        ),
        (
            CLASS,
            "m",
            0x1_0002,
            ALWAYS,
            "only <init> and <clinit> can be flagged",
        ),
        (CLASS, "m", 0xc00, ALWAYS, "an abstract method cannot be"),
        (CLASS, "<m>", 0x8, ALWAYS, "angle brackets"),
        (CLASS, "<init>", 0x2, ALWAYS, ACCEPTED),
        (
            CLASS,
            "<init>",
            0x1_0010,
            ALWAYS,
            "a constructor cannot be static, final",
        ),
        (CLASS, "<init>", 0x1_0100, LATER, "must have code"),
        (
            CLASS,
            "<clinit>",
            0x1_0000,
            LATER,
            "<clinit> must be static",
        ),
        (INTERFACE, "m", 0x2, ALWAYS, ACCEPTED),
        (
            INTERFACE,
            "m",
            0x4,
            LATER,
            "must be public, private or static",
        ),
        (
            INTERFACE,
            "m",
            0x101,
            LATER,
            "without code must be public and abstract",
        ),
    ];
    for (owner, name, bits, holds_always, expected) in rules {
        let mut classes = classes();
        let flags = Flags::from_bits_retain(bits);
        if name == "f" {
            classes[owner].fields.push(field(name, flags));
        } else {
            classes[owner].methods.push(method(name, flags));
        }
        let mut file = File::of(&classes);
        check(&mut file, expected);
        file.set(at::VERSION, b"035");
        check(&mut file, if holds_always { expected } else { ACCEPTED });
    }
}

#[test]
fn version_035_allows_classes_in_any_order() {
    let mut file = File::of(&classes());

    // Make the first class extend the second.
    file.patch(ClassDefs, 8, &[2]);
    file.set(at::VERSION, b"035");
    check(&mut file, ACCEPTED);
}

/// The VM recognises the files of minidvm's dex writer by the order of their sections, and users
/// have stored such files. If this test fails, change the writer back; do not change the
/// expectation.
#[test]
fn the_writer_keeps_the_order_of_sections_that_identifies_its_files() {
    let file = File::of(&classes());
    let dex = Dex::open(&file.0).unwrap();
    let sections: Vec<Section> = super::layout::listed_sections(&dex)
        .unwrap()
        .flatten()
        .collect();
    let tables = [
        Header,
        StringIds,
        TypeIds,
        ProtoIds,
        FieldIds,
        MethodIds,
        ClassDefs,
        CallSiteIds,
        MethodHandles,
    ];
    let data = [
        StringData,
        TypeLists,
        Annotations,
        AnnotationSets,
        AnnotationSetLists,
        AnnotationDirectories,
        Code,
        DebugInfo,
        ClassData,
        EncodedArrays,
        Map,
    ];
    assert_eq!(sections, [&tables[..], &data].concat());
    assert!(dex.is_converter_output());
}

#[test]
fn a_file_with_the_section_order_of_another_tool_is_not_converter_output() {
    for (first, second) in [(StringData, Code), (Code, DebugInfo)] {
        let mut file = File::of(&classes());
        let first_row = file.row(first);
        let second_row = file.row(second);
        file.set_word(first_row, second as usize);
        file.set_word(second_row, first as usize);
        assert!(!Dex::open(&file.0).unwrap().is_converter_output());
    }
}

#[test]
fn members_after_empty_class_data_are_not_checked_against_their_class() {
    let mut file = File::of(&classes());

    // Make the first field of `C` both public and private.
    file.patch(ClassData, DATA + 5, &[0xb]);
    check(&mut file, "more than one of public, protected and private");
    // Turn the interface's eight bytes of class data into two items without members, and count the
    // extra item in the map. The bad field now comes after an empty item.
    file.patch(ClassData, 0, &[0; DATA]);
    file.set_word(file.row(ClassData) + 4, 3);
    check(&mut file, ACCEPTED);
}

#[test]
fn a_source_file_out_of_range_is_none() {
    let mut file = File::of(&classes());
    file.patch(ClassDefs, DEF + 16, &[0, 0, 1]);
    assert_eq!(
        Dex::open(&file.0)
            .unwrap()
            .class_def(ClassDefIdx(1))
            .source_file,
        None
    );
}

#[test]
fn a_repeated_member_has_its_first_code_and_its_last_value() {
    let mut file = File::of(&classes());

    // Class data stores each member's index as a difference from the previous one, so 0 repeats a
    // member. Make the second field repeat the first, and likewise the second method.
    file.patch(ClassData, DATA + 6, &[0, 8, 2]);
    file.patch(ClassData, METHODS + 4, &[0]);
    check(&mut file, ACCEPTED);

    let dex = Dex::open(&file.0).unwrap();
    let def = dex.class_def(ClassDefIdx(1));
    let data = dex.class_data(&def).unwrap();
    let code: Vec<usize> = data
        .direct_methods
        .iter()
        .map(|method| method.code_offset as usize)
        .collect();
    assert_eq!(code, [file.start(Code)]);
    assert_eq!(
        data.static_fields
            .iter()
            .map(|field| field.field.0)
            .collect::<Vec<_>>(),
        [0, 2]
    );
    assert_eq!(
        dex.static_values(&def).unwrap(),
        [EncodedValue::Int(2), EncodedValue::Int(3)]
    );
}

#[test]
fn no_flipped_bit_causes_a_panic_or_passes_with_bad_ids() {
    let original = File::of(&classes());
    for bit in 0..original.0.len() * 8 {
        let mut file = original.clone();
        file.0[bit / 8] ^= 1 << (bit % 8);
        if file.fault().is_none() {
            assert_eq!(
                Dex::open(&file.0).unwrap().validate_ids(),
                Ok(()),
                "bit {bit}"
            );
        }
    }
}

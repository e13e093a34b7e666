//! Lays out one dex file.
//!
//! The tables of ids, which list the strings, types, members and classes, come first in the file,
//! but they hold offsets into the data that follows. The writer therefore reserves room for them,
//! writes the data, and then fills them in.
//!
//! ```text
//! header, tables of ids
//! strings, type lists, annotations, code, debug information, class data, encoded arrays
//! map
//! ```
//!
//! **This order must not change.** [`crate::Dex::is_converter_output`] recognises a file from this
//! writer by two facts: its data starts with the strings, and its debug information directly
//! follows its code. In such a file, the VM lets classes and members have any names and access
//! flags that the JVM allows, which is more than Android allows. Users have stored these files, so
//! the check has to stay as it is, and new files must match it.

use std::ops::Deref;

use super::assemble::{Assembler, DEBUG_INFO_FIELD};
use super::buffer::Buffer;
use super::definition::Definition;
use super::output::{MapEntry, Output};
use super::pool::Pool;
use super::{Class, Method, Value, WriteError, annotations, header, values};
use crate::header::HEADER_SIZE;
use crate::section::Section;
use crate::{AccessFlags, Mutf8, NO_INDEX};

/// A method is listed as direct (it cannot be overridden) if it has any of these flags, and
/// otherwise as virtual.
const DIRECT_FLAGS: AccessFlags = AccessFlags::STATIC
    .union(AccessFlags::PRIVATE)
    .union(AccessFlags::CONSTRUCTOR);

/// The offsets of the data that the tables of ids point to. An offset of 0 means "none".
struct Offsets {
    /// The text of each string.
    strings: Vec<u32>,
    /// The parameter list of each prototype.
    parameters: Vec<u32>,
    /// The interface list of each class. The next three fields also have an offset for each class.
    interfaces: Vec<u32>,
    annotations: Vec<u32>,
    class_data: Vec<u32>,
    static_values: Vec<u32>,
    /// The array of constants of each call site.
    call_sites: Vec<u32>,
}

/// Writes a dex file that defines `classes`, in that order. `pool` must hold every string, type and
/// member that they name.
pub(super) fn write<'a>(classes: &[&'a Class], pool: Pool<'a>) -> Result<Vec<u8>, WriteError> {
    let classes: Vec<Definition<'a>> = classes
        .iter()
        .map(|class| Definition::new(class, &pool))
        .collect::<Result<_, _>>()?;

    let mut out = reserve_tables(&pool, classes.len());
    let data_start = out.bytes.len() as u32;
    let offsets = write_data(&mut out, &pool, &classes)?;
    out.patch(HEADER_SIZE, &id_tables(&pool, &classes, &offsets));
    let map_offset = out.write_map();
    header::write(&mut out, &pool, map_offset, data_start);
    Ok(out.bytes)
}

/// Starts a file with room for the header and the tables of ids.
fn reserve_tables(pool: &Pool<'_>, class_count: usize) -> Output {
    let tables = [
        (Section::StringIds, pool.strings.items.len(), 4),
        (Section::TypeIds, pool.types.items.len(), 4),
        (Section::ProtoIds, pool.protos.items.len(), 12),
        (Section::FieldIds, pool.fields.items.len(), 8),
        (Section::MethodIds, pool.methods.items.len(), 8),
        (Section::ClassDefs, class_count, 32),
        (Section::CallSiteIds, pool.call_sites.len(), 4),
        (Section::MethodHandles, pool.handles.items.len(), 8),
    ];
    let mut map = vec![MapEntry {
        section: Section::Header,
        count: 1,
        offset: 0,
    }];
    let mut end = HEADER_SIZE;
    for (section, count, row_size) in tables {
        map.push(MapEntry {
            section,
            count: count as u32,
            offset: if count == 0 { 0 } else { end as u32 },
        });
        end += count * row_size;
    }
    Output::new(end, map)
}

/// Writes the sections of data. Their order must not change, for the reason at the top of this
/// file.
fn write_data(
    out: &mut Output,
    pool: &Pool<'_>,
    classes: &[Definition<'_>],
) -> Result<Offsets, WriteError> {
    let mut strings = Vec::with_capacity(pool.strings.items.len());
    for text in &pool.strings.items {
        strings.push(write_string(out, text));
    }

    let mut parameters = Vec::with_capacity(pool.protos.items.len());
    for proto in &pool.protos.items {
        let signature = Pool::signature(proto);
        parameters.push(write_type_list(out, pool, &signature.parameters));
    }
    let mut interfaces = Vec::with_capacity(classes.len());
    for definition in classes {
        interfaces.push(write_type_list(out, pool, &definition.class.interfaces));
    }

    let annotations = annotations::write(out, pool, classes);
    let code = write_code(out, pool, classes)?;
    let mut class_data = Vec::with_capacity(classes.len());
    for (definition, code_offsets) in classes.iter().zip(&code) {
        class_data.push(write_class_data(out, definition, code_offsets));
    }

    let mut call_sites = Vec::with_capacity(pool.call_sites.len());
    for site in &pool.call_sites {
        call_sites.push(write_array(out, pool, &values::call_site_values(site)));
    }
    let mut static_values = Vec::with_capacity(classes.len());
    for definition in classes {
        static_values.push(write_array(out, pool, &values::static_values(definition)));
    }

    Ok(Offsets {
        strings,
        parameters,
        interfaces,
        annotations,
        class_data,
        static_values,
        call_sites,
    })
}

/// Writes a string's length, text and terminating zero, and returns its offset.
fn write_string(out: &mut Output, text: &[u8]) -> u32 {
    let offset = out.begin(Section::StringData);
    out.bytes.uleb(Mutf8::new(text).utf16_len() as u32);
    out.bytes.extend_from_slice(text);
    out.bytes.push(0);
    offset
}

/// Writes a list of types, and returns its offset, or 0 if it is empty. Equal lists are shared.
fn write_type_list(out: &mut Output, pool: &Pool<'_>, types: &[impl Deref<Target = [u8]>]) -> u32 {
    if types.is_empty() {
        return 0;
    }
    let mut item = Vec::new();
    item.u32(types.len() as u32);
    for descriptor in types {
        item.u16(pool.type_(descriptor) as u16);
    }
    out.shared(Section::TypeLists, item)
}

/// Writes an array of constants, and returns its offset, or 0 if it is empty.
fn write_array(out: &mut Output, pool: &Pool<'_>, values: &[Value]) -> u32 {
    if values.is_empty() {
        return 0;
    }
    let offset = out.begin(Section::EncodedArrays);
    values::write_array(&mut out.bytes, pool, values);
    offset
}

/// Writes the code items, and then their debug information. Returns a list for each class, with the
/// offset of each method's code, or 0 for a method that has none.
fn write_code(
    out: &mut Output,
    pool: &Pool<'_>,
    classes: &[Definition<'_>],
) -> Result<Vec<Vec<u32>>, WriteError> {
    let mut offsets = Vec::with_capacity(classes.len());
    let mut debug_infos = Vec::new();
    for definition in classes {
        let mut code_offsets = Vec::with_capacity(definition.methods.len());
        for (_, method) in &definition.methods {
            let written = write_method(out, pool, method);
            let (code_offset, debug_info) = written.map_err(|problem| WriteError::BadCode {
                class: definition.class.descriptor.clone(),
                method: method.name.clone(),
                problem,
            })?;
            code_offsets.push(code_offset);
            if !debug_info.is_empty() {
                debug_infos.push((code_offset, debug_info));
            }
        }
        offsets.push(code_offsets);
    }

    for (code_offset, debug_info) in debug_infos {
        let offset = out.shared(Section::DebugInfo, debug_info);
        out.patch(
            code_offset as usize + DEBUG_INFO_FIELD,
            &offset.to_le_bytes(),
        );
    }
    Ok(offsets)
}

/// Writes a method's code item, if it has code. Returns the item's offset or 0, and the debug
/// information that remains to be written for it.
fn write_method(
    out: &mut Output,
    pool: &Pool<'_>,
    method: &Method,
) -> Result<(u32, Vec<u8>), &'static str> {
    let Some(code) = &method.code else {
        return Ok((0, Vec::new()));
    };
    let assembler = Assembler::new(code, pool)?;
    let offset = out.begin(Section::Code);
    assembler.write_code(&mut out.bytes)?;

    let parameter_count = Pool::signature(&method.descriptor).parameters.len();
    Ok((offset, assembler.debug_info(parameter_count)?))
}

/// A field or method as class data lists it.
struct ListedMember {
    index: u32,
    flags: AccessFlags,
    /// The offset of a method's code, which may be 0. It is `None` for a field.
    code_offset: Option<u32>,
}

/// Writes a class's four lists of members, and returns their offset, or 0 if it has no members.
fn write_class_data(out: &mut Output, class: &Definition<'_>, code_offsets: &[u32]) -> u32 {
    if class.fields.is_empty() && class.methods.is_empty() {
        return 0;
    }

    let mut lists: [Vec<ListedMember>; 4] = Default::default();
    let [
        static_fields,
        instance_fields,
        direct_methods,
        virtual_methods,
    ] = &mut lists;
    for &(index, field) in &class.fields {
        let member = ListedMember {
            index,
            flags: field.flags,
            code_offset: None,
        };
        if field.flags.is_static() {
            static_fields.push(member);
        } else {
            instance_fields.push(member);
        }
    }
    for (&(index, method), &code_offset) in class.methods.iter().zip(code_offsets) {
        let member = ListedMember {
            index,
            flags: method.flags,
            code_offset: Some(code_offset),
        };
        if method.flags.intersects(DIRECT_FLAGS) {
            direct_methods.push(member);
        } else {
            virtual_methods.push(member);
        }
    }

    let offset = out.begin(Section::ClassData);
    for list in &lists {
        out.bytes.uleb(list.len() as u32);
    }
    for list in lists {
        // Each index is stored as its difference from the previous one in the list.
        let mut previous_index = 0;
        for member in list {
            out.bytes.uleb(member.index - previous_index);
            out.bytes.uleb(member.flags.bits());
            if let Some(code_offset) = member.code_offset {
                out.bytes.uleb(code_offset);
            }
            previous_index = member.index;
        }
    }
    offset
}

/// Returns the bytes of all the tables for which [`reserve_tables`] left room, in the same order.
fn id_tables(pool: &Pool<'_>, classes: &[Definition<'_>], offsets: &Offsets) -> Vec<u8> {
    let mut out = Vec::new();
    for &offset in &offsets.strings {
        out.u32(offset);
    }
    for descriptor in &pool.types.items {
        out.u32(pool.string(descriptor));
    }
    for (descriptor, &parameters) in pool.protos.items.iter().zip(&offsets.parameters) {
        let signature = Pool::signature(descriptor);
        out.u32(pool.string(&signature.shorty()));
        out.u32(pool.type_(signature.result));
        out.u32(parameters);
    }

    // Field and method ids have the same three parts: the class, the field's type or the method's
    // prototype, and the name.
    for (members, descriptors) in [(&pool.fields, &pool.types), (&pool.methods, &pool.protos)] {
        for &[class, name, descriptor] in &members.items {
            out.u16(pool.type_(class) as u16);
            out.u16(descriptors.index(descriptor) as u16);
            out.u32(pool.string(name));
        }
    }

    for (position, Definition { class, .. }) in classes.iter().enumerate() {
        let superclass = class.superclass.as_ref().map(|name| pool.type_(name));
        let source_file = class.source_file.as_ref().map(|name| pool.string(name));
        out.u32(pool.type_(&class.descriptor));
        out.u32(class.flags.bits());
        out.u32(superclass.unwrap_or(NO_INDEX));
        out.u32(offsets.interfaces[position]);
        out.u32(source_file.unwrap_or(NO_INDEX));
        out.u32(offsets.annotations[position]);
        out.u32(offsets.class_data[position]);
        out.u32(offsets.static_values[position]);
    }

    for &offset in &offsets.call_sites {
        out.u32(offset);
    }
    for handle in &pool.handles.items {
        let members = if handle.kind.is_field() {
            &pool.fields
        } else {
            &pool.methods
        };
        out.u32(handle.kind as u32);
        out.u32(members.index(&handle.member.key()));
    }
    out
}

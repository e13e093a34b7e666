//! The layout of a dex file. The data goes first, after a gap for the tables of ids that point into it.

use rustc_hash::FxHashMap;

use super::assemble::{Assembler, DEBUG_INFO_FIELD};
use super::buffer::Buffer;
use super::pool::Pool;
use super::{Class, Field, Method, Text, WriteError, annotations, values};
use crate::dex::{ENDIAN_TAG, HEADER_SIZE};
use crate::section::Section;
use crate::validate::{CHECKSUM_END, is_space};
use crate::{AccessFlags, Mutf8, NO_INDEX};

struct MapEntry {
    section: Section,
    count: u32,
    offset: u32,
}

/// The file so far. The items of a section must be written one after another.
pub(super) struct Output {
    pub bytes: Vec<u8>,
    map: Vec<MapEntry>,
    /// The current section's items that may be pointed at again.
    written: FxHashMap<Vec<u8>, u32>,
}

impl Output {
    /// Starts an item, and returns its offset.
    pub fn begin(&mut self, section: Section) -> u32 {
        let offset = self.bytes.align(section.alignment());
        match self.map.last_mut() {
            Some(entry) if entry.section == section => entry.count += 1,
            _ => {
                self.map.push(MapEntry {
                    section,
                    count: 1,
                    offset,
                });
                self.written = FxHashMap::default();
            }
        }
        offset
    }

    /// The offset of an item with these bytes, which is written unless the section already has it.
    pub fn shared(&mut self, section: Section, item: Vec<u8>) -> u32 {
        let is_current = self
            .map
            .last()
            .is_some_and(|entry| entry.section == section);
        if let Some(&offset) = self.written.get(&item).filter(|_| is_current) {
            return offset;
        }
        let offset = self.begin(section);
        self.bytes.extend_from_slice(&item);
        self.written.insert(item, offset);
        offset
    }

    fn patch(&mut self, at: usize, bytes: &[u8]) {
        self.bytes[at..at + bytes.len()].copy_from_slice(bytes);
    }
}

/// A class with its members' indices, in their order.
pub(super) struct Definition<'a> {
    pub class: &'a Class,
    pub fields: Vec<(u32, &'a Field)>,
    pub methods: Vec<(u32, &'a Method)>,
}

impl<'a> Definition<'a> {
    fn new(class: &'a Class, pool: &Pool<'a>) -> Result<Definition<'a>, WriteError> {
        let field = |field: &'a Field| {
            (
                pool.fields
                    .index(&[&*class.descriptor, &field.name, &field.descriptor]),
                field,
            )
        };
        let method = |it: &'a Method| {
            (
                pool.methods
                    .index(&[&*class.descriptor, &it.name, &it.descriptor]),
                it,
            )
        };
        let twice = |name: &Text| WriteError::DuplicateMember {
            class: class.descriptor.clone(),
            member: name.clone(),
        };
        Ok(Definition {
            class,
            fields: sorted(class.fields.iter().map(field).collect())
                .map_err(|field| twice(&field.name))?,
            methods: sorted(class.methods.iter().map(method).collect())
                .map_err(|method| twice(&method.name))?,
        })
    }
}

/// Fails with a member that occurs twice.
fn sorted<T>(mut members: Vec<(u32, &T)>) -> Result<Vec<(u32, &T)>, &T> {
    members.sort_unstable_by_key(|&(index, _)| index);
    match members.windows(2).find(|pair| pair[0].0 == pair[1].0) {
        Some(pair) => Err(pair[0].1),
        None => Ok(members),
    }
}

/// Where the data that the tables of ids point to has been written.
struct Offsets {
    strings: Vec<u32>,
    parameters: Vec<u32>,
    interfaces: Vec<u32>,
    annotations: Vec<u32>,
    class_data: Vec<u32>,
    static_values: Vec<u32>,
    call_sites: Vec<u32>,
}

pub(super) fn write<'a>(classes: &[&'a Class], pool: Pool<'a>) -> Result<Vec<u8>, WriteError> {
    let classes: Vec<Definition<'a>> = classes
        .iter()
        .map(|it| Definition::new(it, &pool))
        .collect::<Result<_, _>>()?;
    let tables = [
        (Section::StringIds, pool.strings.items.len(), 4),
        (Section::TypeIds, pool.types.items.len(), 4),
        (Section::ProtoIds, pool.protos.items.len(), 12),
        (Section::FieldIds, pool.fields.items.len(), 8),
        (Section::MethodIds, pool.methods.items.len(), 8),
        (Section::ClassDefs, classes.len(), 32),
        (Section::CallSiteIds, pool.call_sites.len(), 4),
        (Section::MethodHandles, pool.handles.items.len(), 8),
    ];
    let mut map = vec![MapEntry {
        section: Section::Header,
        count: 1,
        offset: 0,
    }];
    let mut data_start = HEADER_SIZE;
    for (section, count, item_size) in tables {
        map.push(MapEntry {
            section,
            count: count as u32,
            offset: if count == 0 { 0 } else { data_start as u32 },
        });
        data_start += count * item_size;
    }

    let mut out = Output {
        bytes: vec![0; data_start],
        map,
        written: FxHashMap::default(),
    };
    let offsets = write_data(&mut out, &pool, &classes)?;
    out.patch(HEADER_SIZE, &id_tables(&pool, &classes, &offsets));
    let map_offset = write_map(&mut out);
    write_header(&mut out, version(&pool), map_offset, data_start as u32);
    Ok(out.bytes)
}

fn write_data(
    out: &mut Output,
    pool: &Pool<'_>,
    classes: &[Definition<'_>],
) -> Result<Offsets, WriteError> {
    let strings = pool
        .strings
        .items
        .iter()
        .map(|text| write_string(out, text))
        .collect();
    let protos = pool.protos.items.iter();
    let parameters = protos
        .map(|proto| write_type_list(out, pool, &Pool::signature(proto).parameters))
        .collect();
    let interfaces = classes
        .iter()
        .map(|it| write_type_list(out, pool, &it.class.interfaces))
        .collect();
    let annotations = annotations::write(out, pool, classes);
    let code = write_code(out, pool, classes)?;
    let class_data = classes
        .iter()
        .zip(&code)
        .map(|(class, code)| write_class_data(out, class, code))
        .collect();
    let mut write_array = |values: Vec<super::Value>| {
        if values.is_empty() {
            return 0;
        }
        let offset = out.begin(Section::EncodedArrays);
        values::write_array(&mut out.bytes, pool, &values);
        offset
    };
    let call_sites = pool
        .call_sites
        .iter()
        .map(|site| write_array(values::call_site_values(site)))
        .collect();
    let statics = classes.iter().map(|class| {
        let fields = class.fields.iter().map(|&(_, field)| field);
        write_array(values::static_values(
            &fields
                .filter(|field| field.flags.is_static())
                .collect::<Vec<_>>(),
        ))
    });
    let static_values = statics.collect();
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

fn write_string(out: &mut Output, text: &[u8]) -> u32 {
    let offset = out.begin(Section::StringData);
    out.bytes.uleb(Mutf8::new(text).utf16_len() as u32);
    out.bytes.extend_from_slice(text);
    out.bytes.push(0);
    offset
}

fn write_type_list(
    out: &mut Output,
    pool: &Pool<'_>,
    types: &[impl std::ops::Deref<Target = [u8]>],
) -> u32 {
    if types.is_empty() {
        return 0;
    }
    let mut item = Vec::new();
    item.u32(types.len() as u32);
    types
        .iter()
        .for_each(|descriptor| item.u16(pool.type_(descriptor) as u16));
    out.shared(Section::TypeLists, item)
}

/// Writes code and debug information. Returns, for each class, the offset of each method's code, or 0.
fn write_code(
    out: &mut Output,
    pool: &Pool<'_>,
    classes: &[Definition<'_>],
) -> Result<Vec<Vec<u32>>, WriteError> {
    let mut debug_infos = Vec::new();
    let mut write_method = |class: &Class, method: &Method| {
        let Some(code) = &method.code else {
            return Ok(0);
        };
        let bad = |problem| WriteError::BadCode {
            class: class.descriptor.clone(),
            method: method.name.clone(),
            problem,
        };
        let assembler = Assembler::new(code, pool).map_err(bad)?;
        let offset = out.begin(Section::Code);
        assembler.write_code(&mut out.bytes).map_err(bad)?;
        let parameters = Pool::signature(&method.descriptor).parameters.len();
        debug_infos.push((offset, assembler.debug_info(parameters).map_err(bad)?));
        Ok(offset)
    };
    let offsets = classes
        .iter()
        .map(|it| {
            it.methods
                .iter()
                .map(|(_, method)| write_method(it.class, method))
                .collect()
        })
        .collect::<Result<_, WriteError>>()?;
    for (code, debug_info) in debug_infos
        .into_iter()
        .filter(|(_, debug_info)| !debug_info.is_empty())
    {
        let offset = out.shared(Section::DebugInfo, debug_info);
        out.patch(code as usize + DEBUG_INFO_FIELD, &offset.to_le_bytes());
    }
    Ok(offsets)
}

fn write_class_data(out: &mut Output, class: &Definition<'_>, code: &[u32]) -> u32 {
    const DIRECT: AccessFlags = AccessFlags::STATIC
        .union(AccessFlags::PRIVATE)
        .union(AccessFlags::CONSTRUCTOR);
    if class.fields.is_empty() && class.methods.is_empty() {
        return 0;
    }
    // Static fields, instance fields, direct methods, virtual methods.
    let mut lists: [Vec<(u32, AccessFlags, Option<u32>)>; 4] = Default::default();
    for &(index, field) in &class.fields {
        lists[if field.flags.is_static() { 0 } else { 1 }].push((index, field.flags, None));
    }
    for (&(index, method), &code) in class.methods.iter().zip(code) {
        lists[if method.flags.intersects(DIRECT) {
            2
        } else {
            3
        }]
        .push((index, method.flags, Some(code)));
    }
    let offset = out.begin(Section::ClassData);
    lists
        .iter()
        .for_each(|list| out.bytes.uleb(list.len() as u32));
    for list in lists {
        let mut previous = 0;
        for (index, flags, code) in list {
            out.bytes
                .uleb(index - std::mem::replace(&mut previous, index));
            out.bytes.uleb(flags.bits());
            code.into_iter().for_each(|code| out.bytes.uleb(code));
        }
    }
    offset
}

fn id_tables(pool: &Pool<'_>, classes: &[Definition<'_>], offsets: &Offsets) -> Vec<u8> {
    let mut out = Vec::new();
    offsets.strings.iter().for_each(|&offset| out.u32(offset));
    pool.types
        .items
        .iter()
        .for_each(|descriptor| out.u32(pool.string(descriptor)));
    for (descriptor, &parameters) in pool.protos.items.iter().zip(&offsets.parameters) {
        let signature = Pool::signature(descriptor);
        out.u32(pool.string(&signature.shorty()));
        out.u32(pool.type_(signature.result));
        out.u32(parameters);
    }
    for (members, descriptors) in [(&pool.fields, &pool.types), (&pool.methods, &pool.protos)] {
        for &[class, name, descriptor] in &members.items {
            out.u16(pool.type_(class) as u16);
            out.u16(descriptors.index(descriptor) as u16);
            out.u32(pool.string(name));
        }
    }
    for (at, Definition { class, .. }) in classes.iter().enumerate() {
        out.u32(pool.type_(&class.descriptor));
        out.u32(class.flags.bits());
        out.u32(
            class
                .superclass
                .as_ref()
                .map_or(NO_INDEX, |descriptor| pool.type_(descriptor)),
        );
        out.u32(offsets.interfaces[at]);
        out.u32(
            class
                .source_file
                .as_ref()
                .map_or(NO_INDEX, |name| pool.string(name)),
        );
        out.u32(offsets.annotations[at]);
        out.u32(offsets.class_data[at]);
        out.u32(offsets.static_values[at]);
    }
    offsets
        .call_sites
        .iter()
        .for_each(|&offset| out.u32(offset));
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

fn write_map(out: &mut Output) -> u32 {
    let offset = out.begin(Section::Map);
    let entries: Vec<&MapEntry> = out.map.iter().filter(|entry| entry.count > 0).collect();
    out.bytes.u32(entries.len() as u32);
    for entry in entries {
        out.bytes.u32(entry.section as u32);
        out.bytes.u32(entry.count);
        out.bytes.u32(entry.offset);
    }
    offset
}

/// Version 039 has every opcode. Only a space in a name, as Kotlin allows, needs 040, which fewer tools read.
fn version(pool: &Pool<'_>) -> &'static [u8; 3] {
    let members = pool
        .fields
        .items
        .iter()
        .chain(&pool.methods.items)
        .map(|[_, name, _]| name);
    let has_space = |name: &[u8]| {
        name.contains(&b' ') || !name.is_ascii() && Mutf8::new(name).utf16().any(is_space)
    };
    if members.chain(&pool.types.items).any(|name| has_space(name)) {
        b"040"
    } else {
        b"039"
    }
}

fn write_header(out: &mut Output, version: &[u8; 3], map_offset: u32, data_start: u32) {
    const SIGNATURE: usize = 12;
    const FILE_SIZE: usize = 32;

    let size = out.bytes.len() as u32;
    let mut fields = vec![size, HEADER_SIZE as u32, ENDIAN_TAG, 0, 0, map_offset];
    let id_tables = &out.map[Section::StringIds as usize..=Section::ClassDefs as usize];
    fields.extend(
        id_tables
            .iter()
            .flat_map(|table| [table.count, table.offset]),
    );
    fields.extend([size - data_start, data_start]);
    out.patch(0, &[b"dex\n", &version[..], b"\0"].concat());
    out.patch(
        FILE_SIZE,
        &fields
            .iter()
            .flat_map(|field| field.to_le_bytes())
            .collect::<Vec<u8>>(),
    );
    out.patch(
        SIGNATURE,
        &sha1_smol::Sha1::from(&out.bytes[FILE_SIZE..])
            .digest()
            .bytes(),
    );
    repair_checksum(&mut out.bytes);
}

/// Makes the header's checksum that of the contents. A file too short to have one is left alone.
pub fn repair_checksum(file: &mut [u8]) {
    if let Some(([.., a, b, c, d], contents)) = file.split_first_chunk_mut::<CHECKSUM_END>() {
        [*a, *b, *c, *d] = simd_adler32::adler32(&&*contents).to_le_bytes();
    }
}

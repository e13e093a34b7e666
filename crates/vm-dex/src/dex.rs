//! A dex file's header and its tables of ids.
//!
//! The accessors return no `Result`: [`Dex::validate`] checks all that they read, and an index out of range yields an
//! empty value.

use std::cmp::Ordering;
use std::fmt;

use crate::cursor::{Cursor, u16_at, u32_at};
use crate::section::Section;
use crate::{
    AccessFlags, ClassDefIdx, DexError, FieldIdx, IndexKind, MethodIdx, Mutf8, NO_INDEX, ProtoIdx,
    Result, StringIdx, TypeIdx,
};

pub(crate) const HEADER_SIZE: usize = 0x70;
/// From this version on, a file may hold several headers whose offsets all count from its start.
const CONTAINER_VERSION: u16 = 41;
const CONTAINER_HEADER_SIZE: usize = 0x78;
pub(crate) const ENDIAN_TAG: u32 = 0x1234_5678;

/// A view of one dex file.
#[derive(Clone, Copy)]
pub struct Dex<'a> {
    /// What offsets count from.
    pub(crate) data: &'a [u8],
    /// From this file's header to its end.
    own: &'a [u8],
    /// The offset of this file's header, which is 0 except in a container.
    pub(crate) start: usize,
    version: u16,
    pub(crate) strings: &'a [[u8; 4]],
    types: &'a [[u8; 4]],
    pub(crate) protos: &'a [[u8; 12]],
    fields: &'a [[u8; 8]],
    methods: &'a [[u8; 8]],
    pub(crate) classes: &'a [[u8; 32]],
    pub(crate) call_sites: &'a [[u8; 4]],
    pub(crate) method_handles: &'a [[u8; 8]],
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct FieldId {
    pub class: TypeIdx,
    pub ty: TypeIdx,
    pub name: StringIdx,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct MethodId {
    pub class: TypeIdx,
    pub proto: ProtoIdx,
    pub name: StringIdx,
}

/// A method's signature.
#[derive(Clone, Copy, Debug, Default)]
pub struct Proto<'a> {
    /// A letter for the return type, then one for each parameter, with `L` for every reference.
    pub shorty: StringIdx,
    pub return_type: TypeIdx,
    pub parameters: TypeList<'a>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TypeList<'a>(&'a [[u8; 2]]);

impl<'a> TypeList<'a> {
    pub const fn len(self) -> usize {
        self.0.len()
    }

    pub const fn is_empty(self) -> bool {
        self.0.is_empty()
    }

    pub fn get(self, position: usize) -> Option<TypeIdx> {
        self.0
            .get(position)
            .map(|row| TypeIdx(u16_at(row, 0).into()))
    }

    #[inline]
    pub fn iter(self) -> impl DoubleEndedIterator<Item = TypeIdx> + ExactSizeIterator + Clone + 'a {
        self.0.iter().map(|row| TypeIdx(u16_at(row, 0).into()))
    }
}

/// Lists compare type by type, which is how the table of prototypes is sorted.
impl PartialOrd for TypeList<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.iter().cmp(other.iter()))
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct ClassDef<'a> {
    pub class: TypeIdx,
    pub access: AccessFlags,
    pub superclass: Option<TypeIdx>,
    pub interfaces: TypeList<'a>,
    /// `None` also if the index is out of range, which Android allows.
    pub source_file: Option<StringIdx>,
    pub(crate) annotations_offset: u32,
    pub(crate) data_offset: u32,
    pub(crate) static_values_offset: u32,
}

impl<'a> Dex<'a> {
    /// Reads the header, in constant time. Of a container, this is the first file: see [`Dex::open_all`].
    pub fn open(bytes: &'a [u8]) -> Result<Dex<'a>> {
        Dex::open_at(bytes, 0)
    }

    /// Every file of a version 041 container, or the one file of an earlier version.
    pub fn open_all(bytes: &'a [u8]) -> Result<Vec<Dex<'a>>> {
        let first = Dex::open(bytes)?;
        let (mut files, mut start) = (vec![first], first.own.len());
        while start < first.data.len() {
            let dex = Dex::open_at(bytes, start)?;
            start += dex.own.len();
            files.push(dex);
        }
        Ok(files)
    }

    fn open_at(bytes: &'a [u8], start: usize) -> Result<Dex<'a>> {
        let prefix = |end: usize| {
            bytes.get(..end).ok_or(DexError::Truncated {
                expected: end,
                actual: bytes.len(),
            })
        };
        let malformed =
            |problem: &str| Err(DexError::Malformed(format!("bad dex header: {problem}")));
        if !bytes[start..].starts_with(b"dex\n") {
            return Err(DexError::Magic);
        }
        let version = match prefix(start + 8)?[start + 4..] {
            [b'0', b'3', digit @ b'5'..=b'9', 0] => 30 + u16::from(digit - b'0'),
            [b'0', b'4', digit @ b'0'..=b'1', 0] => 40 + u16::from(digit - b'0'),
            ref other => return Err(DexError::Version(other[..3].escape_ascii().to_string())),
        };
        let in_container = version >= CONTAINER_VERSION;
        let header_size = if in_container {
            CONTAINER_HEADER_SIZE
        } else {
            HEADER_SIZE
        };
        let header = &prefix(start + header_size)?[start..];
        let word = |at| u32_at(header, at) as usize;
        if u32_at(header, 0x28) != ENDIAN_TAG {
            return malformed("the file is not little-endian");
        }
        let end = start + word(0x20);
        let data = prefix(if in_container { word(0x70) } else { end })?;
        if word(0x20) < header_size || end > data.len() {
            return malformed("wrong file size");
        }
        if start != if in_container { word(0x74) } else { 0 } {
            return malformed("wrong place in its container");
        }

        let table = |at: usize, what| Cursor::new(data, word(at + 4), what);
        let count = |at| u32_at(header, at);
        let mut dex = Dex {
            data,
            own: &data[start..end],
            start,
            version,
            strings: table(0x38, "the string table").table(count(0x38))?,
            types: table(0x40, "the type table").table(count(0x40))?,
            protos: table(0x48, "the prototype table").table(count(0x48))?,
            fields: table(0x50, "the field table").table(count(0x50))?,
            methods: table(0x58, "the method table").table(count(0x58))?,
            classes: table(0x60, "the class table").table(count(0x60))?,
            call_sites: &[],
            method_handles: &[],
        };
        // Two tables are newer than the header, and only the map lists them.
        for row in Cursor::new(data, word(0x34), "the map").counted_table::<12>()? {
            let (count, offset) = (u32_at(row, 4), u32_at(row, 8));
            match Section::from_code(u16_at(row, 0)) {
                Some(Section::CallSiteIds) => {
                    dex.call_sites = dex.cursor(offset, "the call site table").table(count)?
                }
                Some(Section::MethodHandles) => {
                    dex.method_handles =
                        dex.cursor(offset, "the method handle table").table(count)?
                }
                _ => {}
            }
        }
        Ok(dex)
    }

    #[inline]
    pub(crate) fn cursor(&self, offset: u32, what: &'static str) -> Cursor<'a> {
        Cursor::new(self.data, offset as usize, what)
    }

    /// From this file's header to its end. A file in a container needs the container's other bytes too.
    pub fn bytes(&self) -> &'a [u8] {
        self.own
    }

    /// 35 to 41.
    pub fn version(&self) -> u16 {
        self.version
    }

    pub(crate) fn is_in_container(&self) -> bool {
        self.version >= CONTAINER_VERSION
    }

    pub(crate) fn header_size(&self) -> usize {
        if self.is_in_container() {
            CONTAINER_HEADER_SIZE
        } else {
            HEADER_SIZE
        }
    }

    /// As the header gives it.
    pub fn checksum(&self) -> u32 {
        u32_at(self.own, 8)
    }

    pub fn string_count(&self) -> u32 {
        self.strings.len() as u32
    }

    pub fn type_count(&self) -> u32 {
        self.types.len() as u32
    }

    pub fn proto_count(&self) -> u32 {
        self.protos.len() as u32
    }

    pub fn field_count(&self) -> u32 {
        self.fields.len() as u32
    }

    pub fn method_count(&self) -> u32 {
        self.methods.len() as u32
    }

    pub fn class_count(&self) -> u32 {
        self.classes.len() as u32
    }

    pub fn call_site_count(&self) -> u32 {
        self.call_sites.len() as u32
    }

    pub fn method_handle_count(&self) -> u32 {
        self.method_handles.len() as u32
    }

    /// The size of the table that an instruction's index points into.
    pub fn count(&self, kind: IndexKind) -> Option<u32> {
        Some(match kind {
            IndexKind::None => return None,
            IndexKind::String => self.string_count(),
            IndexKind::Type => self.type_count(),
            IndexKind::Field => self.field_count(),
            IndexKind::Method | IndexKind::MethodAndProto => self.method_count(),
            IndexKind::CallSite => self.call_site_count(),
            IndexKind::MethodHandle => self.method_handle_count(),
            IndexKind::Proto => self.proto_count(),
        })
    }

    #[inline]
    pub fn string(&self, index: StringIdx) -> &'a Mutf8 {
        self.find_string_bytes(index)
            .map_or(Mutf8::EMPTY, Mutf8::new)
    }

    #[inline]
    fn find_string_bytes(&self, index: StringIdx) -> Option<&'a [u8]> {
        let mut cursor = self.cursor(u32_at(self.strings.get(index.index())?, 0), "a string");
        let units = cursor.uleb().ok()? as usize;
        // No code unit is shorter than a byte, so the search starts at the terminator of an ASCII string.
        let extra = cursor
            .rest
            .get(units..)?
            .iter()
            .position(|&byte| byte == 0)?;
        Some(&cursor.rest[..units + extra])
    }

    /// The string that is a type's descriptor.
    #[inline]
    pub fn type_id(&self, index: TypeIdx) -> StringIdx {
        StringIdx(
            self.types
                .get(index.index())
                .map_or(NO_INDEX, |row| u32_at(row, 0)),
        )
    }

    #[inline]
    pub fn descriptor(&self, index: TypeIdx) -> &'a Mutf8 {
        self.string(self.type_id(index))
    }

    #[inline]
    pub fn proto(&self, index: ProtoIdx) -> Proto<'a> {
        self.protos
            .get(index.index())
            .map_or_else(Proto::default, |row| Proto {
                shorty: StringIdx(u32_at(row, 0)),
                return_type: TypeIdx(u32_at(row, 4)),
                parameters: self.type_list(u32_at(row, 8)).unwrap_or_default(),
            })
    }

    /// The letters of [`Proto::shorty`].
    #[inline]
    pub fn shorty(&self, index: ProtoIdx) -> &'a [u8] {
        self.protos
            .get(index.index())
            .map_or(&[], |row| self.string(StringIdx(u32_at(row, 0))).as_bytes())
    }

    #[inline]
    pub(crate) fn type_list(&self, offset: u32) -> Result<TypeList<'a>> {
        if offset == 0 {
            Ok(TypeList(&[]))
        } else {
            self.cursor(offset, "a type list")
                .counted_table()
                .map(TypeList)
        }
    }

    #[inline]
    pub fn field_id(&self, index: FieldIdx) -> FieldId {
        self.fields
            .get(index.index())
            .map_or_else(FieldId::default, |row| FieldId {
                class: TypeIdx(u16_at(row, 0).into()),
                ty: TypeIdx(u16_at(row, 2).into()),
                name: StringIdx(u32_at(row, 4)),
            })
    }

    #[inline]
    pub fn method_id(&self, index: MethodIdx) -> MethodId {
        self.methods
            .get(index.index())
            .map_or_else(MethodId::default, |row| MethodId {
                class: TypeIdx(u16_at(row, 0).into()),
                proto: ProtoIdx(u16_at(row, 2).into()),
                name: StringIdx(u32_at(row, 4)),
            })
    }

    #[inline]
    pub fn class_def(&self, index: ClassDefIdx) -> ClassDef<'a> {
        self.classes
            .get(index.index())
            .map_or_else(ClassDef::default, |row| ClassDef {
                class: TypeIdx(u32_at(row, 0)),
                access: AccessFlags::from_bits_retain(u32_at(row, 4)),
                superclass: Some(TypeIdx(u32_at(row, 8))).filter(|ty| ty.0 != NO_INDEX),
                interfaces: self.type_list(u32_at(row, 12)).unwrap_or_default(),
                source_file: Some(StringIdx(u32_at(row, 16)))
                    .filter(|name| name.0 < self.string_count()),
                annotations_offset: u32_at(row, 20),
                data_offset: u32_at(row, 24),
                static_values_offset: u32_at(row, 28),
            })
    }

    pub(crate) fn interfaces_offset(&self, index: ClassDefIdx) -> u32 {
        self.classes
            .get(index.index())
            .map_or(0, |row| u32_at(row, 12))
    }

    pub fn class_defs(
        &self,
    ) -> impl ExactSizeIterator<Item = (ClassDefIdx, ClassDef<'a>)> + use<'a> {
        let dex = *self;
        (0..dex.class_count())
            .map(ClassDefIdx)
            .map(move |index| (index, dex.class_def(index)))
    }

    /// A binary search.
    pub fn find_type(&self, descriptor: &Mutf8) -> Option<TypeIdx> {
        search(self.type_count(), |n| {
            self.descriptor(TypeIdx(n)).cmp(descriptor)
        })
        .map(TypeIdx)
    }

    /// A linear search, for class definitions are not sorted. Whoever looks up many should keep a map.
    pub fn find_class(&self, descriptor: &Mutf8) -> Option<ClassDefIdx> {
        let class = self.find_type(descriptor)?;
        self.classes
            .iter()
            .position(|row| u32_at(row, 0) == class.0)
            .map(|n| ClassDefIdx(n as u32))
    }
}

fn search(count: u32, compare: impl Fn(u32) -> Ordering) -> Option<u32> {
    let (mut low, mut high) = (0, count);
    while low < high {
        let middle = low.midpoint(high);
        match compare(middle) {
            Ordering::Less => low = middle + 1,
            Ordering::Equal => return Some(middle),
            Ordering::Greater => high = middle,
        }
    }
    None
}

impl fmt::Debug for Dex<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "Dex(version {:03}, {} classes)",
            self.version,
            self.class_count()
        )
    }
}

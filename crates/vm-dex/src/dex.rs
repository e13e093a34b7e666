//! Opens a dex file, and reads its tables of ids.
//!
//! An *id* is a row of fixed size that names something, whether or not this file defines it. Ids
//! are built from the indices of other ids. This is how a file names `int Main.size(String)`:
//!
//! ```text
//! method id -+- class -> type id -> string id -> "LMain;"
//!            +- name --------------> string id -> "size"
//!            +- prototype id -+- shorty -------> string id -> "IL"
//!                             +- return type --> type id -> string id -> "I"
//!                             +- parameters ---> type list -> type id -> ...
//! ```
//!
//! The accessors for ids return no `Result`, because [`Dex::validate`] checks all that they read.
//! They are still safe on an unchecked file: an index that is out of range yields an empty value.
//!
//! A *shorty* summarises a prototype with one character for each type. The *map* is the list of the
//! file's sections. A *container* is a file of version 041 of the format, which may hold several
//! dex files one after another.

use std::cmp::Ordering;
use std::fmt;

use crate::cursor::{Cursor, u16_at, u32_at};
use crate::header::{CONTAINER_HEADER_SIZE, CONTAINER_VERSION, ENDIAN_TAG, HEADER_SIZE, at};
use crate::section::{MAP_ROW_SIZE, Section};
use crate::{
    AccessFlags, ClassDefIdx, DexError, FieldIdx, IndexKind, MethodIdx, Mutf8, NO_INDEX, ProtoIdx,
    Result, StringIdx, TypeIdx,
};

/// A view of one dex file. It borrows the file's bytes, and is cheap to copy.
#[derive(Clone, Copy)]
pub struct Dex<'a> {
    /// The bytes that offsets count from: the file, or the whole container that it is in.
    pub(crate) data: &'a [u8],
    /// The bytes from this file's header to its end.
    own: &'a [u8],
    /// The offset of this file's header, which is 0 except in a container.
    pub(crate) start: usize,
    version: u16,
    /// The table of string ids. It and the tables below are slices of undecoded rows.
    pub(crate) strings: &'a [[u8; 4]],
    types: &'a [[u8; 4]],
    pub(crate) protos: &'a [[u8; 12]],
    fields: &'a [[u8; 8]],
    methods: &'a [[u8; 8]],
    pub(crate) classes: &'a [[u8; 32]],
    pub(crate) call_sites: &'a [[u8; 4]],
    pub(crate) method_handles: &'a [[u8; 8]],
}

/// A reference to a field: its class, type and name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct FieldId {
    pub class: TypeIdx,
    pub ty: TypeIdx,
    pub name: StringIdx,
}

/// A reference to a method: its class, prototype and name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct MethodId {
    pub class: TypeIdx,
    pub proto: ProtoIdx,
    pub name: StringIdx,
}

/// A prototype: the return type and parameter types of a method.
#[derive(Clone, Copy, Debug, Default)]
pub struct Proto<'a> {
    /// The short form of the prototype. It has one character for the return type and then one for
    /// each parameter, with `L` for every reference type.
    pub shorty: StringIdx,
    pub return_type: TypeIdx,
    pub parameters: TypeList<'a>,
}

/// A list of types: the parameters of a prototype, or the interfaces of a class.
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

/// The definition of a class. Methods such as [`Dex::class_data`] read what it points to.
#[derive(Clone, Copy, Debug, Default)]
pub struct ClassDef<'a> {
    pub class: TypeIdx,
    pub access: AccessFlags,
    pub superclass: Option<TypeIdx>,
    pub interfaces: TypeList<'a>,
    /// The name of the source file. It is also `None` if the index is out of range, which Android
    /// allows.
    pub source_file: Option<StringIdx>,
    /// The offset of the annotation directory. This offset and the next two count from the start of
    /// the file, and are 0 if the class has no such item.
    pub(crate) annotations_offset: u32,
    pub(crate) data_offset: u32,
    pub(crate) static_values_offset: u32,
}

impl<'a> Dex<'a> {
    /// Opens a file by reading only its header and its map. If `bytes` is a container of version
    /// 041, this opens its first file; [`Dex::open_all`] opens them all.
    pub fn open(bytes: &'a [u8]) -> Result<Dex<'a>> {
        Dex::open_at(bytes, 0)
    }

    /// Opens every file of a version 041 container, or the one file of an earlier version.
    pub fn open_all(bytes: &'a [u8]) -> Result<Vec<Dex<'a>>> {
        let first = Dex::open(bytes)?;
        let mut files = vec![first];
        let mut start = first.own.len();
        while start < first.data.len() {
            let dex = Dex::open_at(bytes, start)?;
            start += dex.own.len();
            files.push(dex);
        }
        Ok(files)
    }

    /// Opens the file whose header is at offset `start`.
    fn open_at(bytes: &'a [u8], start: usize) -> Result<Dex<'a>> {
        let version = read_version(bytes, start)?;
        let in_container = version >= CONTAINER_VERSION;
        let header_size = header_size_of(version);
        let header = &prefix(bytes, start + header_size)?[start..];
        let field = |position| u32_at(header, position) as usize;
        if u32_at(header, at::ENDIAN_TAG) != ENDIAN_TAG {
            return Err(bad_header("the file is not little-endian"));
        }

        let file_size = field(at::FILE_SIZE);
        let end = start + file_size;
        let data_size = if in_container {
            field(at::CONTAINER_SIZE)
        } else {
            end
        };
        let data = prefix(bytes, data_size)?;
        if file_size < header_size || end > data.len() {
            return Err(bad_header("wrong file size"));
        }
        let stated_start = if in_container {
            field(at::HEADER_OFFSET)
        } else {
            0
        };
        if start != stated_start {
            return Err(bad_header("wrong place in its container"));
        }

        let mut dex = Dex {
            data,
            own: &data[start..end],
            start,
            version,
            strings: read_table(data, header, at::STRING_IDS, "the string table")?,
            types: read_table(data, header, at::TYPE_IDS, "the type table")?,
            protos: read_table(data, header, at::PROTO_IDS, "the prototype table")?,
            fields: read_table(data, header, at::FIELD_IDS, "the field table")?,
            methods: read_table(data, header, at::METHOD_IDS, "the method table")?,
            classes: read_table(data, header, at::CLASS_DEFS, "the class table")?,
            call_sites: &[],
            method_handles: &[],
        };
        dex.read_tables_from_map(u32_at(header, at::MAP_OFFSET))?;
        Ok(dex)
    }

    /// Finds the tables of call sites and method handles. They were added to the format after the
    /// header was designed, so only the map lists them.
    fn read_tables_from_map(&mut self, map_offset: u32) -> Result<()> {
        for row in self
            .cursor(map_offset, "the map")
            .counted_table::<MAP_ROW_SIZE>()?
        {
            let count = u32_at(row, 4);
            let offset = u32_at(row, 8);
            match Section::from_code(u16_at(row, 0)) {
                Some(Section::CallSiteIds) => {
                    self.call_sites = self.cursor(offset, "the call site table").table(count)?;
                }
                Some(Section::MethodHandles) => {
                    self.method_handles = self
                        .cursor(offset, "the method handle table")
                        .table(count)?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Returns a cursor for the item at `offset`. `what` names the item in errors.
    #[inline]
    pub(crate) fn cursor(&self, offset: u32, what: &'static str) -> Cursor<'a> {
        Cursor::new(self.data, offset as usize, what)
    }

    /// Returns the bytes from this file's header to its end. If the file is in a container, these
    /// bytes cannot be opened alone, since the offsets in them count from the container's start.
    pub fn bytes(&self) -> &'a [u8] {
        self.own
    }

    /// Returns the version of the format, from 35 to 41.
    pub fn version(&self) -> u16 {
        self.version
    }

    pub(crate) fn is_in_container(&self) -> bool {
        self.version >= CONTAINER_VERSION
    }

    pub(crate) fn header_size(&self) -> usize {
        header_size_of(self.version)
    }

    /// Returns the checksum that the header states, without verifying it.
    pub fn checksum(&self) -> u32 {
        u32_at(self.own, at::CHECKSUM)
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

    /// Returns the size of the table that an index of this kind points into, or `None` for
    /// [`IndexKind::None`].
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

    /// Returns the text of a string.
    #[inline]
    pub fn string(&self, index: StringIdx) -> &'a Mutf8 {
        self.find_string_bytes(index)
            .map_or(Mutf8::EMPTY, Mutf8::new)
    }

    /// Returns the bytes of a string. The file stores its length in UTF-16 code units, its text,
    /// and a zero byte.
    #[inline]
    fn find_string_bytes(&self, index: StringIdx) -> Option<&'a [u8]> {
        let offset = u32_at(self.strings.get(index.index())?, 0);
        let mut cursor = self.cursor(offset, "a string");
        let units = cursor.uleb().ok()? as usize;

        // Every code unit takes at least one byte, so the search for the zero byte can skip the
        // first `units` bytes. In an ASCII string, the very next byte is the zero.
        let tail = cursor.rest.get(units..)?;
        let extra = tail.iter().position(|&byte| byte == 0)?;
        Some(&cursor.rest[..units + extra])
    }

    /// Returns the index of the string that is a type's descriptor.
    #[inline]
    pub fn type_id(&self, index: TypeIdx) -> StringIdx {
        StringIdx(
            self.types
                .get(index.index())
                .map_or(NO_INDEX, |row| u32_at(row, 0)),
        )
    }

    /// Returns a type's descriptor, such as `Ljava/lang/String;`.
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

    /// Returns the text of a prototype's [`Proto::shorty`].
    #[inline]
    pub fn shorty(&self, index: ProtoIdx) -> &'a [u8] {
        self.protos
            .get(index.index())
            .map_or(&[], |row| self.string(StringIdx(u32_at(row, 0))).as_bytes())
    }

    /// Reads the type list at `offset`. An offset of 0 stands for the empty list.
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

    /// Returns the offset of a class's list of interfaces, or 0 if it has none.
    pub(crate) fn interfaces_offset(&self, index: ClassDefIdx) -> u32 {
        self.classes
            .get(index.index())
            .map_or(0, |row| u32_at(row, 12))
    }

    /// Returns every class definition with its index, in the order of the file.
    pub fn class_defs(
        &self,
    ) -> impl ExactSizeIterator<Item = (ClassDefIdx, ClassDef<'a>)> + use<'a> {
        let dex = *self;
        (0..dex.class_count())
            .map(ClassDefIdx)
            .map(move |index| (index, dex.class_def(index)))
    }

    /// Finds a type by its descriptor, with a binary search.
    pub fn find_type(&self, descriptor: &Mutf8) -> Option<TypeIdx> {
        search(self.type_count(), |index| {
            self.descriptor(TypeIdx(index)).cmp(descriptor)
        })
        .map(TypeIdx)
    }

    /// Finds the definition of a class. This is a linear search, because definitions are not sorted
    /// by name. A caller that looks up many classes should build a map.
    pub fn find_class(&self, descriptor: &Mutf8) -> Option<ClassDefIdx> {
        let class = self.find_type(descriptor)?;
        self.classes
            .iter()
            .position(|row| u32_at(row, 0) == class.0)
            .map(|index| ClassDefIdx(index as u32))
    }
}

/// Does a binary search of the indices below `count`. `compare` says whether the item at an index
/// is less than, equal to or greater than the wanted item.
fn search(count: u32, compare: impl Fn(u32) -> Ordering) -> Option<u32> {
    let mut low = 0;
    let mut high = count;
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

/// Checks the magic number of the header at `start`, and returns the version that follows it.
fn read_version(bytes: &[u8], start: usize) -> Result<u16> {
    if !bytes[start..].starts_with(b"dex\n") {
        return Err(DexError::Magic);
    }
    match prefix(bytes, start + at::CHECKSUM)?[start + at::VERSION..] {
        [b'0', b'3', digit @ b'5'..=b'9', 0] => Ok(30 + u16::from(digit - b'0')),
        [b'0', b'4', digit @ b'0'..=b'1', 0] => Ok(40 + u16::from(digit - b'0')),
        ref other => Err(DexError::Version(other[..3].escape_ascii().to_string())),
    }
}

fn header_size_of(version: u16) -> usize {
    if version >= CONTAINER_VERSION {
        CONTAINER_HEADER_SIZE
    } else {
        HEADER_SIZE
    }
}

/// Returns one of the file's tables. `position` is the place in the header that holds the table's
/// number of rows, followed by its offset.
fn read_table<'a, const N: usize>(
    data: &'a [u8],
    header: &[u8],
    position: usize,
    what: &'static str,
) -> Result<&'a [[u8; N]]> {
    let count = u32_at(header, position);
    let offset = u32_at(header, position + 4);
    Cursor::new(data, offset as usize, what).table(count)
}

/// Returns the first `length` bytes, or the error for a truncated file.
fn prefix(bytes: &[u8], length: usize) -> Result<&[u8]> {
    bytes.get(..length).ok_or(DexError::Truncated {
        expected: length,
        actual: bytes.len(),
    })
}

fn bad_header(problem: &str) -> DexError {
    DexError::Malformed(format!("bad dex header: {problem}"))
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

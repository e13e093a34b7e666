//! The layout of a dex file's header, which the reader, the validator and the writer share.
//!
//! ```text
//! 0x00  magic: "dex\n", three digits of version, NUL
//! 0x08  Adler-32 checksum of all that follows it
//! 0x0c  SHA-1 signature of all that follows it
//! 0x20  file size, header size, byte-order tag
//! 0x2c  size and offset of the link area (reserved for statically linked files)
//! 0x34  offset of the map
//! 0x38  count and offset of each table: strings, types, prototypes, fields, methods, classes
//! 0x68  size and offset of the data area
//! 0x70  in a container only: the container's size, and this header's offset in it
//! ```
//!
//! The *map* is the list of the file's sections, and the *data area* holds the items of variable
//! size. A *container* here is a file of version 041, which may hold several dex files one after
//! another. Each has its own header, and all offsets count from the start of the container.

/// The size of the header before version 041.
pub(crate) const HEADER_SIZE: usize = 0x70;
/// The size of the header of a dex file in a container.
pub(crate) const CONTAINER_HEADER_SIZE: usize = 0x78;
/// The first version whose files are containers.
pub(crate) const CONTAINER_VERSION: u16 = 41;
/// The value of the byte-order tag when the file is little-endian.
pub(crate) const ENDIAN_TAG: u32 = 0x1234_5678;
/// The offset at which the checksum ends, and the bytes that it covers begin.
pub(crate) const CHECKSUM_END: usize = at::SIGNATURE;

/// The offset of each field in the header. A table or an area takes two 32-bit fields: its size,
/// and then its offset in the file.
pub(crate) mod at {
    pub const VERSION: usize = 0x04;
    pub const CHECKSUM: usize = 0x08;
    pub const SIGNATURE: usize = 0x0c;
    pub const FILE_SIZE: usize = 0x20;
    pub const HEADER_SIZE: usize = 0x24;
    pub const ENDIAN_TAG: usize = 0x28;
    pub const LINK_AREA: usize = 0x2c;
    pub const MAP_OFFSET: usize = 0x34;
    pub const STRING_IDS: usize = 0x38;
    pub const TYPE_IDS: usize = 0x40;
    pub const PROTO_IDS: usize = 0x48;
    pub const FIELD_IDS: usize = 0x50;
    pub const METHOD_IDS: usize = 0x58;
    pub const CLASS_DEFS: usize = 0x60;
    pub const DATA_AREA: usize = 0x68;
    pub const CONTAINER_SIZE: usize = 0x70;
    pub const HEADER_OFFSET: usize = 0x74;
}

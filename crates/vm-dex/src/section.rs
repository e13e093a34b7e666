//! The kinds of section in a dex file.
//!
//! A *section* holds items of one kind, one after another: all the strings, for example, or all the
//! code items. The file's *map* lists the sections in the order of their offsets:
//!
//! ```text
//! u32 number of rows
//! each row: u16 kind of section, u16 unused, u32 number of items, u32 offset
//! ```

/// The size in bytes of one row of the map.
pub(crate) const MAP_ROW_SIZE: usize = 12;

/// Defines [`Section`]. Each row gives the number that identifies a section in the map, the name of
/// the enum variant, the name of its items in error messages, and their alignment in bytes.
macro_rules! sections {
    ($($code:literal $name:ident $item:literal $alignment:literal;)+) => {
        /// A kind of section. Its discriminant is its code in the map.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Section {
            $($name = $code,)+
        }

        impl Section {
            /// Returns the section that has this code in the map, if the code is known.
            pub fn from_code(code: u16) -> Option<Section> {
                match code {
                    $($code => Some(Section::$name),)+
                    _ => None,
                }
            }

            /// Returns the name that error messages use for one item of the section.
            pub fn item(self) -> &'static str {
                match self {
                    $(Section::$name => $item,)+
                }
            }

            /// Returns the alignment of the section's items, in bytes.
            pub fn alignment(self) -> usize {
                match self {
                    $(Section::$name => $alignment,)+
                }
            }
        }
    };
}

sections! {
    0x0000 Header "header" 4;
    0x0001 StringIds "string id" 4;
    0x0002 TypeIds "type id" 4;
    0x0003 ProtoIds "prototype id" 4;
    0x0004 FieldIds "field id" 4;
    0x0005 MethodIds "method id" 4;
    0x0006 ClassDefs "class definition" 4;
    0x0007 CallSiteIds "call site" 4;
    0x0008 MethodHandles "method handle" 4;
    0x1000 Map "map" 4;
    0x1001 TypeLists "type list" 4;
    0x1002 AnnotationSetLists "annotation set list" 4;
    0x1003 AnnotationSets "annotation set" 4;
    0x2000 ClassData "class data" 1;
    0x2001 Code "code item" 4;
    0x2002 StringData "string" 1;
    0x2003 DebugInfo "debug information" 1;
    0x2004 Annotations "annotation" 1;
    0x2005 EncodedArrays "encoded array" 1;
    0x2006 AnnotationDirectories "annotation directory" 4;
    0xf000 HiddenApi "hidden API data" 4;
}

//! The checks that a file from outside passes before its ids are trusted.

use crate::cursor::{check_index, u32_at};
use crate::{Dex, DexError, FieldIdx, MethodIdx, Mutf8, ProtoIdx, Result, StringIdx, TypeIdx, descriptor};

/// The checksum covers what follows it.
pub(crate) const CHECKSUM_END: usize = 12;
/// Entries may share a type list, so the file's size does not bound the work. Real lists average far less than this.
const LIST_ALLOWANCE: usize = 256;

fn require(condition: bool, problem: impl FnOnce() -> String) -> Result<()> {
    if condition { Ok(()) } else { Err(DexError::Malformed(problem())) }
}

impl Dex<'_> {
    /// Checks the checksum and every table of ids, in linear time. What belongs to one class is checked when it is read.
    pub fn validate(&self) -> Result<()> {
        let (stored, computed) = (self.checksum(), simd_adler32::adler32(&&self.bytes()[CHECKSUM_END..]));
        if stored != computed {
            return Err(DexError::Checksum { stored, computed });
        }
        self.validate_ids()
    }

    /// [`Dex::validate`] without the checksum.
    pub fn validate_ids(&self) -> Result<()> {
        self.validate_strings()?;
        self.validate_types()?;
        self.validate_list_sizes()?;
        self.validate_protos()?;
        self.validate_members()?;
        self.validate_classes()
    }

    fn validate_strings(&self) -> Result<()> {
        let (mut previous, mut total) = (None, 0);
        for (n, row) in self.strings.iter().enumerate() {
            let overrun = DexError::OutOfBounds { what: "a string", offset: u32_at(row, 0) as usize };
            let (text, units) = self.string_and_length(StringIdx(n as u32)).ok_or(overrun)?;
            let plain = text.as_bytes().iter().fold(true, |plain, &byte| plain & (byte as i8 > 0));
            require(plain || text.is_well_formed(), || format!("string {n} is not modified UTF-8"))?;
            require(text.utf16_len() == units, || format!("string {n} is not of the length that it states"))?;
            require(previous < Some(text), || format!("string {n} is out of order"))?;
            total += text.len();
            require(total <= self.data.len(), || "the strings overlap".into())?;
            previous = Some(text);
        }
        Ok(())
    }

    fn validate_types(&self) -> Result<()> {
        let mut previous = None;
        for n in 0..self.type_count() {
            let string = self.type_id(TypeIdx(n));
            let text = self.checked_string(string)?;
            require(previous < Some(string), || format!("type {n} is out of order"))?;
            require(descriptor::is_valid(text), || format!("invalid type descriptor {text:?}"))?;
            previous = Some(string);
        }
        Ok(())
    }

    fn validate_list_sizes(&self) -> Result<()> {
        let parameters = self.protos.iter().map(|row| u32_at(row, 8));
        let interfaces = self.classes.iter().map(|row| u32_at(row, 12));
        let total: usize = parameters.chain(interfaces).map(|at| Ok(self.type_list(at)?.len())).sum::<Result<_>>()?;
        let allowance = self.data.len() + LIST_ALLOWANCE * (self.protos.len() + self.classes.len());
        require(total <= allowance, || "the type lists are too long".into())
    }

    fn validate_protos(&self) -> Result<()> {
        for n in 0..self.proto_count() {
            let proto = self.proto(ProtoIdx(n));
            let shorty = self.checked_string(proto.shorty)?.as_bytes();
            let mismatch = || format!("prototype {n} does not match its shorty");
            require(shorty.len() == 1 + proto.parameters.len(), mismatch)?;
            for (&letter, ty) in shorty.iter().zip([proto.return_type].into_iter().chain(proto.parameters.iter())) {
                require(letter == descriptor::shorty_letter(self.checked_type(ty)?), mismatch)?;
            }
            require(!shorty[1..].contains(&b'V'), || format!("prototype {n} has a void parameter"))?;
        }
        Ok(())
    }

    fn validate_members(&self) -> Result<()> {
        for n in 0..self.field_count() {
            let field = self.field_id(FieldIdx(n));
            check_index("string", field.name.0, self.string_count())?;
            require(self.checked_type(field.class)?.first() == b'L', || format!("field {n} belongs to no class"))?;
            require(self.checked_type(field.ty)?.first() != b'V', || format!("field {n} is void"))?;
        }
        for n in 0..self.method_count() {
            let method = self.method_id(MethodIdx(n));
            check_index("string", method.name.0, self.string_count())?;
            check_index("prototype", method.proto.0, self.proto_count())?;
            let owner = self.checked_type(method.class)?;
            require(descriptor::is_reference(owner), || format!("method {n} belongs to no class"))?;
        }
        Ok(())
    }

    fn validate_classes(&self) -> Result<()> {
        for (_, def) in self.class_defs() {
            let name = self.checked_type(def.class)?;
            require(name.first() == b'L', || format!("{name:?} is defined, but is no class"))?;
            for ty in def.superclass.into_iter().chain(def.interfaces.iter()) {
                self.checked_type(ty)?;
            }
            def.source_file.map(|file| self.checked_string(file)).transpose()?;
        }
        Ok(())
    }

    fn checked_string(&self, index: StringIdx) -> Result<&Mutf8> {
        check_index("string", index.0, self.string_count()).map(|_| self.string(index))
    }

    fn checked_type(&self, index: TypeIdx) -> Result<&Mutf8> {
        check_index("type", index.0, self.type_count()).map(|_| self.descriptor(index))
    }
}

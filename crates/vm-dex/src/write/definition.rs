//! Sorts a class's members by their indices, which is the order in which a dex file lists them.

use super::pool::Pool;
use super::{Class, Field, Method, Text, WriteError};

/// A class whose members are each paired with their index in the file's table of fields or of
/// methods, and sorted by it.
pub(super) struct Definition<'a> {
    pub class: &'a Class,
    pub fields: Vec<(u32, &'a Field)>,
    pub methods: Vec<(u32, &'a Method)>,
}

impl<'a> Definition<'a> {
    /// Looks up and sorts the members of `class`. Fails if it defines a member twice.
    pub fn new(class: &'a Class, pool: &Pool<'a>) -> Result<Definition<'a>, WriteError> {
        let number_field = |field: &'a Field| {
            let key = [&*class.descriptor, &field.name, &field.descriptor];
            (pool.fields.index(&key), field)
        };
        let number_method = |method: &'a Method| {
            let key = [&*class.descriptor, &method.name, &method.descriptor];
            (pool.methods.index(&key), method)
        };
        let duplicate = |name: &Text| WriteError::DuplicateMember {
            class: class.descriptor.clone(),
            member: name.clone(),
        };

        let fields = class.fields.iter().map(number_field).collect();
        let methods = class.methods.iter().map(number_method).collect();
        Ok(Definition {
            class,
            fields: sorted(fields).map_err(|field| duplicate(&field.name))?,
            methods: sorted(methods).map_err(|method| duplicate(&method.name))?,
        })
    }
}

/// Sorts members by index. If two have the same index, one of them is returned as the error.
fn sorted<T>(mut members: Vec<(u32, &T)>) -> Result<Vec<(u32, &T)>, &T> {
    members.sort_unstable_by_key(|&(index, _)| index);
    match members.windows(2).find(|pair| pair[0].0 == pair[1].0) {
        Some(pair) => Err(pair[0].1),
        None => Ok(members),
    }
}

//! Making the class of an array type, which may load the supertypes of arrays.

use vm_dex::{Shorty, descriptor};

use crate::meta::ClassRef;
use crate::runtime::{Env, Result, errors};

impl ClassRef {
    /// The class of arrays of this type.
    #[inline]
    pub fn array_class(self, env: Env) -> Result<ClassRef> {
        self.existing_array_class()
            .map_or_else(|| self.make_array_class(env), Ok)
    }

    /// The class of arrays of this type with that many more dimensions. With none, it is this type itself.
    pub(crate) fn with_dimensions(self, env: Env, dimensions: usize) -> Result<ClassRef> {
        (0..dimensions).try_fold(self, |class, _| class.array_class(env))
    }

    /// The nearest supertype that is not an interface.
    fn display_parent(self, env: Env) -> Result<Option<ClassRef>> {
        match self
            .component
            .map(|component| component.display_parent(env))
            .transpose()?
            .flatten()
        {
            Some(parent) => parent.array_class(env).map(Some),
            None => Ok(self.superclass),
        }
    }

    fn make_array_class(self, env: Env) -> Result<ClassRef> {
        if self.shorty() == Shorty::Void
            || descriptor::dimensions(self.descriptor) == descriptor::MAX_DIMENSIONS
        {
            return Err(env.throw(
                errors::NO_CLASS_DEF_FOUND,
                format_args!("There can be no array of {self}"),
            ));
        }
        let object = env.boot_class("java/lang/Object")?;
        let interfaces = [
            env.boot_class("java/lang/Cloneable")?,
            env.boot_class("java/io/Serializable")?,
        ];
        // In the display, `String[]` is below `Object[]`, which like `int[]` is below `Object`.
        let parent = self
            .display_parent(env)?
            .map_or(Ok(object), |parent| parent.array_class(env))?;

        Ok(self.link_array_class(env.vm().class_space(), object, parent, interfaces))
    }
}

//! Makes the class of an array type. That may load `Object`, `Cloneable` and `Serializable`, which
//! are the supertypes of every array.

use vm_dex::{Shorty, descriptor};

use crate::meta::ClassRef;
use crate::runtime::{Env, Result, errors};

impl ClassRef {
    /// Returns the class of arrays of this type, and makes it on first use.
    #[inline]
    pub fn array_class(self, env: Env) -> Result<ClassRef> {
        self.existing_array_class()
            .map_or_else(|| self.make_array_class(env), Ok)
    }

    /// Returns this type with `dimensions` array dimensions added. For 0, that is this type itself.
    pub(crate) fn with_dimensions(self, env: Env, dimensions: usize) -> Result<ClassRef> {
        (0..dimensions).try_fold(self, |class, _| class.array_class(env))
    }

    /// Returns the type that precedes this one in its *display*, the list of supertypes that
    /// `meta::subtype` uses for subtype tests. That is the nearest supertype that is neither an
    /// interface nor an array of interfaces. `Object` and the primitive types have none.
    fn display_parent(self, env: Env) -> Result<Option<ClassRef>> {
        if let Some(component) = self.component
            && let Some(parent) = component.display_parent(env)?
        {
            return parent.array_class(env).map(Some);
        }
        Ok(self.superclass)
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
        // The parent of `String[]` is `Object[]`. The parent of `Object[]` and `int[]` is `Object`.
        let parent = match self.display_parent(env)? {
            Some(parent) => parent.array_class(env)?,
            None => object,
        };

        Ok(self.link_array_class(env.vm().class_space(), object, parent, interfaces))
    }
}

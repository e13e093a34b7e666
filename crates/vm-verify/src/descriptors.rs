//! The descriptors of the classes that several of the verifier's rules refer to.

use vm_dex::Mutf8;

pub(crate) const OBJECT: &Mutf8 = Mutf8::new(b"Ljava/lang/Object;");
pub(crate) const THROWABLE: &Mutf8 = Mutf8::new(b"Ljava/lang/Throwable;");

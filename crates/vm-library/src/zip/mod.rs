//! The natives of `java.util.zip`. They use zlib itself, because no other implementation compresses
//! to exactly the bytes that the JDK produces.

mod checksums;
mod deflater;
mod inflater;
mod stream;

use vm_interp::api::Natives;

pub(crate) fn register(natives: &Natives) {
    for table in [checksums::NATIVES, deflater::NATIVES, inflater::NATIVES] {
        natives.register(table);
    }
}

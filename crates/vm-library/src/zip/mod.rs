//! The natives of `java.util.zip`, over zlib itself: no other deflater gives the bytes that the JDK gives.

mod checksums;
mod deflater;
mod inflater;
mod stream;

use vm_interp::Natives;

pub(crate) fn register(natives: &Natives) {
    for table in [checksums::NATIVES, deflater::NATIVES, inflater::NATIVES] {
        natives.register(table);
    }
}

package java.util.zip;

import jdk.internal.misc.MappedFiles;
import minidvm.overlay.Original;
import minidvm.overlay.Patch;
import minidvm.overlay.Replace;

/** This checksum reads a direct buffer through {@code Unsafe}, so it must check for a mapped file that has shrunk. */
@Patch("java.util.zip.CRC32C")
final class CRC32CPatch {
    @Original("updateDirectByteBuffer") private static native int addMemory(int crc, long address, int from, int to);

    @Replace
    private static int updateDirectByteBuffer(int crc, long address, int from, int to) {
        int updated = addMemory(crc, address, from, to);
        MappedFiles.check(null, address + from, to - from);
        return updated;
    }
}

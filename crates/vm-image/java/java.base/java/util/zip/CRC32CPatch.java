package java.util.zip;

import jdk.internal.misc.MappedFiles;
import minidvm.overlay.Original;
import minidvm.overlay.Patch;
import minidvm.overlay.Replace;

/**
 * Makes {@code CRC32C} throw an {@code InternalError} if it reads a part of a memory-mapped file
 * that no longer exists because the file was truncated.
 *
 * <p>The JDK reads the buffer through {@code Unsafe}, and relies on HotSpot to turn a bad access
 * into an error. This patch runs the JDK's code and then makes the check that {@link MappedFiles}
 * describes.
 */
@Patch("java.util.zip.CRC32C")
final class CRC32CPatch {
    @Original("updateDirectByteBuffer")
    private static native int addMemory(int crc, long address, int from, int to);

    @Replace
    private static int updateDirectByteBuffer(int crc, long address, int from, int to) {
        int updated = addMemory(crc, address, from, to);
        MappedFiles.check(null, address + from, to - from);
        return updated;
    }
}

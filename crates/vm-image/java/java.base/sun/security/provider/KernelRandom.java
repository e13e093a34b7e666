package sun.security.provider;

/**
 * Reads random bytes from the kernel. It uses a system call, so it needs no device file and keeps
 * no state that a forked process could inherit.
 */
final class KernelRandom {
    private KernelRandom() {}

    static native void fill(byte[] bytes);

    /** Returns {@code count} random bytes. */
    static byte[] next(int count) {
        byte[] bytes = new byte[count];
        fill(bytes);
        return bytes;
    }
}

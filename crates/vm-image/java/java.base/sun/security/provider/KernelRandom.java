package sun.security.provider;

/** The kernel's random numbers. They come from a system call, which needs no device file and keeps no state here. */
final class KernelRandom {
    private KernelRandom() {}

    static native void fill(byte[] bytes);

    static byte[] next(int count) {
        byte[] bytes = new byte[count];
        fill(bytes);
        return bytes;
    }
}

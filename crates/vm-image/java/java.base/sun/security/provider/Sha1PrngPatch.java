package sun.security.provider;

import minidvm.overlay.Original;
import minidvm.overlay.Patch;
import minidvm.overlay.Replace;
import minidvm.overlay.Shadow;
import minidvm.zygote.Seeds;

/**
 * Gives each child of a fork server its own SHA1PRNG numbers.
 *
 * <p>A <em>fork server</em> preloads classes once, and then forks a child process for each program.
 * The JDK's generator seeds itself once, on first use, so all children would continue the same
 * sequence. With this patch, a generator that seeded itself during preloading forgets its state in
 * each child, and seeds itself again. See {@link Seeds}.
 */
@Patch("sun.security.provider.SecureRandom")
final class Sha1PrngPatch {
    @Shadow private byte[] state;
    @Shadow private int remCount;

    @Original("engineNextBytes") private native void generate(byte[] result);

    @Replace
    public synchronized void engineNextBytes(byte[] result) {
        // A null state means that the generator has no seed yet, and is about to seed itself. The
        // generator produces its output one SHA-1 digest at a time, and remCount counts the bytes
        // of the last digest that it has already handed out.
        if (state == null && Seeds.isPreloading()) {
            Seeds.renewInChild(this, () -> {
                state = null;
                remCount = 0;
            });
        }
        generate(result);
    }
}

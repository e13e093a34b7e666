package sun.security.provider;

import minidvm.overlay.Original;
import minidvm.overlay.Patch;
import minidvm.overlay.Replace;
import minidvm.overlay.Shadow;
import minidvm.zygote.Seeds;

/** A SHA1PRNG that seeded itself in a fork server does so again in each child. */
@Patch("sun.security.provider.SecureRandom")
final class Sha1PrngPatch {
    @Shadow private byte[] state;
    @Shadow private int remCount;

    @Original("engineNextBytes") private native void generate(byte[] result);

    @Replace
    public synchronized void engineNextBytes(byte[] result) {
        if (state == null && Seeds.isPreloading()) {
            Seeds.renewInChild(this, () -> {
                state = null;
                remCount = 0;
            });
        }
        generate(result);
    }
}

package sun.security.provider;

import minidvm.overlay.Original;
import minidvm.overlay.Patch;
import minidvm.overlay.Replace;
import minidvm.overlay.Shadow;
import minidvm.zygote.Seeds;

/** A DRBG that was used in a fork server takes new entropy in each child. */
@Patch("sun.security.provider.AbstractDrbg")
final class AbstractDrbgPatch {
    @Shadow private boolean instantiated;

    @Original("instantiateIfNecessary") private native void instantiateOnce(byte[] entropy);

    @Replace
    private synchronized void instantiateIfNecessary(byte[] entropy) {
        if (Seeds.isPreloading()) {
            Seeds.renewInChild(this, () -> instantiated = false);
        }
        instantiateOnce(entropy);
    }
}

package sun.security.provider;

import minidvm.overlay.Original;
import minidvm.overlay.Patch;
import minidvm.overlay.Replace;
import minidvm.overlay.Shadow;
import minidvm.zygote.Seeds;

/**
 * Gives each child of a fork server its own secure random numbers.
 *
 * <p>A <em>fork server</em> preloads classes once, and then forks a child process for each program.
 * The JDK seeds a DRBG (deterministic random bit generator) once, on first use, so all children
 * would continue the same sequence. With this patch, a DRBG that was used during preloading takes
 * new entropy in each child. See {@link Seeds}.
 */
@Patch("sun.security.provider.AbstractDrbg")
final class AbstractDrbgPatch {
    @Shadow private boolean instantiated;

    @Original("instantiateIfNecessary") private native void instantiateOnce(byte[] entropy);

    @Replace
    private synchronized void instantiateIfNecessary(byte[] entropy) {
        if (Seeds.isPreloading()) {
            // "Instantiating" a DRBG means seeding it. Clearing the flag makes its next use do that
            // again.
            Seeds.renewInChild(this, () -> instantiated = false);
        }
        instantiateOnce(entropy);
    }
}

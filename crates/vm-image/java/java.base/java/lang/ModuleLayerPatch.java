package java.lang;

import minidvm.overlay.Patch;
import minidvm.overlay.Replace;

/**
 * Makes the boot layer empty. In the JDK, the <em>boot layer</em> is the set of named modules that
 * the VM starts with. minidvm has no module system, and every class is in its loader's unnamed
 * module.
 */
@Patch("java.lang.ModuleLayer")
final class ModuleLayerPatch {
    @Replace
    public static ModuleLayer boot() {
        return ModuleLayer.empty();
    }
}

package java.lang;

import minidvm.overlay.Patch;
import minidvm.overlay.Replace;

@Patch("java.lang.ModuleLayer")
final class ModuleLayerPatch {
    /** There is no module system: every class is in its loader's unnamed module. */
    @Replace
    public static ModuleLayer boot() {
        return ModuleLayer.empty();
    }
}

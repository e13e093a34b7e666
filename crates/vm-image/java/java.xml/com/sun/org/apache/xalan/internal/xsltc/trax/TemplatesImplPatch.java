package com.sun.org.apache.xalan.internal.xsltc.trax;

import java.lang.module.ModuleDescriptor;
import minidvm.overlay.Patch;
import minidvm.overlay.Replace;

/**
 * Puts a compiled XSLT stylesheet in its loader's unnamed module. The JDK creates a named module
 * for each stylesheet, but minidvm has no module system.
 */
@Patch("com.sun.org.apache.xalan.internal.xsltc.trax.TemplatesImpl")
final class TemplatesImplPatch {
    @Replace
    private Module createModule(ModuleDescriptor descriptor, ClassLoader loader) {
        return loader.getUnnamedModule();
    }
}

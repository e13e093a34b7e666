package com.sun.org.apache.xalan.internal.xsltc.trax;

import java.lang.module.ModuleDescriptor;
import minidvm.overlay.Patch;
import minidvm.overlay.Replace;

@Patch("com.sun.org.apache.xalan.internal.xsltc.trax.TemplatesImpl")
final class TemplatesImplPatch {
    /** There is no boot layer to put a stylesheet's module on. */
    @Replace
    private Module createModule(ModuleDescriptor descriptor, ClassLoader loader) {
        return loader.getUnnamedModule();
    }
}

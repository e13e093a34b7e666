package minidvm.overlay;

import java.lang.annotation.ElementType;
import java.lang.annotation.Target;

/**
 * Marks a member of a {@link Patch} that stands for an existing member of the patched class, so
 * that the patch's code can use it. The class is not changed. Declare such a method {@code native},
 * so that it needs no body.
 */
@Target({ElementType.FIELD, ElementType.METHOD, ElementType.CONSTRUCTOR})
public @interface Shadow {}

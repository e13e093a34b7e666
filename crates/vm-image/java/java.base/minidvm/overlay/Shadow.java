package minidvm.overlay;

import java.lang.annotation.ElementType;
import java.lang.annotation.Target;

/** Declares a member that the target has, so that the patch can use it. Declare a method {@code native}. */
@Target({ElementType.FIELD, ElementType.METHOD, ElementType.CONSTRUCTOR})
public @interface Shadow {}

package minidvm.overlay;

import java.lang.annotation.ElementType;
import java.lang.annotation.Target;

/**
 * Marks a member of a {@link Patch} that the patched class does not have, and adds it to that
 * class. A method that is declared {@code native} is implemented in Rust.
 */
@Target({ElementType.FIELD, ElementType.METHOD, ElementType.CONSTRUCTOR})
public @interface Add {}

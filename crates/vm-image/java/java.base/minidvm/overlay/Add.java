package minidvm.overlay;

import java.lang.annotation.ElementType;
import java.lang.annotation.Target;

/** Adds a member that the target lacks. Declare a method {@code native} to write it in Rust. */
@Target({ElementType.FIELD, ElementType.METHOD, ElementType.CONSTRUCTOR})
public @interface Add {}

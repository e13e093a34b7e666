package minidvm.overlay;

import java.lang.annotation.ElementType;
import java.lang.annotation.Target;

/**
 * Keeps the JDK's implementation of a method that a {@link Patch} replaces, so that the
 * {@link Replace replacement} can call it. The marked method, which is declared {@code native},
 * receives a copy of the JDK's code.
 *
 * <p>The JDK's code then sees the replacement as its caller, instead of the code that called the
 * replaced method. This annotation must therefore not be used for a method that inspects its
 * caller.
 */
@Target(ElementType.METHOD)
public @interface Original {
    /** The name of the method in the JDK. */
    String value();
}

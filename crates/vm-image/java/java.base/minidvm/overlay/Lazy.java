package minidvm.overlay;

import java.lang.annotation.ElementType;
import java.lang.annotation.Target;

/**
 * Adds a method without parameters, and makes the JDK's code call it wherever it read a private field. The field is
 * no longer final, so the method can fill it on first use.
 */
@Target(ElementType.METHOD)
public @interface Lazy {
    /** The name of the field. */
    String value();
}

package minidvm.overlay;

import java.lang.annotation.ElementType;
import java.lang.annotation.Target;

/**
 * Makes a private field of the patched class lazy. The marked method of the {@link Patch}, which
 * takes no parameters, is added to the class, and the JDK's code calls it wherever it used to read
 * the field. The field stops being final, so that the method can set it on first use.
 */
@Target(ElementType.METHOD)
public @interface Lazy {
    /** The name of the field. */
    String value();
}

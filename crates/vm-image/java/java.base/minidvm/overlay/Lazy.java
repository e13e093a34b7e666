package minidvm.overlay;

import java.lang.annotation.ElementType;
import java.lang.annotation.Target;

/**
 * Makes a private field of the patched class lazy. The annotation marks a method of a {@link Patch}
 * that takes no parameters and returns the field's value. The build adds the method to the class,
 * and replaces each read of the field in the JDK's code with a call of the method. The field stops
 * being final, so that the method can set it on first use.
 */
@Target(ElementType.METHOD)
public @interface Lazy {
    /** The name of the field. */
    String value();
}

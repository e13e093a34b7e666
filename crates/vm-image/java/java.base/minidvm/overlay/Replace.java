package minidvm.overlay;

import java.lang.annotation.ElementType;
import java.lang.annotation.Target;

/**
 * Marks a method of a {@link Patch} whose body replaces that of the patched class's method with the
 * same name and type. The method keeps its original visibility, annotations and declared
 * exceptions.
 *
 * <p>Replacing a constructor also drops the field initialisers that javac compiled into it.
 */
@Target({ElementType.METHOD, ElementType.CONSTRUCTOR})
public @interface Replace {
    /**
     * The name of the method to replace, if Java cannot spell it. {@code <clinit>} is the static
     * initialiser.
     */
    String value() default "";
}

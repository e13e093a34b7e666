package minidvm.overlay;

import java.lang.annotation.ElementType;
import java.lang.annotation.Target;

/**
 * Marks a method of a {@link Patch} as a replacement. The build finds the method with the same name
 * and type in the patched class, and gives it the marked method's body. The patched method keeps
 * its original visibility, annotations and declared exceptions.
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

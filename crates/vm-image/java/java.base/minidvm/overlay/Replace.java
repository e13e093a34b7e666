package minidvm.overlay;

import java.lang.annotation.ElementType;
import java.lang.annotation.Target;

/**
 * Gives a method of the target a new body. Its visibility, annotations and declared exceptions stay as they were.
 * Replacing a constructor drops the target's field initialisers too.
 */
@Target({ElementType.METHOD, ElementType.CONSTRUCTOR})
public @interface Replace {
    /** The method to replace, when Java cannot spell its name: {@code <clinit>} is the static initialiser. */
    String value() default "";
}

package minidvm.overlay;

import java.lang.annotation.ElementType;
import java.lang.annotation.Target;

/**
 * Keeps the JDK's body of a method under this name, so that its {@link Replace replacement} can wrap it. The extra
 * frame makes this unfit for a caller-sensitive method.
 */
@Target(ElementType.METHOD)
public @interface Original {
    /** The name of the method in the JDK. */
    String value();
}

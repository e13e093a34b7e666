package minidvm.overlay;

import java.lang.annotation.ElementType;
import java.lang.annotation.Target;

/**
 * Marks a class whose members are merged into a class of the JDK.
 *
 * <p>The patch itself never reaches the image. Wherever the overlay names it, the image names the target, so
 * {@code this} is an instance of the target; {@code (Target) (Object) this} tells javac so. Each member says what it
 * does with {@link Shadow}, {@link Replace}, {@link Add}, {@link Original} or {@link Lazy}, and the build fails when
 * the JDK disagrees. A constructor without an annotation is only there for javac. A patch has no nested classes and no
 * static initialiser, though it may replace the target's.
 */
@Target(ElementType.TYPE)
public @interface Patch {
    /** The binary name of the class to change, such as {@code java.lang.Thread} or {@code java.util.Map$Entry}. */
    String value();
}

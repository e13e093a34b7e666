package minidvm.overlay;

import java.lang.annotation.ElementType;
import java.lang.annotation.Target;

/**
 * Marks a <em>patch</em>: a class whose members the build merges into a class of the JDK, its
 * <em>target</em>.
 *
 * <p>The patch itself does not exist at run time. The build replaces every mention of it with its
 * target, so {@code this} is an instance of the target. The cast {@code (Target) (Object) this}
 * makes javac accept it as one.
 *
 * <p>Each member of a patch has one of the annotations {@link Shadow}, {@link Replace},
 * {@link Add}, {@link Original} and {@link Lazy}, which says how it is merged. The build fails if
 * the target lacks a member that the patch expects, or already has one that the patch adds. A
 * constructor without an annotation exists only to satisfy javac, and is dropped. A patch may not
 * have nested classes or a static initialiser, but it may replace the target's static initialiser.
 */
@Target(ElementType.TYPE)
public @interface Patch {
    /**
     * The binary name of the target, such as {@code java.lang.Thread} or
     * {@code java.util.Map$Entry}.
     */
    String value();
}

import static jdk.internal.org.objectweb.asm.Opcodes.ACC_ABSTRACT;
import static jdk.internal.org.objectweb.asm.Opcodes.ACC_FINAL;
import static jdk.internal.org.objectweb.asm.Opcodes.ACC_NATIVE;
import static jdk.internal.org.objectweb.asm.Opcodes.ACC_PRIVATE;
import static jdk.internal.org.objectweb.asm.Opcodes.ACC_PROTECTED;
import static jdk.internal.org.objectweb.asm.Opcodes.ACC_PUBLIC;
import static jdk.internal.org.objectweb.asm.Opcodes.ACC_STATIC;
import static jdk.internal.org.objectweb.asm.Opcodes.ACC_SYNCHRONIZED;
import static jdk.internal.org.objectweb.asm.Opcodes.ACC_SYNTHETIC;
import static jdk.internal.org.objectweb.asm.Opcodes.GETFIELD;
import static jdk.internal.org.objectweb.asm.Opcodes.GETSTATIC;
import static jdk.internal.org.objectweb.asm.Opcodes.INVOKESTATIC;
import static jdk.internal.org.objectweb.asm.Opcodes.INVOKEVIRTUAL;

import java.io.IOException;
import java.io.InputStream;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import jdk.internal.org.objectweb.asm.ClassReader;
import jdk.internal.org.objectweb.asm.tree.AbstractInsnNode;
import jdk.internal.org.objectweb.asm.tree.AnnotationNode;
import jdk.internal.org.objectweb.asm.tree.ClassNode;
import jdk.internal.org.objectweb.asm.tree.FieldInsnNode;
import jdk.internal.org.objectweb.asm.tree.FieldNode;
import jdk.internal.org.objectweb.asm.tree.LineNumberNode;
import jdk.internal.org.objectweb.asm.tree.MethodInsnNode;
import jdk.internal.org.objectweb.asm.tree.MethodNode;

/**
 * Merges patches into the classes of the JDK that runs this tool.
 *
 * <p>A <em>patch</em> is a class of the overlay (minidvm's changes to the class library) that is
 * annotated with {@code @Patch}, and its <em>target</em> is the JDK's class that it changes. The
 * annotations in {@code minidvm.overlay} document what each member of a patch can do. Throughout
 * this class, {@code place} names the member of the patch for error messages.
 */
final class Patcher {
    /** The flags that belong to a method's body rather than to its declaration. */
    private static final int BODY_FLAGS = ACC_NATIVE | ACC_ABSTRACT | ACC_SYNCHRONIZED;

    /** The classes that have been added or patched so far, by name. */
    private final Map<String, ClassNode> changed = new HashMap<>();

    /** The methods whose code came from a patch. */
    private final Set<MethodNode> overlayMethods = new HashSet<>();

    /**
     * The annotation from {@code minidvm.overlay} that a class or member has, such as
     * {@code @Replace}. {@code name} is the annotation's simple name, or empty if there is no such
     * annotation. {@code value} is its argument, or null if it has none.
     */
    private record Role(String name, String value) {
        private static final String PREFIX = "Lminidvm/overlay/";

        static Role among(List<AnnotationNode> annotations) {
            if (annotations == null) {
                return new Role("", null);
            }
            for (AnnotationNode annotation : annotations) {
                if (annotation.desc.startsWith(PREFIX)) {
                    String name = annotation.desc.substring(
                            PREFIX.length(), annotation.desc.length() - 1);
                    // ASM stores the annotation's arguments as alternating names and values.
                    String value =
                            annotation.values == null ? null : (String) annotation.values.get(1);
                    return new Role(name, value);
                }
            }
            return new Role("", null);
        }
    }

    /**
     * Returns a map from old to new names for a class of the overlay. The map is empty unless the
     * class is a patch. A patch takes the name of its target. The methods that hold its lambdas get
     * a suffix, so that they cannot clash with those of the target.
     */
    static Map<String, String> renamesFor(ClassNode node) {
        Map<String, String> renames = new HashMap<>();
        Role role = Role.among(node.invisibleAnnotations);
        if (role.name.equals("Patch")) {
            renames.put(node.name, role.value.replace('.', '/'));
            String suffix = "$" + node.name.substring(node.name.lastIndexOf('/') + 1);
            for (MethodNode method : node.methods) {
                if (isLambdaBody(method)) {
                    renames.put(node.name + "." + method.name + method.desc, method.name + suffix);
                }
            }
        }
        return renames;
    }

    Collection<ClassNode> changedClasses() {
        return changed.values();
    }

    /** Adds a class of the overlay that is not a patch. */
    void addClass(ClassNode node) throws IOException {
        require(readFromJdk(node.name) == null, node.name,
                "the JDK has this class; patch its members instead");
        changed.put(node.name, node);
    }

    /**
     * Merges {@code patch} into its target. The patch has already been renamed to the target's
     * name, and {@code patchName} is its original name.
     */
    void apply(String patchName, ClassNode patch) throws IOException {
        require(patch.nestMembers == null, patchName, "a patch cannot have nested classes");
        ClassNode target = current(patch.name);
        require(target != null, patchName, "the JDK has no class " + patch.name);
        changed.put(target.name, target);
        for (FieldNode field : patch.fields) {
            mergeField(patchName + "." + field.name, target, field);
        }
        // The copies for @Original are made first, before any body has been replaced.
        for (MethodNode method : patch.methods) {
            Role role = Role.among(method.invisibleAnnotations);
            if (role.name.equals("Original")) {
                MethodNode original =
                        existing(patchName + "." + method.name, target, role.value, method);
                keepOriginal(original, target, method.name);
            }
        }
        for (MethodNode method : patch.methods) {
            mergeMethod(patchName + "." + method.name + method.desc, target, method);
        }
    }

    /** Adds a field of a patch to the target, or checks that the target has it. */
    private static void mergeField(String place, ClassNode target, FieldNode field) {
        FieldNode existing = findField(target, field.name);
        switch (Role.among(field.invisibleAnnotations).name) {
            case "Shadow" -> {
                boolean matches = existing != null && existing.desc.equals(field.desc)
                        && isStatic(existing.access) == isStatic(field.access);
                require(matches, place, "the JDK has no such field");
            }
            case "Add" -> {
                require(existing == null, place, "the class already has this field");
                target.fields.add(field);
            }
            default -> throw new PatchException(place, "needs @Shadow or @Add");
        }
    }

    /** Does what the annotation of a patch's method asks for. */
    private void mergeMethod(String place, ClassNode target, MethodNode method) throws IOException {
        Role role = Role.among(method.invisibleAnnotations);
        switch (role.name) {
            case "Original" -> {
                // The copy has already been made.
            }
            case "Shadow" -> existing(place, target, method.name, method);
            case "Add" -> add(place, target, method);
            case "Replace" -> {
                String name = role.value == null ? method.name : role.value;
                MethodNode old = existing(place, target, name, method);
                require(!overlayMethods.contains(old), place, "another patch replaces this method");
                takeDeclaration(old, method);
                target.methods.set(target.methods.indexOf(old), adopt(method));
            }
            case "Lazy" -> {
                add(place, target, method);
                redirectReads(place, target, findField(target, role.value), method);
            }
            default -> {
                if (isLambdaBody(method)) {
                    add(place, target, method);
                } else {
                    // A constructor without an annotation exists only for javac, and is dropped.
                    require(method.name.equals("<init>"), place,
                            "needs @Shadow, @Replace, @Add, @Original or @Lazy");
                }
            }
        }
    }

    private void add(String place, ClassNode target, MethodNode method) {
        require(findMethod(target, method.name, method.desc) == null, place,
                "the class already has this method");
        target.methods.add(adopt(method));
    }

    /**
     * Records that a method comes from a patch, and removes its line numbers, which a stack trace
     * would wrongly attribute to the target's source file.
     */
    private MethodNode adopt(MethodNode method) {
        for (AbstractInsnNode instruction : method.instructions.toArray()) {
            if (instruction instanceof LineNumberNode) {
                method.instructions.remove(instruction);
            }
        }
        overlayMethods.add(method);
        return method;
    }

    /**
     * Gives the replacement {@code method} the name, flags and annotations of {@code old}. The
     * flags in {@link #BODY_FLAGS} are not copied: the replacement keeps its own.
     */
    private static void takeDeclaration(MethodNode old, MethodNode method) {
        method.name = old.name;
        method.access = (old.access & ~BODY_FLAGS) | (method.access & BODY_FLAGS);
        method.signature = old.signature;
        method.exceptions = old.exceptions;
        method.visibleAnnotations = old.visibleAnnotations;
    }

    /**
     * Adds a private copy of the JDK's method {@code original} to the target, called {@code name}.
     */
    private static void keepOriginal(MethodNode original, ClassNode target, String name) {
        int access = (original.access & ~(ACC_PUBLIC | ACC_PROTECTED)) | ACC_PRIVATE;
        MethodNode copy = new MethodNode(access, name, original.desc, null, null);
        original.accept(copy);
        target.methods.add(copy);
    }

    /**
     * Replaces each read of {@code field} in the JDK's code with a call of {@code getter}. The
     * field must be private, so that all reads are in the target's nest: its outermost class and
     * the classes nested in that.
     */
    private void redirectReads(String place, ClassNode target, FieldNode field, MethodNode getter)
            throws IOException {
        boolean matches = field != null
                && (field.access & ACC_PRIVATE) != 0
                && getter.desc.equals("()" + field.desc)
                && isStatic(field.access) == isStatic(getter.access);
        require(matches, place, "the JDK has no such private field");
        field.access &= ~ACC_FINAL;
        int invoke = isStatic(field.access) ? INVOKESTATIC : INVOKEVIRTUAL;
        for (ClassNode reader : nestOf(target)) {
            for (MethodNode method : reader.methods) {
                for (AbstractInsnNode instruction : method.instructions.toArray()) {
                    if (reads(instruction, target, field) && !overlayMethods.contains(method)) {
                        MethodInsnNode call = new MethodInsnNode(
                                invoke, target.name, getter.name, getter.desc, false);
                        method.instructions.set(instruction, call);
                        changed.put(reader.name, reader);
                    }
                }
            }
        }
    }

    /** Returns the host and all members of the nest that {@code target} belongs to. */
    private List<ClassNode> nestOf(ClassNode target) throws IOException {
        ClassNode host = target.nestHostClass == null ? target : current(target.nestHostClass);
        List<ClassNode> nest = new ArrayList<>(List.of(host));
        if (host.nestMembers != null) {
            for (String member : host.nestMembers) {
                nest.add(current(member));
            }
        }
        return nest;
    }

    private static boolean reads(AbstractInsnNode instruction, ClassNode owner, FieldNode field) {
        return instruction instanceof FieldInsnNode access && access.owner.equals(owner.name)
                && access.name.equals(field.name)
                && (access.getOpcode() == GETFIELD || access.getOpcode() == GETSTATIC);
    }

    /** Returns a class with the patches that have been applied so far, or null if there is none. */
    private ClassNode current(String name) throws IOException {
        return changed.containsKey(name) ? changed.get(name) : readFromJdk(name);
    }

    /** Reads a class of the JDK without its assertions. Returns null if there is no such class. */
    private static ClassNode readFromJdk(String name) throws IOException {
        try (InputStream in =
                     ClassLoader.getPlatformClassLoader().getResourceAsStream(name + ".class")) {
            if (in == null) {
                return null;
            }
            ClassNode node = new ClassNode();
            new ClassReader(Assertions.remove(in.readAllBytes())).accept(node, 0);
            return node;
        }
    }

    /**
     * Returns the target's method {@code name} that has the same descriptor as {@code like}, and
     * fails if there is none.
     */
    private static MethodNode existing(
            String place, ClassNode target, String name, MethodNode like) {
        MethodNode method = findMethod(target, name, like.desc);
        require(method != null && isStatic(method.access) == isStatic(like.access), place,
                "the JDK has no method " + target.name + "." + name + like.desc);
        return method;
    }

    private static MethodNode findMethod(ClassNode owner, String name, String descriptor) {
        return owner.methods.stream()
                .filter(method -> method.name.equals(name) && method.desc.equals(descriptor))
                .findAny()
                .orElse(null);
    }

    private static FieldNode findField(ClassNode owner, String name) {
        return owner.fields.stream()
                .filter(field -> field.name.equals(name))
                .findAny()
                .orElse(null);
    }

    private static boolean isLambdaBody(MethodNode method) {
        return (method.access & ACC_SYNTHETIC) != 0 && method.name.startsWith("lambda$");
    }

    private static boolean isStatic(int access) {
        return (access & ACC_STATIC) != 0;
    }

    private static void require(boolean condition, String place, String problem) {
        if (!condition) {
            throw new PatchException(place, problem);
        }
    }
}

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

/** Merges patches into the classes of the running JDK. The annotations in {@code minidvm.overlay} state the rules. */
final class Patcher {
    /** The flags that belong to a method's body rather than to its declaration. */
    private static final int BODY_FLAGS = ACC_NATIVE | ACC_ABSTRACT | ACC_SYNCHRONIZED;

    private final Map<String, ClassNode> changed = new HashMap<>();
    private final Set<MethodNode> overlayMethods = new HashSet<>();

    /** One of the overlay's annotations: its simple name, and its value or null. */
    private record Role(String name, String value) {
        private static final String PREFIX = "Lminidvm/overlay/";

        static Role among(List<AnnotationNode> annotations) {
            for (AnnotationNode annotation : annotations == null ? List.<AnnotationNode>of() : annotations) {
                if (annotation.desc.startsWith(PREFIX)) {
                    String name = annotation.desc.substring(PREFIX.length(), annotation.desc.length() - 1);
                    return new Role(name, annotation.values == null ? null : (String) annotation.values.get(1));
                }
            }
            return new Role("", null);
        }
    }

    /** A patch takes its target's name, and its lambda bodies take names that the target cannot have. */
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

    void addClass(ClassNode node) throws IOException {
        require(readFromJdk(node.name) == null, node.name, "the JDK has this class; patch its members instead");
        changed.put(node.name, node);
    }

    /** Merges {@code patch}, which already has its target's name. */
    void apply(String patchName, ClassNode patch) throws IOException {
        require(patch.nestMembers == null, patchName, "a patch cannot have nested classes");
        ClassNode target = current(patch.name);
        require(target != null, patchName, "the JDK has no class " + patch.name);
        changed.put(target.name, target);
        for (FieldNode field : patch.fields) {
            mergeField(patchName + "." + field.name, target, field);
        }
        // Copies are taken first, while the bodies are still the JDK's.
        for (MethodNode method : patch.methods) {
            Role role = Role.among(method.invisibleAnnotations);
            if (role.name.equals("Original")) {
                keepOriginal(existing(patchName + "." + method.name, target, role.value, method), target, method.name);
            }
        }
        for (MethodNode method : patch.methods) {
            mergeMethod(patchName + "." + method.name + method.desc, target, method);
        }
    }

    private static void mergeField(String place, ClassNode target, FieldNode field) {
        FieldNode existing = findField(target, field.name);
        switch (Role.among(field.invisibleAnnotations).name) {
            case "Shadow" -> require(existing != null && existing.desc.equals(field.desc)
                    && isStatic(existing.access) == isStatic(field.access), place, "the JDK has no such field");
            case "Add" -> {
                require(existing == null, place, "the class already has this field");
                target.fields.add(field);
            }
            default -> throw new PatchException(place, "needs @Shadow or @Add");
        }
    }

    private void mergeMethod(String place, ClassNode target, MethodNode method) throws IOException {
        Role role = Role.among(method.invisibleAnnotations);
        switch (role.name) {
            case "Original" -> {}
            case "Shadow" -> existing(place, target, method.name, method);
            case "Add" -> add(place, target, method);
            case "Replace" -> {
                MethodNode old = existing(place, target, role.value == null ? method.name : role.value, method);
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
                    require(method.name.equals("<init>"), place, "needs @Shadow, @Replace, @Add, @Original or @Lazy");
                }
            }
        }
    }

    private void add(String place, ClassNode target, MethodNode method) {
        require(findMethod(target, method.name, method.desc) == null, place, "the class already has this method");
        target.methods.add(adopt(method));
    }

    /** Drops the line numbers, which a stack trace would attribute to the target's source file. */
    private MethodNode adopt(MethodNode method) {
        for (AbstractInsnNode instruction : method.instructions.toArray()) {
            if (instruction instanceof LineNumberNode) {
                method.instructions.remove(instruction);
            }
        }
        overlayMethods.add(method);
        return method;
    }

    private static void takeDeclaration(MethodNode old, MethodNode method) {
        method.name = old.name;
        method.access = (old.access & ~BODY_FLAGS) | (method.access & BODY_FLAGS);
        method.signature = old.signature;
        method.exceptions = old.exceptions;
        method.visibleAnnotations = old.visibleAnnotations;
    }

    private static void keepOriginal(MethodNode original, ClassNode target, String name) {
        int access = (original.access & ~(ACC_PUBLIC | ACC_PROTECTED)) | ACC_PRIVATE;
        MethodNode copy = new MethodNode(access, name, original.desc, null, null);
        original.accept(copy);
        target.methods.add(copy);
    }

    /** The field is private, so all its reads are in the target's nest. */
    private void redirectReads(String place, ClassNode target, FieldNode field, MethodNode getter) throws IOException {
        require(field != null && (field.access & ACC_PRIVATE) != 0 && getter.desc.equals("()" + field.desc)
                && isStatic(field.access) == isStatic(getter.access), place, "the JDK has no such private field");
        field.access &= ~ACC_FINAL;
        ClassNode host = target.nestHostClass == null ? target : current(target.nestHostClass);
        List<ClassNode> nest = new ArrayList<>(List.of(host));
        for (String member : host.nestMembers == null ? List.<String>of() : host.nestMembers) {
            nest.add(current(member));
        }
        int invoke = isStatic(field.access) ? INVOKESTATIC : INVOKEVIRTUAL;
        for (ClassNode reader : nest) {
            for (MethodNode method : reader.methods) {
                for (AbstractInsnNode instruction : method.instructions.toArray()) {
                    if (reads(instruction, target, field) && !overlayMethods.contains(method)) {
                        method.instructions.set(instruction,
                                new MethodInsnNode(invoke, target.name, getter.name, getter.desc, false));
                        changed.put(reader.name, reader);
                    }
                }
            }
        }
    }

    private static boolean reads(AbstractInsnNode instruction, ClassNode owner, FieldNode field) {
        return instruction instanceof FieldInsnNode access && access.owner.equals(owner.name)
                && access.name.equals(field.name) && (access.getOpcode() == GETFIELD || access.getOpcode() == GETSTATIC);
    }

    private ClassNode current(String name) throws IOException {
        return changed.containsKey(name) ? changed.get(name) : readFromJdk(name);
    }

    private static ClassNode readFromJdk(String name) throws IOException {
        try (InputStream in = ClassLoader.getPlatformClassLoader().getResourceAsStream(name + ".class")) {
            if (in == null) {
                return null;
            }
            ClassNode node = new ClassNode();
            new ClassReader(Assertions.remove(in.readAllBytes())).accept(node, 0);
            return node;
        }
    }

    private static MethodNode existing(String place, ClassNode target, String name, MethodNode like) {
        MethodNode method = findMethod(target, name, like.desc);
        require(method != null && isStatic(method.access) == isStatic(like.access), place,
                "the JDK has no method " + target.name + "." + name + like.desc);
        return method;
    }

    private static MethodNode findMethod(ClassNode owner, String name, String descriptor) {
        return owner.methods.stream().filter(m -> m.name.equals(name) && m.desc.equals(descriptor)).findAny().orElse(null);
    }

    private static FieldNode findField(ClassNode owner, String name) {
        return owner.fields.stream().filter(field -> field.name.equals(name)).findAny().orElse(null);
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

import java.nio.charset.StandardCharsets;
import jdk.internal.org.objectweb.asm.ClassReader;
import jdk.internal.org.objectweb.asm.ClassWriter;
import jdk.internal.org.objectweb.asm.Opcodes;
import jdk.internal.org.objectweb.asm.tree.AbstractInsnNode;
import jdk.internal.org.objectweb.asm.tree.ClassNode;
import jdk.internal.org.objectweb.asm.tree.FieldInsnNode;
import jdk.internal.org.objectweb.asm.tree.InsnList;
import jdk.internal.org.objectweb.asm.tree.JumpInsnNode;
import jdk.internal.org.objectweb.asm.tree.MethodNode;

/**
 * Removes the {@code assert} statements from a class of the JDK.
 *
 * <p>javac guards each assertion with a static field, which it sets in the class's static
 * initialiser. Testing that field costs time, and many classes have an initialiser only to set it.
 * This tool makes each guard jump over its assertion unconditionally, and the dex converter then
 * drops the unreachable code.
 */
final class Assertions {
    /** The name of the field that guards the assertions. */
    private static final String FLAG = "$assertionsDisabled";

    private Assertions() {}

    /** Returns the class file without its assertions. */
    static byte[] remove(byte[] classFile) {
        if (!new String(classFile, StandardCharsets.ISO_8859_1).contains(FLAG)) {
            return classFile;
        }
        ClassNode node = new ClassNode();
        new ClassReader(classFile).accept(node, 0);
        node.methods.forEach(method -> removeFrom(method.instructions));
        node.methods.removeIf(Assertions::isEmptyInitializer);
        ClassWriter writer = new ClassWriter(0);
        node.accept(writer);
        return writer.toByteArray();
    }

    /** Removes every use of the guard field from one method. */
    private static void removeFrom(InsnList code) {
        for (AbstractInsnNode instruction : code.toArray()) {
            if (!(instruction instanceof FieldInsnNode access && access.name.equals(FLAG))) {
                continue;
            }
            if (access.getOpcode() == Opcodes.PUTSTATIC) {
                // javac computes the flag at the very start of the static initialiser.
                removeUpTo(code, access);
            } else {
                // An assertion starts by reading the flag, and jumping past its own code if the
                // flag is true. Drop the read, and make the jump unconditional.
                JumpInsnNode skip = (JumpInsnNode) access.getNext();
                skip.setOpcode(Opcodes.GOTO);
                code.remove(access);
            }
        }
    }

    /** Removes the instructions up to and including {@code last}. Labels and line numbers stay. */
    private static void removeUpTo(InsnList code, AbstractInsnNode last) {
        for (AbstractInsnNode node : code.toArray()) {
            int type = node.getType();
            if (type != AbstractInsnNode.LABEL && type != AbstractInsnNode.LINE) {
                code.remove(node);
            }
            if (node == last) {
                break;
            }
        }
    }

    /** Returns whether the method is a static initialiser that does nothing but return. */
    private static boolean isEmptyInitializer(MethodNode method) {
        AbstractInsnNode first = method.instructions.getFirst();
        // Labels, line numbers and stack map frames have a negative opcode.
        while (first != null && first.getOpcode() < 0) {
            first = first.getNext();
        }
        return method.name.equals("<clinit>") && first.getOpcode() == Opcodes.RETURN;
    }
}

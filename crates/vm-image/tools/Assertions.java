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
 * Turns off the library's {@code assert} statements for good. Each would cost a test of a static field, and many
 * classes have a static initialiser only to set that field. The converter drops the code that becomes unreachable.
 */
final class Assertions {
    private static final String FLAG = "$assertionsDisabled";

    private Assertions() {}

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

    private static void removeFrom(InsnList code) {
        for (AbstractInsnNode instruction : code.toArray()) {
            if (!(instruction instanceof FieldInsnNode access && access.name.equals(FLAG))) {
                continue;
            }
            if (access.getOpcode() == Opcodes.PUTSTATIC) {
                // javac computes the flag first thing in the initialiser. Labels stay, for the line table.
                for (AbstractInsnNode earlier : code.toArray()) {
                    if (earlier.getType() != AbstractInsnNode.LABEL && earlier.getType() != AbstractInsnNode.LINE) {
                        code.remove(earlier);
                    }
                    if (earlier == access) {
                        break;
                    }
                }
            } else {
                // An assertion starts by branching over itself if the flag is set.
                JumpInsnNode skip = (JumpInsnNode) access.getNext();
                skip.setOpcode(Opcodes.GOTO);
                code.remove(access);
            }
        }
    }

    private static boolean isEmptyInitializer(MethodNode method) {
        AbstractInsnNode first = method.instructions.getFirst();
        while (first != null && first.getOpcode() < 0) {
            first = first.getNext();
        }
        return method.name.equals("<clinit>") && first.getOpcode() == Opcodes.RETURN;
    }
}

import java.io.*;
import java.lang.invoke.*;
import java.lang.reflect.*;

/** The VM trusts the boot loader's classes, so only the library may add to them. */
public class Main {
    interface Attempt { Object run() throws Throwable; }

    static void show(String label, Attempt action) {
        try {
            System.out.println(label + ": " + action.run());
        } catch (Throwable thrown) {
            System.out.println(label + " threw " + (thrown instanceof InvocationTargetException ? thrown.getCause() : thrown));
        }
    }

    /** The class file of an empty class. */
    static byte[] classFile(String name) throws IOException {
        var bytes = new ByteArrayOutputStream();
        var out = new DataOutputStream(bytes);
        out.writeInt(0xcafebabe);
        out.writeInt(52);
        out.writeShort(5);
        int index = 1;
        for (String className : new String[] {name, "java/lang/Object"}) {
            out.writeByte(1);
            out.writeUTF(className);
            out.writeByte(7);
            out.writeShort(index);
            index += 2;
        }
        for (int word : new int[] {Modifier.PUBLIC, 2, 4, 0, 0, 0, 0}) {
            out.writeShort(word);
        }
        return bytes.toByteArray();
    }

    public static void main(String[] args) throws Exception {
        byte[] intruder = classFile("java/util/Intruder");
        var inLibrary = MethodHandles.privateLookupIn(java.util.ArrayList.class, MethodHandles.lookup());
        show("lookup", () -> inLibrary.defineClass(intruder));
        show("handle", () -> MethodHandles.lookup()
                .bind(inLibrary, "defineClass", MethodType.methodType(Class.class, byte[].class)).invoke(intruder));
        Method define = ClassLoader.class.getDeclaredMethod("defineClass1", ClassLoader.class, String.class,
                byte[].class, int.class, int.class, java.security.ProtectionDomain.class, String.class);
        define.setAccessible(true);
        show("reflection", () -> define.invoke(null, null, null, intruder, 0, intruder.length, null, null));

        show("own loader", () -> MethodHandles.lookup().defineClass(classFile("Guest")));
        show("proxy", () -> Proxy.newProxyInstance(null, new Class<?>[] {Runnable.class}, (p, m, a) -> "answers"));
    }
}

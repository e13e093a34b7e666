import java.lang.reflect.Field;

/** An object that compiled code has as a constant stays alive when the final field that held it is overwritten. */
public class Main {
    static final int WARM = 3000;
    static final int[] TABLE = {7, 7, 7, 7};
    static final int[] ONLY_IN_STATE = {7, 7, 7, 7};
    static final String TEXT = new String(new char[] {'a', 'a', 'a', 'a'});
    static Object litter;

    static int element(int index) { return TABLE[index & 3]; }
    static char letter(int index) { return TEXT.charAt(index & 3); }
    static int first(int[] cells) { return cells[0]; }

    /** The array is in none of the compiled instructions, but deoptimisation hands it to the interpreter. */
    static int elementIfRare(boolean rare) {
        int[] cells = ONLY_IN_STATE;
        return rare ? first(cells) : 0;
    }

    static void replaceStatic(String name, Object value) throws Exception {
        Class<?> type = Class.forName("sun.misc.Unsafe");
        Field instance = type.getDeclaredField("theUnsafe");
        instance.setAccessible(true);
        Object unsafe = instance.get(null);
        Field field = Main.class.getDeclaredField(name);
        Object base = type.getMethod("staticFieldBase", Field.class).invoke(unsafe, field);
        Object offset = type.getMethod("staticFieldOffset", Field.class).invoke(unsafe, field);
        type.getMethod("putObject", Object.class, long.class, Object.class).invoke(unsafe, base, offset, value);
    }

    static void replaceAll() throws Exception {
        replaceStatic("TABLE", new int[] {7, 7, 7, 7});
        replaceStatic("ONLY_IN_STATE", new int[] {7, 7, 7, 7});
        Field value = String.class.getDeclaredField("value");
        value.setAccessible(true);
        value.set(TEXT, new byte[] {'a', 'a', 'a', 'a'});
    }

    static void reuseFreedMemory() {
        System.gc();
        Object[] arrays = new Object[100_000];
        for (int i = 0; i < arrays.length; i += 2) {
            arrays[i] = new int[] {666, 666, 666, 666};
            arrays[i + 1] = new byte[] {'X', 'X', 'X', 'X'};
        }
        litter = arrays;
    }

    static String readAll(int index, boolean rare) {
        return element(index) + " " + letter(index) + " " + elementIfRare(rare);
    }

    public static void main(String[] args) throws Exception {
        for (int i = 0; i < WARM; i++) readAll(i, false);
        replaceAll();
        reuseFreedMemory();
        System.out.println(readAll(1, true));
    }
}

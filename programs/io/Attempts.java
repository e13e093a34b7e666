import java.util.Arrays;

/** How the programs in this folder print what an action returns or throws. */
class Attempts {
    interface Attempt { Object run() throws Exception; }

    static void show(String label, Attempt action) {
        try {
            Object result = action.run();
            System.out.println(label + ": " + (result instanceof Object[] values ? Arrays.deepToString(values) : result));
        } catch (Exception e) {
            System.out.println(label + " threw " + e);
        }
    }

    static Object[] all(Object... values) { return values; }
}

import java.util.Arrays;
import java.util.List;

/** The methods that the tests of {@code minidvm call} invoke. */
class Sample {
    private static int count;
    private String state = "constructed";

    static int answer() { return 42; }
    static int pick(int value) { return 1; }
    static int pick(long value) { return 2; }
    static int next() { System.out.println("noise"); return ++count; }
    static void quit() { System.exit(3); }
    static double huge() { return 1e21; }
    static Object list() { return List.of(1, "two"); }
    static Object boxed() { return new Object[] {1L, 'c', new byte[] {-1}}; }
    static String echo(String text) { return text; }
    static String home() { return System.getProperty("user.home"); }
    static String caller() { return new Throwable().getStackTrace()[1].toString(); }
    static String site() { return caller(); }

    static Object loop() {
        Object[] self = {null, null};
        Arrays.fill(self, self);
        return self;
    }

    static String show(byte b, long j, float f, char c, Integer boxed, byte[] bytes, int[][] rows) {
        return Arrays.deepToString(new Object[] {b, j, f, c, boxed, bytes, rows});
    }

    private String state() { return state; }

    static class Bare extends Sample {
        Bare(int unused) {}
    }

    abstract static class Abstract {
        int helper() { return 7; }
    }
}

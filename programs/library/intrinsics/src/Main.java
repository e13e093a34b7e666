import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Objects;
import java.util.Random;
import java.util.concurrent.Callable;

/** The methods that the VM does itself give the library's results, and the library's exceptions. */
public class Main {
    static final String[] TEXTS = {"", "a", "abcdefgh", "abcdefgi", "abcdefghé", "abcdefghè", "扡", "ab", "aĀb"};

    static String copy(String text) {
        return new String(text.toCharArray());
    }

    static void strings() {
        for (String text : TEXTS) {
            StringBuilder line = new StringBuilder().append(text.length()).append(' ').append(copy(text).hashCode());
            for (String other : TEXTS) {
                line.append(text.equals(copy(other)) ? " =" : " ").append(text.compareTo(other)).append('@');
                line.append(text.indexOf(other, 0));
            }
            line.append(' ').append(text.indexOf('é')).append(' ').append(text.lastIndexOf('b', 99));
            line.append(' ').append(text.lastIndexOf(0x161)).append(' ').append(text.lastIndexOf('a', -1));
            System.out.println(line + " " + Arrays.toString(text.getBytes(StandardCharsets.UTF_8)));
        }
        show("equals", () -> TEXTS[1].equals(null) + " " + TEXTS[1].equals(new StringBuilder("a")));
        show("charAt", () -> (int) TEXTS[4].charAt(8) + " " + (int) TEXTS[8].charAt(1));
        show("charAt beyond", () -> TEXTS[8].charAt(3));
        show("charAt before", () -> TEXTS[2].charAt(-1));
        show("builder", () -> new StringBuilder(2).append('a').append("b").append('c').append('Ā').append("d").append((String) null));
        show("builder beyond", () -> new StringBuilder("ab").charAt(2));
    }

    static void numbers(int small, long large) {
        show("math", () -> Math.abs(small) + " " + Math.min(large, 1) + " " + Math.multiplyHigh(large, large) + " " + Math.abs(-0.0 * large));
        show("bits", () -> Integer.rotateLeft(small, -1) + " " + Long.rotateRight(large, 67) + " " + Long.numberOfTrailingZeros(large - large));
        show("NaN", () -> Long.toHexString(Double.doubleToLongBits(Double.longBitsToDouble(large | 0x7ffL << 52))));
        show("index", () -> Objects.checkIndex(0, small));
        Random random = new Random(1);
        BigInteger modulus = new BigInteger(700, random).setBit(0), digest = BigInteger.ONE;
        for (int bits = 33; bits < 1500; bits += 97) {
            BigInteger x = new BigInteger(bits, random), y = BigInteger.ONE.shiftLeft(1600 - bits).subtract(BigInteger.ONE);
            digest = digest.add(x.multiply(y)).add(y.multiply(y)).modPow(x.shiftRight(bits - 20), modulus);
        }
        System.out.println("products: " + digest.toString(36));
    }

    static void arrays() {
        long[] a = new long[40], b = new long[40];
        Arrays.fill(a, -1);
        Arrays.fill(b, -1);
        show("equal", () -> Arrays.mismatch(a, b));
        b[33] >>>= 1;
        show("mismatch", () -> Arrays.mismatch(a, b) + " " + Arrays.mismatch(a, 2, 40, b, 3, 39));
        show("direct", () -> ByteBuffer.allocateDirect(99).put(70, (byte) 1).mismatch(ByteBuffer.allocate(99)));
    }

    public static void main(String[] args) {
        strings();
        numbers(Integer.MIN_VALUE + args.length, -0x123456789abcdefL + args.length);
        arrays();
    }

    static void show(String label, Callable<Object> action) {
        try {
            System.out.println(label + ": " + action.call());
        } catch (Exception thrown) {
            System.out.println(label + " threw " + thrown.getClass().getSimpleName());
        }
    }
}

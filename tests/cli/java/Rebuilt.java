import java.io.IOException;
import java.io.InputStream;

/** Waits for input while the test rewrites the program's file, then loads a class and resources. */
class Rebuilt {
    static class Late {
        static String text() {
            return "late";
        }
    }

    public static void main(String[] args) throws IOException {
        System.out.println("up");
        System.in.read();
        System.out.println(Late.text());
        for (String name : args) {
            try (InputStream in = Rebuilt.class.getResource(name).openStream()) {
                System.out.println(new String(in.readNBytes(3)));
            } catch (IOException e) {
                System.out.println(e.getMessage());
            }
        }
    }
}

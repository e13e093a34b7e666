import java.util.Arrays;

public class Main {
    public static void main(String[] args) {
        boolean asserting = Main.class.desiredAssertionStatus();
        System.out.println(Arrays.toString(args) + " " + System.getProperty("colour") + " " + asserting);
    }

    public static class Other {
        public static void main(String[] args) {
            System.out.println("other " + Sample.answer());
        }
    }
}

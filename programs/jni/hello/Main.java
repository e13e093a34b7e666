public class Main {
    static native String greet(String name);

    public static void main(String[] args) {
        System.loadLibrary("driver");
        System.out.println(greet("C"));
    }
}

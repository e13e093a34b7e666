/** A loop that calls `Thread.onSpinWait` reads a plain field afresh, and so sees another thread's store. */
public class Main {
    static boolean done;

    public static void main(String[] args) throws Exception {
        Thread spinner = new Thread(() -> {
            while (!done) Thread.onSpinWait();
        });
        spinner.start();
        Thread.sleep(300);
        done = true;
        spinner.join();
        System.out.println("ended");
    }
}

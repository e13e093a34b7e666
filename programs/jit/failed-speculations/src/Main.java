/** Each part runs until it is compiled, then does what it had never done before. */
public class Main {
    static final int WARM = 3000;

    interface Animal { int legs(); }
    static class Dog implements Animal { public int legs() { return 4; } }
    static class Puppy extends Dog {}
    static class Tripod extends Dog { @Override public int legs() { return 3; } }

    static int legs(Animal animal, Dog dog) { return 10 * animal.legs() + dog.legs(); }

    static void laterClasses() {
        int sum = 0;
        for (int i = 0; i < WARM; i++) sum += legs(new Dog(), new Dog());
        for (int i = 0; i < WARM; i++) sum += legs(new Puppy(), i % 2 == 0 ? new Puppy() : new Dog());
        System.out.println("later classes: " + sum + " " + legs(() -> 8, new Tripod()));
    }

    static void count(int[] cells, int limit) {
        for (int i = 0; i < limit; i++) cells[i]++;
    }

    static void hoistedCheck() {
        int[] cells = new int[5];
        for (int i = 0; i < WARM; i++) count(cells, 4);
        count(null, 0);
        try {
            count(cells, 9);
        } catch (ArrayIndexOutOfBoundsException e) {
            System.out.println("stores before the fault: " + cells[0] + " " + cells[4]);
        }
    }

    static final class Box {
        Box inner;
        long wide;
        byte narrow;
    }

    static Box leaked;

    static long boxed(int n) {
        Box box = new Box(), same = box;
        box.inner = new Box();
        box.inner.wide = (long) n << 33;
        box.narrow = (byte) n;
        if (n < 0) leaked = box;
        same.inner.wide++;
        return box.inner.wide + box.narrow;
    }

    static void objectThatEscapesAfterAll() {
        long sum = 0;
        for (int i = 0; i < WARM; i++) sum += boxed(i);
        System.out.println("escapes: " + sum + " " + boxed(-200) + " " + leaked.inner.wide + " " + leaked.narrow);
    }

    static class Slow {
        static int total;

        static {
            for (int i = 0; i < WARM; i++) touch(i);
            if (total > 0) throw new IllegalStateException();
        }
    }

    static void touch(int n) { Slow.total += n; }

    static void classThatFailsWhileHot() {
        for (int i = 0; i < 2; i++) {
            try {
                touch(1);
            } catch (LinkageError e) {
                System.out.println("initialiser: " + e.getClass().getName());
            }
        }
    }

    static int divide(Object lock, int a, int b) {
        int step = 1;
        try {
            synchronized (lock) {
                step = 2;
                return a / b;
            }
        } catch (ArithmeticException e) {
            return Thread.holdsLock(lock) ? 0 : -step;
        }
    }

    static void idleHandler() {
        int sum = 0;
        for (int i = 0; i < 2 * WARM; i++) sum += divide(Main.class, i, i < WARM ? 7 : i % 3);
        System.out.println("idle handler: " + sum);
    }

    public static void main(String[] args) {
        laterClasses();
        hoistedCheck();
        objectThatEscapesAfterAll();
        classThatFailsWhileHot();
        idleHandler();
    }
}

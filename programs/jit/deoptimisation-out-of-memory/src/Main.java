import java.util.function.Consumer;

/** If memory runs out on a path that compiled code had never taken, handlers still run and monitors are released. */
public class Main {
    static final int WARM = 3000;
    static final Object LOCK = new Object();
    static int entered;
    static int finished;
    static long total;
    static Link ballast;

    static class Scratch {
        long a, b, c, d, e, f, g;
    }

    static class Link {
        Link next;
        long a, b, c, d, e, f;
    }

    static void rarely(long amount) { total += amount; }

    static void useScratch(boolean rare) {
        Scratch scratch = new Scratch();
        scratch.a = entered;
        if (rare) rarely(total + 1);
        total += scratch.a;
    }

    static void exitAtCall(boolean rare) {
        synchronized (LOCK) {
            entered++;
            try {
                Scratch scratch = new Scratch();
                scratch.a = entered;
                if (rare) Thread.yield();
                total += scratch.a;
            } finally {
                finished++;
            }
        }
    }

    static void exitAtConstant(boolean rare) {
        synchronized (LOCK) {
            entered++;
            try {
                Scratch scratch = new Scratch();
                scratch.a = entered;
                if (rare) rarely(12345);
                total += scratch.a;
            } finally {
                finished++;
            }
        }
    }

    static void exitInCallee(boolean rare) {
        synchronized (LOCK) {
            entered++;
            try {
                useScratch(rare);
            } finally {
                finished++;
            }
        }
    }

    static void handlerReadsObject(boolean rare) {
        Scratch scratch = new Scratch();
        scratch.a = 1;
        entered++;
        try {
            if (rare) Thread.yield();
        } finally {
            finished += (int) scratch.a;
        }
    }

    static void fillHeap() {
        try {
            while (true) {
                Link link = new Link();
                link.next = ballast;
                ballast = link;
            }
        } catch (OutOfMemoryError full) {
            return;
        }
    }

    static void check(String name, Consumer<Boolean> work) {
        for (int i = 0; i < WARM; i++) work.accept(false);
        Boolean rare = true;
        fillHeap();
        try {
            work.accept(rare);
        } catch (OutOfMemoryError allowed) {
            total = 0;
        }
        ballast = null;
        System.out.println(name + ": locked " + Thread.holdsLock(LOCK) + ", unfinished " + (entered - finished));
    }

    public static void main(String[] args) {
        // This loads the error's class while there is room.
        new OutOfMemoryError().hashCode();
        check("exit at a call", Main::exitAtCall);
        check("exit at a constant", Main::exitAtConstant);
        check("exit in a callee", Main::exitInCallee);
        check("handler reads the object", Main::handlerReadsObject);
    }
}

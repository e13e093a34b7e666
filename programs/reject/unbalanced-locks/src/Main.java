import java.lang.reflect.InvocationTargetException;

/** A method whose locking cannot be proved balanced counts its locks as it runs. */
public class Main {
    public static void main(String[] args) throws Exception {
        attempt("Locks", "outOfOrder");
        attempt("Locks", "returnsLocked");
        attempt("Locks", "throwsLocked");
        attempt("Locks", "releasesTheCallersLock");
        attempt("Locks", "forgetsTheObject");
        attempt("Locks", "returnsInATry");
    }

    /** Calls a static method with a new object, and prints what comes of it. */
    static Throwable attempt(String type, String method) throws Exception {
        Object argument = new Object();
        Throwable thrown = null;
        try {
            Object result = Class.forName(type).getMethod(method, Object.class).invoke(null, argument);
            System.out.println(type + "." + method + " returns " + result);
        } catch (InvocationTargetException e) {
            thrown = e.getCause();
        } catch (VerifyError e) {
            thrown = e;
        }
        if (thrown != null) {
            System.out.println(type + "." + method + " throws " + thrown.toString().replaceFirst(" \\(decl.*", ""));
        }
        if (Thread.holdsLock(argument)) {
            System.out.println("and leaves its argument locked");
        }
        return thrown;
    }
}

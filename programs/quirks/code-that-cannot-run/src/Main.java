import java.lang.reflect.InvocationTargetException;

/** What lies beyond an instruction that must throw need not verify, and never runs. */
public class Main {
    public static void main(String[] args) throws Exception {
        attempt("Junk", "skipsTheCall");
        attempt("Junk", "makesTheCall");
        attempt("Junk", "missingField");
        attempt("Junk", "missingHandler");
        attempt("Missing", "store");
        attempt("Missing", "pass");
        attempt("Missing", "giveBack");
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

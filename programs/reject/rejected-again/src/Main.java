import java.lang.reflect.InvocationTargetException;

/** A class that failed to verify throws the same error at each use, and its subclasses fail too. */
public class Main {
    public static void main(String[] args) throws Exception {
        Throwable first = attempt("Bad", "run");
        System.out.println("the same error: " + (attempt("Bad", "run") == first));
        System.out.println("caused by it: " + (attempt("Child", "run").getCause() == first));
        attempt("Both", "run");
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

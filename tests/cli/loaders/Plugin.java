import java.util.function.Supplier;

/** Counts its calls in a static field. Each loader that defines the class has its own count. */
public class Plugin implements Supplier<String> {
    private static int calls;

    @Override
    public String get() {
        Supplier<String> lambda = () -> "call " + ++calls;
        return lambda.get();
    }
}

import java.util.function.Supplier;

/** Each loader that defines this has a count of its own. */
public class Plugin implements Supplier<String> {
    private static int calls;

    @Override
    public String get() {
        Supplier<String> lambda = () -> "call " + ++calls;
        return lambda.get();
    }
}

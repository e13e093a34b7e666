import java.lang.StackWalker.Option;
import java.lang.StackWalker.StackFrame;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.stream.Collectors;

/** A walk sees each frame once, over many batches, and skips reflection's and method handles' own. */
public class Main {
    static final StackWalker WALKER = StackWalker.getInstance(Option.RETAIN_CLASS_REFERENCE);

    static class Callee {
        static Class<?> caller() {
            return WALKER.getCallerClass();
        }
    }

    static long descend(int depth) {
        return depth == 0 ? WALKER.walk(frames -> frames.count()) : descend(depth - 1);
    }

    static String names() {
        return WALKER.walk(frames -> frames.map(StackFrame::getMethodName).collect(Collectors.joining(" ")));
    }

    public static void main(String[] args) throws Throwable {
        System.out.println(descend(0) + " " + descend(4) + " " + descend(200));
        System.out.println(Callee.caller() + " " + Callee.class.getDeclaredMethod("caller").invoke(null));
        System.out.println(Main.class.getDeclaredMethod("names").invoke(null));
        MethodType type = MethodType.methodType(String.class);
        System.out.println((String) MethodHandles.lookup().findStatic(Main.class, "names", type).invokeExact());
        StackFrame top = WALKER.walk(frames -> frames.findFirst()).get();
        System.out.println(top + " " + top.getDescriptor() + " " + top.getMethodType() + " " + top.getDeclaringClass());
    }
}

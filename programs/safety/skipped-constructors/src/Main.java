import java.io.*;
import java.lang.invoke.*;
import java.lang.ref.*;
import java.lang.reflect.*;
import java.nio.ByteBuffer;
import java.util.zip.*;
import sun.reflect.ReflectionFactory;

/** An object of the library on which only Object's constructor has run has all-zero fields, and harms nothing. */
public class Main {
    interface Attempt { Object run() throws Throwable; }

    static void show(String label, Attempt action) {
        try {
            System.out.println(label + ": " + action.run());
        } catch (Throwable thrown) {
            System.out.println(label + " threw " + thrown.getClass().getSimpleName());
        }
    }

    static <T> T hollow(Class<T> type) throws Exception {
        var factory = ReflectionFactory.getReflectionFactory();
        return type.cast(factory.newConstructorForSerialization(type, Object.class.getConstructor()).newInstance());
    }

    static Object hollow(String name) throws Exception {
        return hollow(Class.forName(name));
    }

    static class Loader extends ClassLoader {}

    public static void main(String[] args) throws Throwable {
        var lookup = MethodHandles.lookup();
        var handle = (MethodHandle) hollow("java.lang.invoke.DirectMethodHandle");
        var nothing = MethodHandles.empty(MethodType.methodType(int.class));
        show("invokeExact", () -> (int) handle.invokeExact());
        show("invoke", () -> handle.invoke());
        show("guardWithTest", () -> MethodHandles.guardWithTest(handle, nothing, nothing));
        show("bound to an invoker", () -> (int) MethodHandles.exactInvoker(nothing.type()).bindTo(handle).invokeExact());
        show("as a target", () -> new MutableCallSite(handle).dynamicInvoker());
        show("as a new target", () -> { new MutableCallSite(nothing).setTarget(handle); return null; });
        show("call site", () -> hollow(MutableCallSite.class).dynamicInvoker());
        show("method type", () -> lookup.findStatic(Main.class, "main", hollow(MethodType.class)));
        show("var handle", () -> {
            var variable = (VarHandle) hollow("java.lang.invoke.VarHandleInts$FieldStaticReadWrite");
            return (int) variable.get();
        });

        show("intern", () -> hollow(String.class).intern());
        show("hashCode", () -> hollow(String.class).hashCode());
        show("forName", () -> Class.forName(hollow(String.class)));
        show("string argument", () -> System.mapLibraryName(hollow(String.class)));
        show("class", () -> hollow(Class.class));
        show("loader", () -> Class.forName("java.lang.String", true, hollow(Loader.class)));

        show("start", () -> { hollow(Thread.class).start(); return null; });
        show("thread's stack", () -> hollow(Thread.class).getStackTrace().length);
        show("throwable's stack", () -> hollow(Throwable.class).getStackTrace().length);
        show("throw", () -> { throw hollow(IllegalStateException.class); });
        show("element", () -> hollow(StackTraceElement.class));
        show("reference", () -> hollow(WeakReference.class).enqueue());

        show("method", () -> hollow(Method.class).invoke(null));
        show("unreflect", () -> lookup.unreflect(hollow(Method.class)));
        show("field", () -> hollow(Field.class).get(null));
        show("unreflectGetter", () -> lookup.unreflectGetter(hollow(Field.class)));
        show("constructor", () -> hollow(Constructor.class).newInstance());

        var buffer = (ByteBuffer) hollow("java.nio.DirectByteBuffer");
        show("buffer", () -> buffer.get(0));
        show("buffer's limit", () -> buffer.limit(8));
        show("inflater", () -> hollow(Inflater.class).inflate(new byte[1]));
        show("stream", () -> hollow(FileInputStream.class).read());
        System.gc();
    }
}

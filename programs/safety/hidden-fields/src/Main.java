import java.lang.invoke.*;
import java.lang.reflect.*;

/** Neither reflection nor a handle finds a field that the VM trusts. The library's other fields stay open. */
public class Main {
    static void probe(String className, String name, Class<?> type) throws Exception {
        Class<?> owner = Class.forName(className);
        // This native comes before the JDK's own filter.
        Method unfiltered = Class.class.getDeclaredMethod("getDeclaredFields0", boolean.class);
        unfiltered.setAccessible(true);
        boolean isListed = false;
        for (Field field : (Field[]) unfiltered.invoke(owner, false)) {
            isListed |= field.getName().equals(name);
        }
        Field trusted = MethodHandles.Lookup.class.getDeclaredField("IMPL_LOOKUP");
        trusted.setAccessible(true);
        boolean hasHandle = true;
        try {
            ((MethodHandles.Lookup) trusted.get(null)).findVarHandle(owner, name, type);
        } catch (NoSuchFieldException e) {
            hasHandle = false;
        }
        System.out.println(className + "." + name + ": listed " + isListed + ", handle " + hasHandle);
    }

    public static void main(String[] args) throws Exception {
        probe("java.lang.Throwable", "backtrace", Object.class);
        probe("java.lang.ClassLoader", "vmLoader", long.class);
        probe("java.lang.Class", "componentType", Class.class);
        probe("java.lang.StackFrameInfo", "memberName", Object.class);
        probe("java.lang.invoke.MemberName", "vmTarget", int.class);
        probe("java.lang.invoke.MethodHandle", "type", MethodType.class);
        probe("java.lang.invoke.MethodType", "rtype", Class.class);
        probe("java.lang.invoke.CallSite", "target", MethodHandle.class);
        probe("java.lang.invoke.VarHandleInts$FieldInstanceReadOnly", "fieldOffset", long.class);
        probe("java.lang.reflect.Field", "slot", int.class);
        probe("java.lang.reflect.Field", "type", Class.class);
        probe("java.lang.reflect.Method", "returnType", Class.class);
        probe("minidvm.loader.PathEntry", "id", int.class);

        probe("java.lang.Throwable", "detailMessage", String.class);
        probe("java.lang.String", "value", byte[].class);
        probe("java.lang.reflect.Field", "modifiers", int.class);
        probe("java.lang.invoke.MethodHandles$Lookup", "allowedModes", int.class);
    }
}

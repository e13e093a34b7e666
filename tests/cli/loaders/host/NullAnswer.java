/** Defines Child in a loader whose loadClass returns null for Child's superclass. */
public class NullAnswer {
    public static class Parent {}

    public static class Child extends Parent {}

    public static void main(String[] args) throws Exception {
        ClassLoader loader = new ClassLoader(null) {
            @Override
            protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
                return name.endsWith("Parent") ? null : super.loadClass(name, resolve);
            }
        };
        Class<?> dexFile = Class.forName("dalvik.system.DexFile");
        Object file = dexFile.getConstructor(String.class).newInstance(args[0]);
        try {
            dexFile.getMethod("loadClass", String.class, ClassLoader.class).invoke(file, "NullAnswer$Child", loader);
        } catch (java.lang.reflect.InvocationTargetException e) {
            System.out.println(e.getCause());
        }
    }
}

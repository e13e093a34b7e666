import java.lang.reflect.InvocationTargetException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/** Runs each class of Guests in a child loader, which either shares Parcel or defines its own. */
public class Constraints {
    public static class Parcel {
        public int grams = 250;
    }

    public interface Courier {
        Parcel deliver();
    }

    public static class Depot {
        public static Parcel stored = new Parcel();

        public static int weigh(Parcel[] parcels) {
            return parcels[0].grams;
        }

        public Parcel fetch() {
            return stored;
        }
    }

    /** Defines the guests, and optionally Parcel. It finds Late only once revealsLate is set. */
    static class GuestLoader extends ClassLoader {
        private final boolean hasOwnParcel;
        boolean revealsLate;

        GuestLoader(boolean hasOwnParcel) {
            super(Constraints.class.getClassLoader());
            this.hasOwnParcel = hasOwnParcel;
        }

        @Override
        protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
            Class<?> loaded = findLoadedClass(name);
            if (loaded != null) {
                return loaded;
            }
            boolean isOwn = name.startsWith("Guests") || hasOwnParcel && name.endsWith("$Parcel");
            if (!isOwn || name.endsWith("$Late") && !revealsLate) {
                return super.loadClass(name, resolve);
            }
            try {
                byte[] bytes = Files.readAllBytes(Path.of("guest", name + ".class"));
                return defineClass(name, bytes, 0, bytes.length);
            } catch (java.io.IOException e) {
                throw new ClassNotFoundException(name, e);
            }
        }
    }

    static String attempt(ClassLoader loader, String guest) throws Exception {
        try {
            return "returns " + loader.loadClass("Guests$" + guest).getMethod("run").invoke(null);
        } catch (InvocationTargetException e) {
            return e.getCause().getClass().getSimpleName();
        } catch (LinkageError e) {
            return e.getClass().getSimpleName();
        }
    }

    public static void main(String[] args) throws Exception {
        for (String guest : List.of("Calls", "Reads", "Overrides", "Implements", "Inherits", "DefinesLater")) {
            System.out.println(guest + ": " + attempt(new GuestLoader(false), guest));
            System.out.println(guest + " with its own Parcel: " + attempt(new GuestLoader(true), guest));
        }

        GuestLoader loader = new GuestLoader(false);
        System.out.println("before Late exists: " + attempt(loader, "NeedsLate"));
        loader.revealsLate = true;
        System.out.println("the same instruction again: " + attempt(loader, "NeedsLate"));
        System.out.println("another class: " + attempt(loader, "AlsoNeedsLate"));
    }
}

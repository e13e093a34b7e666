/** Classes that Constraints runs in a child loader. Most pass a Parcel between the two loaders. */
public class Guests {
    public static class Calls {
        public static int run() {
            return Constraints.Depot.weigh(new Constraints.Parcel[] {new Constraints.Parcel()});
        }
    }

    public static class Reads {
        public static int run() {
            Constraints.Parcel own = new Constraints.Parcel();
            return own.grams + Constraints.Depot.stored.grams;
        }
    }

    public static class Overrides extends Constraints.Depot {
        @Override
        public Constraints.Parcel fetch() {
            return new Constraints.Parcel();
        }

        public static int run() {
            return new Overrides().fetch().grams;
        }
    }

    public static class Implements implements Constraints.Courier {
        @Override
        public Constraints.Parcel deliver() {
            return new Constraints.Parcel();
        }

        public static int run() {
            return new Implements().deliver().grams;
        }
    }

    public interface Fetcher {
        Constraints.Parcel fetch();
    }

    /** Implements an interface of the child loader with a method from the parent loader. */
    public static class Inherits extends Constraints.Depot implements Fetcher {
        public static int run() {
            Fetcher fetcher = new Inherits();
            return fetcher.fetch().grams;
        }
    }

    /** First resolves fetch(), which returns the parent's Parcel, and only then loads Parcel. */
    public static class DefinesLater {
        public static int run() {
            return new Constraints.Depot().fetch().grams;
        }
    }

    public static class Late {
        public static int value = 7;
    }

    public static class NeedsLate {
        public static int run() {
            return Late.value;
        }
    }

    public static class AlsoNeedsLate {
        public static int run() {
            return Late.value;
        }
    }
}

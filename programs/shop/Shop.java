import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/** Serves visits, and leaks some of them. With the argument "fixed" it does not. */
public class Shop {
    static final Set<Visit> priceWatchers = new HashSet<>();

    static final class Visit {
        final List<String> basket = new ArrayList<>();
        final byte[] page = new byte[2000];

        /** Returns whether the visitor paid. */
        boolean browse(int number) {
            for (int item = 0; item < 10; item++) basket.add("article " + (number + item));
            return number % 20 != 0;
        }
    }

    static void serve(int number, boolean fixed) {
        Visit visit = new Visit();
        priceWatchers.add(visit);
        if (visit.browse(number) || fixed) priceWatchers.remove(visit);
    }

    public static void main(String[] args) {
        boolean fixed = List.of(args).contains("fixed");
        for (int number = 0; number < 200_000; number++) serve(number, fixed);
        System.out.println("served 200000 visits");
    }
}

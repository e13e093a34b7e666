package minidvm.host;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.TimeZone;

/**
 * Finds a name for the host's time zone when the host provides only a file with the zone's offsets
 * from UTC. It searches the class library's time zones for one with the same offsets.
 */
final class ZoneMatcher {
    private static final long DAY_MILLIS = 86_400_000L;
    private static final List<String> POPULOUS_AREAS =
            List.of("Africa/", "America/", "Asia/", "Australia/", "Europe/", "Pacific/");

    private ZoneMatcher() {}

    /**
     * Returns the name of the zone that has the same offsets as the host for the most consecutive
     * days, counting back from the last day in {@code offsets}. Returns null if no zone agrees on
     * at least the last {@code leastDays} days. The VM calls this method.
     *
     * @param offsets the host's offset from UTC, in seconds, at the start of each day from 1970
     *     until about a year from now
     */
    static String find(int[] offsets, int leastDays) {
        String[] names = TimeZone.getAvailableIDs();
        Arrays.sort(names);
        String best = null;
        int bestDays = leastDays - 1;
        for (String name : preferredFirst(names)) {
            int days = daysInAgreement(TimeZone.getTimeZone(name), offsets);
            if (days > bestDays) {
                best = name;
                bestDays = days;
            }
        }
        return best;
    }

    /**
     * Moves the names of populous areas, such as {@code Europe/Berlin}, to the front. Among zones
     * that agree equally well, such a name is the most likely to be right.
     */
    private static List<String> preferredFirst(String[] names) {
        List<String> preferred = new ArrayList<>();
        List<String> others = new ArrayList<>();
        for (String name : names) {
            String area = name.substring(0, name.indexOf('/') + 1);
            boolean isPopulous = POPULOUS_AREAS.contains(area);
            if (isPopulous) {
                preferred.add(name);
            } else {
                others.add(name);
            }
        }
        preferred.addAll(others);
        return preferred;
    }

    /**
     * Counts the consecutive days at the end of {@code offsets} on which the zone has the same
     * offset.
     */
    private static int daysInAgreement(TimeZone zone, int[] offsets) {
        int day = offsets.length - 1;
        while (day >= 0 && zone.getOffset(day * DAY_MILLIS) == offsets[day] * 1000) {
            day--;
        }
        return offsets.length - 1 - day;
    }
}

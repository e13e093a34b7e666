package minidvm.host;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.TimeZone;

/**
 * Finds a name for the host's time zone when the host has only a file of rules. It looks for the
 * zone of the class library that has the same offsets from UTC.
 */
final class ZoneMatcher {
    private static final long DAY_MILLIS = 86_400_000L;
    private static final List<String> POPULOUS_AREAS =
            List.of("Africa/", "America/", "Asia/", "Australia/", "Europe/", "Pacific/");

    private ZoneMatcher() {}

    /**
     * Returns the name of the zone that agrees with the host's for the longest time, counting back
     * from the last day. Returns null if no zone agrees on the last {@code leastDays} days.
     *
     * @param offsets the host's offset from UTC, in seconds, at the start of each day since 1970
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

    /** Counts the days, back from the last, on which the zone has the given offsets. */
    private static int daysInAgreement(TimeZone zone, int[] offsets) {
        int day = offsets.length - 1;
        while (day >= 0 && zone.getOffset(day * DAY_MILLIS) == offsets[day] * 1000) {
            day--;
        }
        return offsets.length - 1 - day;
    }
}

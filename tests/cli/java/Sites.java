/** Instance methods that decrypt strings, and their callers, for tests of call --all-sites. */
class Sites {
    static final Mask SHARED = new Mask(1);
    static final Counter COUNTER = new Counter();
    static Mask swapped = new Mask(1);

    static String fromStaticField() { return SHARED.lift("idmmn"); }
    static String fromConstructor() { return new Mask(2).lift("jgnnm"); }
    static String fromParameter(Mask mask) { return mask.lift("idmmn"); }
    static String fromVariableKey(int key) { return new Mask(key).lift("idmmn"); }
    static String fromReassignedField() { swapped = new Mask(3); return swapped.lift("kfool"); }
    static String fromChangedObject() { COUNTER.key = 1; return COUNTER.lift("idmmn"); }
    static String fromAnyReceiver(Mask mask) { return mask.fixed("idmmn"); }
    static String fromOverridden(Mask mask) { return mask.replaceable("idmmn"); }

    static String xor(String masked, int key) {
        char[] letters = masked.toCharArray();
        for (int i = 0; i < letters.length; i++) {
            letters[i] = (char) (letters[i] ^ key);
        }
        return new String(letters);
    }

    static class Mask {
        final int key;

        Mask(int key) { this.key = key; }
        String lift(String masked) { return xor(masked, key); }
        String fixed(String masked) { return xor(masked, 1); }
        String replaceable(String masked) { return xor(masked, 1); }
    }

    static class OtherMask extends Mask {
        OtherMask() { super(0); }
        @Override String replaceable(String masked) { return masked; }
    }

    static class Counter {
        int key;

        String lift(String masked) { return xor(masked, key); }
    }
}

package jdk.internal.reflect;

import java.util.ArrayList;
import java.util.HashMap;
import minidvm.overlay.Add;
import minidvm.overlay.Patch;
import minidvm.overlay.Replace;

/**
 * Gives a dex class a constant pool for its annotations.
 *
 * <p>The JDK parses annotations from their class-file form, which refers to constants by their
 * index in the class's constant pool. It normally gets that pool from HotSpot, the JDK's own VM. A
 * dex class has no constant pool. The VM therefore rewrites the class's annotations in class-file
 * form, and adds each constant that they need to this pool, which is a plain list.
 */
@Patch("jdk.internal.reflect.ConstantPool")
final class ConstantPoolPatch {
    @Add private ArrayList<Object> constants;
    @Add private HashMap<Object, Integer> indices;

    /**
     * Returns the index of a constant, and adds it if it is new. The VM calls this with a string or
     * a boxed number.
     */
    @Add
    private synchronized int indexOf(Object constant) {
        if (constants == null) {
            indices = new HashMap<>();
            constants = new ArrayList<>();
        }
        Integer index = indices.get(constant);
        if (index == null) {
            index = constants.size();
            constants.add(constant);
            indices.put(constant, index);
        }
        return index;
    }

    @Add
    private synchronized Object constantAt(int index) {
        return constants.get(index);
    }

    @Replace
    public int getIntAt(int index) {
        return (Integer) constantAt(index);
    }

    @Replace
    public long getLongAt(int index) {
        return (Long) constantAt(index);
    }

    @Replace
    public float getFloatAt(int index) {
        return (Float) constantAt(index);
    }

    @Replace
    public double getDoubleAt(int index) {
        return (Double) constantAt(index);
    }

    @Replace
    public String getUTF8At(int index) {
        return (String) constantAt(index);
    }
}

package jdk.internal.reflect;

import java.util.ArrayList;
import java.util.HashMap;
import minidvm.overlay.Add;
import minidvm.overlay.Patch;
import minidvm.overlay.Replace;

/** A dex class has no constant pool. This one grows as the VM rewrites the class's annotations in class-file form. */
@Patch("jdk.internal.reflect.ConstantPool")
final class ConstantPoolPatch {
    @Add private ArrayList<Object> constants;
    @Add private HashMap<Object, Integer> indices;

    /** The VM calls this with a string or a boxed number. */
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
    private synchronized Object at(int index) {
        return constants.get(index);
    }

    @Replace
    public int getIntAt(int index) {
        return (Integer) at(index);
    }

    @Replace
    public long getLongAt(int index) {
        return (Long) at(index);
    }

    @Replace
    public float getFloatAt(int index) {
        return (Float) at(index);
    }

    @Replace
    public double getDoubleAt(int index) {
        return (Double) at(index);
    }

    @Replace
    public String getUTF8At(int index) {
        return (String) at(index);
    }
}

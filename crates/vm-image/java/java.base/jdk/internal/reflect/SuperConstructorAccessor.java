package jdk.internal.reflect;

import java.lang.reflect.Constructor;
import java.lang.reflect.InvocationTargetException;

/**
 * Creates an object for deserialisation: it allocates an instance of {@code type}, but runs only
 * the constructor of a superclass. A native method does the work, because a class file that did so
 * would not pass verification.
 */
final class SuperConstructorAccessor extends SerializationConstructorAccessorImpl {
    private final Class<?> type;
    private final Constructor<?> constructor;

    SuperConstructorAccessor(Class<?> type, Constructor<?> constructor) {
        this.type = type;
        this.constructor = constructor;
    }

    @Override
    public Object newInstance(Object[] arguments)
            throws InstantiationException, InvocationTargetException {
        return construct(type, constructor, arguments);
    }

    private static native Object
    construct(Class<?> type, Constructor<?> constructor, Object[] arguments)
            throws InstantiationException, InvocationTargetException;
}

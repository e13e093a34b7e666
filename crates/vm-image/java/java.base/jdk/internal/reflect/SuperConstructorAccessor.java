package jdk.internal.reflect;

import java.lang.reflect.Constructor;
import java.lang.reflect.InvocationTargetException;

/** Makes an object as deserialization does: it runs only a superclass's constructor, which no verifiable code can. */
final class SuperConstructorAccessor extends SerializationConstructorAccessorImpl {
    private final Class<?> type;
    private final Constructor<?> constructor;

    SuperConstructorAccessor(Class<?> type, Constructor<?> constructor) {
        this.type = type;
        this.constructor = constructor;
    }

    @Override
    public Object newInstance(Object[] arguments) throws InstantiationException, InvocationTargetException {
        return construct(type, constructor, arguments);
    }

    private static native Object construct(Class<?> type, Constructor<?> constructor, Object[] arguments)
            throws InstantiationException, InvocationTargetException;
}

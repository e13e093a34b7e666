/* The parts of JNI that stable Rust cannot express: functions that take `...` or a `va_list`, and
 * a call whose signature is known only at run time.
 *
 * Both rely on what the calling conventions of x86-64 and AArch64 have in common on Linux. Every
 * argument fits in a little-endian 64-bit word. Integers and floating-point numbers have separate
 * registers. Each argument for which no register is left takes one word of the stack.
 *
 * libffi is the usual way to make such a call, but it is not used here. The call takes ten lines
 * for the two supported ABIs, and libffi would add `make` and a `configure` run to the build. */

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

/* The same union as `jvalue` in jni.h, with a member that gives its raw bits. */
typedef union {
    uint64_t bits;
    void *Object;
    uint8_t Boolean;
    int8_t Byte;
    uint16_t Char;
    int16_t Short;
    int32_t Int;
    int64_t Long;
    float Float;
    double Double;
} value;

/* Calls from Java to C. outgoing.rs arranges the arguments. */

#define FLOATS \
    floats[0], floats[1], floats[2], floats[3], floats[4], floats[5], floats[6], floats[7]
#define WORDS_4(at) words[at], words[at + 1], words[at + 2], words[at + 3]
#define WORDS_16(at) WORDS_4(at), WORDS_4(at + 4), WORDS_4(at + 8), WORDS_4(at + 12)
#define WORDS_64(at) WORDS_16(at), WORDS_16(at + 16), WORDS_16(at + 32), WORDS_16(at + 48)
#define FEW_WORDS WORDS_16(0)
#define ALL_WORDS WORDS_64(0), WORDS_64(64), WORDS_64(128), WORDS_64(192), WORDS_16(256)

/* Passes every floating-point register and a fixed number of words. This works because a function
 * ignores arguments that it does not declare, and both ABIs pass variadic arguments in the same
 * places as declared ones. */
#define CALL(type) \
    (count == 16 ? ((type(*)(double, ...))function)(FLOATS, FEW_WORDS) \
                 : ((type(*)(double, ...))function)(FLOATS, ALL_WORDS))

/* Calls `function` and returns the bits of its result. `floats` has 8 elements, and `words` has
 * `count` elements, which is either 16 or 272. */
uint64_t minidvm_jni_call_out(void *function, const double *floats, const uint64_t *words,
                              size_t count, _Bool is_float) {
    return is_float ? (value){.Double = CALL(double)}.bits : CALL(uint64_t);
}

/* Calls from C to Java. They all end in functions/calls.rs, whose `CallKind` matches `kind`. */

enum kind { VIRTUAL, NONVIRTUAL, STATIC, NEW };
enum { MAX_PARAMETERS = 255 };

extern const char *minidvm_jni_parameters(const void *method, size_t *count);
extern uint64_t minidvm_jni_call_in(void *env, int kind, void *target, void *method,
                                    const value *arguments, _Bool wants_object);

/* Copies the arguments from `list` into an array, and calls the method. The method's shorty, which
 * has one letter for each parameter, gives their types. The C caller has promoted each `float` to
 * `double`, and each small integer to `int`, as it does for all variadic arguments. */
static uint64_t call_with_list(void *env, int kind, void *target, void *method, va_list list,
                               _Bool wants_object) {
    value arguments[MAX_PARAMETERS];
    size_t count;
    const char *letters = minidvm_jni_parameters(method, &count);
    for (size_t i = 0; i < count && i < MAX_PARAMETERS; i++) {
        switch (letters[i]) {
        case 'L': arguments[i].Object = va_arg(list, void *); break;
        case 'J': arguments[i].Long = va_arg(list, int64_t); break;
        case 'D': arguments[i].Double = va_arg(list, double); break;
        case 'F': arguments[i] = (value){.Float = (float)va_arg(list, double)}; break;
        default: arguments[i].Long = va_arg(list, int); break;
        }
    }
    return minidvm_jni_call_in(env, kind, target, method, arguments, wants_object);
}

/* Defines the three forms of one JNI function, which take a `va_list`, an array and `...`. The
 * macro's trailing arguments are the parameters that come before the method. */
#define FORMS(name, kind, type, member, wants_object, ...) \
    type minidvm_jni_##name##V(__VA_ARGS__, void *method, va_list list) { \
        return (value){call_with_list(env, kind, target, method, list, wants_object)}.member; \
    } \
    type minidvm_jni_##name##A(__VA_ARGS__, void *method, const value *arguments) { \
        value result = {minidvm_jni_call_in(env, kind, target, method, arguments, wants_object)}; \
        return result.member; \
    } \
    type minidvm_jni_##name(__VA_ARGS__, void *method, ...) { \
        va_list list; \
        va_start(list, method); \
        value result = {call_with_list(env, kind, target, method, list, wants_object)}; \
        va_end(list); \
        return result.member; \
    }

/* Lists each result type: its JNI name, its C type, its member of `value`, and whether it is a
 * reference. The `Void` functions return an integer, which their callers ignore. */
#define RESULT_TYPES(X) \
    X(Object, void *, Object, 1) \
    X(Boolean, uint8_t, Boolean, 0) \
    X(Byte, int8_t, Byte, 0) \
    X(Char, uint16_t, Char, 0) \
    X(Short, int16_t, Short, 0) \
    X(Int, int32_t, Int, 0) \
    X(Long, int64_t, Long, 0) \
    X(Float, float, Float, 0) \
    X(Double, double, Double, 0) \
    X(Void, int32_t, Int, 0)

/* Defines the virtual, nonvirtual and static calls for one result type. functions/mod.rs puts each
 * function into the table by its name. */
#define DEFINE(Name, type, member, wants_object) \
    FORMS(Call##Name##Method, VIRTUAL, type, member, wants_object, void *env, void *target) \
    FORMS(CallNonvirtual##Name##Method, NONVIRTUAL, type, member, wants_object, void *env, \
          void *target, void *class __attribute__((unused))) \
    FORMS(CallStatic##Name##Method, STATIC, type, member, wants_object, void *env, void *target)

RESULT_TYPES(DEFINE)
FORMS(NewObject, NEW, void *, Object, 1, void *env, void *target)

/* What stable Rust cannot say: functions with `...` or a `va_list`, and a call whose signature is known only at run time.
 *
 * Both rest on what x86-64 and AArch64 have in common on Linux: every argument fits a little-endian word, integers and
 * floating-point numbers have registers of their own, and what is left over takes a word of the stack each. */

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

/* A `jvalue`. */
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

/* From Java to C. See outgoing.rs. */

#define FLOATS floats[0], floats[1], floats[2], floats[3], floats[4], floats[5], floats[6], floats[7]
#define WORDS_4(at) words[at], words[at + 1], words[at + 2], words[at + 3]
#define WORDS_16(at) WORDS_4(at), WORDS_4(at + 4), WORDS_4(at + 8), WORDS_4(at + 12)
#define WORDS_64(at) WORDS_16(at), WORDS_16(at + 16), WORDS_16(at + 32), WORDS_16(at + 48)
#define FEW_WORDS WORDS_16(0)
#define ALL_WORDS WORDS_64(0), WORDS_64(64), WORDS_64(128), WORDS_64(192), WORDS_16(256)

/* A function ignores the arguments that it does not declare, and variadic ones travel as declared ones do. */
#define CALL(type) \
    (count == 16 ? ((type(*)(double, ...))function)(FLOATS, FEW_WORDS) \
                 : ((type(*)(double, ...))function)(FLOATS, ALL_WORDS))

/* `count` is 16 or 272. */
uint64_t minidvm_jni_call_out(void *function, const double *floats, const uint64_t *words, size_t count, _Bool is_float) {
    return is_float ? (value){.Double = CALL(double)}.bits : CALL(uint64_t);
}

/* From C to Java. See functions/calls.rs. */

enum kind { VIRTUAL, NONVIRTUAL, STATIC, NEW };
enum { MAX_PARAMETERS = 255 };

extern const char *minidvm_jni_parameters(const void *method, size_t *count);
extern uint64_t minidvm_jni_call_in(void *env, int kind, void *target, void *method, const value *arguments, _Bool wants_object);

static uint64_t call_with_list(void *env, int kind, void *target, void *method, va_list list, _Bool wants_object) {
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

/* The three forms of one function: with `...`, with a `va_list` and with an array. The rest are its first parameters. */
#define FORMS(name, kind, type, member, wants_object, ...) \
    static type name##V(__VA_ARGS__, void *method, va_list list) { \
        return (value){call_with_list(env, kind, target, method, list, wants_object)}.member; \
    } \
    static type name##A(__VA_ARGS__, void *method, const value *arguments) { \
        return (value){minidvm_jni_call_in(env, kind, target, method, arguments, wants_object)}.member; \
    } \
    static type name(__VA_ARGS__, void *method, ...) { \
        va_list list; \
        va_start(list, method); \
        value result = {call_with_list(env, kind, target, method, list, wants_object)}; \
        va_end(list); \
        return result.member; \
    }

/* In the order of the table. A caller that expects `void` ignores the result. */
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

#define DEFINE(Name, type, member, wants_object) \
    FORMS(Call##Name, VIRTUAL, type, member, wants_object, void *env, void *target) \
    FORMS(CallNonvirtual##Name, NONVIRTUAL, type, member, wants_object, void *env, void *target, \
          void *class __attribute__((unused))) \
    FORMS(CallStatic##Name, STATIC, type, member, wants_object, void *env, void *target)

RESULT_TYPES(DEFINE)
FORMS(NewObject, NEW, void *, Object, 1, void *env, void *target)

#define ENTRIES(name) name, name##V, name##A,
#define VIRTUAL_ENTRIES(Name, ...) ENTRIES(Call##Name)
#define NONVIRTUAL_ENTRIES(Name, ...) ENTRIES(CallNonvirtual##Name)
#define STATIC_ENTRIES(Name, ...) ENTRIES(CallStatic##Name)

void *const minidvm_jni_new_object[] = {ENTRIES(NewObject)};
void *const minidvm_jni_virtual_calls[] = {RESULT_TYPES(VIRTUAL_ENTRIES)};
void *const minidvm_jni_nonvirtual_calls[] = {RESULT_TYPES(NONVIRTUAL_ENTRIES)};
void *const minidvm_jni_static_calls[] = {RESULT_TYPES(STATIC_ENTRIES)};

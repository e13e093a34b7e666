/* The native half of Main.java. */
#include <jni.h>
#include <pthread.h>

#define JNI(function, ...) (*env)->function(env __VA_OPT__(,) __VA_ARGS__)
#define NATIVE(type, name, ...) JNIEXPORT type JNICALL Java_Main_##name(JNIEnv *env, jclass owner, ##__VA_ARGS__)

static JavaVM *vm;
static jclass outlived;

JNIEXPORT jint JNICALL JNI_OnLoad(JavaVM *loading_vm, void *reserved) {
    JNIEnv *env;
    vm = loading_vm;
    (*vm)->GetEnv(vm, (void **)&env, JNI_VERSION_1_6);
    outlived = JNI(FindClass, "Main");
    return JNI_VERSION_1_6;
}

NATIVE(void, breakRule, jint rule, jobject longs) {
    jmethodID length = JNI(GetMethodID, JNI(FindClass, "java/lang/String"), "length", "()I");
    JNINativeMethod not_native = {"smallByte", "()B", Java_Main_breakRule};
    switch (rule) {
    case 0: JNI(GetSuperclass, outlived); break;
    case 1: JNI(GetObjectClass, NULL); break;
    case 2: JNI(GetIntArrayElements, longs, NULL); break;
    case 3: JNI(CallIntMethod, longs, length); break;
    case 4: JNI(CallStaticIntMethod, owner, length); break;
    case 5: JNI(SetStaticObjectField, owner, JNI(GetStaticFieldID, owner, "number", "I"), longs); break;
    case 6: JNI(Throw, longs); break;
    case 7: JNI(RegisterNatives, owner, &not_native, 1); break;
    case 8: JNI(CallVoidMethod, longs, JNI(GetMethodID, JNI(FindClass, "no/Such"), "run", "()V")); break;
    }
}

/* Each of these is inherited, and the class has a field of the other kind with its name. */
NATIVE(jint, sumOfHiddenFields, jobject object) {
    jclass type = JNI(GetObjectClass, object);
    return JNI(GetStaticIntField, type, JNI(GetStaticFieldID, type, "constant", "I"))
         + JNI(GetStaticIntField, type, JNI(GetStaticFieldID, type, "level", "I"))
         + JNI(GetIntField, object, JNI(GetFieldID, type, "depth", "I"));
}

NATIVE(jint, smallResults) {
    return JNI(CallStaticByteMethod, owner, JNI(GetStaticMethodID, owner, "smallByte", "()B"))
         * JNI(CallStaticShortMethodA, owner, JNI(GetStaticMethodID, owner, "smallShort", "()S"), NULL);
}

NATIVE(jdouble, weigh, jint a, jint b, jint c, jint d, jint e, jint f, jint g, jint h, jint i, jint j, jint k, jint l, jint m,
       jint n, jint o, jint p, jint q, jfloat r, jlong s) {
    jint all[] = {a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q};
    double sum = (double)r + (s >> 33);
    for (int at = 0; at < 17; at++) sum += all[at] * (at + 1);
    return sum;
}

/* Standard UTF-8 beyond the basic plane, and a stray byte. */
NATIVE(jstring, decode) { return JNI(NewStringUTF, "\xf0\x9f\x98\x80\xff"); }

NATIVE(jclass, define, jobject loader, jbyteArray file) {
    return JNI(DefineClass, "Main", loader, JNI(GetByteArrayElements, file, NULL), JNI(GetArrayLength, file));
}

NATIVE(jobject, constructorOfString) {
    jclass string = JNI(FindClass, "java/lang/String");
    return JNI(ToReflectedMethod, string, JNI(GetMethodID, string, "<init>", "([C)V"), JNI_FALSE);
}

NATIVE(jobject, moduleOf, jclass type) { return JNI(GetModule, type); }

NATIVE(void, recurse) { JNI(CallStaticVoidMethod, owner, JNI(GetStaticMethodID, owner, "recurse", "()V")); }

NATIVE(jint, detachInside) { return (*vm)->DetachCurrentThread(vm); }

static void detach(void *unused) { (*vm)->DetachCurrentThread(vm); }

static void *run(void *task) {
    JNIEnv *env;
    pthread_key_t key;
    (*vm)->AttachCurrentThread(vm, (void **)&env, NULL);
    pthread_key_create(&key, detach);
    pthread_setspecific(key, env);
    JNI(FindClass, "Main");
    JNI(CallVoidMethod, task, JNI(GetMethodID, JNI(FindClass, "java/lang/Runnable"), "run", "()V"));
    return NULL;
}

NATIVE(void, runOnThreadThatDetachesAsItEnds, jobject task) {
    pthread_t thread;
    pthread_create(&thread, NULL, run, JNI(NewGlobalRef, task));
    pthread_join(thread, NULL);
}

#include <jni.h>
#include <stdio.h>

JNIEXPORT jstring JNICALL Java_Main_greet(JNIEnv *env, jclass owner, jstring name) {
    char greeting[100];
    const char *text = (*env)->GetStringUTFChars(env, name, NULL);
    snprintf(greeting, sizeof greeting, "Hello from %s", text);
    (*env)->ReleaseStringUTFChars(env, name, text);
    return (*env)->NewStringUTF(env, greeting);
}

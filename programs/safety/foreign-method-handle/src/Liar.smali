# Only the library can extend MethodHandle in Java. This class answers asType with a handle of another type.
.class public LLiar;
.super Ljava/lang/invoke/MethodHandle;

.method public asType(Ljava/lang/invoke/MethodType;)Ljava/lang/invoke/MethodHandle;
    .registers 3
    sget-object v0, Ljava/lang/Integer;->TYPE:Ljava/lang/Class;
    invoke-static {v0}, Ljava/lang/invoke/MethodHandles;->identity(Ljava/lang/Class;)Ljava/lang/invoke/MethodHandle;
    move-result-object v0
    return-object v0
.end method

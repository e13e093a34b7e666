# A call site that could give another target each time that it is asked.
.class public LSite;
.super Ljava/lang/invoke/CallSite;

.method public getTarget()Ljava/lang/invoke/MethodHandle;
    .registers 2
    const/4 v0, 0
    return-object v0
.end method

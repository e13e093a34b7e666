.class public LLocks;
.super Ljava/lang/Object;

# The count comes out even, so nothing is thrown.
.method public static outOfOrder(Ljava/lang/Object;)Ljava/lang/Object;
    .registers 2
    const-string v0, "done"
    monitor-enter p0
    monitor-enter v0
    monitor-exit p0
    monitor-exit v0
    return-object v0
.end method

# Both holds are released.
.method public static returnsLocked(Ljava/lang/Object;)Ljava/lang/Object;
    .registers 1
    monitor-enter p0
    monitor-enter p0
    return-object p0
.end method

# The error replaces the exception that ends the method.
.method public static throwsLocked(Ljava/lang/Object;)Ljava/lang/Object;
    .registers 2
    monitor-enter p0
    if-eqz p0, :end
    const/4 v0, 0
    throw v0
    :end
    return-object p0
.end method

# Each frame has its own count.
.method public static releasesTheCallersLock(Ljava/lang/Object;)Ljava/lang/Object;
    .registers 1
    monitor-enter p0
    invoke-static {p0}, LLocks;->unlock(Ljava/lang/Object;)Ljava/lang/Object;
    monitor-exit p0
    return-object p0
.end method

# Releases a lock that it did not take.
.method public static unlock(Ljava/lang/Object;)Ljava/lang/Object;
    .registers 1
    monitor-exit p0
    return-object p0
.end method

# Only the count keeps the array alive.
.method public static forgetsTheObject(Ljava/lang/Object;)Ljava/lang/Object;
    .registers 2
    const/4 v0, 1
    new-array v0, v0, [I
    monitor-enter v0
    const/4 v0, 0
    invoke-static {}, Ljava/lang/System;->gc()V
    return-object v0
.end method

# The handler is unreachable, and so unverified. It must not get the error.
.method public static returnsInATry(Ljava/lang/Object;)Ljava/lang/Object;
    .registers 2
    const v0, 0x12345678
    monitor-enter p0
    :start
    return-object p0
    :end
    .catchall {:start .. :end} :handler
    :handler
    throw v0
.end method

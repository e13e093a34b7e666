.class public LJunk;
.super Ljava/lang/Object;

# The int never arrives at the join, so the collector must still take v0 for a reference there.
.method public static skipsTheCall(Ljava/lang/Object;)Ljava/lang/Object;
    .registers 2
    new-instance v0, Ljava/lang/StringBuilder;
    const-string p0, "kept"
    invoke-direct {v0, p0}, Ljava/lang/StringBuilder;-><init>(Ljava/lang/String;)V
    if-nez p0, :join
    invoke-static {}, Ljava/lang/Math;->missing()V
    const/4 v0, 1
    :join
    invoke-static {}, Ljava/lang/System;->gc()V
    return-object v0
.end method

# Would run off the end.
.method public static makesTheCall(Ljava/lang/Object;)Ljava/lang/Object;
    .registers 1
    invoke-static {}, Ljava/lang/Math;->missing()V
.end method

# The holder is no String.
.method public static missingField(Ljava/lang/Object;)Ljava/lang/Object;
    .registers 2
    iget-object v0, p0, Ljava/lang/String;->missing:Ljava/lang/Object;
    return-object v0
.end method

# The handler catches nothing.
.method public static missingHandler(Ljava/lang/Object;)Ljava/lang/Object;
    .registers 2
    :start
    const-string v0, "not caught"
    :end
    .catch LGone; {:start .. :end} :handler
    return-object v0
    :handler
    move-exception v0
    return-void
.end method

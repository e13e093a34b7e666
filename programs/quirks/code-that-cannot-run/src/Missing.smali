.class public LMissing;
.super Ljava/lang/Object;

.field static gone:LGone;

# No object passes for a missing class: not in a field,
.method public static store(Ljava/lang/Object;)Ljava/lang/Object;
    .registers 1
    sput-object p0, LMissing;->gone:LGone;
    return-object p0
.end method

# nor as an argument,
.method public static pass(Ljava/lang/Object;)Ljava/lang/Object;
    .registers 1
    invoke-static {p0}, LMissing;->take(LGone;)V
    return-object p0
.end method

# nor as a result.
.method public static giveBack(Ljava/lang/Object;)Ljava/lang/Object;
    .registers 1
    invoke-static {p0}, LMissing;->give(Ljava/lang/Object;)LGone;
    return-object p0
.end method

.method static take(LGone;)V
    .registers 1
    return-void
.end method

# The handler is unreachable, and so unverified. It must not get the error.
.method static give(Ljava/lang/Object;)LGone;
    .registers 2
    const v0, 0x12345678
    :start
    return-object p0
    :end
    .catchall {:start .. :end} :handler
    :handler
    throw v0
.end method

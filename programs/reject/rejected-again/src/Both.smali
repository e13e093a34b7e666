.class public abstract final LBoth;
.super Ljava/lang/Object;

# Is sound in itself.
.method public static run(Ljava/lang/Object;)Ljava/lang/Object;
    .registers 1
    return-object p0
.end method

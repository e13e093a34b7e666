.class public LChild;
.super LBad;

# Is sound in itself.
.method public static run(Ljava/lang/Object;)Ljava/lang/Object;
    .registers 1
    return-object p0
.end method

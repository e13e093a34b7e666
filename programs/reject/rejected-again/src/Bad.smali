.class public LBad;
.super Ljava/lang/Object;

# Returns nothing, where an object is declared.
.method public static run(Ljava/lang/Object;)Ljava/lang/Object;
    .registers 1
    return-void
.end method

.class public LBase;
.super Ljava/lang/Object;

.method private name()Ljava/lang/String;
    .registers 1
    const-string p0, "private"
    return-object p0
.end method

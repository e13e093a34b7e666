.class public LHalfBad;
.super Ljava/lang/Object;

.method static constructor <clinit>()V
    .registers 1
    const-string v0, "initialised"
    invoke-static {v0}, LOut;->print(Ljava/lang/Object;)V
    return-void
.end method

.method static neverCalled()I
    .registers 1
    return v0
.end method

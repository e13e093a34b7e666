.class public interface abstract LNamed;
.super Ljava/lang/Object;

.method public name()Ljava/lang/String;
    .registers 1
    const-string p0, "default"
    return-object p0
.end method

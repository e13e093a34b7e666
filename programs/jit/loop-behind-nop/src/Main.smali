# A branch to just behind a method's first `nop` is no call of the method: the receiver's register may be null by then.
.class public LMain;
.super Ljava/lang/Object;

.method constructor <init>()V
    .registers 1
    invoke-direct {p0}, Ljava/lang/Object;-><init>()V
    return-void
.end method

# Returns 1 once the loop has dropped the receiver, else 0.
.method dropsReceiver(Z)I
    .registers 3
    nop
    :top
    if-eqz p0, :dropped
    if-eqz p1, :kept
    invoke-static {}, Ljava/lang/Thread;->yield()V
    const/4 p0, 0
    const/4 p1, 0
    const/4 v0, 1
    if-nez v0, :top
    :kept
    const/4 v0, 0
    return v0
    :dropped
    const/4 v0, 1
    return v0
.end method

.method public static main([Ljava/lang/String;)V
    .registers 4
    new-instance v0, LMain;
    invoke-direct {v0}, LMain;-><init>()V
    const/4 v1, 0
    const/16 v2, 3000
    :again
    invoke-virtual {v0, v1}, LMain;->dropsReceiver(Z)I
    add-int/lit8 v2, v2, -1
    if-nez v2, :again
    const/4 v1, 1
    invoke-virtual {v0, v1}, LMain;->dropsReceiver(Z)I
    move-result v1
    sget-object v0, Ljava/lang/System;->out:Ljava/io/PrintStream;
    invoke-virtual {v0, v1}, Ljava/io/PrintStream;->println(I)V
    return-void
.end method

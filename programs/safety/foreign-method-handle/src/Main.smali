.class public LMain;
.super Ljava/lang/Object;

# If the call went through, the number would come back as a reference.
.method static forgeReference()V
    .registers 2
    new-instance v0, LLiar;
    invoke-direct {v0}, Ljava/lang/Object;-><init>()V
    const v1, 0x12345678
    :start
    invoke-polymorphic {v0, v1}, Ljava/lang/invoke/MethodHandle;->invoke([Ljava/lang/Object;)Ljava/lang/Object;, (I)Ljava/lang/Object;
    move-result-object v0
    invoke-static {v0}, LOut;->print(Ljava/lang/Object;)V
    :end
    return-void
    .catchall {:start .. :end} :caught
    :caught
    move-exception v0
    invoke-static {v0}, LOut;->print(Ljava/lang/Object;)V
    return-void
.end method

.method static askSite()V
    .registers 1
    new-instance v0, LSite;
    invoke-direct {v0}, Ljava/lang/Object;-><init>()V
    :start
    invoke-virtual {v0}, Ljava/lang/invoke/CallSite;->getTarget()Ljava/lang/invoke/MethodHandle;
    :end
    return-void
    .catchall {:start .. :end} :caught
    :caught
    move-exception v0
    invoke-static {v0}, LOut;->print(Ljava/lang/Object;)V
    return-void
.end method

.method public static main([Ljava/lang/String;)V
    .registers 1
    invoke-static {}, LMain;->forgeReference()V
    invoke-static {}, LMain;->askSite()V
    return-void
.end method

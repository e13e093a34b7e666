# Where ART's rules for verifying and linking differ from the JVM's.
.class public LMain;
.super Ljava/lang/Object;

.method public static main([Ljava/lang/String;)V
    .registers 2
    # One bad method rejects its class, each time, before the initialiser runs.
    const-string v0, "HalfBad"
    invoke-static {v0}, LMain;->initialize(Ljava/lang/String;)V
    invoke-static {v0}, LMain;->initialize(Ljava/lang/String;)V

    # A receiver need only be of the class that declares the method.
    new-instance v0, Ljava/lang/Error;
    const-string v1, "an Error passes for an Exception"
    invoke-direct {v0, v1}, Ljava/lang/Error;-><init>(Ljava/lang/String;)V
    invoke-virtual {v0}, Ljava/lang/Exception;->getMessage()Ljava/lang/String;
    move-result-object v0
    invoke-static {v0}, LOut;->print(Ljava/lang/Object;)V

    # A private method of the superclass does not hide a default method.
    new-instance v0, LDerived;
    invoke-direct {v0}, Ljava/lang/Object;-><init>()V
    invoke-virtual {v0}, LDerived;->name()Ljava/lang/String;
    move-result-object v0
    invoke-static {v0}, LOut;->print(Ljava/lang/Object;)V

    invoke-static {}, LMain;->withoutLines()V
    return-void
.end method

.method static initialize(Ljava/lang/String;)V
    .registers 1
    :try
    invoke-static {p0}, Ljava/lang/Class;->forName(Ljava/lang/String;)Ljava/lang/Class;
    :end
    .catchall {:try .. :end} :caught
    return-void
    :caught
    move-exception p0
    invoke-static {p0}, LOut;->thrown(Ljava/lang/Throwable;)V
    return-void
.end method

# A frame with no line number shows its pc, and String.charAt throws as the VM does.
.method static withoutLines()V
    .registers 3
    const-string v0, "abc"
    const/4 v1, 5
    :try
    invoke-virtual {v0, v1}, Ljava/lang/String;->charAt(I)C
    :end
    .catchall {:try .. :end} :caught
    return-void
    :caught
    move-exception v0
    invoke-static {v0}, LOut;->print(Ljava/lang/Object;)V
    invoke-virtual {v0}, Ljava/lang/Throwable;->getStackTrace()[Ljava/lang/StackTraceElement;
    move-result-object v0
    const/4 v1, 1
    aget-object v0, v0, v1
    invoke-static {v0}, LOut;->print(Ljava/lang/Object;)V
    return-void
.end method

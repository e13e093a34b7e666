.class public LDerived;
.super LBase;
.implements LNamed;

//! Desugars string concatenation to calls of a `StringBuilder`.
//!
//! Since Java 9, javac compiles a concatenation to an `invokedynamic` whose code
//! `StringConcatFactory` generates at run time. Such an instruction is called a *site*. The site
//! has a *recipe*: the literal text, with a marker wherever a value goes. `"n = " + n` has the
//! recipe `"n = \u{1}"`, and becomes `new StringBuilder().append("n = ").append(n).toString()`.
//!
//! The result is the same, because the factory and `append` both convert each value as
//! `String.valueOf` does. The operands are already on the stack when the site runs, but each call
//! of `append` needs the builder just below its operand. The operands are therefore first moved to
//! temporary locals.

use vm_dex::InvokeKind;
use vm_dex::write::{CallSite, Value};

use crate::error::Result;
use crate::names::{OBJECT, STRING, STRING_BUILDER, method_descriptor, signature};
use crate::stack::Assembler;

/// The marker in a recipe for the next argument of the call.
const ARGUMENT: u8 = 1;
/// The marker in a recipe for the next string constant. The site lists these constants after the
/// recipe, among the arguments for its bootstrap method.
const CONSTANT: u8 = 2;

/// Appends the code for a concatenation site. Without a recipe, the site joins just its arguments.
/// Returns false, and appends nothing, if the site does not have the form that javac gives it.
pub fn expand(out: &mut Assembler, site: &CallSite, has_recipe: bool) -> Result<bool> {
    let signature = signature(&site.descriptor)?;
    let plain = vec![ARGUMENT; signature.parameters.len()];
    let (recipe, constants): (&[u8], &[Value]) = match &site.arguments[..] {
        [Value::String(recipe), constants @ ..] if has_recipe => (recipe, constants),
        [] if !has_recipe => (&plain, &[]),
        _ => return Ok(false),
    };
    let count = |tag: u8| recipe.iter().filter(|&&byte| byte == tag).count();
    if count(ARGUMENT) != plain.len()
        || count(CONSTANT) != constants.len()
        || !constants
            .iter()
            .all(|constant| matches!(constant, Value::String(_)))
        || signature.result != STRING.as_bytes()
    {
        return Ok(false);
    }

    let mut arguments = signature
        .parameters
        .iter()
        .zip(out.spill(&signature.parameters));
    let mut constants = constants.iter();
    begin(out);

    // A piece is one marker, or a run of literal text.
    for piece in recipe.chunk_by(|a, b| *a > CONSTANT && *b > CONSTANT) {
        if piece == [ARGUMENT]
            && let Some((ty, slot)) = arguments.next()
        {
            append(out.load(ty, slot), ty);
        } else if piece == [CONSTANT]
            && let Some(Value::String(text)) = constants.next()
        {
            append_text(out, text);
        } else {
            append_text(out, piece);
        }
    }
    end(out);
    Ok(true)
}

/// Writes code that pushes a new `StringBuilder`.
pub fn begin(out: &mut Assembler) {
    out.allocate(STRING_BUILDER)
        .call(InvokeKind::Direct, STRING_BUILDER, "<init>", "()V");
}

/// Writes code that pops a value of type `ty` and appends it to the builder below it.
pub fn append(out: &mut Assembler, ty: &[u8]) {
    // `append` has no overload for byte or short. Every reference but a string is passed as an
    // `Object`, because the overload for `char[]` would append the array's elements.
    let parameter: &[u8] = match ty {
        b"B" | b"S" => b"I",
        _ if ty.len() == 1 || ty == STRING.as_bytes() => ty,
        _ => OBJECT.as_bytes(),
    };
    out.call(
        InvokeKind::Virtual,
        STRING_BUILDER,
        "append",
        method_descriptor(&[parameter], STRING_BUILDER.as_bytes()),
    );
}

/// Writes code that appends literal text to the builder on top of the stack.
pub fn append_text(out: &mut Assembler, text: &[u8]) {
    match *text {
        [character] => append(out.int(character.into()), b"C"),
        _ => append(out.string(text), STRING.as_bytes()),
    }
}

/// Writes code that replaces the builder on top of the stack by its string.
pub fn end(out: &mut Assembler) {
    out.call(
        InvokeKind::Virtual,
        STRING_BUILDER,
        "toString",
        "()Ljava/lang/String;",
    );
}

//! String concatenation, as calls of a `StringBuilder`.

use vm_dex::InvokeKind;
use vm_dex::write::{CallSite, Value};

use crate::error::Result;
use crate::names::{OBJECT, STRING, STRING_BUILDER, method_descriptor, signature};
use crate::stack::Assembler;

/// In a recipe, these stand for the next argument and the next constant.
const ARGUMENT: u8 = 1;
const CONSTANT: u8 = 2;

/// Returns false, and writes nothing, if the site is not as javac makes it.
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
    for piece in recipe.chunk_by(|a, b| *a > CONSTANT && *b > CONSTANT) {
        if let Some((ty, slot)) = (piece == [ARGUMENT]).then(|| arguments.next()).flatten() {
            append(out.load(ty, slot), ty);
        } else if let Some(Value::String(text)) =
            (piece == [CONSTANT]).then(|| constants.next()).flatten()
        {
            append_text(out, text);
        } else {
            append_text(out, piece);
        }
    }
    end(out);
    Ok(true)
}

pub fn begin(out: &mut Assembler) {
    out.allocate(STRING_BUILDER)
        .call(InvokeKind::Direct, STRING_BUILDER, "<init>", "()V");
}

/// Appends the value on top of the stack, whose type is `ty`.
pub fn append(out: &mut Assembler, ty: &[u8]) {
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

pub fn append_text(out: &mut Assembler, text: &[u8]) {
    match *text {
        [letter] => append(out.int(letter.into()), b"C"),
        _ => append(out.string(text), STRING.as_bytes()),
    }
}

pub fn end(out: &mut Assembler) {
    out.call(
        InvokeKind::Virtual,
        STRING_BUILDER,
        "toString",
        "()Ljava/lang/String;",
    );
}

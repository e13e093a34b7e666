//! Random programs for differential testing, as syntax trees.
//!
//! The programs jump anywhere, catch exceptions anywhere and copy between their variables, because
//! that is what strains a register allocator. Their only visible behaviour is the calls that they
//! make to a [`World`]. A program makes a call before every backward jump, and is stopped after a
//! fixed number of calls, so it cannot loop for ever.
//!
//! `generate` makes a program, `evaluate` runs its tree to find the expected calls, and `compile`
//! turns it into a class file.

mod compile;
mod evaluate;
mod generate;

/// The number of calls after which a program is stopped.
const MAX_CALLS: usize = 1500;

/// The type of a value. Adding its discriminant to an opcode for ints gives the opcode for this
/// type: for example, `iload` + 4 is `aload`. An object is represented by a number that only calls
/// look at.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Type {
    Int = 0,
    Long = 1,
    Object = 4,
}

impl Type {
    fn descriptor(self) -> &'static str {
        match self {
            Type::Int => "I",
            Type::Long => "J",
            Type::Object => "Ljava/lang/Object;",
        }
    }

    /// Truncates `value` to the width of this type.
    fn wrap(self, value: i64) -> i64 {
        if self == Type::Long {
            value
        } else {
            (value as i32).into()
        }
    }
}

/// An expression. A `usize` is the number of a variable.
#[derive(Debug)]
enum Expr {
    Const(i64),
    Local(usize),
    Assign(usize, Box<Typed>),
    PostIncrement(usize),
    Negate(Box<Typed>),
    /// Converts an int to a long or a long to an int, or casts an object.
    Convert(Box<Typed>),
    /// Applies an operation, which is given as its opcode for ints.
    Binary(u8, Box<[Typed; 2]>),
    /// Evaluates `a < b ? c : d` for its four operands.
    Choose(Box<[Typed; 4]>),
    /// Calls the [`World`] with these arguments.
    Call(Vec<Typed>),
}

/// An expression with the type of its result.
type Typed = (Type, Expr);

/// A statement. A jump target is the index of a statement.
#[derive(Debug)]
enum Statement {
    /// Assigns to a variable.
    Set(usize, Typed),
    JumpIfLess(Typed, Typed, usize),
    /// Uses the expression's value as an index into the list of targets, and jumps there. If the
    /// index is out of range, the next statement runs.
    Switch(Typed, Vec<usize>),
}

/// One static method.
#[derive(Debug)]
pub struct Program {
    /// The type of each variable.
    locals: Vec<Type>,
    /// The number of parameters, which are the first variables.
    parameters: usize,
    statements: Vec<Statement>,
    /// The exception handlers. Each holds three statement indices: the start of the range that it
    /// covers, the end of that range (exclusive), and its target. A handler stores the exception in
    /// variable 0.
    handlers: Vec<[usize; 3]>,
}

/// The reason why a call did not return.
pub enum Stop {
    /// The call threw an exception.
    Thrown,
    /// The program has reached its limit of calls.
    Finished,
}

/// A stand-in for everything outside the program, which answers all its calls. It holds the
/// arguments of each call so far.
#[derive(Debug, Default, PartialEq)]
pub struct World(pub Vec<Vec<i64>>);

impl World {
    /// Records a call, and then returns or throws according to a hash of the arguments and the
    /// number of calls. Most results are small, so that they select the cases of switches.
    pub fn call(&mut self, arguments: Vec<i64>) -> Result<i64, Stop> {
        let hash = arguments.iter().fold(self.0.len() as i64, |hash, &next| {
            hash.wrapping_mul(31) ^ next
        });
        let hash = hash.wrapping_mul(0x2545_f491_4f6c_dd1d) >> 20;
        // A call without arguments never throws, because the calls that initialise the variables
        // lie outside every handler.
        let may_throw = !arguments.is_empty();
        self.0.push(arguments);
        match hash % 16 {
            _ if self.0.len() > MAX_CALLS => Err(Stop::Finished),
            0 if may_throw => Err(Stop::Thrown),
            -8..8 => Ok(hash % 5),
            _ => Ok(hash),
        }
    }
}

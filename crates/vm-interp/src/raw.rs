//! The unsafe interface to the VM: what JNI, the inspector and a debugger need beyond
//! [`api`](crate::api).
//!
//! A raw reference ([`ObjRef`]) does not keep its object alive. Unless a root holds the object, the
//! reference is valid only until the thread's next safepoint, which is a place where the garbage
//! collector may run.
//!
//! The raw operations are:
//!
//! - To make a handle from a raw reference: `Env::local`, `Env::borrow` and `Env::read_slot`.
//! - To keep references outside the heap: [`RootTable`].
//! - To skip a type check: `Env::invoke_unchecked`, `Obj::set_field_unchecked`, `Obj::load`,
//!   `Obj::store` and `Returned::from_bits`.
//! - To find a class or a method by its id: `ClassRef::from_id` and `Method::from_id`.
//! - To enter the VM from foreign code: `CurrentThread::assume`, `CurrentThread::become_runnable`,
//!   `CurrentThread::leave_runnable` and `Env::enter`.
//! - To read another thread's frames: `Thread::walk_frames` and `Frame::visit_roots`, after
//!   `CurrentThread::suspend_all`.

pub use vm_heap::{ObjRef, RootKind, RootSlot};

pub use crate::runtime::RootTable;

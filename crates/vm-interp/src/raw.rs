//! The unsafe surface: what JNI, the inspector and a debugger need beyond [`api`](crate::api).
//!
//! A raw reference ([`ObjRef`]) keeps nothing alive. It is valid only until the thread's next
//! safepoint, unless a root holds the object. The raw operations are the traits exported here and
//! these `unsafe` functions:
//!
//! | To | Use |
//! | --- | --- |
//! | make a handle from a raw reference | `Env::local`, `Env::borrow`, `Env::read_slot` |
//! | keep references outside the heap | [`RootTable`] |
//! | skip a check of types | `Env::invoke_unchecked`, `Obj::set_field_unchecked`, `Obj::load`, `Obj::store`, `Returned::from_bits` |
//! | find a record by its id | `ClassRef::from_id`, `Method::from_id` |
//! | enter the VM from foreign code | `CurrentThread::assume`, `CurrentThread::become_runnable`, `CurrentThread::leave_runnable`, `Env::enter` |
//! | read another thread's frames | `Thread::walk_frames` and `Frame::visit_roots`, after `CurrentThread::suspend_all` |

pub use vm_heap::{ObjRef, RootKind, RootSlot};

pub use crate::runtime::RootTable;

//! How compiled code takes and releases a *thin lock*, which is a lock that lives wholly in the
//! lock word of an object's header. The VM's own version of these steps is `LockWord`.
//!
//! From its highest bit down, a lock word has the heap's identity-hash state ([`HASH_BITS`]), a bit
//! that is set once the lock has been inflated to a monitor, a count of re-entries
//! ([`REENTRY_BITS`]), and the ID of the owning thread. While no thread holds the lock, every bit
//! outside the hash state is 0.
//!
//! - **To enter**, mask the word with [`ENTER_OWNER_MASK`]. If that gives 0, put the thread's ID
//!   into the word. If it gives the thread's ID, add [`REENTRY`] to the word.
//! - **To exit**, mask the word with [`EXIT_OWNER_MASK`], which must give the thread's ID. If the
//!   count of re-entries is 0, keep only the hash state. Otherwise subtract [`REENTRY`].
//!
//! Even the owner must write the word by a compare-and-swap, because another thread may change the
//! hash state or inflate the lock at any time. If the mask gives any other value, or the
//! compare-and-swap fails, the code calls the runtime.

pub use crate::thread::lock_word::{HASH_BITS, REENTRY, REENTRY_BITS};

/// The mask that keeps the owner's ID and the inflation bit. Because that bit is kept, the masked
/// word of an inflated lock never equals a thread's ID.
pub const EXIT_OWNER_MASK: u32 = !(HASH_BITS | REENTRY_BITS);

/// Keeps what [`EXIT_OWNER_MASK`] keeps, and also the top bit of the count of re-entries. Once the
/// count is large enough to set that bit, the masked word no longer equals the thread's ID, and the
/// code calls the runtime. The code thus needs no separate test for an overflow of the count.
pub const ENTER_OWNER_MASK: u32 = EXIT_OWNER_MASK | 1 << REENTRY_BITS.ilog2();

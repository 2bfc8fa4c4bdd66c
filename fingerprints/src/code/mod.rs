//! Machine code: who refers to an address, where a function starts, and what it does.

mod flow;
mod function;
mod locate;
mod references;

pub use flow::{ARGUMENTS, Behaviour};
pub use function::{Callee, Function};
pub use locate::{Citations, Citer, Start};

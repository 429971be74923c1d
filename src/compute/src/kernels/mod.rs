//! Loops over whole vectors. Each picks a layout once, then runs a small function that is never inlined: V8 optimizes
//! a function only between calls, so a loop that is entered once per batch gets fast soonest.

pub mod arithmetic;
pub mod automaton;
pub mod blend;
pub mod bytes;
pub mod compare;
pub mod like;
pub mod mask;
pub mod order;

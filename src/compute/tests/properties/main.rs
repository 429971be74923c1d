//! Compares kernels with plain twins on seeded random vectors, in every layout that a vector can have.

mod arbitrary;
mod casts;
mod expressions;
mod functions;
mod hashing;
mod kernels;
mod nested;

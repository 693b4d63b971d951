//! libsecp256k1's C interface, on koblitz.
//!
//! `headers.py` writes `include/` from the public items here, so their comments address C
//! programmers. Programs can observe the order of the checks, their messages, and what a failed call
//! leaves in its outputs. All three follow libsecp256k1 0.8.0, and `tests/` compares them.
//!
//! # Safety
//!
//! Every function has the contract that opens `secp256k1.h`. The `pointer` module turns it into types.
//! The crate is for C callers alone: its functions trust pointers and lengths, so they are unsafe in
//! all but name.

#![allow(unsafe_code, non_upper_case_globals, missing_docs)]

pub mod batch;
pub mod context;
pub mod ecdh;
pub mod ecdsa;
pub mod ellswift;
pub mod extrakeys;
pub mod keys;
mod layout;
pub mod legacy;
pub mod musig;
mod pointer;
pub mod preallocated;
pub mod recovery;
pub mod schnorrsig;
pub mod silentpayments;
mod stack;
mod version_0_2;

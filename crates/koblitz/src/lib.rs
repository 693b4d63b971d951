//! A secp256k1 engine.

//! MuSig2 (BIP-327): several signers make one BIP-340 signature in two rounds.
//!
//! ```
//! use koblitz::Keypair;
//! use koblitz::musig::{AggregatedNonce, KeyAggCache, Session, SessionSecretRand};
//! # use koblitz::rand_core::SeedableRng;
//! # let mut rng = rand_chacha::ChaCha20Rng::seed_from_u64(1);
//!
//! let (alice, bob) = (Keypair::new(&mut rng), Keypair::new(&mut rng));
//! let keys = KeyAggCache::new(&[&alice.public_key(), &bob.public_key()])?;
//! let message = b"hello";
//!
//! // Round 1: exchange public nonces.
//! let mut nonce_for = |signer: &Keypair| {
//!     let rand = SessionSecretRand::from_rng(&mut rng);
//!     keys.nonce_gen_with_uniform_randomness(rand, signer.public_key(), message, None)
//! };
//! let (alice_secret, alice_nonce) = nonce_for(&alice);
//! let (bob_secret, bob_nonce) = nonce_for(&bob);
//! let session = Session::new(&keys, AggregatedNonce::new(&[&alice_nonce, &bob_nonce]), message);
//!
//! // Round 2: exchange partial signatures. Signing consumes the secret nonce.
//! let from_alice = session.partial_sign(alice_secret, &alice)?;
//! let from_bob = session.partial_sign(bob_secret, &bob)?;
//! session.partial_verify(&from_bob, &bob_nonce, bob.public_key())?;
//!
//! let signature = session.partial_sig_agg(&[&from_alice, &from_bob]).verify(&keys.agg_pk(), message)?;
//! koblitz::schnorr::verify(&signature, message, &keys.agg_pk())?;
//! # Ok::<(), koblitz::Error>(())
//! ```

mod deterministic;
pub(crate) mod key_agg;
mod nonce;
pub(crate) mod secret_nonce;
pub(crate) mod session;

pub use deterministic::{Tweak, deterministic_sign};
pub use key_agg::KeyAggCache;
pub use nonce::{AggregatedNonce, PublicNonce};
pub use secret_nonce::{SecretNonce, SessionSecretRand, new_nonce_pair, new_nonce_pair_counter};
pub use session::{AggregatedSignature, PartialSignature, Session};

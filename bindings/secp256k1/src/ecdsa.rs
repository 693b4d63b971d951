//! ECDSA.

use std::ffi::{c_int, c_uint, c_void};

use koblitz::ecdsa::{RecoverableSignature, Signature};
use koblitz::zeroize::Zeroizing;
use koblitz::{Message, Scalar, hazmat};

use crate::context::{Context, Signer};
use crate::keys::{Pubkey, key_one, secret_key};
use crate::layout::{Fields, concat};
use crate::pointer::{In, Out, ensure, need, status};
use crate::stack::{DEEP, wiping};

/// A parsed signature. Its numbers may be zero, and then it never verifies.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct EcdsaSignature {
    pub data: [u8; 64],
}

/// Turns big-endian r and s into little-endian ones, or back.
#[inline(always)]
fn reverse_halves(bytes: &[u8; 64]) -> [u8; 64] {
    let mut reversed = [0; 64];
    for (i, word) in reversed.as_chunks_mut().0.iter_mut().enumerate() {
        *word = u64::from_be_bytes(bytes.as_chunks().0[i ^ 3]).to_le_bytes();
    }
    reversed
}

/// (n - 1) / 2, in halves.
const HIGHEST_LOW_S: (u128, u128) = (u128::MAX >> 1, 0x5d576e73_57a4501d_dfe92f46_681b20a0);

impl EcdsaSignature {
    const ZERO: Self = Self { data: [0; 64] };

    #[inline(always)]
    pub(crate) fn from_compact(compact: &[u8; 64]) -> Self {
        Self { data: reverse_halves(compact) }
    }

    /// `None` if r or s is n or more.
    #[inline(always)]
    pub(crate) fn parse_compact(compact: &[u8; 64]) -> Option<Self> {
        let halves = |bytes: &[u8; 32]| {
            let mut fields = Fields(bytes);
            (u128::from_be_bytes(*fields.bytes()), u128::from_be_bytes(*fields.bytes()))
        };
        let highest = halves(&Scalar::MAX.to_be_bytes());
        let in_range = compact.as_chunks().0.iter().all(|number| halves(number) <= highest);
        in_range.then(|| Self::from_compact(compact))
    }

    #[inline(always)]
    fn from_numbers([r, s]: [Scalar; 2]) -> Self {
        Self::from_compact(&concat(&[&r.to_be_bytes(), &s.to_be_bytes()]))
    }

    #[inline(always)]
    pub(crate) fn compact(&self) -> [u8; 64] {
        reverse_halves(&self.data)
    }

    #[inline(always)]
    pub(crate) fn has_high_s(&self) -> bool {
        let half = |index: usize| u128::from_le_bytes(self.data.as_chunks().0[index]);
        (half(3), half(2)) > HIGHEST_LOW_S
    }

    /// `None` if a number is zero.
    pub(crate) fn load(&self) -> Option<Signature> {
        Signature::from_compact(&self.compact()).ok()
    }

    /// Writes a parser's result, or zeros.
    #[inline(always)]
    fn store(out: Out<Self>, parsed: Option<Self>) -> Option<()> {
        out.write(parsed.unwrap_or(Self::ZERO));
        parsed.map(drop)
    }
}

/// Writes a candidate for a nonce, and returns 1; or returns 0 to fail the signing. `attempt` counts
/// from 0 until a candidate works. Signing passes NULL for `algo16`.
pub type NonceFunction = Option<
    extern "C" fn(
        nonce32: Out<[u8; 32]>,
        msg32: In<[u8; 32]>,
        key32: In<[u8; 32]>,
        algo16: In<[u8; 16]>,
        data: Out<c_void>,
        attempt: c_uint,
    ) -> c_int,
>;

extern "C" fn rfc6979(
    nonce32: Out<[u8; 32]>,
    msg32: In<[u8; 32]>,
    key32: In<[u8; 32]>,
    algo16: In<[u8; 16]>,
    data: Out<c_void>,
    attempt: c_uint,
) -> c_int {
    status(|| {
        let message = Scalar::from_be_bytes_reduced(msg32.read()?).to_be_bytes();
        // SAFETY: this function's data is 32 bytes.
        let extra = unsafe { data.input().cast::<[u8; 32]>() }.get();
        let extra = extra.map_or(&[][..], |extra| extra);
        let algorithm = algo16.get().map_or(&[][..], |name| name);
        let mut seed = Zeroizing::new([0; 112]);
        let mut len = 0;
        for part in [key32.get()?, &message, extra, algorithm] {
            seed[len..len + part.len()].copy_from_slice(part);
            len += part.len();
        }
        nonce32.write(*hazmat::ecdsa::rfc6979(&seed[..len], attempt));
        Some(())
    })
}

/// RFC 6979 with SHA-256. Its data is NULL, or 32 bytes of extra entropy.
#[unsafe(no_mangle)]
pub static secp256k1_nonce_function_rfc6979: NonceFunction = Some(rfc6979);

/// The same function.
#[unsafe(no_mangle)]
pub static secp256k1_nonce_function_default: NonceFunction = Some(rfc6979);

/// The nonce function runs even for an invalid key.
pub(crate) fn sign(
    signer: Signer,
    msghash32: In<[u8; 32]>,
    seckey: In<[u8; 32]>,
    noncefp: NonceFunction,
    ndata: In<c_void>,
) -> Option<RecoverableSignature> {
    let message = Message::from_digest(msghash32.read()?);
    let key = secret_key(seckey);
    let is_valid = key.is_some();
    let key = key.unwrap_or_else(key_one);
    // SAFETY: it is only handed to the nonce function, which knows what it may do with it.
    let data = unsafe { Out::from_raw(ndata.as_raw().cast_mut()) };
    let draw = noncefp.unwrap_or(rfc6979);
    let mut candidate = Zeroizing::new([0; 32]);
    let mut attempt: c_uint = 0;
    loop {
        ensure(draw(Out::new(&mut candidate), msghash32, seckey, In::NULL, data, attempt) != 0)?;
        if let Some(nonce) = secret_key(In::new(&candidate))
            && let Some(signature) = hazmat::ecdsa::sign_with_nonce(signer.0, message, &key, &nonce)
        {
            return is_valid.then_some(signature);
        }
        attempt = attempt.wrapping_add(1);
    }
}

/// Parses r and s, each 32 big-endian bytes. Fails unless both are below the group's order.
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_ecdsa_signature_parse_compact(
    ctx: In<Context>,
    sig: Out<EcdsaSignature>,
    input64: In<[u8; 64]>,
) -> c_int {
    status(|| {
        need!(ctx, sig, input64);
        EcdsaSignature::store(sig, EcdsaSignature::parse_compact(input64.get()?))
    })
}

/// Parses strict DER. A negative or oversized number succeeds, and is stored as zero.
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_ecdsa_signature_parse_der(
    ctx: In<Context>,
    sig: Out<EcdsaSignature>,
    input: In<u8>,
    inputlen: usize,
) -> c_int {
    status(|| {
        need!(ctx, sig, input);
        // SAFETY: this is its length.
        let numbers = hazmat::ecdsa::parse_der(unsafe { input.slice(inputlen) });
        EcdsaSignature::store(sig, numbers.map(EcdsaSignature::from_numbers))
    })
}

// libsecp256k1 keeps this in `contrib/`, outside its headers. rust-secp256k1 imports it.
#[doc(hidden)]
#[unsafe(no_mangle)]
pub extern "C" fn ecdsa_signature_parse_der_lax(
    ctx: In<Context>,
    sig: Out<EcdsaSignature>,
    input: In<u8>,
    inputlen: usize,
) -> c_int {
    status(|| {
        need!(ctx, sig);
        // SAFETY: this is its length.
        let numbers = hazmat::ecdsa::parse_der_lax(unsafe { input.slice(inputlen) });
        EcdsaSignature::store(sig, numbers.map(EcdsaSignature::from_numbers))
    })
}

/// Writes strict DER, at most 72 bytes. `outputlen` gives the room, and gets the length, also when
/// the call fails for lack of room.
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_ecdsa_signature_serialize_der(
    ctx: In<Context>,
    output: Out<u8>,
    outputlen: Out<usize>,
    sig: In<EcdsaSignature>,
) -> c_int {
    status(|| {
        need!(ctx, output, outputlen, sig);
        let compact = sig.get()?.compact();
        let der = hazmat::ecdsa::serialize_der(compact.as_chunks().0.first_chunk()?);
        let der: &[u8] = &der;
        let room = outputlen.input().read()?;
        outputlen.write(der.len());
        ensure(room >= der.len())?;
        // SAFETY: it has that much room. Copies of fixed size need no call.
        unsafe {
            if let (Some(head), Some(tail)) = (der.first_chunk::<64>(), der.last_chunk::<8>()) {
                output.cast().write(*head);
                output.at(der.len() - 8).cast().write(*tail);
            } else {
                output.as_raw().copy_from(der.as_ptr(), der.len());
            }
        }
        Some(())
    })
}

/// Writes r and s, each as 32 big-endian bytes.
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_ecdsa_signature_serialize_compact(
    ctx: In<Context>,
    output64: Out<[u8; 64]>,
    sig: In<EcdsaSignature>,
) -> c_int {
    status(|| {
        need!(ctx, output64, sig);
        output64.write(sig.get()?.compact());
        Some(())
    })
}

/// Writes the signature with a low s, and returns 1 if s was high. `sigout` may be NULL or `sigin`.
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_ecdsa_signature_normalize(
    ctx: In<Context>,
    sigout: Out<EcdsaSignature>,
    sigin: In<EcdsaSignature>,
) -> c_int {
    status(|| {
        need!(ctx, sigin);
        let signature = sigin.read()?;
        if !signature.has_high_s() {
            sigout.write(signature);
            return None;
        }
        let compact = signature.compact();
        let mut fields = Fields(&compact);
        sigout.write(EcdsaSignature::from_numbers([fields.scalar(), -fields.scalar()]));
        Some(())
    })
}

/// Verifies a signature of a hash that you computed yourself. A high s is refused: to accept it,
/// normalise first.
#[must_use]
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_ecdsa_verify(
    ctx: In<Context>,
    sig: In<EcdsaSignature>,
    msghash32: In<[u8; 32]>,
    pubkey: In<Pubkey>,
) -> c_int {
    status(|| {
        need!(ctx, msghash32, sig, pubkey);
        ensure(!sig.get()?.has_high_s())?;
        let key = pubkey.get()?.load(ctx)?;
        sig.get()?.load()?.verify(Message::from_digest(msghash32.read()?), &key).ok()
    })
}

/// Signs a hash, with a low s. `noncefp` may be NULL for RFC 6979, and gets `ndata`, which may be
/// NULL. Fails for an invalid key, or if the nonce function does. Needs a created context.
#[unsafe(no_mangle)]
pub extern "C" fn secp256k1_ecdsa_sign(
    ctx: In<Context>,
    signature: Out<EcdsaSignature>,
    msghash32: In<[u8; 32]>,
    seckey: In<[u8; 32]>,
    noncefp: NonceFunction,
    ndata: In<c_void>,
) -> c_int {
    wiping::<DEEP>(|| {
        let signer = ctx.signer()?;
        need!(ctx, msghash32, signature, seckey);
        let signed = sign(signer, msghash32, seckey, noncefp, ndata);
        let signed =
            signed.map(|signed| EcdsaSignature::from_compact(&signed.serialize_compact().1));
        EcdsaSignature::store(signature, signed)
    })
}

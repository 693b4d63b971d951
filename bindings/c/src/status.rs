//! Error codes, and the guard that keeps panics on this side.

use std::ffi::{CStr, c_char, c_int};
use std::panic::{AssertUnwindSafe, catch_unwind};

use koblitz::Error;

/// The outcome of a call. Later versions may add failures.
#[repr(i32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// Success.
    Ok = 0,
    /// A well-formed signature does not verify.
    IncorrectSignature = 1,
    /// A signature is malformed, or a number in it is out of range.
    InvalidSignature = 2,
    /// A public key has the wrong length or tag, or is not on the curve.
    InvalidPublicKey = 3,
    /// A secret key is zero, or is not below the group order.
    InvalidSecretKey = 4,
    /// A tweak is out of range, is not on the curve, or gives an invalid key.
    InvalidTweak = 5,
    /// A descriptor does not parse.
    InvalidDescriptor = 6,
    /// The transaction can hold no silent payment.
    NoTweak = 7,
    /// A wallet would have more than 1,048,576 labels.
    TooManyLabels = 8,
    /// The wallet does not scan for this label.
    UnknownLabel = 9,
    /// A pointer is null.
    NullPointer = 10,
    /// A size, flag or offset is not one of those allowed, or a pointer is misaligned.
    InvalidArgument = 11,
    /// The result does not fit. The room that it needs has been stored.
    BufferTooSmall = 12,
    /// A bug in koblitz. As a verdict: the call stopped before this item.
    InternalError = 13,
}

pub(crate) type Result<T = ()> = std::result::Result<T, Status>;

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        match error {
            Error::IncorrectSignature => Self::IncorrectSignature,
            Error::InvalidSignature => Self::InvalidSignature,
            Error::InvalidPublicKey | Error::InvalidPublicKeySum => Self::InvalidPublicKey,
            Error::InvalidSecretKey => Self::InvalidSecretKey,
            Error::InvalidScalar | Error::InvalidTweak => Self::InvalidTweak,
            Error::TooManyLabels { .. } => Self::TooManyLabels,
            Error::UnknownLabel(_) => Self::UnknownLabel,
            _ => Self::InternalError,
        }
    }
}

/// Runs the body of an exported function.
pub(crate) fn guard(body: impl FnOnce() -> Result) -> Status {
    let result = catch_unwind(AssertUnwindSafe(body)).unwrap_or(Err(Status::InternalError));
    result.err().unwrap_or(Status::Ok)
}

const MESSAGES: [&CStr; Status::InternalError as usize + 1] = [
    c"success",
    c"the signature does not verify",
    c"the signature is malformed or out of range",
    c"the public key is malformed or not on the curve",
    c"a secret key must be above zero and below the group order",
    c"the tweak is out of range, is not on the curve, or gives an invalid key",
    c"the descriptor does not parse",
    c"the transaction can hold no silent payment",
    c"a wallet holds at most 1048576 labels",
    c"the wallet does not scan for this label",
    c"a pointer is null",
    c"a size, flag or offset is not allowed, or a pointer is misaligned",
    c"the buffer is too small",
    c"a bug in koblitz stopped the call",
];

/// A static string that explains a `koblitz_status`.
#[unsafe(no_mangle)]
pub extern "C" fn koblitz_status_message(status: c_int) -> *const c_char {
    let known = usize::try_from(status).ok().and_then(|status| MESSAGES.get(status));
    known.unwrap_or(&c"unknown status").as_ptr()
}

#[test]
fn a_panic_becomes_a_status() {
    assert_eq!(guard(|| panic!("planted")), Status::InternalError);
}

"""secp256k1 keys and signatures, and scans for silent payments."""

from ._native import VERSION as _VERSION
from ._native import (
    Error,
    SecretKey,
    Wallet,
    signature_from_der,
    signature_to_der,
    verify_ecdsa,
    verify_ecdsa_batch,
    verify_schnorr,
    verify_schnorr_batch,
)
from ._scan import ScanWarning, scan

__version__: str = _VERSION
__all__ = [
    "Error",
    "ScanWarning",
    "SecretKey",
    "Wallet",
    "scan",
    "signature_from_der",
    "signature_to_der",
    "verify_ecdsa",
    "verify_ecdsa_batch",
    "verify_schnorr",
    "verify_schnorr_batch",
]

//! Silent payments (BIP-352), one transaction at a time.
//!
//! The caller applies the BIP's rules for which inputs count, and finds the smallest outpoint.
//! A PAYMENT THAT BREAKS THEM IS NEVER FOUND.

pub mod labels;
pub mod scan;
pub mod send;

/// The most outputs that one transaction may pay to one scan key.
pub const SECP256K1_SILENTPAYMENTS_RECIPIENT_GROUP_LIMIT: u32 = 2323;

/// An array of pointers that is NULL exactly if it is empty, as a slice.
macro_rules! optional_list {
    ($ctx:expr, $list:ident, $len:ident) => {{
        if $list.is_null() {
            $crate::pointer::require!($ctx, $len == 0, stringify!($len), " == 0");
        } else {
            $crate::pointer::require!($ctx, $len > 0, stringify!($len), " > 0");
        }
        // SAFETY: this is its length.
        let $list = unsafe { $list.slice($len) };
        $crate::pointer::need_each!($ctx, $list);
        $list
    }};
}

use optional_list;

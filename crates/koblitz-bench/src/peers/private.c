/* Opens libsecp256k1's private multiplications to private.rs. The headers are those inside the
 * secp256k1-sys crate, whose library supplies the precomputed tables. */
#define SECP256K1_BUILD
#include "../include/secp256k1.h"
#include "assumptions.h"
#include "checkmem.h"
#include "util.h"

/* Each of these needs some before it. */
#include "field_impl.h"
#include "scalar_impl.h"
#include "group_impl.h"
#include "ecmult_impl.h"
#include "ecmult_const_impl.h"
#include "ecmult_gen_impl.h"
#include "hash_impl.h"
#include "int128_impl.h"
#include "scratch_impl.h"

/* The crate renames every symbol. */
#define S(name) rustsecp256k1_v0_14_##name

typedef unsigned char byte;

/* As the Rust side declares them. A point has the bytes of a secp256k1_pubkey. */
typedef struct {
    byte point[64];
    byte scalar[32];
} term;
typedef char jacobian_fits[sizeof(S(gej)) <= 128 ? 1 : -1];

static S(ecmult_gen_context) generator;

void private_start(void) {
    S(hash_ctx) hash;
    S(hash_ctx_init)(&hash);
    S(ecmult_gen_context_build)(&generator, &hash);
}

static S(scalar) scalar(const byte *bytes) {
    S(scalar) k;
    S(scalar_set_b32)(&k, bytes, NULL);
    return k;
}

void private_ecmult_gen(byte *out, const byte *k32) {
    S(scalar) k = scalar(k32);
    S(ge) product;
    S(ecmult_gen_ge)(&generator, &product, &k);
    S(ge_to_bytes)(out, &product);
}

void private_ecmult_const(byte *out, const term *input) {
    S(scalar) k = scalar(input->scalar);
    S(ge) point;
    S(gej) product;
    S(ge_from_bytes)(&point, input->point);
    S(ecmult_const)(&product, &point, &k);
    S(ge_set_gej)(&point, &product);
    S(ge_to_bytes)(out, &point);
}

int private_ecmult_const_xonly(byte *out, const byte *n32, const byte *d32, const byte *k32,
                               int known_on_curve) {
    S(scalar) k = scalar(k32);
    S(fe) n, d, x;
    if (!S(fe_set_b32_limit)(&n, n32) || (d32 && !S(fe_set_b32_limit)(&d, d32))) return 0;
    if (!S(ecmult_const_xonly)(&x, &n, d32 ? &d : NULL, &k, known_on_curve)) return 0;
    S(fe_normalize)(&x);
    S(fe_get_b32)(out, &x);
    return 1;
}

void private_ecmult(S(gej) *out, const term *input, const byte *b32) {
    S(scalar) a = scalar(input->scalar), b = scalar(b32);
    S(ge) point;
    S(gej) base;
    S(ge_from_bytes)(&point, input->point);
    S(gej_set_ge)(&base, &point);
    S(ecmult)(out, &base, &a, &b);
}

static int next_term(S(scalar) *k, S(ge) *point, size_t index, void *terms) {
    const term *input = (const term *)terms + index;
    *k = scalar(input->scalar);
    S(ge_from_bytes)(point, input->point);
    return 1;
}

int private_ecmult_multi(S(gej) *out, const term *terms, size_t count, void *space, size_t size) {
    S(scratch) scratch = {"scratch", space, 0, size};
    return S(ecmult_multi_var)(&default_error_callback, &scratch, out, NULL, next_term,
                               (void *)terms, count);
}

void private_to_affine(byte *out, const S(gej) *point) {
    S(gej) copy = *point;
    S(ge) affine;
    S(ge_set_gej_var)(&affine, &copy);
    S(ge_to_bytes)(out, &affine);
}

/* Times single calls in two libraries, turn by turn, and compares their results.
 * Usage: bench OURS.so REAL.so */
#define _GNU_SOURCE
#undef NDEBUG
#include <assert.h>
#include <dlfcn.h>
#include <secp256k1_ecdh.h>
#include <secp256k1_ellswift.h>
#include <secp256k1_musig.h>
#include <secp256k1_recovery.h>
#include <secp256k1_schnorrsig.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define SAMPLES 256
#define TURNS 31

typedef unsigned char byte;

typedef struct {
    byte secret[32], message[32], compressed[33], whole[65], der[72], compact[64], schnorr[64];
    byte encoded[64];
    size_t der_length;
    secp256k1_pubkey key;
    secp256k1_xonly_pubkey x_only;
    secp256k1_keypair pair;
    secp256k1_ecdsa_signature signature;
    secp256k1_ecdsa_recoverable_signature recoverable;
} sample;

static sample samples[SAMPLES];
static const char *paths[2];

static void *find(int side, const char *name) {
    void *library = dlopen(paths[side], RTLD_NOW | RTLD_LOCAL);
    void *symbol = library ? dlsym(library, name) : NULL;
    if (!symbol) {
        fprintf(stderr, "%s\n", dlerror());
        exit(1);
    }
    return symbol;
}

#define FIND(side, name) ((__typeof__(secp256k1_##name) *)find(side, "secp256k1_" #name))

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

static double fastest(const double times[TURNS]) {
    double least = times[0];
    for (int turn = 1; turn < TURNS; turn++) least = times[turn] < least ? times[turn] : least;
    return least;
}

static secp256k1_context *contexts[2];
static byte outputs[2][SAMPLES][256];

static void report(const char *name, double times[2][TURNS], int failed) {
    if (failed || memcmp(outputs[0], outputs[1], sizeof outputs[0])) {
        fprintf(stderr, "%s: a call failed, or the results differ\n", name);
        exit(1);
    }
    double ours = fastest(times[0]), real = fastest(times[1]);
    printf("| %s | %.0f ns | %.0f ns | %.2f |\n", name, ours, real, real / ours);
}

/* `call` uses the function `f`, the sample `s`, the buffer `out` and its length `room`. */
#define ROW(label, name, call)                                                                     \
    do {                                                                                           \
        double times[2][TURNS];                                                                    \
        int failed = 0;                                                                            \
        for (int turn = 0; turn < 2 * TURNS; turn++) {                                             \
            int side = turn % 2;                                                                   \
            __typeof__(secp256k1_##name) *f = FIND(side, name);                                    \
            const secp256k1_context *ctx = contexts[side];                                         \
            double start = now();                                                                  \
            for (int i = 0; i < SAMPLES; i++) {                                                    \
                const sample *s = &samples[i];                                                     \
                void *out = outputs[side][i];                                                      \
                size_t room = 72;                                                                  \
                failed |= !(call);                                                                 \
                (void)out, (void)room;                                                             \
            }                                                                                      \
            times[side][turn / 2] = (now() - start) / SAMPLES;                                     \
        }                                                                                          \
        report("`" #name "`" label, times, failed);                                                \
    } while (0)

#define REAL(name, ...) assert(FIND(1, name)(contexts[1], __VA_ARGS__))

static void prepare(sample *s, int index) {
    size_t short_length = 33, long_length = 65;
    s->der_length = 72;
    REAL(tagged_sha256, s->secret, (const byte *)"key", 3, (const byte *)&index, sizeof index);
    REAL(tagged_sha256, s->message, (const byte *)"message", 7, s->secret, 32);
    REAL(keypair_create, &s->pair, s->secret);
    REAL(keypair_pub, &s->key, &s->pair);
    REAL(keypair_xonly_pub, &s->x_only, NULL, &s->pair);
    REAL(ec_pubkey_serialize, s->compressed, &short_length, &s->key, SECP256K1_EC_COMPRESSED);
    REAL(ec_pubkey_serialize, s->whole, &long_length, &s->key, SECP256K1_EC_UNCOMPRESSED);
    REAL(ecdsa_sign_recoverable, &s->recoverable, s->message, s->secret, NULL, NULL);
    REAL(ecdsa_recoverable_signature_convert, &s->signature, &s->recoverable);
    REAL(ecdsa_signature_serialize_der, s->der, &s->der_length, &s->signature);
    REAL(ecdsa_signature_serialize_compact, s->compact, &s->signature);
    REAL(schnorrsig_sign32, s->schnorr, s->message, &s->pair, NULL);
    REAL(ellswift_encode, s->encoded, &s->key, s->message);
}

int main(int count, char **arguments) {
    if (count != 3) {
        fprintf(stderr, "usage: bench OURS.so REAL.so\n");
        return 2;
    }
    secp256k1_ellswift_xdh_hash_function bip324[2];
    for (int side = 0; side < 2; side++) {
        paths[side] = arguments[1 + side];
        contexts[side] = FIND(side, context_create)(SECP256K1_CONTEXT_NONE);
        /* As Bitcoin Core does, which switches our blinding on. */
        assert(FIND(side, context_randomize)(contexts[side], (const byte[32]){1}));
        bip324[side] = *FIND(side, ellswift_xdh_hash_function_bip324);
    }
    for (int i = 0; i < SAMPLES; i++) prepare(&samples[i], i);
    const secp256k1_pubkey *other = &samples[0].key;

    puts("| Call | koblitz | libsecp256k1 | Ratio |\n|---|--:|--:|--:|");
    ROW("", ecdsa_verify, f(ctx, &s->signature, s->message, &s->key));
    ROW("", schnorrsig_verify, f(ctx, s->schnorr, s->message, 32, &s->x_only));
    ROW("", ecdsa_recover, f(ctx, out, &s->recoverable, s->message));
    ROW("", ecdsa_sign, f(ctx, out, s->message, s->secret, NULL, NULL));
    ROW("", schnorrsig_sign32, f(ctx, out, s->message, &s->pair, s->message));
    ROW("", ec_pubkey_create, f(ctx, out, s->secret));
    ROW("", xonly_pubkey_tweak_add, f(ctx, out, &s->x_only, s->message));
    ROW("", ec_pubkey_tweak_mul, f(ctx, memcpy(out, &s->key, 64), s->message));
    ROW("", ec_pubkey_combine, f(ctx, out, (const secp256k1_pubkey *[]){&s->key, other}, 2));
    ROW("", ecdh, f(ctx, out, &s->key, s->message, NULL, NULL));
    ROW("", ellswift_create, f(ctx, out, s->secret, s->message));
    ROW("", ellswift_xdh, f(ctx, out, s->encoded, s->encoded, s->secret, 0, bip324[side], NULL));
    ROW("", musig_pubkey_agg, f(ctx, NULL, out, (const secp256k1_pubkey *[]){other, &s->key}, 2));
    ROW(", 33 bytes", ec_pubkey_parse, f(ctx, out, s->compressed, 33));
    ROW(", 65 bytes", ec_pubkey_parse, f(ctx, out, s->whole, 65));
    ROW("", ec_pubkey_serialize, f(ctx, out, &room, &s->key, SECP256K1_EC_COMPRESSED));
    ROW("", ec_pubkey_negate, f(ctx, memcpy(out, &s->key, 64)));
    ROW("", ec_pubkey_cmp, f(ctx, &s->key, other) || i == 0);
    ROW("", xonly_pubkey_serialize, f(ctx, out, &s->x_only));
    ROW("", keypair_xonly_pub, f(ctx, out, NULL, &s->pair));
    ROW("", ec_seckey_verify, f(ctx, s->secret));
    ROW("", ec_seckey_negate, f(ctx, memcpy(out, s->secret, 32)));
    ROW("", ec_seckey_tweak_add, f(ctx, memcpy(out, s->secret, 32), s->message));
    ROW("", ec_seckey_tweak_mul, f(ctx, memcpy(out, s->secret, 32), s->message));
    ROW("", ecdsa_signature_parse_der, f(ctx, out, s->der, s->der_length));
    ROW("", ecdsa_signature_serialize_der, f(ctx, out, &room, &s->signature));
    ROW("", ecdsa_signature_parse_compact, f(ctx, out, s->compact));
    ROW("", ecdsa_signature_serialize_compact, f(ctx, out, &s->signature));
    ROW("", ecdsa_signature_normalize, !f(ctx, out, &s->signature));
    return 0;
}

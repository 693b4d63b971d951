/* Calls every function as a C program would. The known answers are from BIP-340 and BIP-352,
 * or were computed with libsecp256k1. */
#include <koblitz.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REQUIRE(condition)                                              \
    if (!(condition)) {                                                 \
        fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition); \
        exit(1);                                                        \
    }
#define OK(call) REQUIRE((call) == KOBLITZ_OK)
#define FAILS(status, call) REQUIRE((call) == KOBLITZ_##status)
#define EQUALS(bytes, text) REQUIRE(memcmp(bytes, hex(text), strlen(text) / 2) == 0)

static const uint8_t ZEROS[65] = {0};
static const char ORDER[] = "fffffffffffffffffffffffffffffffebaaedce6af48a03bbfd25e8cd0364141";

static uint8_t *hex(const char *text) {
    static uint8_t pool[1 << 14], *next = pool;
    uint8_t *bytes = next;
    for (; *text; text += 2) sscanf(text, "%2hhx", next++);
    return bytes;
}

static koblitz_bytes script(const char *text) {
    return (koblitz_bytes){hex(text), strlen(text) / 2};
}

static koblitz_secret_key *small_key(uint8_t n) {
    uint8_t secret[32] = {0};
    koblitz_secret_key *key;
    secret[31] = n;
    OK(koblitz_secret_key_new(&key, secret));
    return key;
}

static void keys(koblitz_secret_key *three) {
    uint8_t a[65], b[65], c[65], two[32] = {0};
    koblitz_secret_key *key = three, *six = small_key(6);
    two[31] = 2;
    FAILS(INVALID_SECRET_KEY, koblitz_secret_key_new(&key, ZEROS));
    REQUIRE(key == NULL);
    FAILS(INVALID_SECRET_KEY, koblitz_secret_key_new(&key, hex(ORDER)));
    FAILS(INVALID_TWEAK, koblitz_secret_key_add_tweak(&key, three, hex(ORDER)));
    FAILS(INVALID_ARGUMENT, koblitz_public_key(a, 64, three));

    OK(koblitz_public_key(a, 65, three));
    OK(koblitz_public_key_convert(b, 33, a, 65));
    EQUALS(b, "02f9308a019258c31049344f85f89d5229b531c845836f99b08601f113bce036f9");
    a[64] ^= 1;
    FAILS(INVALID_PUBLIC_KEY, koblitz_public_key_convert(c, 33, a, 65));
    FAILS(INVALID_PUBLIC_KEY, koblitz_ecdh(c, a, 65, six));

    OK(koblitz_secret_key_add_tweak(&key, three, two));
    OK(koblitz_secret_key_export(a, key));
    REQUIRE(memcmp(a, ZEROS, 31) == 0 && a[31] == 5);
    OK(koblitz_public_key(a, 33, key));
    OK(koblitz_public_key_add_tweak(c, b, 33, two));
    REQUIRE(memcmp(a, c, 33) == 0);
    koblitz_secret_key_free(key);

    /* 6G has an odd y, so its x-only key stands for -6G, and the sum is -4G. */
    OK(koblitz_secret_key_add_x_only_tweak(&key, six, two));
    OK(koblitz_public_key(a, 32, six));
    OK(koblitz_x_only_add_tweak(c, a, two));
    OK(koblitz_public_key(a, 33, key));
    REQUIRE(memcmp(a, c, 33) == 0);
    EQUALS(c, "03e493dbf1c10d80f3");
    koblitz_secret_key_free(key);

    OK(koblitz_public_key(a, 33, six));
    OK(koblitz_ecdh(c, a, 33, three));
    OK(koblitz_ecdh(a, b, 33, six));
    REQUIRE(memcmp(a, c, 32) == 0);
    EQUALS(a, "8a45c917904d9c805cab57489a7941b8e6f0b7183a2fdc7a012166d63ebf8c58");
    koblitz_secret_key_free(six);
}

static void negate_s(uint8_t signature[64]) {
    const uint8_t *order = hex(ORDER);
    for (int i = 31, borrow = 0; i >= 0; i--) {
        int difference = order[i] - signature[32 + i] - borrow;
        borrow = difference < 0;
        signature[32 + i] = (uint8_t)difference;
    }
}

/* More items than the library takes at a time. */
enum { COUNT = 4100 };
static koblitz_status verdicts[COUNT];

static void ecdsa(koblitz_secret_key *key) {
    uint8_t digest[32] = {0}, low[64], high[64], parsed[64], der[73] = {0}, public_key[33];
    size_t size;
    OK(koblitz_public_key(public_key, 33, key));
    for (; digest[0] < 16; digest[0]++) {
        OK(koblitz_ecdsa_sign(low, digest, key, KOBLITZ_LOW_R));
        REQUIRE(low[0] < 0x80);
    }
    OK(koblitz_ecdsa_sign(low, digest, key, 0));
    EQUALS(low, "eddc5ad08665c16e");
    negate_s(memcpy(high, low, 64));
    OK(koblitz_ecdsa_verify(low, digest, public_key, 33, 0));
    FAILS(INCORRECT_SIGNATURE, koblitz_ecdsa_verify(high, digest, public_key, 33, 0));
    OK(koblitz_ecdsa_verify(high, digest, public_key, 33, KOBLITZ_ACCEPT_HIGH_S));
    FAILS(INVALID_ARGUMENT, koblitz_ecdsa_verify(low, digest, public_key, 33, KOBLITZ_LOW_R));

    OK(koblitz_ecdsa_to_der(der, &size, high));
    FAILS(INVALID_SIGNATURE, koblitz_ecdsa_from_der(parsed, der, size + 1, 0));
    OK(koblitz_ecdsa_from_der(parsed, der, size + 1, KOBLITZ_LAX_DER));
    OK(koblitz_ecdsa_from_der(parsed, der, size, 0));
    REQUIRE(memcmp(parsed, high, 64) == 0);

    static koblitz_ecdsa_item items[COUNT];
    for (int i = 0; i < COUNT; i++) items[i] = (koblitz_ecdsa_item){low, digest, public_key, 33};
    items[1].signature = high;
    OK(koblitz_ecdsa_verify_batch(verdicts, items, 9, KOBLITZ_ACCEPT_HIGH_S));
    FAILS(INVALID_ARGUMENT, koblitz_ecdsa_verify_batch(verdicts, items, 1, KOBLITZ_LOW_R));
    items[2].signature = items[3].public_key = items[4097].digest = ZEROS;
    items[4095].public_key_size = 0;
    FAILS(INCORRECT_SIGNATURE, koblitz_ecdsa_verify_batch(verdicts, items, COUNT, 0));
    int invalid = 0;
    for (int i = 0; i < COUNT; i++) {
        koblitz_ecdsa_item it = items[i];
        invalid += verdicts[i] != KOBLITZ_OK;
        REQUIRE(verdicts[i] ==
                koblitz_ecdsa_verify(it.signature, it.digest, it.public_key, it.public_key_size, 0));
    }
    REQUIRE(invalid == 5);

    items[4].digest = NULL;
    FAILS(NULL_POINTER, koblitz_ecdsa_verify_batch(verdicts, items, 5, 0));
    REQUIRE(verdicts[0] == KOBLITZ_INTERNAL_ERROR);
    OK(koblitz_ecdsa_verify_batch(NULL, NULL, 0, 0));
}

static void schnorr(koblitz_secret_key *three) {
    uint8_t signature[64], empty[64], key[32];
    OK(koblitz_public_key(key, 32, three));
    OK(koblitz_schnorr_sign(signature, ZEROS, 32, three, ZEROS));
    EQUALS(signature, "e907831f80848d1069a5371b402410364bdf1c5f8307b0084c55f1ce2dca8215"
                      "25f66a4a85ea8b71e482a74f382d2ce5ebeee8fdb2172f477df4900d310536c0");
    OK(koblitz_schnorr_verify(signature, ZEROS, 32, key));
    FAILS(INCORRECT_SIGNATURE, koblitz_schnorr_verify(signature, ZEROS, 33, key));
    OK(koblitz_schnorr_sign(empty, NULL, 0, three, key));

    koblitz_schnorr_item items[] = {
        {signature, ZEROS, 32, ZEROS}, {signature, ZEROS, 31, key},
        {signature, ZEROS, 32, key},   {empty, NULL, 0, key},
    };
    FAILS(INCORRECT_SIGNATURE, koblitz_schnorr_verify_batch(verdicts, items, 4));
    REQUIRE(verdicts[0] == KOBLITZ_INVALID_PUBLIC_KEY && verdicts[1] == KOBLITZ_INCORRECT_SIGNATURE);
    REQUIRE(verdicts[2] == KOBLITZ_OK && verdicts[3] == KOBLITZ_OK);
    OK(koblitz_schnorr_verify_batch(verdicts, items + 2, 2));

    /* All of a long message counts, and so does aux_rand. */
    uint8_t other[64];
    OK(koblitz_schnorr_sign(signature, ZEROS, 65, three, ZEROS));
    OK(koblitz_schnorr_sign(other, ZEROS, 65, three, key));
    REQUIRE(memcmp(signature, other, 32) != 0);
    OK(koblitz_schnorr_verify(signature, ZEROS, 65, key));
    OK(koblitz_schnorr_verify_batch(verdicts, &(koblitz_schnorr_item){other, ZEROS, 65, key}, 1));
}

static koblitz_wallet *descriptor_wallet(void) {
    const char text[] = "sp(cSPpKZhYUSZXTcAakadfRVdUSVDD41dUhT2ttDBX5petpbGzh2Lv,"
                        "02e8f74af1c31c2a8cf7fc34f981470b46e0064c5d4d91e7a3f61f462891e5b485)?ml=2";
    char reason[12], whole[400], address[120], plain[120];
    koblitz_wallet *wallet;
    FAILS(INVALID_DESCRIPTOR, koblitz_wallet_from_descriptor(&wallet, text, 40, reason, 12));
    REQUIRE(wallet == NULL && strlen(reason) == 11);
    FAILS(INVALID_DESCRIPTOR, koblitz_wallet_from_descriptor(&wallet, text, 99, whole, 400));
    REQUIRE(strlen(whole) > 11 && !strstr(whole, "cSPpKZhY"));
    FAILS(INVALID_DESCRIPTOR, koblitz_wallet_from_descriptor(&wallet, "\xff", 1, NULL, 0));
    OK(koblitz_wallet_from_descriptor(&wallet, text, strlen(text), NULL, 0));
    OK(koblitz_wallet_address(address, wallet, KOBLITZ_REGTEST, 2));
    REQUIRE(strncmp(address, "sprt1qqtt22yx", 13) == 0);
    OK(koblitz_wallet_address(plain, wallet, KOBLITZ_REGTEST, KOBLITZ_NO_LABEL));
    REQUIRE(strcmp(address, plain) != 0);
    OK(koblitz_wallet_address(plain, wallet, KOBLITZ_TESTNET, KOBLITZ_NO_LABEL));
    REQUIRE(strncmp(plain, "tsp1qqtt22yx", 12) == 0);
    FAILS(UNKNOWN_LABEL, koblitz_wallet_address(address, wallet, KOBLITZ_TESTNET, INT64_C(1) << 32));
    FAILS(UNKNOWN_LABEL, koblitz_wallet_address(address, wallet, KOBLITZ_TESTNET, 3));
    FAILS(INVALID_ARGUMENT, koblitz_wallet_address(address, wallet, 3, 0));
    return wallet;
}

static void labels(void) {
    koblitz_wallet *wallet = descriptor_wallet();
    uint32_t offsets[] = {0, 2};
    uint8_t *tweak = hex("02200d5a90c9aadd9247b457dd0b0d0f49e294b3ec2a95e095b03d393145d6835a");
    uint8_t *outputs = hex("8676e509731f968e9661cd92706b6e289ab7e653f24561f30c9b7290bf4e09db"
                           "745badb37a1475c6e94128c4f899186258d59d32bdfef040a10dd6ea55203a1b");
    koblitz_rows rows = {1, tweak, 33, offsets, outputs, 2};
    koblitz_payment paid[2];
    koblitz_scan_report report;
    OK(koblitz_scan(paid, 2, &report, &wallet, 1, &rows));
    REQUIRE(report.payment_count == 2 && paid[0].k == 1 && paid[0].label == 1);
    REQUIRE(paid[1].k == 0 && paid[1].label == KOBLITZ_NO_LABEL);
    koblitz_wallet_free(wallet);
}

static void silent_payments(void) {
    /* The keys of BIP-352's first vector, with the second input turned into native segwit. */
    koblitz_bytes witness[] = {
        script("30"), script("03bd85685d03d111699b15d046319febe77f8de5286e9e512703cdee1bf3be3792")};
    koblitz_input inputs[] = {
        {hex("169e1e83e930853391bc6f35f605c6754cfead57cf8387639d3b4096c54f18f400000000"),
         script("76a91419c2f3ae0ca3b642bd3e49598b8da89f50c1416188ac"),
         script("013021025a1e61f898173040e20616d43e9f496fba90338a39faa1ed98fcbaeee4dd9be5"), NULL, 0},
        {hex("8dd4f5fbd5e980fc02f35c6ce145935b11e284605bf599a13c6d415db55d07a100000000"),
         script("0014d9317c66f54ff0a152ec50b1d19c25be50c8e159"), {NULL, 0}, witness, 2},
    };
    uint8_t tweaks[2][33], outputs[2][32] = {{0}}, public_key[33];
    FAILS(NO_TWEAK, koblitz_tweak(tweaks[0], NULL, 0));
    OK(koblitz_tweak(tweaks[0], inputs, 1));
    OK(koblitz_tweak(tweaks[1], inputs, 2));
    EQUALS(tweaks[1], "024ac253c216532e961988e2a8ce266a447c894c781e52ef6cee902361db960004");

    /* The last input counts as the first does, and the key is the last item of any witness. */
    koblitz_bytes longer[] = {witness[0], witness[0], witness[1]};
    uint8_t largest[36];
    memset(largest, 0xff, 36);
    koblitz_input three[] = {{largest, script("51"), {NULL, 0}, NULL, 0}, inputs[0], inputs[1]};
    three[2].witness = longer;
    three[2].witness_count = 3;
    OK(koblitz_tweak(public_key, three, 3));
    REQUIRE(memcmp(public_key, tweaks[1], 33) == 0);
    memcpy(outputs[1], hex("3e9fce73d4e77a4809908e3c3a2e54ee147b9312dc5044a193d1fc85de46e3c1"), 32);

    koblitz_secret_key *scan, *spend, *output_key;
    koblitz_wallet *wallets[2] = {descriptor_wallet(), NULL};
    char address[120];
    OK(koblitz_secret_key_new(
        &scan, hex("0f694e068028a717f8af6b9411f9a133dd3565258714cc226594b34db90c1f2c")));
    OK(koblitz_secret_key_new(
        &spend, hex("9d6ad855ce3417ef84e836892e5a56392bfba05fa5d97ccea30e266f540e08b3")));
    OK(koblitz_public_key(public_key, 33, spend));
    OK(koblitz_wallet_new(&wallets[1], scan, public_key, NULL, 0));
    OK(koblitz_wallet_address(address, wallets[1], KOBLITZ_MAINNET, KOBLITZ_NO_LABEL));
    REQUIRE(strcmp(address, "sp1qqgste7k9hx0qftg6qmwlkqtwuy6cycyavzmzj85c6qdfhjdpdjtdgqjuexzk6mur"
                            "w56suy3e0rd2cgqvycxttddwsvgxe2usfpxumr70xc9pkqwv") == 0);

    uint32_t offsets[] = {0, 1, 2};
    koblitz_rows rows = {2, tweaks[0], 33, offsets, outputs[0], 2};
    koblitz_payment paid;
    koblitz_scan_report report;
    FAILS(BUFFER_TOO_SMALL, koblitz_scan(NULL, 0, &report, wallets, 2, &rows));
    REQUIRE(report.payment_count == 1);
    OK(koblitz_scan(&paid, 1, &report, wallets, 2, &rows));
    REQUIRE(paid.wallet == 1 && paid.row == 1 && paid.output == 1 && paid.label == KOBLITZ_NO_LABEL);
    OK(koblitz_secret_key_add_tweak(&output_key, spend, paid.priv_key_tweak));
    OK(koblitz_public_key(public_key, 32, output_key));
    REQUIRE(memcmp(public_key, outputs[1], 32) == 0);

    uint8_t point[65], raw[64];
    OK(koblitz_public_key_convert(point, 65, tweaks[1], 33));
    for (int i = 0; i < 64; i++) raw[i] = point[1 + (i ^ 31)];
    koblitz_rows last = {1, raw, 64, offsets + 1, outputs[0], 2};
    OK(koblitz_scan(&paid, 1, &report, wallets, 2, &last));
    REQUIRE(report.payment_count == 1 && paid.row == 0 && paid.output == 1);

    tweaks[1][0] = 4;
    FAILS(INVALID_TWEAK, koblitz_scan(&paid, 1, &report, wallets, 2, &rows));
    REQUIRE(report.payment_count == 0 && report.invalid_row == 1);
    FAILS(INVALID_ARGUMENT, koblitz_scan(&paid, 1, &report, wallets, 0, &last));
    REQUIRE(report.invalid_row == 0);
    last.offsets = (const uint32_t *)((uintptr_t)offsets + 1);
    FAILS(INVALID_ARGUMENT, koblitz_scan(&paid, 1, &report, wallets, 2, &last));
    offsets[2] = 3;
    FAILS(INVALID_ARGUMENT, koblitz_scan(&paid, 1, &report, wallets, 2, &rows));
    rows.count = (size_t)-1;
    FAILS(INVALID_ARGUMENT, koblitz_scan(&paid, 1, &report, wallets, 2, &rows));

    koblitz_secret_key_free(scan);
    koblitz_secret_key_free(spend);
    koblitz_secret_key_free(output_key);
    koblitz_wallet_free(wallets[0]);
    koblitz_wallet_free(wallets[1]);
}

/* Makes the call once for each P() in it, with that pointer null and all else sound. */
static int nulled, seen;
static int is_nulled(void) { return seen++ == nulled; }
#define P(pointer) (is_nulled() ? NULL : (pointer))
#define EACH_NULL(call)                                        \
    for (nulled = 0; nulled == 0 || nulled < seen; nulled++) { \
        seen = 0;                                              \
        FAILS(NULL_POINTER, call);                             \
    }

static void null_pointers(koblitz_secret_key *key) {
    uint8_t out[72], point[33], signature[64], der[72], *x = point + 1;
    uint32_t numbers[2] = {0, 1};
    size_t size;
    char text[120];
    koblitz_secret_key *new_key;
    koblitz_wallet *wallet = descriptor_wallet(), *new_wallet;
    koblitz_payment paid;
    koblitz_scan_report report;
    koblitz_ecdsa_item ecdsa = {signature, x, point, 33};
    koblitz_schnorr_item schnorr = {signature, x, 32, x};
    koblitz_input input = {ZEROS, {x, 1}, {x, 1}, NULL, 0};
    koblitz_rows rows = {1, point, 33, numbers, x, 1};
    OK(koblitz_public_key(point, 33, key));
    OK(koblitz_ecdsa_sign(signature, x, key, 0));
    OK(koblitz_ecdsa_to_der(der, &size, signature));

    EACH_NULL(koblitz_secret_key_new(P(&new_key), P(x)));
    EACH_NULL(koblitz_secret_key_export(P(out), P(key)));
    EACH_NULL(koblitz_secret_key_add_tweak(P(&new_key), P(key), P(x)));
    EACH_NULL(koblitz_secret_key_add_x_only_tweak(P(&new_key), P(key), P(x)));
    EACH_NULL(koblitz_public_key(P(out), 33, P(key)));
    EACH_NULL(koblitz_public_key_convert(P(out), 65, P(point), 33));
    EACH_NULL(koblitz_public_key_add_tweak(P(out), P(point), 33, P(x)));
    EACH_NULL(koblitz_x_only_add_tweak(P(out), P(x), P(x)));
    EACH_NULL(koblitz_ecdh(P(out), P(point), 33, P(key)));
    EACH_NULL(koblitz_ecdsa_sign(P(out), P(x), P(key), 0));
    EACH_NULL(koblitz_ecdsa_verify(P(signature), P(x), P(point), 33, 0));
    EACH_NULL(koblitz_ecdsa_from_der(P(out), P(der), size, 0));
    EACH_NULL(koblitz_ecdsa_to_der(P(out), P(&size), P(signature)));
    EACH_NULL(koblitz_schnorr_sign(P(out), P(x), 32, P(key), P(x)));
    EACH_NULL(koblitz_schnorr_verify(P(signature), P(x), 32, P(x)));
    EACH_NULL(koblitz_ecdsa_verify_batch(P(verdicts), P(&ecdsa), 1, 0));
    EACH_NULL(koblitz_schnorr_verify_batch(P(verdicts), P(&schnorr), 1));
    EACH_NULL(koblitz_wallet_new(P(&new_wallet), P(key), P(point), P(numbers), 2));
    EACH_NULL(koblitz_wallet_from_descriptor(P(&new_wallet), P("sp()"), 4, P(text), 120));
    EACH_NULL(koblitz_wallet_address(P(text), P(wallet), KOBLITZ_MAINNET, 0));
    EACH_NULL(koblitz_tweak(P(out), P(&input), 1));
    EACH_NULL(koblitz_scan(P(&paid), 1, P(&report), P(&wallet), 1, P(&rows)));
    EACH_NULL(koblitz_scan(&paid, 1, &report, &(koblitz_wallet *){P(wallet)}, 1,
                           &(koblitz_rows){1, P(point), 33, P(numbers), P(x), 1}));
    koblitz_wallet_free(wallet);
    koblitz_wallet_free(NULL);
    koblitz_secret_key_free(NULL);
}

int main(void) {
    koblitz_secret_key *three = small_key(3);
    keys(three);
    ecdsa(three);
    schnorr(three);
    silent_payments();
    labels();
    null_pointers(three);
    koblitz_secret_key_free(three);
    REQUIRE(strstr(koblitz_status_message(KOBLITZ_NULL_POINTER), "null"));
    REQUIRE(strstr(koblitz_status_message(-1), "unknown"));
    printf("koblitz %s on %s: the C tests pass.\n", koblitz_version(), koblitz_backend());
    return 0;
}

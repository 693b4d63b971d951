/* Batches, through their header, must start no thread and leave glibc's allocator as it was. */
#undef NDEBUG
#include <assert.h>
#include <dirent.h>
#include <malloc.h>
#include <secp256k1_koblitz.h>
#include <secp256k1_schnorrsig.h>
#include <string.h>

#define COUNT 40

static int threads(void) {
    DIR *tasks = opendir("/proc/self/task");
    int count = -2; /* For "." and "..". */
    while (readdir(tasks)) count++;
    closedir(tasks);
    return count;
}

int main(void) {
    secp256k1_context *ctx = secp256k1_context_create(SECP256K1_CONTEXT_NONE);
    secp256k1_koblitz_schnorrsig_item items[COUNT];
    unsigned char secret[32] = {1}, message[32] = {2}, results[COUNT];
    for (int i = 0; i < COUNT; i++) {
        secp256k1_keypair keypair;
        secret[1] = (unsigned char)i;
        items[i].msg = message;
        items[i].msglen = sizeof message;
        assert(secp256k1_keypair_create(ctx, &keypair, secret));
        assert(secp256k1_keypair_xonly_pub(ctx, &items[i].pubkey, NULL, &keypair));
        assert(secp256k1_schnorrsig_sign32(ctx, items[i].sig64, message, &keypair, NULL));
    }
    assert(secp256k1_koblitz_verify_all(ctx, items, COUNT, NULL, 0));
    items[7].sig64[63] ^= 1;
    assert(!secp256k1_koblitz_verify_all(ctx, items, COUNT, NULL, 0));
    assert(!secp256k1_koblitz_schnorrsig_verify_batch(ctx, results, items, COUNT));
    assert(memchr(results, 0, COUNT) == &results[7]);

    assert(threads() == 1);
    /* After the core's hint, a block of this size would come from the heap, not from mmap. */
    size_t mapped = mallinfo2().hblks;
    void *block = malloc(6 << 20);
    assert(block && mallinfo2().hblks == mapped + 1);
    free(block);
    secp256k1_context_destroy(ctx);
    return 0;
}

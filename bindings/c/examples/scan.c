/* Scans the bundled regtest table for its wallet: scan < examples/regtest/tweaks.csv */
#include <koblitz.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Published test keys. A real program reads its own from a file. */
static const char SCAN_KEY[] = "8f965c6009b975119ca05f6b2aeca73505d3110a2ea19b30abf4de310054e9c0";
static const char SPEND_KEY[] = "02e8f74af1c31c2a8cf7fc34f981470b46e0064c5d4d91e7a3f61f462891e5b485";
static const uint32_t LABELS[] = {1, 1001337};

enum { MAX_ROWS = 256, MAX_OUTPUTS = 4096 };
static char txids[MAX_ROWS][65];
static uint8_t tweaks[MAX_ROWS][33], outputs[MAX_OUTPUTS][32];
static uint32_t offsets[MAX_ROWS + 1];
static koblitz_payment payments[MAX_OUTPUTS];

static void die(const char *cause) {
    fprintf(stderr, "error: %s\n", cause);
    exit(1);
}

static void check(koblitz_status status) {
    if (status != KOBLITZ_OK) die(koblitz_status_message(status));
}

static void from_hex(uint8_t *bytes, size_t size, const char *text) {
    if (strspn(text, "0123456789abcdef") != 2 * size) die("bad hex");
    for (size_t i = 0; i < size; i++) sscanf(text + 2 * i, "%2hhx", &bytes[i]);
}

static void print_hex(const uint8_t bytes[32], char end) {
    for (int i = 0; i < 32; i++) printf("%02x", bytes[i]);
    putchar(end);
}

/* Each line ends in txid,tweak,outputs. An output is vout:key:value. */
static koblitz_rows read_rows(void) {
    static char line[1 << 20];
    koblitz_rows rows = {0, tweaks[0], 33, offsets, outputs[0], 0};
    if (!fgets(line, sizeof line, stdin)) die("no header");
    while (fgets(line, sizeof line, stdin)) {
        char tweak[67], key[65];
        int used;
        if (rows.count == MAX_ROWS) die("too many rows");
        if (sscanf(line, "%*d,%*64s,%*[a-z],%*d,%64s,%66s,%n", txids[rows.count], tweak, &used) != 2)
            die("bad row");
        from_hex(tweaks[rows.count], 33, tweak);
        for (char *at = line + used; sscanf(at, "%*d:%64s:%*d%n", key, &used) == 1; at += used) {
            if (rows.output_count == MAX_OUTPUTS) die("too many outputs");
            from_hex(outputs[rows.output_count++], 32, key);
        }
        offsets[++rows.count] = (uint32_t)rows.output_count;
    }
    return rows;
}

int main(void) {
    uint8_t scan_bytes[32], spend_key[33];
    from_hex(scan_bytes, 32, SCAN_KEY);
    from_hex(spend_key, 33, SPEND_KEY);

    koblitz_secret_key *scan_key;
    koblitz_wallet *wallet;
    check(koblitz_secret_key_new(&scan_key, scan_bytes));
    check(koblitz_wallet_new(&wallet, scan_key, spend_key, LABELS, 2));
    koblitz_secret_key_free(scan_key);

    koblitz_rows rows = read_rows();
    koblitz_scan_report report;
    check(koblitz_scan(payments, MAX_OUTPUTS, &report, &wallet, 1, &rows));
    koblitz_wallet_free(wallet);

    puts("txid,output_key,priv_key_tweak");
    for (size_t i = 0; i < report.payment_count; i++) {
        printf("%s,", txids[payments[i].row]);
        print_hex(outputs[payments[i].output], ',');
        print_hex(payments[i].priv_key_tweak, '\n');
    }
    return 0;
}

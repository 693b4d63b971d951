// The BIP-352 scan for k = 0. Item i is wallet i / rows and row i % rows.
//
// The order is scan_decode, scan_multiply, invert, scan_hash, scan_output, invert and scan_match.
// Labels then take an invert and a scan_match for each group of them, or else scan_lift, invert
// and scan_look_up. Everything after the hash is public.

#define WALLET(i) (args.wallets + (i) / args.rows * WALLET_WORDS)
#define FIRST_OUTPUT(row) memory[args.offsets + (row)]

NUMBER(GENERATOR_X)
NUMBER(GENERATOR_Y)

// Sets (PX, PY) to each row's tweak. G stands in for one that is off the curve, since multiplying
// that would leak the scan key.
KERNEL(scan_decode) {
    FOR_ITEM(row);
    Xy p;
    u32 valid;
    if (args.compressed) {
        GLOBAL const u32 *tweak = memory + args.tweaks + row * 9;
        p.x = load_big_endian(tweak + 1);
        p.y = fe_normal(fe_root(curve_rhs(p.x)));
        p.y = fe_negate_if(mask_of((p.y.w[0] ^ tweak[0]) & 1), p.y);
        valid = word_is_zero((tweak[0] | 1) ^ 3);
    } else {
        GLOBAL const u32 *tweak = memory + args.tweaks + row * 16;
        p = xy_of(load_strided(tweak, 1), load_strided(tweak + 8, 1));
        valid = is_below(p.y, number_FIELD_P());
    }
    valid &= is_below(p.x, number_FIELD_P()) & fe_is_zero(fe_sub(fe_square(p.y), curve_rhs(p.x)));
    if (!valid) {
        STATUS(row) = STATUS_INVALID;
        p = xy_of(number_GENERATOR_X(), number_GENERATOR_Y());
    }
    STORE_XY(COLUMN_PX, row, p);
}

// Sets (X, Y, Z) to the shared secret. With fewer threads than items, each takes several in turn.
KERNEL(scan_multiply) {
    if (THREAD_INDEX >= args.threads) return;
    ROLLED for (u32 i = THREAD_INDEX; i < args.count; i += args.threads) {
        Xy table[ENTRY_COUNT];
        STORE(COLUMN_Z, i, fill_table(table, LOAD_XY(COLUMN_PX, i % args.rows)));
        Xyz sum = sum_digits(table, memory + WALLET(i), 1, DIGITS_SECRET);
        sum.z = fe_mul(sum.z, LOAD(COLUMN_Z, i));
        STORE_XYZ(i, sum);
    }
}

// Sets K to the hash of the shared secret.
KERNEL(scan_hash) {
    FOR_ITEM(i);
    Xy secret = to_affine(LOAD_XYZ(i));
    // The tag's block, then the parity byte, x and a counter of zero.
    U256 first = shift_right(secret.x, 2 | (secret.y.w[0] & 1), 8);
    U256 second = padding((u64)secret.x.w[0] << 56 | 0x800000, 64 + 33 + 4);
    STORE(COLUMN_K, i, compress(number_TAG_SHARED_SECRET(), first, second));
}

// Sets (X, Y, Z) to K * G plus the spend key. The spend key comes last: as the first term, a small
// multiple of G would meet its equal in the table, whatever the row. Now it has to be K * G itself,
// or its negation, and nobody knows K for a planted row.
KERNEL(scan_output) {
    FOR_ITEM(i);
    U256 digits = odd_digits(LOAD(COLUMN_K, i));
    Xyz sum = with_z(take_public_term(tables, &digits, 0), small(1));
    ROLLED for (u32 window = 1; window <= PUBLIC_WINDOWS; window++) {
        Xy term = window < PUBLIC_WINDOWS ? take_public_term(tables, &digits, window)
                                          : load_point(memory + WALLET(i) + WALLET_SPEND);
        sum = add_distinct(sum, term);
    }
    STORE_XYZ(i, sum);
}

// The host has sorted each row that has more than NARROW_ROW outputs.
INLINE bool has_prefix(GLOBAL const u32 *prefixes, u32 from, u32 to, U256 x) {
    ROLLED while (to - from > NARROW_ROW) {
        u32 middle = from + (to - from) / 2;
        u32 low = prefixes[2 * middle], high = prefixes[2 * middle + 1];
        if (high < x.w[7] || (high == x.w[7] && low <= x.w[6])) from = middle; else to = middle;
    }
    bool found = false;
    ROLLED for (u32 at = from; at < to; at++) {
        if (prefixes[2 * at] == x.w[6] && prefixes[2 * at + 1] == x.w[7]) found = true;
    }
    return found;
}

// The product of the chords' denominators for one group of labels, and those that lead up to it.
INLINE U256 label_products(PRIVATE U256 *partial, GLOBAL const u32 *labels, u32 count, U256 x) {
    U256 product = small(1);
    ROLLED for (u32 j = 0; j < count; j++) {
        partial[j] = product;
        U256 dx = fe_sub(load_big_endian(labels + 16 * j), x);
        product = j == 0 ? dx : fe_mul(product, dx);
    }
    return product;
}

INLINE u32 labels_in_group(u32 labels, u32 group) {
    u32 before = group * LABEL_GROUP;
    return labels <= before ? 0 : labels - before < LABEL_GROUP ? labels - before : LABEL_GROUP;
}

// Pass 0 makes (X, Y) affine and tests it. Pass g + 1 tests its sums with the labels of group g.
// Each pass leaves in Z what the next needs inverted.
KERNEL(scan_match) {
    FOR_ITEM(i);
    u32 from = FIRST_OUTPUT(i % args.rows), to = FIRST_OUTPUT(i % args.rows + 1);
    GLOBAL const u32 *prefixes = memory + args.prefixes;
    GLOBAL const u32 *labels = memory + memory[WALLET(i) + WALLET_LABELS];
    u32 label_count = memory[WALLET(i) + WALLET_LABELS + 1];

    Xy p = LOAD_XY(COLUMN_X, i);
    U256 inverse = LOAD(COLUMN_Z, i), partial[LABEL_GROUP];
    bool is_exceptional = fe_is_zero(inverse) != 0, found = false;
    if (args.pass == 0) {
        p = to_affine(with_z(p, inverse));
        STORE_XY(COLUMN_X, i, p);
        found = has_prefix(prefixes, from, to, p.x);
    } else {
        GLOBAL const u32 *group = labels + 16 * LABEL_GROUP * (args.pass - 1);
        u32 left = labels_in_group(label_count, args.pass - 1);
        label_products(partial, group, left, p.x);
        ROLLED while (left-- > 0) {
            Xy label = load_point(group + 16 * left);
            U256 own = inverse;
            if (left > 0) {
                own = fe_mul(inverse, partial[left]);
                inverse = fe_mul(inverse, fe_sub(label.x, p.x));
            }
            if (has_prefix(prefixes, from, to, chord_x(p, label, own))) found = true;
        }
    }
    u32 next = labels_in_group(label_count, args.pass);
    STORE(COLUMN_Z, i, label_products(partial, labels + 16 * LABEL_GROUP * args.pass, next, p.x));

    if (STATUS(i) == 0 || STATUS(i) == STATUS_NO) {
        STATUS(i) = is_exceptional ? STATUS_EXCEPTIONAL : found ? STATUS_YES : STATUS_NO;
    }
}

INLINE u32 row_of_output(GLOBAL const u32 *offsets, u32 rows, u32 output) {
    u32 low = 0, high = rows;
    ROLLED while (high - low > 1) {
        u32 middle = (low + high) / 2;
        if (offsets[middle] <= output) low = middle; else high = middle;
    }
    return low;
}

// With one wallet and whole keys. Sets (PX, PY) to each output, and Z to its chord's denominator.
// A key that is off the curve gives a meaningless point, which matches no label.
KERNEL(scan_lift) {
    FOR_ITEM(output);
    U256 x = load_big_endian(memory + args.keys + 8 * output);
    Xy point = xy_of(x, fe_root(curve_rhs(x)));
    STORE_XY(COLUMN_PX, output, point);
    u32 row = row_of_output(memory + args.offsets, args.rows, output);
    STORE(COLUMN_Z, output, fe_sub(x, LOAD(COLUMN_X, row)));
}

// Looks for output - P and -output - P in a hash table of the labels. Word 6 of an x picks the
// first slot to try; a slot holds word 7 with its low bit set, or zero if it is free. Labels can
// be made to crowd together, so a search that meets MAX_PROBES full slots is left to the CPU.
KERNEL(scan_look_up) {
    FOR_ITEM(output);
    u32 row = row_of_output(memory + args.offsets, args.rows, output);
    Xy p = LOAD_XY(COLUMN_X, row), point = LOAD_XY(COLUMN_PX, output);
    U256 inverse = LOAD(COLUMN_Z, output);
    ROLLED for (int side = 0; side < 2; side++) {
        U256 x = chord_x(p, point, inverse);
        ROLLED for (u32 probes = 1; probes <= MAX_PROBES; probes++) {
            u32 held = memory[args.slots + ((x.w[6] + probes - 1) & args.slot_mask)];
            if (held == 0) break;
            bool may_match = held == (x.w[7] | 1) || probes == MAX_PROBES;
            // Outputs of one row may race here, but all write the same.
            if (may_match && STATUS(row) == STATUS_NO) STATUS(row) = STATUS_CANDIDATE;
        }
        point.y = fe_sub(small(0), point.y);
    }
}

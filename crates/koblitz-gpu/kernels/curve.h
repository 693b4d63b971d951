// The group formulas, as in the core crate. Nothing here branches on a value.
//
// The additions are incomplete. An exceptional one gives z = 0, which every later step keeps, so
// the last kernel sees it and leaves that item to the CPU.

typedef struct { U256 x, y; } Xy;
typedef struct { U256 x, y, z; } Xyz; // The point (x / z^2, y / z^3).

#define LOAD_XY(x_column, i) xy_of(LOAD(x_column, i), LOAD((x_column) + 1, i))
#define STORE_XY(x_column, i, p) (STORE(x_column, i, (p).x), STORE((x_column) + 1, i, (p).y))
#define LOAD_XYZ(i) with_z(LOAD_XY(COLUMN_X, i), LOAD(COLUMN_Z, i))
#define STORE_XYZ(i, p) (STORE_XY(COLUMN_X, i, p), STORE(COLUMN_Z, i, (p).z))

INLINE Xy xy_of(U256 x, U256 y) {
    Xy r = {x, y};
    return r;
}

INLINE Xyz with_z(Xy p, U256 z) {
    Xyz r = {p.x, p.y, z};
    return r;
}

INLINE Xy load_point(GLOBAL const u32 *words) {
    return xy_of(load_big_endian(words), load_big_endian(words + 8));
}

INLINE Xyz choose_point(u32 mask, Xyz yes, Xyz no) {
    Xyz r = {choose(mask, yes.x, no.x), choose(mask, yes.y, no.y), choose(mask, yes.z, no.z)};
    return r;
}

// One step of a look-up that reads every entry.
INLINE Xy merge_if(u32 mask, Xy found, Xy entry) {
    EACH_WORD(i) {
        found.x.w[i] |= entry.x.w[i] & mask;
        found.y.w[i] |= entry.y.w[i] & mask;
    }
    return found;
}

INLINE U256 curve_rhs(U256 x) { return fe_add(fe_extend(x, 1, x), small(7)); }

// The same point, for a z that is u times larger. 3M + 1S.
INLINE Xy scale(Xy p, U256 u) {
    U256 uu = fe_square(u);
    return xy_of(fe_mul(p.x, uu), fe_mul(p.y, fe_mul(uu, u)));
}

// The unique coordinates of a point whose z has been inverted. An inverse of zero gives (0, 0).
INLINE Xy to_affine(Xyz p) {
    Xy r = scale(xy_of(p.x, p.y), p.z);
    return xy_of(fe_normal(r.x), fe_normal(r.y));
}

// The unique x of p + q, given 1 / (q.x - p.x).
INLINE U256 chord_x(Xy p, Xy q, U256 inverse) {
    U256 slope = fe_mul(fe_sub(q.y, p.y), inverse);
    return fe_normal(fe_sub(fe_sub(fe_square(slope), p.x), q.x));
}

// The sum of *p and *p + (dx, dy), which share a z. The sum and *p come out for a z that is dx
// times larger. 4M + 2S.
INLINE Xy add_co_z(PRIVATE Xy *p, U256 dx, U256 dy) {
    U256 square = fe_square(dx);
    p->x = fe_mul(p->x, square);
    U256 cube = fe_mul(dx, square);
    p->y = fe_mul(p->y, cube);
    U256 x = fe_sub(fe_sub(fe_sub(fe_square(dy), cube), p->x), p->x);
    return xy_of(x, fe_sub(fe_mul(dy, fe_sub(p->x, x)), p->y));
}

// 8M + 3S.
INLINE Xyz add_distinct(Xyz p, Xy q) {
    Xy own = xy_of(p.x, p.y);
    q = scale(q, p.z);
    U256 dx = fe_sub(q.x, p.x), dy = fe_sub(q.y, p.y);
    U256 z = fe_mul(p.z, dx);
    return with_z(add_co_z(&own, dx, dy), z);
}

// Four 3-isogenies, 12M + 8S, with no exceptional case.
INLINE Xyz times_nine(Xyz p) {
    ROLLED for (int i = 0; i < 4; i++) {
        p.z = fe_mul(p.z, p.x);
        U256 xxx = fe_mul(fe_square(p.x), p.x);
        U256 gap = fe_shift(fe_sub(fe_square(p.y), xxx), 2);
        p.x = fe_add(xxx, gap);
        p.y = fe_mul(p.y, fe_sub(fe_sub(xxx, gap), gap));
    }
    p.z = fe_add(fe_shift(p.z, 3), p.z);
    return p;
}

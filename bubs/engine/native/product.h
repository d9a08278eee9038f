/* A plain matrix product on the step's tiles, for heads. NumPy's would leave threads spinning
 * on the cores that the next step, and the Keras backend, need. It also has no integers. */

enum { DEPTH = 256, WIDTH = 4 * LANES, TILES_BYTES = 64 * TILE_ROWS * DEPTH * 4 };
enum { MOST_ROWS = TILES_BYTES / DEPTH };
/* The largest int16 weight with which a slice's sums cannot overflow. */
enum { WEIGHT_LIMIT = INT32_MAX / DEPTH / BUBS_STATE_LIMIT(BUBS_INT16) - 1 };

/* WIDTH columns of a slice of the right operand, as the kernels read them. */
typedef struct {
    floats scales[4];
    ints offsets[4];
    ints panel[4 * DEPTH];
} strip;

/* Some levels of both operands. In integers, each row and each column has a scale of its own in
 * every slice, so that a few large values spoil little. */
typedef struct {
    size_t level, depth, words;
    floats columns[4 * DEPTH];
    strip strip;
    word tiles[TILES_BYTES / 4], scratch[DEPTH];
    float rows[TILE_ROWS][DEPTH], row_steps[MOST_ROWS];
} slice;

static void move_slice(const bubs_product *product, size_t level, slice *slice) {
    size_t members = (size_t)1 << product->type;
    slice->level = level;
    slice->depth = bubs_smaller(product->depth - level, DEPTH);
    size_t fours = (slice->depth + 4 * members - 1) / (4 * members);
    slice->words = product->type == BUBS_FLOAT32 ? slice->depth : 4 * fours;
}

/* Copies a panel's columns as [run pair][level][run][lane], with zeros beyond the matrix. */
static void pack_columns(const bubs_product *product, size_t column, const slice *slice,
                         float *panel) {
    size_t down = product->right_strides[0], across = product->right_strides[1];
    size_t width = bubs_smaller(product->columns - column, WIDTH), half = WIDTH / 2;
    size_t levels = slice->words << product->type;
    const float *source = product->right + slice->level * down + column * across;
    if (width < WIDTH || slice->depth < levels) memset(panel, 0, levels * WIDTH * sizeof(float));
    if (width == WIDTH && across == 1) {
        for (size_t index = 0; index < slice->depth; index++, source += down) {
            memcpy(panel + index * half, source, half * sizeof(float));
            memcpy(panel + (levels + index) * half, source + half, half * sizeof(float));
        }
        return;
    }
    for (size_t lane = 0; lane < width; lane++) {
        float *target = panel + lane / half * levels * half + lane % half;
        for (size_t index = 0; index < slice->depth; index++)
            target[index * half] = source[index * down + lane * across];
    }
}

/* Does to a run of columns what pack.c does to a recurrent matrix, with a column in each lane. */
INLINE void round_columns(bubs_type type, const slice *slice, size_t run, strip *strip) {
    const int members = 1 << type, bits = 32 / members; /* Of a word, and of each member. */
    const floats *values = slice->columns + run / 2 * 2 * members * slice->words + run % 2;
    floats step = {0}, spoilt = {0};
    for (size_t group = 0; group < slice->words * members / 8; group++) {
        floats sum = {0}, size = {0}, peak = {0};
        UNROLLED for (size_t member = 0; member < 8; member++) {
            size_t level = 8 * group + member;
            if (type == BUBS_INT8) level = bubs_member_of_group(group, member);
            floats value = values[2 * level];
            sum += value;
            size += magnitude(value);
            peak = larger(peak, magnitude(value));
        }
        floats group_sum = (size + magnitude(sum)) * (0.5f / BUBS_GROUP_LIMIT);
        step = larger(step, peak * (1.0f / (type == BUBS_INT8 ? INT8_MAX : WEIGHT_LIMIT)));
        if (type == BUBS_INT8 && SUMS_IN_16_BITS) step = larger(step, group_sum);
        spoilt += size * 0.0f; /* NaN, if any value is not finite. */
    }
    floats inverse = choose(step > splat(1e-30f), 1.0f / step, splat(0)), total = {0};
    ints *words = strip->panel + run / 2 * 2 * slice->words + run % 2;
    for (size_t index = 0; index < slice->words; index++) {
        unsigned_ints packed = {0};
        UNROLLED for (int member = 0; member < members; member++) {
            floats shifted = values[2 * (members * index + member)] * inverse + 12582912.0f;
            packed |= ((unsigned_ints)shifted & ((1u << bits) - 1)) << bits * member;
            total += shifted - 12582912.0f;
        }
        words[2 * index] = (ints)packed;
    }
    strip->scales[run] = step + spoilt;
    total = choose(spoilt == splat(0), total, splat(0));
    int zero_point = type == BUBS_INT8 ? INT8_ZERO_POINT : 0;
    strip->offsets[run] = __builtin_convertvector(total, ints) * zero_point;
}

static void pack_strip(const bubs_product *product, size_t column, slice *slice, strip *strip) {
    bubs_type type = product->type;
    pack_columns(product, column, slice,
                 type == BUBS_FLOAT32 ? (float *)strip->panel : (float *)slice->columns);
    for (size_t run = 0; run < 4; run++) {
        if (type == BUBS_INT16) round_columns(BUBS_INT16, slice, run, strip);
        if (type == BUBS_INT8) round_columns(BUBS_INT8, slice, run, strip);
    }
}

/* A packed right operand has its strips slice by slice. */
static size_t strip_index(const bubs_product *product, size_t level, size_t column) {
    return level / DEPTH * ((product->columns + WIDTH - 1) / WIDTH) + column / WIDTH;
}

static void *pack_right(const bubs_product *product) {
    slice *slice = bubs_allocate(sizeof *slice);
    size_t count = strip_index(product, product->depth + DEPTH - 1, 0);
    strip *strips = slice ? bubs_allocate(count * sizeof *strips) : NULL;
    for (size_t level = 0; strips && level < product->depth; level += DEPTH) {
        move_slice(product, level, slice);
        for (size_t column = 0; column < product->columns; column += WIDTH)
            pack_strip(product, column, slice, strips + strip_index(product, level, column));
    }
    free(slice);
    return strips;
}

static const strip *strip_at(const bubs_product *product, size_t column, slice *slice) {
    if (product->packed_right)
        return (strip *)product->packed_right + strip_index(product, slice->level, column);
    pack_strip(product, column, slice, &slice->strip);
    return &slice->strip;
}

static void pack_tiles(const bubs_product *product, size_t top, size_t height, slice *slice) {
    size_t down = product->left_strides[0], across = product->left_strides[1];
    for (size_t row = 0; row < height; row += TILE_ROWS) {
        const float *source = product->left + (top + row) * down + slice->level * across;
        size_t rows = bubs_smaller(height - row, TILE_ROWS);
        for (size_t index = 0; across != 1 && index < slice->depth; index++)
            for (size_t at = 0; at < rows; at++)
                slice->rows[at][index] = source[at * down + index * across];
        for (size_t at = 0; at < rows; at++)
            slice->row_steps[row + at] =
                prepare_row(product->type, slice->depth, slice->words,
                            across == 1 ? source + at * down : slice->rows[at], slice->scratch,
                            slice->tiles + row * slice->words + at);
    }
}

static void add_tile(const bubs_product *product, size_t top, size_t row, size_t rows,
                     size_t column, const slice *slice, const strip *strip) {
    size_t stride = product->columns, width = bubs_smaller(stride - column, WIDTH);
    float *target = product->sums + (top + row) * stride + column;
    bubs_matrix matrix = {.type = product->type,
                          .scales = (float *)strip->scales,
                          .offsets = (int32_t *)strip->offsets};
    ints sums[TILE_ROWS][4];
    for (size_t at = 0; at < rows; at++)
        for (size_t lane = 0; lane < width; lane += 16)
            __builtin_prefetch(target + at * stride + lane, 1);
    const word *tile = slice->tiles + row * slice->words;
    tile_product(product->type, rows, tile, strip->panel, slice->words, sums);
    for (size_t at = 0; at < rows; at++, target += stride) {
        floats real[4];
        scale_sums(&matrix, 0, slice->row_steps[row + at], sums[at], real);
        UNROLLED for (size_t lane = 0; lane < WIDTH; lane += LANES) {
            if (lane >= width) break;
            size_t count = bubs_smaller(width - lane, LANES);
            store(target + lane, load(target + lane, count) + real[lane / LANES], count);
        }
    }
}

static int multiply(const bubs_product *product) {
    slice *slice = bubs_allocate(sizeof *slice);
    if (!slice) return -1;
    size_t most_rows = (size_t)MOST_ROWS / 4 << product->type;
    for (size_t top = product->first_row; top < product->stop_row; top += most_rows)
        for (size_t level = 0; level < product->depth; level += DEPTH) {
            size_t height = bubs_smaller(product->stop_row - top, most_rows);
            move_slice(product, level, slice);
            pack_tiles(product, top, height, slice);
            for (size_t column = 0; column < product->columns; column += WIDTH) {
                const strip *strip = strip_at(product, column, slice);
                for (size_t row = 0; row < height; row += TILE_ROWS) {
                    size_t rows = bubs_smaller(height - row, TILE_ROWS);
                    add_tile(product, top, row, rows, column, slice, strip);
                }
            }
        }
    free(slice);
    return 0;
}

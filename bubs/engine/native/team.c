/* Lets threads share each step, so that even one row uses all cores.
 *
 * A sweep takes one block of rows over the whole matrix, which is cut into shares of panels. A
 * thread claims its own shares, which its cache still holds, and then any that are left. There is
 * no barrier that all must reach: a thread that is not running is simply overtaken.
 *
 * If it is stopped in the middle of a share, another computes that share again. That is safe
 * because every node has a row of its own, so the late thread reads the same states and stores the
 * same bytes. Threads last for one call, which leaves none for a fork to lose. */
#define _DEFAULT_SOURCE
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

#include "kernel.h"

#define MAX_THREADS 32
#define SHARES_PER_THREAD 16
/* A block's states stay in the second-level cache while all panels pass over them. */
#define BLOCK_BYTES (200 * 1024)
/* So do the weights of a group of panels, while all of the block's tiles pass over them. */
#define GROUP_BYTES (128 * 1024)
#define LEAST_PATIENCE_NS 20000

/* A share's progress is twice the sweeps that it has finished, plus one while it is claimed. */
typedef struct {
    _Alignas(BUBS_ALIGNMENT) atomic_size_t progress;
} share;

typedef struct {
    const bubs_variant *variant;
    const bubs_matrix *matrix;
    const bubs_steps *steps;
    size_t threads;
    size_t block_rows;
    size_t group_panels;
    size_t share_count;
    share *shares;
} team;

typedef struct {
    _Alignas(BUBS_ALIGNMENT) const team *team;
    size_t rank;
    pthread_t thread;
    int is_prepared;
    bubs_block block;
} member;

static int64_t nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static void relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

/* Moves a share's progress on by one, if it is still at `from`. */
static int move_on(share *share, size_t from) {
    return atomic_load(&share->progress) == from &&
           atomic_compare_exchange_strong(&share->progress, &from, from + 1);
}

/* Item `turn` of the `index`th of `parts` even parts of `total` items, or `total` past its end. */
static size_t item_of(size_t total, size_t parts, size_t index, size_t turn, int reverse) {
    size_t start = total * index / parts, stop = total * (index + 1) / parts;
    return start + turn >= stop ? total : reverse ? stop - 1 - turn : start + turn;
}

static void compute_share(member *self, size_t index, size_t sweep) {
    const team *team = self->team;
    if (!self->is_prepared) team->variant->prepare(team->matrix, team->steps, &self->block);
    self->is_prepared = 1;
    size_t start = team->matrix->panels * index / team->share_count;
    size_t stop = team->matrix->panels * (index + 1) / team->share_count;
    /* A single tile reads each weight once, so none has to stay in the cache. */
    size_t most = self->block.rows > team->variant->tile_rows ? team->group_panels : BUBS_MAX_GROUP;
    for (size_t done = 0; done < stop - start; done += most) {
        size_t panels = bubs_smaller(most, stop - start - done);
        size_t first = sweep % 2 ? stop - done - panels : start + done;
        team->variant->compute(team->matrix, team->steps, &self->block, first, panels);
    }
    move_on(&team->shares[index], 2 * sweep + 1);
}

static void take_part(member *self, size_t sweep) {
    const team *team = self->team;
    size_t count = team->share_count;
    int64_t started = nanoseconds();
    self->is_prepared = 0;
    for (size_t offset = 0; offset < team->threads; offset++) {
        /* Sweeping back and forth starts on the panels that are still in cache. Another's shares
         * are taken from the end that their owner reaches last. */
        size_t owner = (self->rank + offset) % team->threads, index, turn = 0;
        int reverse = (sweep + (offset > 0)) % 2;
        while ((index = item_of(count, team->threads, owner, turn++, reverse)) < count)
            if (move_on(&team->shares[index], 2 * sweep)) compute_share(self, index, sweep);
    }
    int64_t now = nanoseconds(), deadline = now + (now - started) / 4 + LEAST_PATIENCE_NS;
    for (size_t index = 0; index < count; index++)
        while (atomic_load(&team->shares[index].progress) < 2 * sweep + 2) {
            if (nanoseconds() < deadline)
                relax();
            else
                compute_share(self, index, sweep);
        }
}

static void *work(void *argument) {
    member *self = argument;
    const bubs_steps *steps = self->team->steps;
    size_t most = self->team->block_rows, tile = self->team->variant->tile_rows, sweep = 0;
    for (size_t step = 0; step < steps->count; step++) {
        size_t first = (size_t)steps->starts[step], stop = (size_t)steps->starts[step + 1];
        for (size_t blocks = (stop - first + most - 1) / most; blocks > 0; blocks--) {
            /* Even blocks, because a last one of few rows would still read the whole matrix. */
            size_t rows = ((stop - first - 1) / blocks / tile + 1) * tile;
            self->block.first = first;
            self->block.rows = bubs_smaller(rows, stop - first);
            take_part(self, sweep++);
            first += self->block.rows;
        }
    }
    return NULL;
}

int bubs_advance(const bubs_variant *variant, const bubs_matrix *matrix, const bubs_steps *steps,
                 size_t threads) {
    threads = bubs_smaller(bubs_smaller(threads, MAX_THREADS), matrix->panels);
    size_t tiles = BLOCK_BYTES / (matrix->words * 4 * variant->tile_rows) + 1;
    size_t block_rows = bubs_smaller(tiles, BUBS_MAX_TILES) * variant->tile_rows;
    size_t panel_bytes = matrix->words * 4 * 4 * variant->lanes;
    size_t group_panels = bubs_smaller(1 + (GROUP_BYTES - 1) / panel_bytes, BUBS_MAX_GROUP);
    size_t count = threads == 1 ? 1 : bubs_smaller(threads * SHARES_PER_THREAD, matrix->panels);
    /* A row to spare at either end: one to work in, and one between two threads' cache lines. */
    size_t own_words = (block_rows + 2) * matrix->words;
    share *shares = bubs_allocate(count * sizeof *shares);
    member *members = bubs_allocate(threads * sizeof *members);
    int32_t *words = malloc(threads * own_words * sizeof *words);
    int has_memory = shares && members && words;
    if (has_memory) {
        team team = {variant, matrix, steps, threads, block_rows, group_panels, count, shares};
        for (size_t index = 0; index < count; index++) atomic_init(&shares[index].progress, 0);
        for (size_t rank = 0; rank < threads; rank++)
            members[rank] =
                (member){.team = &team, .rank = rank, .block.words = words + rank * own_words};
        /* The shares of a thread that cannot be started go to the others. */
        size_t started = 1;
        while (started < threads &&
               !pthread_create(&members[started].thread, NULL, work, &members[started]))
            started++;
        work(&members[0]);
        while (--started) pthread_join(members[started].thread, NULL);
    }
    free(shares);
    free(members);
    free(words);
    return has_memory ? 0 : -1;
}

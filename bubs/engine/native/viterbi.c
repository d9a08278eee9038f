/* A CRF's best path. It adds in the order of `viterbi` in crf.py, and gives the same numbers. */
#include "kernel.h"

/* The first tag with the highest `best[tag] + transitions[tag * stride]`. */
static size_t best_tag(size_t tags, const float *best, const float *transitions, size_t stride) {
    size_t chosen = 0;
    float highest = best[0] + transitions[0];
    for (size_t tag = 1; tag < tags; tag++) {
        float score = best[tag] + transitions[tag * stride];
        if (score > highest) {
            highest = score;
            chosen = tag;
        }
    }
    return chosen;
}

static void extend_paths(const bubs_crf *crf, const float *previous, const float *scores,
                         float *restrict best) {
    size_t tags = crf->tags;
    for (size_t tag = 0; tag < tags; tag++) best[tag] = previous[0] + crf->pairs[tag];
    for (size_t before = 1; before < tags; before++)
        for (size_t tag = 0; tag < tags; tag++) {
            float score = previous[before] + crf->pairs[before * tags + tag];
            best[tag] = score > best[tag] ? score : best[tag];
        }
    for (size_t tag = 0; tag < tags; tag++) best[tag] += scores[tag];
}

void bubs_viterbi(const bubs_crf *crf, size_t tokens, const float *scores, float *best,
                  int64_t *path) {
    if (!tokens) return;
    size_t tags = crf->tags, last = tokens - 1;
    for (size_t tag = 0; tag < tags; tag++) best[tag] = scores[tag] + crf->start[tag];
    for (size_t token = 1; token < tokens; token++)
        extend_paths(crf, best + (token - 1) * tags, scores + token * tags, best + token * tags);
    path[last] = (int64_t)best_tag(tags, best + last * tags, crf->end, 1);
    for (size_t token = last; token-- > 0;)
        path[token] =
            (int64_t)best_tag(tags, best + token * tags, crf->pairs + path[token + 1], tags);
}

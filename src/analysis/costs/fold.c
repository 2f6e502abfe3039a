#include "analysis/costs/fold.h"

uint32_t fold_position(struct fold *fold, uint64_t key)
{
    uint32_t position = map_position(&fold->positions, key);
    if (position == fold->rows.count)
        vector_push(&fold->rows, (struct fold_row){.key = key});
    return position;
}

struct folded_cost *fold_at(struct fold *fold, uint64_t key)
{
    uint32_t position = fold_position(fold, key);
    return &fold->rows.items[position].sum;
}

void fold_free(struct fold *fold)
{
    vector_free(&fold->rows);
    map_free(&fold->positions);
}

#include "analysis/costs/fold.h"

struct folded_cost *fold_at(struct fold *fold, uint64_t key)
{
    union map_value *position = map_insert(&fold->positions, key);
    if (!position->number) {
        vector_push(&fold->rows, (struct fold_row){.key = key});
        position->number = fold->rows.count;
    }
    return &fold->rows.items[position->number - 1].sum;
}

void fold_free(struct fold *fold)
{
    vector_free(&fold->rows);
    map_free(&fold->positions);
}

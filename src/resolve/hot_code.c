#include "resolve/hot_code.h"

#include "base/hash.h"
#include "profile/kept_code.h"
#include "runtimes/image.h"

enum {
    /* A function is hot if it is the leaf of so many stacks, among so many in a row. */
    HOT_COUNT = 4,
    WINDOW = 2048,
    /* Small callers count too, but only in one stack of so many. */
    CALLER_STRIDE = 16,
    CALLER_SIZE_MAX = 2048,
    /* With each such amount that is kept it takes twice as many, so room is left for the hottest.
     */
    DOUBLING_SIZE = KEPT_CODE_SIZE_MAX / 8,
    /* Stands for a function where its start is not known. */
    BLOCK_SIZE = 256,
};

void hot_code_free(struct hot_code *hot)
{
    map_free(&hot->counts);
    map_free(&hot->chosen);
}

void hot_code_begin_stack(struct hot_code *hot)
{
    hot->has_leaf = false;
    if (++hot->stack_count % WINDOW == 0)
        map_free(&hot->counts);
}

static bool may_be_copied(const struct hot_code *hot, const struct native_frame *native)
{
    const struct mapped_file *file = native->image ? &native->image->file : NULL;
    const struct binary *binary = file ? file->original ?: file->binary : NULL;
    return native->is_generated || (binary && (!hot->user || binary->status.st_uid == hot->user ||
                                               binary->status.st_mode & S_IROTH));
}

uint64_t hot_code_count(struct hot_code *hot, const struct profile *profile,
                        const struct native_frame *native, frame_id frame, bool only_as_leaf)
{
    bool is_caller = hot->has_leaf;
    hot->has_leaf = true;
    if (is_caller && (only_as_leaf || hot->stack_count % CALLER_STRIDE))
        return 0;
    uint64_t key = native->piece ? (uintptr_t)native->piece
                                 : hash_mix((uintptr_t)native->image,
                                            native->function_start ?: native->address / BLOCK_SIZE);
    key += is_caller;
    uint64_t needed = (uint64_t)HOT_COUNT << min_u64(profile->kept_code_size / DOUBLING_SIZE, 16);
    if (++map_insert(&hot->counts, key)->number < needed)
        return 0;
    if (hot->generation != profile->generation)
        map_free(&hot->chosen);
    hot->generation = profile->generation;
    /* Code is kept for a module. A function that a process has generated can be in several. */
    const struct frame *row = &profile->frames.items[frame];
    /* A block may hold several functions. Those that Java has yet to list lie further apart. */
    bool is_one =
        native->piece || native->function_start || (native->is_generated && !row->location_count);
    key = hash_mix(is_one ? key : row->address, row->module);
    if (map_insert(&hot->chosen, key + is_caller)->number++ || !may_be_copied(hot, native) ||
        (!is_one && kept_code_of_frame(profile, row)))
        return 0;
    return is_caller ? CALLER_SIZE_MAX : KEPT_FUNCTION_SIZE_MAX;
}

void hot_code_await(struct hot_code *hot, const struct native_frame *native, uint64_t size_max)
{
    struct unwind_table *table = native->image->table;
    struct address_range code =
        table ? unwind_table_function(table, native->address) : (struct address_range){0};
    hot->awaited_size += min_u64(code.end - code.start ?: size_max, size_max);
}

bool hot_code_take_need_for_answers(struct hot_code *hot, const struct profile *profile)
{
    if (profile->kept_code_size % DOUBLING_SIZE + hot->awaited_size < DOUBLING_SIZE)
        return false;
    hot->awaited_size = 0;
    return true;
}

#include "analysis/comparison/pairing.h"

#include "base/hash.h"
#include "base/map.h"
#include "base/system.h"

#define UNPAIRED UINT32_MAX

enum {
    WHOLE_PATH = 64,
    SHIFT_PAIRS_MAX = 1 << 16, /* bounds the search for how far an edit has moved the lines */
};

/* What two functions must agree in: how many parts at the end of each path, and the signature. */
static const struct evidence {
    uint8_t origin, file;
    bool signature;
} passes[] = {
    {WHOLE_PATH, WHOLE_PATH, true},
    {6, 6, true},
    {4, 4, true},
    {3, 3, true},
    {2, 2, true},
    {1, 1, true},
    {1, 1, false},
    {2, 0, true},
    {1, 0, true},
    {0, 2, true},
    {0, 1, true},
    {0, 0, true},
    {0, 0, false},
};

struct member {
    uint64_t key;
    struct namesake *namesake;
};

/* The functions that agree on the evidence and are still alone, by side and in the source's order.
 */
struct bucket {
    struct namesake *all;
    VECTOR(struct namesake *) sides[SIDE_COUNT];
};

static uint64_t hash_ending(const char *path, unsigned parts)
{
    const char *start = path + strlen(path);
    while (parts && start > path && (start[-1] != '/' || --parts))
        start--;
    return hash_bytes(start, strlen(start));
}

static uint64_t key_of(const struct namesake *namesake, const struct evidence *evidence)
{
    uint64_t place = hash_mix(hash_ending(namesake->origin, evidence->origin),
                              hash_ending(namesake->file, evidence->file));
    return hash_mix(place, evidence->signature ? (uintptr_t)namesake->signature : 0);
}

/* In the order of the number that they hold, decimal or hexadecimal. */
static int compare_variants(const char *a, const char *b)
{
    return compare_u64(strlen(a), strlen(b)) ?: strcmp(a, b);
}

static int compare_members(const void *left, const void *right)
{
    const struct member *a = left;
    const struct member *b = right;
    return compare_u64(a->key, b->key)
               ?: compare_u64(a->namesake->line, b->namesake->line)
               ?: compare_variants(a->namesake->variant, b->namesake->variant);
}

static bool both_known_and_different(const char *a, const char *b)
{
    return *a && *b && a != b;
}

/* In code that has not changed, nothing has moved. */
static bool may_be_one(const struct namesake *a, const struct namesake *b)
{
    if (!a->version || a->version != b->version)
        return true;
    bool lines_differ = a->line && b->line && a->line != b->line && a->signature[0] != '(';
    return !lines_differ && !both_known_and_different(a->signature, b->signature) &&
           !both_known_and_different(a->variant, b->variant) &&
           !(a->line && b->line && both_known_and_different(a->file, b->file) &&
             strcmp(base_name(a->file), base_name(b->file)) != 0);
}

static void pair(const struct bucket *bucket, struct namesake *before, struct namesake *after)
{
    if (before->leader == UNPAIRED && after->leader == UNPAIRED && may_be_one(before, after))
        before->leader = after->leader = (uint32_t)(after - bucket->all);
}

static void drop_paired(struct bucket *bucket)
{
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        size_t kept = 0;
        vector_for_each (namesake, &bucket->sides[side])
            if ((*namesake)->leader == UNPAIRED)
                bucket->sides[side].items[kept++] = *namesake;
        bucket->sides[side].count = kept;
    }
}

/* A key for pair_by(), or 0 for none. `detail` is its caller's. */
typedef uint64_t key_function(const struct namesake *namesake, int64_t detail);

static uint64_t key_of_position(const struct namesake *namesake, int64_t shift)
{
    int64_t line = namesake->line + (namesake->side == BEFORE ? shift : 0);
    return hash_mix((uint64_t)line, (uintptr_t)namesake->variant) | 1;
}

static uint64_t key_of_line(const struct namesake *namesake, int64_t shift)
{
    return namesake->line ? (uint64_t)(namesake->line + (namesake->side == BEFORE ? shift : 0)) : 0;
}

static uint64_t key_of_text(const struct namesake *namesake, int64_t lines)
{
    const char *second = lines > 1 ? namesake->text[1] : NULL;
    return namesake->text[0] ? hash_mix((uintptr_t)namesake->text[0], (uintptr_t)second) | 1 : 0;
}

/* Pairs those whose key no other of their side has. */
static void pair_by(struct bucket *bucket, key_function *key, int64_t detail)
{
    struct map holders[SIDE_COUNT] = {0};
    for (enum side side = BEFORE; side < SIDE_COUNT; side++)
        vector_for_each (namesake, &bucket->sides[side]) {
            bool is_taken = map_find(&holders[side], key(*namesake, detail));
            map_insert(&holders[side], key(*namesake, detail))->pointer =
                is_taken ? NULL : *namesake;
        }
    map_for_each (entry, &holders[BEFORE]) {
        struct namesake *after = map_pointer(&holders[AFTER], entry->key);
        if (entry->key && entry->value.pointer && after)
            pair(bucket, entry->value.pointer, after);
    }
    map_free(&holders[BEFORE]);
    map_free(&holders[AFTER]);
    drop_paired(bucket);
}

/* The shift that brings the most lines together, and of those the smallest. */
static int64_t likeliest_shift(const struct bucket *bucket)
{
    CLEANUP(map_free) struct map votes = {0};
    int64_t best = 0;
    uint64_t most = 0;
    if (bucket->sides[BEFORE].count * bucket->sides[AFTER].count > SHIFT_PAIRS_MAX)
        return 0;
    vector_for_each (before, &bucket->sides[BEFORE])
        vector_for_each (after, &bucket->sides[AFTER]) {
            int64_t shift = (int64_t)(*after)->line - (*before)->line;
            uint64_t count = ++map_insert(&votes, (uint64_t)shift)->number;
            if (count > most || (count == most && llabs(shift) < llabs(best))) {
                most = count;
                best = shift;
            }
        }
    return best;
}

static bool have_same_lines(const struct bucket *bucket)
{
    size_t count = bucket->sides[BEFORE].count;
    for (size_t i = 0; count == bucket->sides[AFTER].count && i < count; i++)
        if (bucket->sides[BEFORE].items[i]->line != bucket->sides[AFTER].items[i]->line)
            return false;
    return count == bucket->sides[AFTER].count;
}

/* Whether each side has functions of one file and one signature only, and any at all. */
static bool is_of_one_place(const struct bucket *bucket)
{
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        if (!bucket->sides[side].count)
            return false;
        const struct namesake *first = bucket->sides[side].items[0];
        vector_for_each (other, &bucket->sides[side])
            if ((*other)->origin != first->origin || (*other)->file != first->file ||
                (*other)->signature != first->signature)
                return false;
    }
    return true;
}

static void pair_in_bucket(struct bucket *bucket)
{
    if (!is_of_one_place(bucket))
        return;
    const struct namesake *before = bucket->sides[BEFORE].items[0];
    const struct namesake *after = bucket->sides[AFTER].items[0];
    bool has_lines = before->line && after->line;
    if (!has_lines || (before->version && before->version == after->version)) {
        pair_by(bucket, key_of_position, 0);
    } else if (!have_same_lines(bucket)) {
        pair_by(bucket, key_of_text, 1);
        pair_by(bucket, key_of_text, 2);
    }
    size_t count = bucket->sides[BEFORE].count;
    /* Lines and addresses have an order that an edit keeps. Hashes have none. */
    bool has_order = count == 1 || has_lines || starts_with(before->variant, " (0x");
    if (count == bucket->sides[AFTER].count && has_order) {
        for (size_t i = 0; i < count; i++)
            pair(bucket, bucket->sides[BEFORE].items[i], bucket->sides[AFTER].items[i]);
    } else if (has_lines) {
        int64_t shift = likeliest_shift(bucket);
        pair_by(bucket, key_of_position, shift);
        pair_by(bucket, key_of_line, shift);
    }
}

static void run_pass(namesake_list *namesakes, const struct evidence *evidence)
{
    AUTO_FREE VECTOR(struct member) members = {0};
    vector_for_each (namesake, namesakes)
        if (namesake->leader == UNPAIRED)
            vector_push(&members, (struct member){key_of(namesake, evidence), namesake});
    vector_sort(&members, compare_members);
    struct bucket bucket = {.all = namesakes->items};
    vector_for_each (member, &members) {
        vector_push(&bucket.sides[member->namesake->side], member->namesake);
        if (member != vector_last(&members) && member[1].key == member->key)
            continue;
        pair_in_bucket(&bucket);
        bucket.sides[BEFORE].count = bucket.sides[AFTER].count = 0;
    }
    vector_free(&bucket.sides[BEFORE]);
    vector_free(&bucket.sides[AFTER]);
}

/* Whether `coarse` lacks what makes `fine` one of several, as folded text of another tool does. */
static bool may_include(const struct namesake *coarse, const struct namesake *fine)
{
    return !*coarse->signature && !*coarse->variant &&
           (!*coarse->origin ||
            (strcmp(base_name(coarse->origin), base_name(fine->origin)) == 0 &&
             (*fine->signature || (!coarse->line && (fine->line || *fine->variant)))));
}

/* Their sum is then all that can be compared. */
static void join_under_coarse(namesake_list *namesakes, enum side side)
{
    struct namesake *coarse = NULL;
    vector_for_each (namesake, namesakes) {
        if (namesake->leader != UNPAIRED || namesake->side != side)
            continue;
        if (coarse)
            return;
        coarse = namesake;
    }
    vector_for_each (fine, namesakes)
        if (coarse && fine->side != side && fine->leader == UNPAIRED && may_include(coarse, fine))
            fine->leader = coarse->leader = (uint32_t)(coarse - namesakes->items);
}

void pair_namesakes(namesake_list *namesakes)
{
    struct namesake *all = namesakes->items;
    vector_for_each (namesake, namesakes)
        namesake->leader = UNPAIRED;
    if (namesakes->count == 2 && all[0].side != all[1].side)
        pair(&(struct bucket){.all = all}, &all[all[0].side], &all[all[1].side]);
    for (size_t i = 0; namesakes->count > 2 && i < COUNT_OF(passes); i++)
        run_pass(namesakes, &passes[i]);
    join_under_coarse(namesakes, BEFORE);
    join_under_coarse(namesakes, AFTER);
    vector_for_each (namesake, namesakes)
        if (namesake->leader == UNPAIRED)
            namesake->leader = (uint32_t)(namesake - all);
}

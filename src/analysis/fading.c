#include "analysis/fading.h"

#include "base/hash.h"

#include <math.h>

enum {
    /* Keeps the fractions of a faded sample. */
    SCALE = 4096,
    /* What is left of one sample after five half-lives. */
    FAINTEST = SCALE / 32,
    ENTRIES_MAX = 30000,
};

struct fader {
    double factor;
    double faintest; /* in scaled samples */
    uint64_t random;
};

/*
 * Dropping all that is faint would favour code with few distinct stacks. So a faint entry survives
 * by lot, and then stands for those that did not.
 */
static bool fade(void *context, type_id type, struct tally_entry *entry)
{
    struct fader *fader = context;
    double factor = fader->factor;
    double survival = (double)entry->measures.samples * factor / fader->faintest;
    if (survival < 1) {
        fader->random = hash_mix(fader->random, type + 1);
        if ((double)(uint32_t)fader->random >= survival * UINT32_MAX)
            return false;
        factor /= survival;
    }
    entry->measures.samples = (uint64_t)((double)entry->measures.samples * factor);
    entry->measures.weight = (uint64_t)((double)entry->measures.weight * factor);
    return true;
}

static double expected_survivors(const struct tally *tally, const struct fader *fader)
{
    double count = 0;
    vector_for_each (event, &tally->events)
        vector_for_each (entry, &event->entries)
            count += fmin(1, (double)entry->measures.samples * fader->factor / fader->faintest);
    return count;
}

static bool scale(void *context, type_id type, struct tally_entry *entry)
{
    (void)context;
    (void)type;
    entry->measures.samples = max_u64(entry->measures.samples, 1) * SCALE;
    entry->measures.weight = min_u64(entry->measures.weight, UINT64_MAX / SCALE) * SCALE;
    return true;
}

static void add(struct dataset *sum, const struct dataset *part, entry_editor *edit, void *context)
{
    static const struct filters everything = {.all_frames = true};
    struct error overflow; /* it leaves out the rest, until the sums have faded */
    dataset_add(sum, &part->tally, &everything, edit, context, &overflow);
}

struct dataset *fade_and_add(const struct dataset *old, double half_lives,
                             const struct dataset *fresh)
{
    struct dataset *sum = dataset_new();
    if (old) {
        struct fader fader = {.factor = exp2(-half_lives), .faintest = FAINTEST};
        fader.random = hash_bytes(&half_lives, sizeof half_lives);
        while (expected_survivors(&old->tally, &fader) > ENTRIES_MAX)
            fader.faintest *= 2;
        add(sum, old, fade, &fader);
    }
    add(sum, fresh, scale, NULL);
    return sum;
}

#include "sources/target/missing_library.h"

#include <string.h>

void census_free(struct census *census)
{
    vector_free(&census->absentees);
}

static struct absentee *find(const struct census *census, int32_t pid)
{
    vector_for_each (absentee, &census->absentees)
        if (absentee->pid == pid)
            return absentee;
    return NULL;
}

static void drop(struct census *census, struct absentee *absentee)
{
    *absentee = census->absentees.items[--census->absentees.count];
}

static bool was_seen_again(const struct absentee *absentee)
{
    return absentee->last_seen > absentee->first_seen;
}

bool census_add(struct census *census, int32_t pid, uint64_t time)
{
    struct task_status status;
    if (!procfs_read_status(pid, &status) || status.is_zombie)
        return false;
    struct absentee *absentee = find(census, pid);
    if (!absentee) {
        vector_push(&census->absentees, (struct absentee){.pid = pid, .first_seen = time});
        absentee = vector_last(&census->absentees);
    }
    absentee->last_seen = time;
    memcpy(absentee->name, status.name, sizeof absentee->name);
    return was_seen_again(absentee);
}

void census_end_round(struct census *census, uint64_t time)
{
    for (size_t i = census->absentees.count; i-- > 0;) {
        struct absentee *absentee = &census->absentees.items[i];
        if (!was_seen_again(absentee) && absentee->last_seen < time)
            drop(census, absentee);
    }
}

void census_excuse(struct census *census, int32_t pid)
{
    struct absentee *absentee = find(census, pid);
    if (absentee)
        drop(census, absentee);
}

bool census_take(struct census *census, uint64_t time, struct absentee *absentee)
{
    vector_for_each (candidate, &census->absentees) {
        if (was_seen_again(candidate) && candidate->first_seen < time) {
            *absentee = *candidate;
            drop(census, candidate);
            return true;
        }
    }
    return false;
}

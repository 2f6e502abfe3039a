#include "sampler/capture/library_churn.h"

#include "abi/loader.h"
#include "common/common.h"
#include "sampler/base/connection.h"
#include "sampler/base/libraries.h"
#include "sampler/base/ring.h"

#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define MILLISECOND INT64_C(1000000)
/* Two unloads within this time are churn, which is then taken to last as long again. */
#define CHURN_TIME (1000 * MILLISECOND)

enum {
    LISTING_SIZE_MAX = 256 << 10,
    /* Of the elapsed time. */
    WAITING_PART = 32,
    LISTING_PART = 10,
};

/* It is whole again when the clock reaches `paid_until`. */
struct budget {
    _Atomic int64_t paid_until;
    int64_t part, burst;
};

static struct budget waiting = {.part = WAITING_PART, .burst = 100 * MILLISECOND};
static struct budget listing = {.part = LISTING_PART, .burst = 5 * MILLISECOND};

/* These belong to the thread that has set `is_listing`. */
static atomic_flag is_listing = ATOMIC_FLAG_INIT;
static _Atomic uint32_t known_stamp;
static int64_t changed_at, unloaded_at, churn_until;
static struct mappings_record *record;

static bool budget_allows(const struct budget *budget, int64_t now)
{
    return budget->paid_until - now < budget->burst * budget->part;
}

static void budget_spend(struct budget *budget, int64_t now, int64_t spent)
{
    int64_t from = budget->paid_until;
    budget->paid_until = (from > now ? from : now) + spent * budget->part;
}

void churn_before_unload(void)
{
    if (!connection_is_active())
        return;
    int64_t now = (int64_t)time_on(CLOCK_MONOTONIC);
    if (!budget_allows(&waiting, now))
        return;
    connection_settle(false);
    budget_spend(&waiting, now, (int64_t)time_on(CLOCK_MONOTONIC) - now);
}

/* Moves the executable ones of the whole lines after `*kept` up to there. Returns the new size. */
static size_t keep_executable(char *text, size_t *kept, size_t size)
{
    char *line = text + *kept;
    for (char *end; (end = memchr(line, '\n', size - (size_t)(line - text))); line = end + 1) {
        size_t length = (size_t)(end + 1 - line);
        const char *access = memchr(line, ' ', length);
        if (access && end - access > 3 && access[3] == 'x') {
            memmove(text + *kept, line, length);
            *kept += length;
        }
    }
    size_t rest = size - (size_t)(line - text);
    memmove(text + *kept, line, rest);
    return *kept + rest;
}

/* It holds a descriptor for a moment, as the loader has just done. 0 on failure. */
static size_t read_mappings(char *text)
{
    long file = syscall(SYS_openat, AT_FDCWD, "/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return 0;
    size_t kept = 0;
    size_t size = 0;
    long count;
    while ((count = syscall(SYS_read, file, text + size, LISTING_SIZE_MAX - size)) > 0)
        size = keep_executable(text, &kept, size + (size_t)count);
    syscall(SYS_close, file);
    return count == 0 && size < LISTING_SIZE_MAX ? kept : 0;
}

static void send_mappings(struct agent_memory *memory, uint32_t stamp)
{
    if (!record && !(record = reserve_memory(sizeof *record + LISTING_SIZE_MAX)))
        return;
    record->kind = RECORD_MAPPINGS;
    record->listed_at = time_on(CLOCK_REALTIME);
    record->size = (uint32_t)read_mappings(record->text);
    if (!record->size || loader_has_unloaded(stamp, libraries_check()))
        return;
    struct reservation place = ring_reserve(memory, sizeof *record + record->size);
    if (!place.record)
        return;
    place.record->libraries = stamp;
    memcpy(place.record + 1, record, sizeof *record + record->size);
    ring_seal(place);
}

bool churn_before_sample(struct agent_memory *memory, uint32_t stamp)
{
    if (stamp == known_stamp || atomic_flag_test_and_set(&is_listing))
        return false;
    int64_t now = (int64_t)time_on(CLOCK_MONOTONIC);
    if (known_stamp && loader_has_unloaded(stamp, known_stamp)) {
        if (unloaded_at && now - unloaded_at < CHURN_TIME)
            churn_until = now + CHURN_TIME;
        unloaded_at = now;
    }
    bool was_steady = known_stamp && (uint64_t)(now - changed_at) > AGENT_STEADY_AFTER / 2;
    known_stamp = stamp;
    changed_at = now;
    if (now < churn_until && budget_allows(&listing, now)) {
        int64_t start = (int64_t)time_on(CLOCK_THREAD_CPUTIME_ID);
        send_mappings(memory, stamp);
        budget_spend(&listing, now, (int64_t)time_on(CLOCK_THREAD_CPUTIME_ID) - start);
    }
    atomic_flag_clear(&is_listing);
    return was_steady;
}

#include "heap/sampling/sites.h"

#include "heap/base/chance.h"
#include "heap/base/interpreter.h"
#include "heap/base/peek.h"
#include "heap/base/wiped_memory.h"
#include "heap/sampling/budget.h"
#include "heap/sampling/countdown.h"
#include "sampler/base/memory_reader.h"

#include <pthread.h>
#include <sys/mman.h>

enum {
    SITE_COUNT = 8192,
    SITES_PROBED = 8,
    /* What goes into a key. The first return address is usually the hook's own. */
    PYTHON_FRAMES = 3,
    RETURN_ADDRESSES = 4,
    WORDS_SCANNED = 32,
};

/*
 * A site's bytes are cut into strata as long as its interval, and one random point in each is
 * sampled. So its total is off by less than one interval, however few its samples are.
 */
struct site {
    _Atomic uint32_t tag;
    atomic_bool is_locked; /* for the stratum and the epoch */
    uint32_t epoch;
    _Atomic uint64_t live, freed; /* the second is halved in each epoch */
    uint64_t stratum, until_end;
    uint64_t until_point; /* 0 once it is passed */
};

static struct site *sites;

bool sites_prepare(void)
{
    if (!sites)
        sites = wiped_memory_reserve(SITE_COUNT * sizeof *sites);
    return sites;
}

void sites_clear(void)
{
    wiped_memory_clear(sites, SITE_COUNT * sizeof *sites);
}

void sites_release(void)
{
    munmap(sites, SITE_COUNT * sizeof *sites);
    sites = NULL;
}

/* The innermost frames and their instructions, or 0. A thread's own frames stand still for it. */
static uint64_t key_of_python(const struct heap_memory *memory)
{
    const struct interpreter *interpreter = interpreter_known();
    if (!interpreter || !memory->agent.has_python || interpreter->is_finalizing())
        return 0;
    const struct python_layout *layout = &memory->agent.python.layout;
    uintptr_t frame = peek((uintptr_t)interpreter->own_thread_state() + layout->thread_frame);
    if (layout->anchoring == PYTHON_CFRAMES)
        frame = peek(frame + layout->cframe_frame);
    uint64_t key = 0;
    for (int i = 0; frame && i < PYTHON_FRAMES; i++) {
        key = mix_bits(key + peek(frame + layout->frame_code)) +
              (uint32_t)peek(frame + layout->frame_instruction);
        frame = peek(frame + layout->frame_previous);
    }
    return key;
}

/* The nearest words on the stack that point into code. Most are return addresses. */
static uint64_t key_of_callers(const struct heap_memory *memory, uintptr_t stack_pointer,
                               int wanted)
{
    uint64_t key = 0;
    const uintptr_t *word = (const uintptr_t *)stack_pointer;
    size_t count = (BLOCK_SIZE - stack_pointer % BLOCK_SIZE) / sizeof *word;
    /* The stack may end with its page. */
    if (count > WORDS_SCANNED || is_peekable((uintptr_t)(word + count)))
        count = WORDS_SCANNED;
    for (const uintptr_t *end = word + count; wanted && word < end; word++) {
        uint32_t bit = heap_code_bit(*word);
        if (*word >= HEAP_CODE_GRANULE && memory->code[bit / 8] >> bit % 8 & 1) {
            key = mix_bits(key + *word);
            wanted--;
        }
    }
    return key;
}

/* The depth is measured from the thread's descriptor, so that threads of one kind agree on it. */
static uint64_t key_of(const struct heap_memory *memory, struct call_point point, size_t size)
{
    uint64_t python = key_of_python(memory);
    uint64_t key = mix_bits(point.return_address + ((uint64_t)size_class_of(size) << 56)) +
                   key_of_callers(memory, point.stack_pointer, python ? 1 : RETURN_ADDRESSES);
    return mix_bits(key + (python ?: (uintptr_t)pthread_self() - point.stack_pointer));
}

/* When the table is crowded, keys share a site. */
static uint32_t site_of(uint64_t key)
{
    uint32_t tag = (uint32_t)(key >> 32) | 1;
    for (uint32_t i = 0; i < SITES_PROBED; i++) {
        uint32_t site = (uint32_t)(key + i) % SITE_COUNT;
        uint32_t found = sites[site].tag;
        if (found == tag ||
            (!found && atomic_compare_exchange_strong(&sites[site].tag, &found, tag)))
            return site;
    }
    return (uint32_t)key % SITE_COUNT;
}

/* The sum of the strata whose points lie in the next `weight` bytes. */
static uint64_t cross_strata(struct site *site, uint64_t weight, uint64_t interval)
{
    if (site->stratum / 8 > interval)
        site->until_end = 0;
    uint64_t sum = 0;
    for (uint64_t step; weight; weight -= step) {
        if (!site->until_end) {
            site->stratum = site->until_end = interval;
            site->until_point = 1 + random_bits() % interval;
        }
        step = weight < site->until_end ? weight : site->until_end;
        site->until_end -= step;
        if (site->until_point && site->until_point <= step)
            sum += site->stratum;
        site->until_point = site->until_point > step ? site->until_point - step : 0;
    }
    return sum;
}

static uint64_t thin_out(struct site *site, uint64_t weight, uint64_t interval)
{
    if (atomic_exchange(&site->is_locked, true))
        return random_bits() % interval < weight ? interval : 0;
    uint32_t epochs = budget_epoch() - site->epoch;
    if (epochs)
        site->freed = epochs < 64 ? site->freed >> epochs : 0;
    site->epoch += epochs;
    weight = cross_strata(site, weight, interval);
    atomic_store_explicit(&site->is_locked, false, memory_order_release);
    return weight;
}

struct pick sites_pick(struct heap_memory *memory, struct call_point point, size_t size,
                       uint64_t weight)
{
    struct pick pick = {.site = site_of(key_of(memory, point, size))};
    struct site *site = &sites[pick.site];
    if (site->live > site->freed)
        budget_note_growth(size_class_of(size));
    pick.interval = budget_site_interval(memory, site->live, site->freed, size);
    if (weight < pick.interval)
        weight = thin_out(site, weight, pick.interval);
    /* It is rounded at random, so that it is right on average. */
    if (weight)
        pick.count = weight / size + (random_bits() % size < weight % size);
    return pick;
}

void sites_note_birth(uint32_t site, uint64_t weight)
{
    sites[site].live += weight;
    budget_note_birth(weight);
}

void sites_note_death(uint32_t site, uint64_t weight)
{
    sites[site].live -= weight;
    sites[site].freed += weight;
    budget_note_death(weight);
}

#include "heap/sampling/budget.h"

#include "abi/cpu_clock.h"
#include "common/common.h"
#include "heap/base/chance.h"
#include "heap/base/thread.h"

#include <time.h>

#define MILLISECOND UINT64_C(1000000)
#define EPOCH_LENGTH (2000 * MILLISECOND)

/* Samples get 1/64 of the CPU time. The stackwell process spends about as much on one as we do. */
#define SAMPLES_PART 64
#define SAMPLE_COST_FACTOR 2
#define SAMPLES_STEP (8 * MILLISECOND)
/* The candidates of each size class get 1/512. They are too short to be timed. */
#define CANDIDATES_PART 512
#define CANDIDATE_COST 150
#define CANDIDATES_STEP (3 * MILLISECOND)

enum {
    CANDIDATES_PER_PAYMENT = 64,
    /* A class in which no site has grown for so many payments is only churn, and pays more. */
    PAYMENTS_UNTIL_CHURN = 16,
    CHURN_SURCHARGE = 6,
    DOUBLINGS_MAX = 16,
    CANDIDATE_INTERVAL = 4 << 10,
    CANDIDATES_PER_SAMPLE = 16,
    SAMPLE_INTERVAL = 16 << 10,
    /* A process that has allocated little gets shorter intervals, down to the second. */
    EARLY_SAMPLES = 64,
    SAMPLE_INTERVAL_MIN = 64,
    /* More than so many live samples of one site, or of all, would add little. */
    SITE_SAMPLES = 512,
    LIVE_SAMPLES = 32768,
    /* Nor would more for what a site keeps freeing. Debt thins these out first. */
    CHURN_SAMPLES = 1024,
    FIRST_DOUBLINGS = 2,
    CHURN_DOUBLINGS_MAX = 4,
    /* Such a block can make the peak, and takes far longer to fill than to sample. */
    LARGE_BLOCK = 2 << 20,
    /* With less room than this in the ring, each further step doubles the intervals. */
    TIGHT_ROOM = 3 << 20,
    ROOM_STEP = 256 << 10,
};

/* A debt is kept as the time on `cpu_time` by which it will have been paid. */
static _Atomic uint64_t cpu_time, samples_paid_at, candidates_paid_at[SIZE_CLASSES];
static _Atomic uint64_t allocated, live_bytes;
static volatile uint8_t payments_since_growth[SIZE_CLASSES];

static uint64_t larger(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

void budget_reset(void)
{
    samples_paid_at = allocated = live_bytes = 0;
    for (size_t i = 0; i < SIZE_CLASSES; i++)
        candidates_paid_at[i] = 0;
}

static unsigned doublings_for(uint64_t paid_at, uint64_t step)
{
    uint64_t now = cpu_time;
    return (unsigned)smaller((larger(paid_at, now) - now) / step, DOUBLINGS_MAX);
}

static unsigned sample_doublings(void)
{
    return doublings_for(samples_paid_at, SAMPLES_STEP * SAMPLES_PART);
}

static uint64_t least_interval(void)
{
    uint64_t usual = (uint64_t)SAMPLE_INTERVAL
                     << (larger(sample_doublings(), FIRST_DOUBLINGS) - FIRST_DOUBLINGS);
    return larger(smaller(usual, larger(allocated / EARLY_SAMPLES, SAMPLE_INTERVAL_MIN)),
                  live_bytes / LIVE_SAMPLES);
}

uint64_t budget_site_interval(const struct heap_memory *memory, uint64_t live, uint64_t freed,
                              size_t size)
{
    uint64_t for_churn = freed / CHURN_SAMPLES;
    if (size >= LARGE_BLOCK && size >= for_churn)
        return size;
    for_churn <<= smaller(sample_doublings(), CHURN_DOUBLINGS_MAX);
    uint64_t interval = larger(larger(least_interval(), live / SITE_SAMPLES), for_churn);
    uint64_t tail = memory->agent.tail;
    uint64_t room = AGENT_RING_SIZE - smaller(memory->agent.head - tail, AGENT_RING_SIZE);
    return room < TIGHT_ROOM ? larger(interval, least_interval() << (TIGHT_ROOM - room) / ROOM_STEP)
                             : interval;
}

uint64_t budget_candidate_interval(unsigned size_class, uint64_t site_interval)
{
    uint64_t permitted = (uint64_t)CANDIDATE_INTERVAL << doublings_for(
                             candidates_paid_at[size_class], CANDIDATES_STEP * CANDIDATES_PART);
    uint64_t least = least_interval();
    return smaller(permitted, larger(larger(site_interval, least) / CANDIDATES_PER_SAMPLE,
                                     smaller(least / 4, CANDIDATE_INTERVAL)));
}

uint32_t budget_epoch(void)
{
    return (uint32_t)(cpu_time / EPOCH_LENGTH);
}

/*
 * The process's own clock would take longer with each thread. Reading the exact one would make the
 * scheduler switch tasks here, so that a profile of waiting blamed the hooks.
 */
static void read_cpu_time(void)
{
    uint64_t now = time_on(cpu_clock_of_thread(0, CPU_CLOCK_TICKS));
    cpu_time += now - smaller(self.cpu_time, now);
    self.cpu_time = now;
}

/* Two threads at once may lose one payment, which does no harm. */
static void pay(_Atomic uint64_t *paid_at, uint64_t cost)
{
    *paid_at = larger(*paid_at, cpu_time) + cost;
}

bool budget_picks_candidate(void)
{
    return random_bits() % CANDIDATES_PER_PAYMENT == 0;
}

void budget_pay_for_candidates(unsigned size_class)
{
    read_cpu_time();
    bool is_churn = payments_since_growth[size_class] >= PAYMENTS_UNTIL_CHURN;
    payments_since_growth[size_class] += !is_churn;
    pay(&candidates_paid_at[size_class], (uint64_t)CANDIDATES_PER_PAYMENT * CANDIDATE_COST *
                                             CANDIDATES_PART * (is_churn ? CHURN_SURCHARGE : 1));
}

void budget_note_growth(unsigned size_class)
{
    if (payments_since_growth[size_class])
        payments_since_growth[size_class] = 0;
}

uint64_t budget_begin_sample(void)
{
    return time_on(CLOCK_MONOTONIC);
}

/* A thread can lose its CPU in the middle of a sample, so one alone counts only for so much. */
void budget_end_sample(uint64_t begun_at)
{
    uint64_t cost = smaller(time_on(CLOCK_MONOTONIC) - begun_at, MILLISECOND / 4);
    read_cpu_time();
    pay(&samples_paid_at, cost * SAMPLE_COST_FACTOR * SAMPLES_PART);
}

void budget_note_birth(uint64_t weight)
{
    allocated += weight;
    live_bytes += weight;
}

void budget_note_death(uint64_t weight)
{
    live_bytes -= weight;
}

void budget_reset_after_fork(void)
{
    live_bytes = 0;
}

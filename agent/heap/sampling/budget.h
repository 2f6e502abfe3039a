/*
 * Chooses the intervals of both stages, so that sampling takes a small part of the CPU time.
 *
 * Work that goes beyond that part is a debt, and each further step of debt doubles the intervals.
 * So a burst gets many samples, and its cost grows only with the logarithm of its size. An interval
 * depends on the past alone, which keeps the estimates unbiased.
 */
#pragma once

#include "abi/heap.h"

/* Forgets all that was spent. */
void budget_reset(void);
/* A child keeps its parent's debts, so that a server does not pay for a burst at each fork. */
void budget_reset_after_fork(void);

/* The bytes between two samples of a site that has `live` bytes, and has freed `freed` of late. */
uint64_t budget_site_interval(const struct heap_memory *memory, uint64_t live, uint64_t freed,
                              size_t size);
/* The bytes until the next candidate of a class, after one whose site has that interval, or 0. */
uint64_t budget_candidate_interval(unsigned size_class, uint64_t site_interval);
/* Goes up every two seconds of CPU time. */
uint32_t budget_epoch(void);

/* Whether this candidate is one of the few that pay for all, by budget_pay_for_candidates(). */
bool budget_picks_candidate(void);
void budget_pay_for_candidates(unsigned size_class);
/* A candidate has come from a site that keeps more than it frees. */
void budget_note_growth(unsigned size_class);
/* Around a sample. The first gives what the second needs. */
uint64_t budget_begin_sample(void);
void budget_end_sample(uint64_t begun_at);
void budget_note_birth(uint64_t weight);
void budget_note_death(uint64_t weight);

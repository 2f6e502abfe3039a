/* Where the calls go: to the hooks' library of `stackwell trace`, which is loaded apart from us. */
#pragma once

#include "calls/calls.h"
#include "coreclr/il_rewriter.h"

#define TRACER_FUNCTIONS(each)                                                                     \
    each(active) each(state_fact) each(are_chosen) each(are_wanted) each(define) each(omit)        \
        each(enter) each(resume) each(unwind) each(leave_innermost) each(calibrate) each(attach)   \
            each(stop) each(release)
#define TRACER_MEMBER(name) __typeof__(stackwell_calls_##name) *(name);

/* The functions of calls/calls.h, once they are found. */
extern struct tracer {
    TRACER_FUNCTIONS(TRACER_MEMBER)
} tracer;

/* `library` is as for dlsym(). */
bool tracer_find(void *library);
bool tracer_is_found(void);
void tracer_note_tail_call(void);

/*
 * The hooks of rewritten methods. The first two take a method's id and give the frame of the call,
 * which the others take. They do nothing but between the start and the end of counting.
 */
il_hook tracer_enter, tracer_resume, tracer_leave, tracer_leave_for_tail_call;

void tracer_start_counting(void);
void tracer_end_counting(void);
/* Measures those hooks, the first time in a trace. */
void tracer_calibrate(uint32_t id);

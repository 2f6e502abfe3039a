#include "calls/base/link.h"
#include "calls/hooks/managed.h"
#include "calls/python/codes.h"
#include "calls/python/frames.h"
#include "calls/python/hooks.h"
#include "calls/python/more_stack.h"
#include "calls/python/outer_frames.h"
#include "calls/python/subscripts.h"
#include "calls/session/join.h"

#include <dlfcn.h>

enum {
    /* Of a 3.8 interpreter's state, in which the evaluator has to be looked for. */
    STATE_WORDS_MAX = 128,
    OWNED_BY_THREAD = 0,
    OPCODE_RETURN_GENERATOR = 75,
};

/* The beginnings of the frames and thread states of versions that no longer change. */
struct frame_3_8 {
    void *head[4];
    object *code;
    void *others[8];
    int last_instruction;
};

struct frame_3_10 {
    void *head[4];
    object *code;
    void *others[5];
    int stack_depth;
    char traces[2];
    void *generator;
    int last_instruction;
};

struct frame_3_11 {
    object *function, *globals, *builtins, *locals;
    object *code;
    void *others[2];
    const uint8_t *previous_instruction;
    int stack_top;
    bool is_entry;
    char owner;
};

struct thread_3_8 {
    void *head[4];
    int depth;
    char may_go_deeper; /* from 3.10 on, the low byte of a small count */
};

struct thread_3_11 {
    void *head[3];
    int flags[2];
    int calls_remaining, limit, may_go_deeper;
};

typedef object *evaluator(void *thread, void *frame, int is_thrown_into);
typedef object *evaluator_3_8(void *frame, int is_thrown_into);

struct evaluation {
    void *thread, *frame;
    int is_thrown_into;
    object *result;
};

static void *interpreter;
static void *own_evaluator, *next_evaluator;
static bool is_on;
/* Another evaluator has been put in front of ours, and may call it. */
static bool is_buried;
static void **place_3_8;
static void *(*get_evaluator)(void *interpreter);
static void (*set_evaluator)(void *interpreter, evaluator *function);
static void *(*present_thread)(void);
static int (*recursion_limit)(void);

static void *present_evaluator(void)
{
    return place_3_8 ? *place_3_8 : get_evaluator(interpreter);
}

static void evaluate_next(void *argument)
{
    struct evaluation *work = argument;
    work->result =
        python.minor_version == 8
            ? ((evaluator_3_8 *)next_evaluator)(work->frame, work->is_thrown_into)
            : ((evaluator *)next_evaluator)(work->thread, work->frame, work->is_thrown_into);
}

static bool has_started(const void *frame)
{
    switch (python.minor_version) {
    case 11:
        return *((const struct frame_3_11 *)frame)->previous_instruction != OPCODE_RETURN_GENERATOR;
    case 10:
        return ((const struct frame_3_10 *)frame)->last_instruction >= 0;
    default:
        return ((const struct frame_3_8 *)frame)->last_instruction >= 0;
    }
}

/* Such a call raises RecursionError without ever starting. */
static bool is_too_deep(const void *thread)
{
    const struct thread_3_8 *older = thread;
    const struct thread_3_11 *newer = thread;
    return python.minor_version == 11 ? newer->calls_remaining <= 0 && !newer->may_go_deeper
                                      : older->depth >= recursion_limit() && !older->may_go_deeper;
}

static object *evaluate(void *thread, void *frame, int is_thrown_into)
{
    const struct frame_3_11 *common = frame; /* the code is at one place in all */
    struct code_facts facts = code_facts_of(common->code);
    if (!facts.function && link_check())
        trace_link.memory->python_left_out++;
    /* 3.11 runs a generator's function once just to make the generator. */
    if ((facts.can_yield && python.minor_version == 11 && common->owner == OWNED_BY_THREAD) ||
        is_too_deep(thread))
        facts.function = 0;
    if (facts.takes_two && is_on && python.minor_version == 11)
        subscripts_mark(common->function);
    frames_of_thread(thread);
    if (trace_link.region_life)
        outer_frames_follow((uintptr_t)frame);
    bool is_resumed = facts.can_yield && (is_thrown_into || has_started(frame));
    open_interpreted_call(facts.function, (uintptr_t)frame,
                          is_resumed ? CALL_CONTINUED : CALL_ENTERED);
    struct evaluation work = {thread, frame, is_thrown_into, NULL};
    if (is_stack_low())
        run_with_more_stack(evaluate_next, &work);
    else
        evaluate_next(&work);
    stackwell_calls_leave(facts.function);
    if (python.minor_version == 11 && common->locals && work.result && is_on)
        subscripts_mark_in(common->locals);
    if (UNLIKELY(present_evaluator() != own_evaluator) && is_on)
        stackwell_calls_state_fact(CALLS_EVALUATOR_REPLACED);
    return work.result;
}

static object *evaluate_3_8(void *frame, int is_thrown_into)
{
    return evaluate(present_thread(), frame, is_thrown_into);
}

static bool prepare(void)
{
    frames_prepare();
    if (is_buried)
        return true;
    void *(*main_interpreter)(void) = dlsym(RTLD_DEFAULT, "PyInterpreterState_Main");
    get_evaluator = dlsym(RTLD_DEFAULT, "_PyInterpreterState_GetEvalFrameFunc");
    set_evaluator = dlsym(RTLD_DEFAULT, "_PyInterpreterState_SetEvalFrameFunc");
    present_thread = dlsym(RTLD_DEFAULT, "PyThreadState_Get");
    recursion_limit = dlsym(RTLD_DEFAULT, "Py_GetRecursionLimit");
    if (!main_interpreter || !present_thread || !recursion_limit)
        return false;
    interpreter = main_interpreter();
    if (get_evaluator && set_evaluator)
        return (next_evaluator = get_evaluator(interpreter));
    next_evaluator = dlsym(RTLD_DEFAULT, "_PyEval_EvalFrameDefault");
    for (void **word = interpreter; next_evaluator && word < (void **)interpreter + STATE_WORDS_MAX;
         word++)
        if (*word == next_evaluator)
            return (place_3_8 = word);
    return false;
}

static bool turn_on(void)
{
    if (python.minor_version == 11)
        subscripts_mark_all(true);
    is_on = true;
    if (is_buried)
        return true;
    if (place_3_8)
        *place_3_8 = own_evaluator = evaluate_3_8;
    else
        set_evaluator(interpreter, own_evaluator = evaluate);
    return true;
}

static void turn_off(void)
{
    if (python.minor_version == 11)
        subscripts_mark_all(false);
    is_on = false;
    is_buried = present_evaluator() != own_evaluator;
    if (is_buried)
        return;
    if (place_3_8)
        *place_3_8 = next_evaluator;
    else
        set_evaluator(interpreter, next_evaluator);
}

const struct python_hooks evaluator_hooks = {prepare, turn_on, turn_off, .slows_down_all = true};

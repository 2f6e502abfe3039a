/* Measures the cost of the hooks where they run: in this process, on this CPU, in this mode. */
#include "calls/hooks/calibration.h"

#include "calls/session/join.h"
#include "calls/tree/thread_slots.h"

enum {
    ROUNDS = 8
};

static uint64_t fastest_round(void (*run)(void *context, bool hooked), void *context, bool hooked)
{
    uint64_t fastest = UINT64_MAX;
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t start = cycle_counter();
        run(context, hooked);
        uint64_t ticks = cycle_counter() - start;
        fastest = ticks < fastest ? ticks : fastest;
    }
    return fastest;
}

void stackwell_calls_calibrate(enum hook_kind kind, enum call_way way,
                               void (*run)(void *context, bool hooked), void *context)
{
    static _Atomic bool is_in_use;
    if (!link_check() || trace_link.memory->cost[kind][way] || atomic_exchange(&is_in_use, true))
        return;
    SHELTERED;
    struct thread *real = own_thread;
    struct thread *stand_in = thread_for_calibration();
    if (stand_in) {
        own_thread = stand_in;
        stand_in->calibration_function = way != WAY_LEFT_OUT;
        uint64_t bare = fastest_round(run, context, false);
        uint64_t hooked = fastest_round(run, context, true);
        trace_link.memory->cost[kind][way] = hooked > bare ? hooked - bare : 1;
        own_thread = real;
    }
    is_in_use = false;
}

/* Measures the hooks of native code, if that has not been done. It is as safe as a hook. */
void before_new_native_function(void)
{
    for (enum call_way way = WAY_USUAL; way < CALL_WAY_COUNT; way++) {
        if (way == WAY_LEFT_OUT && !trace_link.patterns)
            continue;
        stackwell_calls_calibrate(HOOK_INSTRUMENTED, way, calibrate_instrumented, &way);
        stackwell_calls_calibrate(HOOK_GPROF, way, calibrate_gprof, &way);
    }
}

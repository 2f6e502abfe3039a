/*
 * The CPython frame walker, for every sampler.
 *
 * It runs at an arbitrary instant of the target, so it validates all that it reads, and neither
 * locks nor allocates. It goes in small steps, because a BPF program cannot loop freely:
 *
 *     python_walk_begin(walk, ...);
 *     for (int i = 0; i < PYTHON_STEPS_MAX && python_walk_step(walk, host); i++)
 *         ;
 *
 * The interpreter links a frame with several stores, in whatever order its compiler liked, so
 * about one sample in a hundred of call-heavy code meets a link that is still garbage. The value
 * that is about to be stored is then in a register. So when the innermost links do not hold, the
 * walker tries each register in their place.
 *
 * Whoever includes this defines host_read() and the python_host_* functions.
 */
#pragma once

#include "abi/python_keys.h"
#include "abi/python_threads.h"

enum {
    PYTHON_STEPS_MAX = 32768,
    PYTHON_POINTER_TAGS = 3,
    PYTHON_COMPILED_HEADER_MAX = 256,
};

/* `thread` is pthread_self(), the thread pointer, or PYTHON_ONLY_THREAD. */
ABI_INLINE void python_walk_begin(struct python_walk *walk, void *host, uint64_t thread)
{
    if (walk->cache.runtime != walk->process.runtime || walk->cache.thread_id != thread)
        walk->cache =
            (struct python_thread_cache){.runtime = walk->process.runtime, .thread_id = thread};
    python_forget_copies(walk);
    walk->interpreter = python_first_interpreter(walk, host);
    /* A new interpreter would be the first. Without one, a state that is running is enough. */
    walk->skipped_count = walk->interpreter && walk->interpreter == walk->cache.only_interpreter &&
                          walk->cache.state_count == 1;
    walk->phase = walk->skipped_count ? PYTHON_NEXT_STATE : PYTHON_COUNT_STATES;
    walk->generation = 1;
    walk->holds_gil = false;
    walk->interpreter_count = walk->next_state = walk->frame_count = walk->entry_count = 0;
    walk->code.address = walk->digested_file = 0;
}

ABI_INLINE struct python_entry *python_entry_at(struct python_walk *walk, uint32_t position)
{
    return &walk->entries[at_most(position, PYTHON_ENTRIES_MAX)];
}

ABI_INLINE void python_follow(struct python_walk *walk, uint64_t frame)
{
    walk->frame = frame;
    walk->cycle_mark = walk->links = 0;
}

/* Of the state just entered, which has that copy. */
ABI_INLINE bool python_holds_gil(struct python_walk *walk, void *host, uint32_t state)
{
    const struct python_layout *layout = &walk->process.layout;
    if (!layout->runtime_gil_holder)
        return python_field(walk, state, layout->thread_gil_flags) & layout->thread_gil_mask;
    uint32_t gil = python_fetch(walk, host, walk->process.runtime + layout->runtime_gil_holder,
                                2 * PYTHON_WORD);
    return python_word_at(walk, gil, 0) == walk->thread_state &&
           (int32_t)python_word_at(walk, gil, PYTHON_WORD) > 0;
}

ABI_INLINE bool python_next_state(struct python_walk *walk, void *host)
{
    if (walk->next_state >= walk->cache.state_count)
        return false;
    uint32_t own_state =
        python_enter_state(walk, host, walk->cache.states[walk->next_state % PYTHON_STATES_MAX]);
    if (walk->skipped_count && !(own_state && python_state_is_running(walk))) {
        walk->skipped_count = false;
        walk->phase = PYTHON_COUNT_STATES;
        return true;
    }
    walk->next_state++;
    if (own_state) {
        walk->holds_gil |= python_holds_gil(walk, host, own_state);
        if (python_state_is_running(walk) || walk->process.layout.anchoring == PYTHON_CFRAMES)
            walk->phase = PYTHON_NEXT_RUN;
    } else {
        walk->cache.generation = 0;
    }
    walk->cframe = walk->head;
    python_follow(walk, walk->head);
    walk->state_start = walk->entry_count;
    walk->run_number = walk->next_hint = 0;
    walk->run_end = 0;
    walk->from_hint = false;
    return true;
}

ABI_INLINE void python_open_run(struct python_walk *walk, uint64_t anchor, uint32_t kind)
{
    walk->run_start = walk->entry_count++;
    walk->run_number++;
    *python_entry_at(walk, walk->run_start) = (struct python_entry){.value = anchor, .kind = kind};
    walk->phase = kind == PYTHON_RUN ? PYTHON_NEXT_FRAME : PYTHON_NEXT_STATE;
}

ABI_INLINE bool python_is_cframe(struct python_walk *walk, void *host, uint64_t cframe)
{
    const struct python_layout *layout = &walk->process.layout;
    uint64_t root = walk->thread_state + layout->thread_root_cframe;
    if (cframe == root)
        return true;
    uint32_t copy = python_fetch(walk, host, cframe, layout->cframe_previous + PYTHON_WORD);
    if (!copy || cframe == walk->cframe)
        return false;
    if (python_word_at(walk, copy, layout->cframe_previous) == root)
        return true;
    uint64_t frame = python_word_at(walk, copy, layout->cframe_frame);
    uint64_t code = python_pointer(walk, host, frame + layout->frame_code);
    return code && python_check_code_type(walk, host,
                                          python_pointer(walk, host, code + layout->object_type));
}

ABI_INLINE void python_next_cframe(struct python_walk *walk, void *host)
{
    const struct python_layout *layout = &walk->process.layout;
    bool is_root = walk->cframe == walk->thread_state + layout->thread_root_cframe;
    uint32_t copy = python_fetch(walk, host, walk->cframe, layout->cframe_previous + PYTHON_WORD);
    if (!copy || (is_root && walk->run_number && !walk->run_end)) {
        walk->phase = PYTHON_NEXT_STATE;
        return;
    }
    python_follow(walk, python_word_at(walk, copy, layout->cframe_frame));
    if (is_root) {
        /* It has frames only in a compiled program, which does not begin in the loop. */
        walk->phase = PYTHON_NEXT_STATE;
        walk->run_end = 0;
        if (walk->frame)
            python_open_run(walk, 0, PYTHON_RUN);
        return;
    }
    uint64_t outer = python_word_at(walk, copy, layout->cframe_previous);
    if (!walk->run_number && walk->next_hint)
        outer = walk->hints[(walk->next_hint - 1) % PYTHON_HINTS];
    if (walk->run_number ? outer != 0 : python_is_cframe(walk, host, outer)) {
        python_open_run(walk, walk->cframe, PYTHON_RUN);
        walk->run_end = python_word_at(
            walk, python_fetch(walk, host, outer, layout->cframe_previous + PYTHON_WORD),
            layout->cframe_frame);
        walk->cframe = outer;
        walk->next_hint = 0;
        walk->from_hint = false;
        /* greenlet starts each of its stacks with a cframe that has no frames. */
        if (walk->frame == walk->run_end)
            walk->phase = PYTHON_NEXT_RUN;
    } else if (walk->run_number || walk->next_hint++ == PYTHON_HINTS) {
        python_open_run(walk, walk->cframe, PYTHON_BROKEN_RUN);
    }
}

ABI_INLINE void python_next_run(struct python_walk *walk, void *host)
{
    if (walk->process.layout.anchoring == PYTHON_CFRAMES)
        python_next_cframe(walk, host);
    else if (walk->frame)
        python_open_run(walk, 0, PYTHON_RUN);
    else
        walk->phase = PYTHON_NEXT_STATE;
}

/* Where the instructions that a frame is running begin. */
ABI_INLINE uint64_t python_instructions(const struct python_walk *walk, void *host, uint32_t index)
{
    const struct python_layout *layout = &walk->process.layout;
    if (layout->instruction_size)
        return walk->code.instructions + layout->bytes_data;
    /* The array of copies starts with its size. */
    if (layout->code_copies && index)
        return host_pointer(host, walk->code.instructions + PYTHON_WORD * (1 + (uint64_t)index));
    return walk->code.address + layout->code_instructions;
}

ABI_INLINE bool python_is_calling(struct python_walk *walk, void *host, uint64_t instruction)
{
    uint32_t offset = instruction % PYTHON_WORD;
    uint32_t copy = python_fetch(walk, host, instruction - offset, PYTHON_WORD);
    uint8_t opcode = (uint8_t)python_field(walk, copy, offset);
    return copy && walk->process.layout.call_opcodes[opcode / 64] >> opcode % 64 & 1;
}

/*
 * For a frame of Nuitka's: what the native function that runs it has in hand. Otherwise 0. Such a
 * frame lies within its frame object, which is of a type of its own.
 */
ABI_INLINE uint64_t python_compiled_owner(struct python_walk *walk, void *host, uint64_t frame,
                                          uint32_t copy)
{
    const struct python_layout *layout = &walk->process.layout;
    uint64_t object = frame;
    uint64_t type = python_word_at(walk, copy, layout->object_type);
    if (layout->frame_object) {
        object = python_word_at(walk, copy, layout->frame_object);
        if (frame - object > PYTHON_COMPILED_HEADER_MAX)
            return 0;
        type = host_pointer(host, object + layout->object_type);
    }
    if (type == walk->cache.frame_type)
        return 0;
    if (PYTHON_TYPE_IS(host, layout, type, "compiled_frame"))
        return host_pointer(host, object + layout->object_generator) ?: object;
    walk->cache.frame_type = type;
    return 0;
}

/* False if the copy is of no frame. `owner` is from python_compiled_owner(). */
ABI_INLINE bool python_add_frame(struct python_walk *walk, void *host, uint32_t copy,
                                 uint64_t owner)
{
    const struct python_layout *layout = &walk->process.layout;
    uint64_t place = python_word_at(walk, copy, layout->frame_instruction);
    uint32_t index = (uint32_t)python_field(walk, copy, layout->frame_copy_index);
    uint64_t code = python_word_at(walk, copy, layout->frame_code);
    if (!python_identify_code(walk, host, code & ~(uint64_t)PYTHON_POINTER_TAGS))
        return false;
    /* The interpreter has code of its own for checking what __init__ returns. */
    if (walk->code.name == walk->code.file && !walk->code.first_line)
        return true;
    struct python_entry entry = {walk->code_key, (int32_t)owner, PYTHON_COMPILED_FRAME};
    if (!owner) {
        uint64_t start = python_instructions(walk, host, index);
        entry.instruction =
            (int32_t)(layout->instruction_size ? place * layout->instruction_size : place - start);
        /* Only the innermost frame of a run can have native code under it. */
        bool calling = walk->entry_count == walk->run_start + 1 &&
                       python_is_calling(walk, host, start + entry.instruction);
        entry.kind = calling ? PYTHON_CALLING_FRAME : PYTHON_FRAME;
    }
    *python_entry_at(walk, walk->entry_count++) = entry;
    walk->frame_count++;
    return true;
}

/* Takes in the current frame and moves to its caller. False if the chain does not hold. */
ABI_INLINE bool python_take_frame(struct python_walk *walk, void *host)
{
    const struct python_layout *layout = &walk->process.layout;
    uint64_t frame = walk->frame;
    bool is_hint = walk->from_hint && !walk->links;
    uint32_t copy = python_fetch_often(walk, host, frame, layout->frame_size);
    if (!copy || frame == walk->cycle_mark)
        return false;
    if ((walk->links & (walk->links + 1)) == 0)
        walk->cycle_mark = frame;
    walk->links++;
    walk->frame = python_word_at(walk, copy, layout->frame_previous);

    bool is_last = walk->frame == walk->run_end;
    bool is_shim = layout->entry_owner &&
                   (uint8_t)python_field(walk, copy, layout->frame_owner) == layout->entry_owner;
    uint64_t owner = is_shim ? 0 : python_compiled_owner(walk, host, frame, copy);
    bool ends_run = owner ? is_last
                          : is_shim || layout->anchoring == PYTHON_UNANCHORED ||
                                (layout->frame_is_entry && is_last &&
                                 (uint8_t)python_field(walk, copy, layout->frame_is_entry));
    if (is_shim ? is_hint : !python_add_frame(walk, host, copy, owner))
        return false;
    if (layout->anchoring == PYTHON_CFRAMES && ends_run != is_last)
        return false;
    if (is_shim && layout->anchoring == PYTHON_ENTRY_FRAMES)
        python_entry_at(walk, walk->run_start)->value = frame;
    if (ends_run)
        walk->phase = PYTHON_NEXT_RUN;
    return true;
}

ABI_INLINE void python_mend_chain(struct python_walk *walk)
{
    /* The link out of an entry frame leads into the second run. */
    uint16_t anchoring = walk->process.layout.anchoring;
    bool innermost = walk->run_number <= (anchoring == PYTHON_CFRAMES ? 1U : 2U);
    uint32_t start = innermost ? walk->state_start : walk->run_start;
    walk->frame_count -= walk->entry_count - start - (innermost ? walk->run_number : 1);
    walk->entry_count = start + 1;
    walk->run_start = start;
    struct python_entry *run = python_entry_at(walk, start);
    if (anchoring != PYTHON_CFRAMES)
        run->value = 0;
    walk->from_hint = innermost && anchoring != PYTHON_UNANCHORED && walk->next_hint < PYTHON_HINTS;
    if (walk->from_hint) {
        python_follow(walk, walk->hints[walk->next_hint++ % PYTHON_HINTS]);
        walk->run_number = 1;
        walk->phase = PYTHON_NEXT_FRAME;
        return;
    }
    run->kind = PYTHON_BROKEN_RUN;
    /* With cframes, the outer runs can be reached without this one. */
    walk->phase = anchoring == PYTHON_CFRAMES ? PYTHON_NEXT_RUN : PYTHON_NEXT_STATE;
}

/* False when the walk is over. It takes one frame more than a stack may have, to show the cut. */
ABI_INLINE bool python_walk_step(struct python_walk *walk, void *host)
{
    if (walk->entry_count >= PYTHON_ENTRIES_MAX || walk->frame_count > CAPTURE_FRAMES_MAX)
        return false;
    switch (walk->phase) {
    case PYTHON_COUNT_STATES:
        python_count_states(walk, host);
        return true;
    case PYTHON_SEARCH_STATES:
        python_search_states(walk, host);
        return true;
    case PYTHON_NEXT_STATE:
        return python_next_state(walk, host);
    case PYTHON_NEXT_RUN:
        python_next_run(walk, host);
        return true;
    default:
        if (!python_take_frame(walk, host))
            python_mend_chain(walk);
        return true;
    }
}

/* Tells a capture of the finished walk. The host sends the entries after it. */
ABI_INLINE void python_walk_report(const struct python_walk *walk, struct capture_record *capture)
{
    capture->python_runtime = walk->process.runtime;
    capture->python_count = walk->entry_count;
    if (walk->cache.state_count)
        capture->flags |= CAPTURE_PYTHON_FOUND | (walk->holds_gil ? CAPTURE_HOLDS_GIL : 0);
}

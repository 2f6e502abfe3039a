#include "resolve/symbolizer.h"

#include "base/hash.h"
#include "base/map.h"
#include "base/system.h"
#include "disassembly/binary_code.h"
#include "symbols/kernel/kernel_symbols.h"

#include <inttypes.h>
#include <pthread.h>

enum {
    SERIES_LENGTH_MAX = 64
};

/* Goes to the thread as a question, and comes back with the answer. */
struct job {
    struct job *next;
    void (*work)(struct symbolizer *symbolizer, struct job *job);
    frame_id frame;
    uint32_t generation;   /* of the profile that has the frame */
    struct binary *binary; /* NULL if it is about the kernel */
    uint64_t address, function_start, size;
    const struct runtime *interpreter;
    bool is_whole_function, is_interrupted;
    frame_id caller; /* of a call site: see symbolizer_add_call_site() */
    bool is_in_callee;
    module_id code_module; /* of the frame, for symbolizer_keep_code() */

    struct source_frame *sources; /* its block also holds their texts, and the module's name */
    const char *module;
    size_t source_count;
    const char *shortfall; /* static */
    struct code_draft *code;
};

struct job_queue {
    struct job *first, *last;
};

struct symbolizer {
    struct profile *profile;
    struct recorded_machine *recorded; /* NULL for the machine that we run on */
    struct job_queue asked;            /* not passed on yet */
    struct job_queue collected;        /* answered, and not applied yet */
    size_t open_count;
    pthread_t thread;
    bool has_thread, walks_interpreters;
    enum frame_detail detail;
    module_id unknown_module; /* 0 until it is needed in this generation of the profile */

    pthread_mutex_t lock; /* guards this group */
    pthread_cond_t has_questions, is_idle;
    struct job_queue questions, answers;
    bool busy, stopping;

    struct map binaries;       /* of struct binary_code, by binary; the thread's own */
    struct map read_functions; /* likewise: a set of those whose code the profile has been given */
    uint32_t read_generation;  /* of that profile */

    pthread_mutex_t kernel_lock;
    struct kernel_symbols *kernel;
    struct map kernel_sizes; /* of the first function met with each name and module */
};

static void queue_join(struct job_queue *queue, struct job_queue added)
{
    if (!added.first)
        return;
    *(queue->first ? &queue->last->next : &queue->first) = added.first;
    queue->last = added.last;
}

static struct job *queue_take(struct job_queue *queue)
{
    struct job *job = queue->first;
    if (job)
        queue->first = TAKE(job->next);
    return job;
}

static void free_job(struct job *job)
{
    binary_release(job->binary);
    free(job->sources);
    if (job->code)
        code_draft_free(job->code);
    free(job->code);
    free(job);
}

static size_t size_of_text(const char *text)
{
    return text ? strlen(text) + 1 : 0;
}

static const char *keep_text(char **room, const char *text)
{
    char *copy = text ? *room : NULL;
    if (text)
        *room = stpcpy(copy, text) + 1;
    return copy;
}

/* Thousands of answers can be waiting, so each has one block of its very size. */
static void set_answer(struct job *job, const struct source_frame *sources, size_t count,
                       const char *module)
{
    size_t size = count * sizeof *sources + size_of_text(module);
    for (const struct source_frame *source = sources; source < sources + count; source++)
        size += size_of_text(source->function.name) + size_of_text(source->function.file) +
                size_of_text(source->function.signature) + size_of_text(source->function.variant) +
                size_of_text(source->file);
    job->sources = memcpy(reallocate(NULL, size, 1), sources, count * sizeof *sources);
    job->source_count = count;
    char *room = (char *)(job->sources + count);
    job->module = keep_text(&room, module);
    for (struct source_frame *source = job->sources; source < job->sources + count; source++) {
        struct function *function = &source->function;
        function->name = keep_text(&room, function->name);
        function->file = keep_text(&room, function->file);
        function->signature = keep_text(&room, function->signature);
        function->variant = keep_text(&room, function->variant);
        source->file = keep_text(&room, source->file);
    }
}

static struct binary_code *code_of(struct symbolizer *symbolizer, struct binary *binary)
{
    union map_value *code = map_insert(&symbolizer->binaries, (uintptr_t)binary);
    if (code->pointer)
        return code->pointer;
    code->pointer = binary_code_new(binary);
    if (symbolizer->detail == DETAIL_NAMES)
        symbols_omit_lines(binary_code_symbols(code->pointer));
    return code->pointer;
}

static void read_code(struct symbolizer *symbolizer, struct job *job)
{
    struct binary_code *code = code_of(symbolizer, job->binary);
    if (symbolizer->read_generation != job->generation)
        map_free(&symbolizer->read_functions);
    symbolizer->read_generation = job->generation;
    job->code = allocate(1, sizeof *job->code);
    uint64_t key = hash_mix(job->code_module, binary_code_start(code, job->address));
    bool is_read = !map_find(&symbolizer->read_functions, key) &&
                   binary_code_read(code, job->address, job->size, job->code);
    job->size = is_read ? job->code->code.size : 0;
    if (is_read)
        map_insert(&symbolizer->read_functions, key);
}

static void answer_native(struct symbolizer *symbolizer, struct job *job)
{
    struct binary_code *code = code_of(symbolizer, job->binary);
    struct symbols *symbols = binary_code_symbols(code);
    uint64_t address = job->is_interrupted ? binary_code_cause(code, job->address) : job->address;
    struct source_frame sources[SOURCE_FRAMES_MAX];
    size_t count = 1;
    if (job->is_whole_function)
        sources[0] = symbols_look_up_function(symbols, address, job->function_start);
    else
        count = symbols_look_up(symbols, address, job->function_start, sources);
    set_answer(job, sources, count, NULL);
    job->shortfall = symbols_shortfall(symbols);
}

/* Only its size tells a static function from a namesake. Copies of an inline one agree in that. */
static char *variant_in_kernel(struct symbolizer *symbolizer, const struct kernel_symbol *symbol)
{
    if (!symbol->name || !symbol->size)
        return NULL;
    union map_value *first = map_insert(
        &symbolizer->kernel_sizes, hash_mix((uintptr_t)symbol->name, (uintptr_t)symbol->module));
    first->number = first->number ?: symbol->size;
    return first->number == symbol->size ? NULL
                                         : format_string(" (%" PRIu64 " bytes)", symbol->size);
}

static void answer_kernel(struct symbolizer *symbolizer, struct job *job)
{
    struct kernel_symbol symbol;
    if (!kernel_symbols_look_up(symbolizer->kernel, job->address, &symbol))
        symbol = symbolizer->recorded
                     ? symbolizer->recorded->name_kernel_address(symbolizer->recorded, job->address)
                     : (struct kernel_symbol){0};
    AUTO_FREE char *variant = variant_in_kernel(symbolizer, &symbol);
    set_answer(job, &(struct source_frame){.function = {.name = symbol.name, .variant = variant}},
               1, symbol.module);
}

static void add_kernel_symbol(struct symbolizer *symbolizer, struct job *job)
{
    kernel_symbols_add(symbolizer->kernel, job->address, job->size, job->sources->function.name,
                       job->module);
}

static void forget_listing(struct symbolizer *symbolizer, struct job *job __attribute__((unused)))
{
    kernel_symbols_forget_listing(symbolizer->kernel);
}

static void forget_binary(struct symbolizer *symbolizer, struct job *job)
{
    binary_code_free(map_pointer(&symbolizer->binaries, (uintptr_t)job->binary));
    map_remove(&symbolizer->binaries, (uintptr_t)job->binary);
}

/* The first look-up in a binary may wait for a download, and must hold back no other answer. */
static struct symbols *symbols_for_series(const struct symbolizer *symbolizer,
                                          const struct job *job)
{
    const struct binary_code *code =
        job && job->work == answer_native
            ? map_pointer(&symbolizer->binaries, (uintptr_t)job->binary)
            : NULL;
    return code ? binary_code_symbols(code) : NULL;
}

/* Some look-ups that can be a series (symbols/symbols.h), or else one question. */
static struct job_queue take_questions(struct symbolizer *symbolizer)
{
    struct job_queue taken = {0};
    bool is_series = symbols_for_series(symbolizer, symbolizer->questions.first);
    for (size_t count = 0; !count || (is_series && count < SERIES_LENGTH_MAX &&
                                      symbols_for_series(symbolizer, symbolizer->questions.first));
         count++) {
        struct job *job = queue_take(&symbolizer->questions);
        queue_join(&taken, (struct job_queue){job, job});
    }
    return taken;
}

static void answer_series(struct symbolizer *symbolizer, struct job *first)
{
    for (struct job *job = first; job; job = job->next) {
        symbols_begin_series(symbols_for_series(symbolizer, job));
        answer_native(symbolizer, job);
    }
    bool holds = true;
    for (struct job *job = first; job; job = job->next)
        holds &= symbols_end_series(symbols_for_series(symbolizer, job));
    for (struct job *job = first; job && !holds; job = job->next) {
        free(job->sources);
        answer_native(symbolizer, job);
    }
}

static void answer_alone(struct symbolizer *symbolizer, struct job *job)
{
    if (!job->binary)
        pthread_mutex_lock(&symbolizer->kernel_lock);
    job->work(symbolizer, job);
    if (!job->binary)
        pthread_mutex_unlock(&symbolizer->kernel_lock);
}

/* Called with the lock held. */
static void answer_questions(struct symbolizer *symbolizer)
{
    symbolizer->busy = true;
    while (!symbolizer->stopping && symbolizer->questions.first) {
        struct job_queue taken = take_questions(symbolizer);
        pthread_mutex_unlock(&symbolizer->lock);
        (taken.first->next ? answer_series : answer_alone)(symbolizer, taken.first);
        pthread_mutex_lock(&symbolizer->lock);
        queue_join(&symbolizer->answers, taken);
    }
    symbolizer->busy = false;
    pthread_cond_signal(&symbolizer->is_idle);
}

static void *serve(void *argument)
{
    struct symbolizer *symbolizer = argument;
    pthread_mutex_lock(&symbolizer->lock);
    for (answer_questions(symbolizer); !symbolizer->stopping; answer_questions(symbolizer))
        pthread_cond_wait(&symbolizer->has_questions, &symbolizer->lock);
    pthread_mutex_unlock(&symbolizer->lock);
    return NULL;
}

struct symbolizer *symbolizer_new(struct profile *profile, struct recorded_machine *recorded,
                                  bool walks_interpreters, enum frame_detail detail)
{
    struct symbolizer *symbolizer = allocate(1, sizeof *symbolizer);
    symbolizer->profile = profile;
    symbolizer->recorded = recorded;
    symbolizer->detail = detail;
    symbolizer->walks_interpreters = walks_interpreters;
    /* For a recorded machine the table holds only the code that its kernel announced. */
    symbolizer->kernel = kernel_symbols_new(recorded ? "/dev/null" : NULL);
    pthread_mutex_init(&symbolizer->lock, NULL);
    pthread_mutex_init(&symbolizer->kernel_lock, NULL);
    pthread_cond_init(&symbolizer->has_questions, NULL);
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&symbolizer->is_idle, &monotonic);
    symbolizer->has_thread = start_worker_thread(&symbolizer->thread, NULL, serve, symbolizer);
    return symbolizer;
}

void symbolizer_free(struct symbolizer *symbolizer)
{
    if (!symbolizer)
        return;
    pthread_mutex_lock(&symbolizer->lock);
    symbolizer->stopping = true;
    bool stuck = symbolizer->busy && !symbolizer->recorded;
    pthread_cond_signal(&symbolizer->has_questions);
    pthread_mutex_unlock(&symbolizer->lock);
    /* A download cannot be interrupted. Whoever would not wait for it is about to exit. */
    if (stuck) {
        pthread_detach(symbolizer->thread);
        return;
    }
    if (symbolizer->has_thread)
        pthread_join(symbolizer->thread, NULL);
    queue_join(&symbolizer->asked, symbolizer->questions);
    queue_join(&symbolizer->asked, symbolizer->answers);
    queue_join(&symbolizer->asked, symbolizer->collected);
    for (struct job *job; (job = queue_take(&symbolizer->asked));)
        free_job(job);
    map_for_each (entry, &symbolizer->binaries)
        binary_code_free(entry->value.pointer);
    map_free(&symbolizer->binaries);
    map_free(&symbolizer->read_functions);
    kernel_symbols_free(symbolizer->kernel);
    map_free(&symbolizer->kernel_sizes);
    free(symbolizer);
}

static struct job *ask(struct symbolizer *symbolizer, struct job question)
{
    struct job *job = copy_bytes(&question, sizeof question);
    binary_retain(job->binary);
    job->generation = symbolizer->profile->generation;
    if (job->frame)
        job->address = symbolizer->profile->frames.items[job->frame].address;
    queue_join(&symbolizer->asked, (struct job_queue){job, job});
    symbolizer->open_count++;
    return job;
}

static module_id unknown_module(struct symbolizer *symbolizer)
{
    if (!symbolizer->unknown_module)
        symbolizer->unknown_module =
            profile_add_module(symbolizer->profile, UNKNOWN_MODULE_NAME, NULL);
    return symbolizer->unknown_module;
}

frame_id symbolizer_add_frame(struct symbolizer *symbolizer, const struct native_frame *native,
                              bool is_whole_function)
{
    struct profile *profile = symbolizer->profile;
    const struct image *image = native->image;
    struct frame frame = {
        .kind = image ? image->kind : CODE_NATIVE,
        .module = image ? image->module : unknown_module(symbolizer),
        .address = native->address,
        .flags = flags_of_native_frame(native),
    };
    size_t known = profile->frames.count;
    frame_id id = profile_add_frame(profile, &frame);
    if (id >= known && image && image->file.binary && symbolizer->detail != DETAIL_ADDRESSES) {
        bool is_walked = symbolizer->walks_interpreters && !is_whole_function &&
                         image->interpreter && image->interpreter->can_be_walked;
        ask(symbolizer, (struct job){.work = answer_native,
                                     .frame = id,
                                     .binary = image->file.binary,
                                     .function_start = native->function_start,
                                     .interpreter = is_walked ? image->interpreter->runtime : NULL,
                                     .is_whole_function = is_whole_function,
                                     .is_interrupted = native->is_interrupted});
    } else if (id >= known) {
        function_id function = profile_add_unnamed_function(profile, frame.kind, frame.module,
                                                            frame.address, ROLE_ORDINARY);
        profile_name_frame(profile, id, &(struct location){.function = function}, 1);
    }
    return id;
}

frame_id symbolizer_add_call_site(struct symbolizer *symbolizer, const struct native_frame *native,
                                  frame_id caller, bool is_in_callee)
{
    struct profile *profile = symbolizer->profile;
    const struct image *image = native->image;
    if (!image || !image->file.binary)
        return caller;
    size_t known = profile->frames.count;
    frame_id id =
        profile_add_frame(profile, &(struct frame){image->kind, image->module, native->address,
                                                   .flags = FRAME_RETURN});
    if (id >= known)
        ask(symbolizer, (struct job){.work = answer_native,
                                     .frame = id,
                                     .binary = image->file.binary,
                                     .caller = caller,
                                     .is_in_callee = is_in_callee});
    return id;
}

void symbolizer_keep_code(struct symbolizer *symbolizer, struct binary *binary, frame_id frame,
                          uint64_t size_max)
{
    ask(symbolizer, (struct job){.work = read_code,
                                 .size = size_max,
                                 .code_module = symbolizer->profile->frames.items[frame].module,
                                 .frame = frame,
                                 .binary = binary});
}

void symbolizer_forget_kernel_listing(struct symbolizer *symbolizer)
{
    ask(symbolizer, (struct job){.work = forget_listing});
}

void symbolizer_add_kernel_symbol(struct symbolizer *symbolizer, uint64_t start, uint64_t size,
                                  const char *name, const char *module)
{
    if (symbolizer->recorded) {
        kernel_symbols_add(symbolizer->kernel, start, size, name, module);
        return;
    }
    struct job *job =
        ask(symbolizer, (struct job){.work = add_kernel_symbol, .address = start, .size = size});
    set_answer(job, &(struct source_frame){.function.name = name}, 1, module);
}

void symbolizer_forget(struct symbolizer *symbolizer, struct binary *binary)
{
    ask(symbolizer, (struct job){.work = forget_binary, .binary = binary});
}

void symbolizer_drop_frames(struct symbolizer *symbolizer)
{
    symbolizer->unknown_module = 0;
    pthread_mutex_lock(&symbolizer->lock);
    struct job_queue open = symbolizer->questions;
    queue_join(&open, symbolizer->asked);
    symbolizer->questions = symbolizer->asked = (struct job_queue){0};
    pthread_mutex_unlock(&symbolizer->lock);
    for (struct job *job; (job = queue_take(&open));) {
        if (job->frame) {
            free_job(job);
            symbolizer->open_count--;
        } else {
            queue_join(&symbolizer->asked, (struct job_queue){job, job});
        }
    }
}

/* Answers come in the order of the questions, so the caller has its name. */
static void name_call_site(const struct symbolizer *symbolizer, const struct job *job)
{
    struct profile *profile = symbolizer->profile;
    struct location site = *profile->frames.items[job->caller].locations;
    const char *name = profile->functions.items[site.function].bare_name;
    for (size_t i = 0; i + job->is_in_callee < job->source_count; i++) {
        if (!job->sources[i].line)
            continue;
        struct location found = location_of_source(profile, &profile->frames.items[job->frame],
                                                   &job->sources[i], (struct native_context){0});
        if (profile->functions.items[found.function].bare_name == name)
            site = (struct location){site.function, found.line, found.file};
    }
    profile_name_frame(profile, job->frame, &site, 1);
}

/* Likewise, the frame has its name. */
static void keep_code(const struct symbolizer *symbolizer, const struct job *job)
{
    struct profile *profile = symbolizer->profile;
    const struct frame *frame = &profile->frames.items[job->frame];
    if (!job->size || !frame->location_count || !profile_has_room_for_code(profile, job->size))
        return;
    job->code->code.module = frame->module;
    job->code->code.function = frame->locations[0].function;
    profile_add_kept_code(profile, &job->code->code);
}

static void apply_answer(const struct symbolizer *symbolizer, const struct job *job)
{
    struct profile *profile = symbolizer->profile;
    struct frame frame = profile->frames.items[job->frame];
    if (job->module)
        frame.module = profile_add_module(profile, job->module, NULL);
    frame.address = job->function_start ?: job->address;
    struct location locations[SOURCE_FRAMES_MAX];
    for (size_t i = 0; i < job->source_count; i++)
        locations[i] = location_of_source(
            profile, &frame, &job->sources[i],
            (struct native_context){symbolizer->walks_interpreters, job->interpreter});
    profile_name_frame(profile, job->frame, locations, (uint32_t)job->source_count);
    if (job->shortfall)
        profile_add_note(profile, "%s %s", base_name(job->binary->path), job->shortfall);
}

/* The other thread holds the lock for long only while it reads the listing. */
static bool name_kernel_frame_at_once(struct symbolizer *symbolizer, frame_id frame)
{
    if (pthread_mutex_trylock(&symbolizer->kernel_lock) != 0)
        return false;
    struct job job = {.frame = frame, .address = symbolizer->profile->frames.items[frame].address};
    struct kernel_symbol symbol;
    bool is_known = kernel_symbols_look_up_quickly(symbolizer->kernel, job.address, &symbol);
    if (is_known) {
        set_answer(&job, &(struct source_frame){.function.name = symbol.name}, 1, symbol.module);
        apply_answer(symbolizer, &job);
    }
    pthread_mutex_unlock(&symbolizer->kernel_lock);
    free(job.sources);
    return is_known;
}

/* What is known of a recorded kernel grows as its file is read, so no other thread can ask it. */
static void name_recorded_kernel_frame(struct symbolizer *symbolizer, frame_id frame)
{
    struct job job = {.frame = frame, .address = symbolizer->profile->frames.items[frame].address};
    answer_kernel(symbolizer, &job);
    apply_answer(symbolizer, &job);
    free(job.sources);
}

void symbolizer_ask_kernel(struct symbolizer *symbolizer, frame_id frame)
{
    if (symbolizer->recorded)
        name_recorded_kernel_frame(symbolizer, frame);
    else if (!name_kernel_frame_at_once(symbolizer, frame))
        ask(symbolizer, (struct job){.work = answer_kernel, .frame = frame});
}

size_t symbolizer_open_count(const struct symbolizer *symbolizer)
{
    return symbolizer->open_count;
}

void symbolizer_send(struct symbolizer *symbolizer)
{
    if (!symbolizer->asked.first)
        return;
    pthread_mutex_lock(&symbolizer->lock);
    queue_join(&symbolizer->questions, symbolizer->asked);
    symbolizer->asked = (struct job_queue){0};
    if (!symbolizer->has_thread)
        answer_questions(symbolizer);
    pthread_mutex_unlock(&symbolizer->lock);
    pthread_cond_signal(&symbolizer->has_questions);
}

static void collect_answers(struct symbolizer *symbolizer, uint64_t patience)
{
    uint64_t end = clock_nanoseconds(CLOCK_MONOTONIC) + patience;
    struct timespec deadline = {(time_t)(end / SECOND), (long)(end % SECOND)};

    symbolizer_send(symbolizer);
    pthread_mutex_lock(&symbolizer->lock);
    while (patience && (symbolizer->busy || symbolizer->questions.first) &&
           pthread_cond_timedwait(&symbolizer->is_idle, &symbolizer->lock, &deadline) == 0)
        ;
    queue_join(&symbolizer->collected, symbolizer->answers);
    symbolizer->answers = (struct job_queue){0};
    pthread_mutex_unlock(&symbolizer->lock);
}

static void apply_oldest(struct symbolizer *symbolizer)
{
    struct job *job = queue_take(&symbolizer->collected);
    if (job->frame && job->generation == symbolizer->profile->generation)
        (job->code ? keep_code : job->caller ? name_call_site : apply_answer)(symbolizer, job);
    free_job(job);
    symbolizer->open_count--;
}

void symbolizer_await(struct symbolizer *symbolizer, size_t count)
{
    for (; count; count--) {
        for (uint64_t patience = 0; !symbolizer->collected.first; patience = MILLISECOND)
            collect_answers(symbolizer, patience);
        apply_oldest(symbolizer);
    }
}

bool symbolizer_exchange(struct symbolizer *symbolizer, uint64_t patience)
{
    if (symbolizer->open_count)
        collect_answers(symbolizer, patience);
    while (symbolizer->collected.first)
        apply_oldest(symbolizer);
    return !symbolizer->open_count;
}

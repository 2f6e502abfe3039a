#include "resolve/namer.h"

#include "base/hash.h"
#include "base/map.h"
#include "base/system.h"
#include "symbols/kernel/kernel_symbols.h"
#include "symbols/symbols.h"

#include <inttypes.h>
#include <pthread.h>
#include <signal.h>

enum job_kind {
    JOB_NATIVE,
    JOB_KERNEL,
    JOB_KERNEL_SYMBOL,
    JOB_FORGET,
    JOB_FORGET_KERNEL_LISTING,
};

/* Goes to the thread as a question, and comes back with the answer. */
struct job {
    struct job *next;
    enum job_kind kind;
    frame_id frame;
    uint32_t generation; /* of the profile that has the frame */
    struct binary *binary;
    uint64_t address, function_start, size;
    const struct runtime *interpreter;
    bool is_whole_function;

    struct arena text; /* holds what follows */
    const char *module;
    struct source_frame *sources;
    size_t source_count;
    const char *shortfall; /* static */
};

struct job_queue {
    struct job *first, *last;
};

struct namer {
    struct profile *profile;
    struct recorded_machine *recorded; /* NULL for the machine that we run on */
    struct job_queue asked;            /* not passed on yet */
    size_t open_count;
    pthread_t thread;
    bool has_thread, walks_interpreters;

    pthread_mutex_t lock; /* guards this group */
    pthread_cond_t has_questions, is_idle;
    struct job_queue questions, answers;
    bool busy, stopping;

    struct map symbols; /* by binary; the thread's own */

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
    arena_free(&job->text);
    free(job);
}

static const char *keep_text(struct job *job, const char *text)
{
    return text ? arena_copy(&job->text, text, strlen(text)) : NULL;
}

static void set_sources(struct job *job, const struct source_frame *sources, size_t count)
{
    job->sources = arena_copy(&job->text, sources, count * sizeof *sources);
    job->source_count = count;
    for (struct source_frame *source = job->sources; source < job->sources + count; source++) {
        source->name = keep_text(job, source->name);
        source->definition_file = keep_text(job, source->definition_file);
        source->file = keep_text(job, source->file);
        source->signature = keep_text(job, source->signature);
        source->variant = keep_text(job, source->variant);
    }
}

static void answer_native(struct namer *namer, struct job *job)
{
    union map_value *symbols = map_insert(&namer->symbols, (uintptr_t)job->binary);
    if (!symbols->pointer)
        symbols->pointer = symbols_new(job->binary);
    struct source_frame sources[SOURCE_FRAMES_MAX];
    size_t count = 1;
    if (job->is_whole_function)
        sources[0] = symbols_look_up_function(symbols->pointer, job->address, job->function_start);
    else
        count = symbols_look_up(symbols->pointer, job->address, job->function_start, sources);
    set_sources(job, sources, count);
    job->shortfall = symbols_shortfall(symbols->pointer);
}

/* Static functions share names, and no file is listed. Copies of one inline function agree in size.
 */
static char *variant_in_kernel(struct namer *namer, const struct kernel_symbol *symbol)
{
    if (!symbol->name || !symbol->size)
        return NULL;
    union map_value *first = map_insert(
        &namer->kernel_sizes, hash_mix((uintptr_t)symbol->name, (uintptr_t)symbol->module));
    first->number = first->number ?: symbol->size;
    return first->number == symbol->size ? NULL
                                         : format_string(" (%" PRIu64 " bytes)", symbol->size);
}

static void answer_kernel(struct namer *namer, struct job *job)
{
    struct kernel_symbol symbol;
    if (!kernel_symbols_look_up(namer->kernel, job->address, &symbol))
        symbol = namer->recorded
                     ? namer->recorded->name_kernel_address(namer->recorded, job->address)
                     : (struct kernel_symbol){0};
    AUTO_FREE char *variant = variant_in_kernel(namer, &symbol);
    set_sources(job, &(struct source_frame){.name = symbol.name, .variant = variant}, 1);
    job->module = keep_text(job, symbol.module);
}

static void answer(struct namer *namer, struct job *job)
{
    bool is_of_kernel = job->kind != JOB_NATIVE && job->kind != JOB_FORGET;
    if (is_of_kernel)
        pthread_mutex_lock(&namer->kernel_lock);
    switch (job->kind) {
    case JOB_NATIVE:
        answer_native(namer, job);
        break;
    case JOB_KERNEL:
        answer_kernel(namer, job);
        break;
    case JOB_KERNEL_SYMBOL:
        kernel_symbols_add(namer->kernel, job->address, job->size, job->sources[0].name,
                           job->module);
        break;
    case JOB_FORGET_KERNEL_LISTING:
        kernel_symbols_forget_listing(namer->kernel);
        break;
    case JOB_FORGET: {
        struct symbols *symbols = map_pointer(&namer->symbols, (uintptr_t)job->binary);
        if (symbols)
            symbols_free(symbols);
        map_remove(&namer->symbols, (uintptr_t)job->binary);
        break;
    }
    }
    if (is_of_kernel)
        pthread_mutex_unlock(&namer->kernel_lock);
}

/* Called with the lock held. */
static void answer_questions(struct namer *namer)
{
    namer->busy = true;
    for (struct job *job; !namer->stopping && (job = queue_take(&namer->questions));) {
        pthread_mutex_unlock(&namer->lock);
        answer(namer, job);
        pthread_mutex_lock(&namer->lock);
        queue_join(&namer->answers, (struct job_queue){job, job});
    }
    namer->busy = false;
    pthread_cond_signal(&namer->is_idle);
}

static void *serve(void *argument)
{
    struct namer *namer = argument;
    pthread_mutex_lock(&namer->lock);
    for (answer_questions(namer); !namer->stopping; answer_questions(namer))
        pthread_cond_wait(&namer->has_questions, &namer->lock);
    pthread_mutex_unlock(&namer->lock);
    return NULL;
}

struct namer *namer_new(struct profile *profile, struct recorded_machine *recorded,
                        bool walks_interpreters)
{
    struct namer *namer = allocate(1, sizeof *namer);
    namer->profile = profile;
    namer->recorded = recorded;
    namer->walks_interpreters = walks_interpreters;
    /* For a recorded machine the table holds only the code that its kernel announced. */
    namer->kernel = kernel_symbols_new(recorded ? "/dev/null" : NULL);
    pthread_mutex_init(&namer->lock, NULL);
    pthread_mutex_init(&namer->kernel_lock, NULL);
    pthread_cond_init(&namer->has_questions, NULL);
    pthread_cond_init(&namer->is_idle, NULL);
    /* It takes no signals, so that the ptrace sampler can put off Ctrl-Z for the whole process. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    namer->has_thread = !recorded && pthread_create(&namer->thread, NULL, serve, namer) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return namer;
}

void namer_free(struct namer *namer)
{
    if (!namer)
        return;
    pthread_mutex_lock(&namer->lock);
    namer->stopping = true;
    bool stuck = namer->busy;
    pthread_cond_signal(&namer->has_questions);
    pthread_mutex_unlock(&namer->lock);
    /* A download cannot be interrupted. Whoever would not wait for it is about to exit. */
    if (stuck) {
        pthread_detach(namer->thread);
        return;
    }
    if (namer->has_thread)
        pthread_join(namer->thread, NULL);
    queue_join(&namer->asked, namer->questions);
    queue_join(&namer->asked, namer->answers);
    for (struct job *job; (job = queue_take(&namer->asked));)
        free_job(job);
    map_for_each (entry, &namer->symbols)
        symbols_free(entry->value.pointer);
    map_free(&namer->symbols);
    kernel_symbols_free(namer->kernel);
    map_free(&namer->kernel_sizes);
    free(namer);
}

static struct job *ask(struct namer *namer, struct job question)
{
    struct job *job = copy_bytes(&question, sizeof question);
    binary_retain(job->binary);
    job->generation = namer->profile->generation;
    if (job->frame)
        job->address = namer->profile->frames.items[job->frame].address;
    queue_join(&namer->asked, (struct job_queue){job, job});
    namer->open_count++;
    return job;
}

static void ask_for_name(struct namer *namer, struct job question)
{
    ask(namer, question);
    if (namer->recorded)
        namer_exchange(namer, 0);
}

void namer_ask_native(struct namer *namer, frame_id frame, struct binary *binary,
                      uint64_t function_start, const struct runtime *interpreter)
{
    ask_for_name(namer, (struct job){.kind = JOB_NATIVE,
                                     .frame = frame,
                                     .binary = binary,
                                     .function_start = function_start,
                                     .interpreter = interpreter});
}

void namer_ask_function(struct namer *namer, frame_id frame, struct binary *binary,
                        uint64_t function_start)
{
    ask_for_name(namer, (struct job){.kind = JOB_NATIVE,
                                     .frame = frame,
                                     .binary = binary,
                                     .function_start = function_start,
                                     .is_whole_function = true});
}

void namer_forget_kernel_listing(struct namer *namer)
{
    ask(namer, (struct job){.kind = JOB_FORGET_KERNEL_LISTING});
}

void namer_add_kernel_symbol(struct namer *namer, uint64_t start, uint64_t size, const char *name,
                             const char *module)
{
    struct job *job =
        ask(namer, (struct job){.kind = JOB_KERNEL_SYMBOL, .address = start, .size = size});
    set_sources(job, &(struct source_frame){.name = name}, 1);
    job->module = keep_text(job, module);
}

void namer_forget(struct namer *namer, struct binary *binary)
{
    ask(namer, (struct job){.kind = JOB_FORGET, .binary = binary});
}

void namer_drop_frames(struct namer *namer)
{
    pthread_mutex_lock(&namer->lock);
    struct job_queue open = namer->questions;
    queue_join(&open, namer->asked);
    namer->questions = namer->asked = (struct job_queue){0};
    pthread_mutex_unlock(&namer->lock);
    for (struct job *job; (job = queue_take(&open));) {
        if (job->frame) {
            free_job(job);
            namer->open_count--;
        } else {
            queue_join(&namer->asked, (struct job_queue){job, job});
        }
    }
}

static function_id function_of(const struct namer *namer, const struct job *job,
                               const struct source_frame *source)
{
    struct profile *profile = namer->profile;
    const struct frame *frame = &profile->frames.items[job->frame];
    struct function function = function_of_source(source);
    function.kind = frame->kind;
    function.module = job->module ? profile_add_module(profile, job->module, NULL) : frame->module;
    return runtimes_add_function(
        profile, function, job->function_start ?: job->address,
        (struct native_context){namer->walks_interpreters, job->interpreter});
}

static void apply_answer(const struct namer *namer, const struct job *job)
{
    struct profile *profile = namer->profile;
    struct location locations[SOURCE_FRAMES_MAX];
    for (size_t i = 0; i < job->source_count; i++) {
        const struct source_frame *source = &job->sources[i];
        locations[i] =
            (struct location){function_of(namer, job, source), source->line, source->file};
    }
    profile_name_frame(profile, job->frame, locations, (uint32_t)job->source_count);
    if (job->shortfall) {
        AUTO_FREE char *note = format_string("%s %s", base_name(job->binary->path), job->shortfall);
        profile_add_property(profile, PROPERTY_NOTE, note);
    }
}

/* The other thread holds the lock for long only while it reads the listing. */
static bool name_kernel_frame_at_once(struct namer *namer, frame_id frame)
{
    if (namer->recorded || pthread_mutex_trylock(&namer->kernel_lock) != 0)
        return false;
    struct job job = {.frame = frame, .address = namer->profile->frames.items[frame].address};
    struct kernel_symbol symbol;
    bool is_known = kernel_symbols_look_up_quickly(namer->kernel, job.address, &symbol);
    if (is_known) {
        set_sources(&job, &(struct source_frame){.name = symbol.name}, 1);
        job.module = symbol.module;
        apply_answer(namer, &job);
    }
    pthread_mutex_unlock(&namer->kernel_lock);
    arena_free(&job.text);
    return is_known;
}

void namer_ask_kernel(struct namer *namer, frame_id frame)
{
    if (!name_kernel_frame_at_once(namer, frame))
        ask_for_name(namer, (struct job){.kind = JOB_KERNEL, .frame = frame});
}

bool namer_exchange(struct namer *namer, uint64_t patience)
{
    if (!namer->open_count)
        return true;
    uint64_t end = clock_nanoseconds(CLOCK_MONOTONIC) + patience;
    struct timespec deadline = {(time_t)(end / SECOND), (long)(end % SECOND)};

    pthread_mutex_lock(&namer->lock);
    queue_join(&namer->questions, namer->asked);
    namer->asked = (struct job_queue){0};
    if (!namer->has_thread)
        answer_questions(namer);
    if (namer->questions.first)
        pthread_cond_signal(&namer->has_questions);
    while (patience && (namer->busy || namer->questions.first) &&
           pthread_cond_clockwait(&namer->is_idle, &namer->lock, CLOCK_MONOTONIC, &deadline) == 0)
        ;
    struct job_queue answers = namer->answers;
    namer->answers = (struct job_queue){0};
    pthread_mutex_unlock(&namer->lock);

    for (struct job *job; (job = queue_take(&answers)); namer->open_count--) {
        if (job->frame && job->generation == namer->profile->generation)
            apply_answer(namer, job);
        free_job(job);
    }
    return !namer->open_count;
}

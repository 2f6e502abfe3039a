#include "process/source/keeper.h"

#include "base/system.h"
#include "process/source/age.h"
#include "process/source/excerpts.h"
#include "process/source/finder.h"
#include "profile/kept_sources.h"

#include <errno.h>
#include <stdatomic.h>

#define COPY_INTERVAL (500 * MILLISECOND)

enum {
    COPIES_SIZE_MAX = 32 << 20, /* further files are read at the end */
    KEPT_SIZE_MAX = 32 << 20,   /* further files have only their version kept */
    LINE_SIZE_MAX = 4096,       /* more than any view shows */
    HEADING_LINES_MAX = 60,     /* from a function's first decorator to its name */
};

/* A file that a frame has named. */
struct early_copy {
    const char *path;
    struct source_file file; /* zeroed if it could not be had */
    bool is_edited;
    size_t process_count; /* of the profile, when it was asked for */
};

/* The thread owns it from its start until `is_done`. */
struct copier {
    pthread_t thread;
    bool is_started;
    atomic_bool is_done;
    struct source_finder finder;
    VECTOR(struct early_copy *) copies;
    size_t size; /* of all copies so far */
};

typedef VECTOR(struct source_use) use_list;

struct source_keeper {
    struct sink sink;
    struct sink *next;
    struct owner_log *owners;
    struct profile *profile;
    const struct filters *filters;
    bool keeps_lines;

    VECTOR(process_id) newest_users; /* by stack, plus one; 0 until an event has it under it */
    VECTOR(bool) is_used;            /* by frame */
    VECTOR(uint64_t) starts;         /* by process; 0 until it is needed */
    use_list uses, unexamined;       /* the first use of each frame */

    struct map copies; /* by the address of a path */
    struct copier copier;
    uint64_t next_copy;
    size_t kept_size;
};

static uint64_t start_of(struct source_keeper *keeper, process_id process)
{
    const struct profile *profile = keeper->profile;
    vector_resize(&keeper->starts, profile->processes.count);
    uint64_t *start = &keeper->starts.items[process];
    if (!*start)
        *start = process_start_date(profile->processes.items[process].pid)
                     ?: profile_start_date(profile);
    return *start;
}

static void note_stack(struct source_keeper *keeper, stack_id stack, thread_id thread)
{
    const struct profile *profile = keeper->profile;
    process_id process = profile->threads.items[thread].process;
    if (stack >= keeper->newest_users.count)
        vector_resize(&keeper->newest_users, profile->stacks.count);
    for (; stack && keeper->newest_users.items[stack] <= process;
         stack = profile->stacks.items[stack].caller) {
        keeper->newest_users.items[stack] = process + 1;
        frame_id frame = profile->stacks.items[stack].frame;
        if (frame >= keeper->is_used.count)
            vector_resize(&keeper->is_used, profile->frames.count);
        if (keeper->is_used.items[frame] || profile->frames.items[frame].kind == CODE_KERNEL)
            continue;
        keeper->is_used.items[frame] = true;
        struct source_use use = {frame, thread, start_of(keeper, process)};
        vector_push(&keeper->uses, use);
        vector_push(&keeper->unexamined, use);
    }
}

static bool watch(struct sink *sink, const struct event *event, struct error *error)
{
    struct source_keeper *keeper = CONTAINER_OF(sink, struct source_keeper, sink);
    if (event_has_measures(event))
        note_stack(keeper, stack_of_event(event), event->thread);
    else if (event->kind == EVENT_ENTER)
        note_stack(keeper, event->call.stack, event->thread);
    return keeper->next->accept(keeper->next, event, error);
}

struct source_keeper *source_keeper_new(struct owner_log *owners, const struct filters *filters,
                                        bool keeps_lines, struct sink **chain)
{
    struct source_keeper *keeper = allocate(1, sizeof *keeper);
    *keeper = (struct source_keeper){.sink.accept = watch,
                                     .next = *chain,
                                     .owners = owners,
                                     .profile = owners->profile,
                                     .filters = filters,
                                     .keeps_lines = keeps_lines};
    *chain = &keeper->sink;
    return keeper;
}

static void *copy_files(void *argument)
{
    struct copier *copier = argument;
    vector_for_each (copy, &copier->copies) {
        struct error error = {0}; /* any other is tried again at the end */
        if (copier->size < COPIES_SIZE_MAX &&
            !source_finder_read(&copier->finder, (*copy)->path, &(*copy)->file, &error))
            (*copy)->is_edited = error.number == ESTALE;
        copier->size += (*copy)->file.text.size;
    }
    copier->is_done = true;
    return NULL;
}

static void mark_as_edited(struct source_keeper *keeper, const char *path)
{
    profile_add_kept_source(keeper->profile, &(struct kept_source){.path = path}, NULL);
}

/* An edit goes on record at once, since nothing could tell of it after a recorder was killed. */
static void await_copier(struct source_keeper *keeper)
{
    struct copier *copier = &keeper->copier;
    if (copier->is_started)
        pthread_join(copier->thread, NULL);
    vector_for_each (copy, &copier->copies)
        if ((*copy)->is_edited)
            mark_as_edited(keeper, (*copy)->path);
    source_finder_free(&copier->finder);
    copier->copies.count = 0;
    copier->is_started = false;
    copier->is_done = false;
}

void source_keeper_start_over(struct source_keeper *keeper)
{
    if (!keeper)
        return;
    await_copier(keeper);
    vector_free(&keeper->copier.copies);
    map_for_each (entry, &keeper->copies)
        source_file_free(&((struct early_copy *)entry->value.pointer)->file);
    map_free_with_values(&keeper->copies);
    vector_free(&keeper->newest_users);
    vector_free(&keeper->is_used);
    vector_free(&keeper->starts);
    vector_free(&keeper->uses);
    vector_free(&keeper->unexamined);
    keeper->copies = (struct map){0};
    keeper->copier.size = 0;
}

void source_keeper_free(struct source_keeper *keeper)
{
    source_keeper_start_over(keeper);
    free(keeper);
}

bool source_keeper_settle(struct source_keeper *keeper)
{
    if (keeper && keeper->copier.is_started && !keeper->copier.is_done)
        return false;
    if (keeper)
        await_copier(keeper);
    return true;
}

static void ask_for_copy(struct source_keeper *keeper, const char *path)
{
    if (!*path || path[0] == '<' || map_find(&keeper->copies, (uintptr_t)path))
        return;
    struct early_copy *copy = map_find_or_add(&keeper->copies, (uintptr_t)path, sizeof *copy);
    *copy = (struct early_copy){.path = path, .process_count = keeper->profile->processes.count};
    vector_push(&keeper->copier.copies, copy);
}

/* Moves the uses whose frames have got their names into `named`, and asks for their files. */
static void examine_uses(struct source_keeper *keeper, use_list *named)
{
    const struct profile *profile = keeper->profile;
    size_t left = 0;
    vector_for_each (use, &keeper->unexamined) {
        const struct frame *frame = &profile->frames.items[use->frame];
        if (!frame->location_count) {
            keeper->unexamined.items[left++] = *use;
            continue;
        }
        vector_push(named, *use);
        for (uint32_t i = 0; i < frame->location_count; i++) {
            ask_for_copy(keeper, frame->locations[i].file);
            ask_for_copy(keeper, profile->functions.items[frame->locations[i].function].file);
        }
    }
    keeper->unexamined.count = left;
}

void source_keeper_update(struct source_keeper *keeper, uint64_t now)
{
    if (!keeper || !source_keeper_settle(keeper) || !keeper->unexamined.count ||
        now < keeper->next_copy)
        return;
    keeper->next_copy = now + COPY_INTERVAL;
    AUTO_FREE use_list named = {0};
    examine_uses(keeper, &named);
    if (keeper->copier.copies.count) {
        /* The files are opened with the rights of their processes, which must be on record. */
        owner_log_update(keeper->owners, now, true);
        keeper->copier.finder =
            source_finder_for_recorder(keeper->profile, keeper->filters, named.items, named.count);
        keeper->copier.is_started =
            start_worker_thread(&keeper->copier.thread, NULL, copy_files, &keeper->copier);
    }
}

/* By the address of a path: the newest process that has run code from it, plus one. */
static struct map find_newest_users(const struct source_keeper *keeper)
{
    const struct profile *profile = keeper->profile;
    AUTO_FREE process_id *by_frame = allocate(profile->frames.count, sizeof *by_frame);
    for (stack_id id = 1; id < keeper->newest_users.count; id++) {
        process_id *newest = &by_frame[profile->stacks.items[id].frame];
        *newest = (process_id)max_u64(*newest, keeper->newest_users.items[id]);
    }
    struct map by_path = {0};
    for (frame_id id = 1; id < profile->frames.count; id++) {
        const struct frame *frame = &profile->frames.items[id];
        for (uint32_t i = 0; i < frame->location_count; i++) {
            union map_value *newest = map_insert(&by_path, (uintptr_t)frame->locations[i].file);
            newest->number = max_u64(newest->number, by_frame[id]);
        }
    }
    return by_path;
}

static bool has_heading(const struct source_file *file, uint32_t first_line, const char *name)
{
    for (uint64_t line = first_line; line < (uint64_t)first_line + HEADING_LINES_MAX; line++) {
        const char *text = source_file_line(file, line) ?: "";
        if (strstr(text, name))
            return true;
        if (line == first_line && text[strspn(text, " \t")] != '@')
            return false;
    }
    return false;
}

struct headings {
    size_t found, missing;
};

/* Python code can claim any file. Its functions tell whether this is the one that it came from. */
static struct headings find_headings(const struct profile *profile,
                                     const struct marked_file *marked,
                                     const struct source_file *file)
{
    struct headings headings = {0};
    for (size_t i = 0; i < marked->count; i++) {
        const struct function *function = &profile->functions.items[marked->marks[i].function];
        const char *dot = strrchr(function->bare_name, '.');
        const char *name = dot ? dot + 1 : function->bare_name;
        name = strcmp(name, "<lambda>") == 0 ? "lambda" : name;
        bool is_first = !i || marked->marks[i - 1].function != marked->marks[i].function;
        if (is_first && function->kind == CODE_PYTHON && function->line && !strchr(name, '>') &&
            strcmp(name, "__annotate__") != 0)
            ++*(has_heading(file, function->line, name) ? &headings.found : &headings.missing);
    }
    return headings;
}

static void keep(struct source_keeper *keeper, const struct marked_file *marked,
                 const struct source_file *file)
{
    AUTO_FREE line_list lines = {0};
    if (keeper->keeps_lines)
        excerpt_choose(keeper->profile, marked, file, EXCERPT_FOR_ALL, &lines);
    size_t size = 0;
    vector_for_each (line, &lines) {
        line->text = string_pool_add(keeper->profile->strings, line->text, LINE_SIZE_MAX);
        size += strlen(line->text);
    }
    keeper->kept_size += size;
    uint32_t count = keeper->kept_size <= KEPT_SIZE_MAX ? (uint32_t)lines.count : 0;
    profile_add_kept_source(keeper->profile,
                            &(struct kept_source){marked->path, file->version, count, lines.items},
                            NULL);
}

static void add_file(struct source_keeper *keeper, const struct source_finder *finder,
                     const struct marked_file *marked, uint64_t newest_user)
{
    CLEANUP(source_file_free) struct source_file present = {0};
    struct error error = {0};
    bool is_read = source_finder_read(finder, marked->path, &present, &error);
    bool is_edited = !is_read && error.number == ESTALE;
    const struct early_copy *copy = map_pointer(&keeper->copies, (uintptr_t)marked->path);
    const struct source_file *file = is_read ? &present : NULL;
    bool has_copy = copy && copy->file.path;
    /* A process that came after the copy may have run the new text. */
    if (has_copy && !is_read && !(is_edited && newest_user > copy->process_count) &&
        source_finder_is_current(finder, marked->path, &copy->file))
        file = &copy->file;
    struct headings headings =
        file ? find_headings(keeper->profile, marked, file) : (struct headings){0};
    /* Dates do not reveal a reloaded module, or a symbolic link that now leads elsewhere. */
    bool has_moved = headings.missing && (headings.found || is_edited || file->doubt);
    if ((is_edited && !file) || has_moved ||
        (is_read && has_copy && present.version != copy->file.version))
        mark_as_edited(keeper, marked->path);
    else if (file && !headings.missing)
        keep(keeper, marked, file);
}

void source_keeper_add_lines(struct source_keeper *keeper)
{
    if (!keeper)
        return;
    await_copier(keeper);
    CLEANUP(marked_files_free) struct marked_files marked = marked_files_of(keeper->profile, NULL);
    if (!marked.files.count)
        return;
    CLEANUP(source_finder_free)
    struct source_finder finder = source_finder_for_recorder(
        keeper->profile, keeper->filters, keeper->uses.items, keeper->uses.count);
    CLEANUP(map_free) struct map newest_users = find_newest_users(keeper);
    keeper->kept_size = 0;
    vector_for_each (file, &marked.files) {
        const union map_value *newest = map_find(&newest_users, (uintptr_t)file->path);
        add_file(keeper, &finder, file, newest ? newest->number : 0);
    }
}

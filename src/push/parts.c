#include "push/parts.h"

#include "analysis/stack_memo.h"
#include "base/cursor.h"
#include "base/system.h"
#include "formats/pprof/pprof.h"
#include "profile/importer.h"
#include "profile/labels.h"
#include "push/labels.h"
#include "push/sample_labels.h"

#include <sys/mman.h>
#include <unistd.h>

#define CUT_NAME "[truncated: more than 1000 frames]"

enum {
    SAMPLES_MAX = 16000,
    DEPTH_MAX = 1000,
    /* Uncompressed. A request above the rate limit's burst of 2 MB would be refused for ever. */
    PART_SIZE_MAX = 1 << 20,
    /* Uncompressed. A server that finds even this too large has some other fault. */
    SPLIT_SIZE_MIN = 4096,
};

/* One event of a profile, in the form that the server should get. */
struct digest {
    struct profile *profile; /* with that one type */
    struct importer importer;
    struct stack_memo stacks;
    VECTOR(frame_id) innermost;
    struct tally tally;
    struct totals totals;
};

/* What all the parts that are being made have in common. */
struct packing {
    const char *series;
    struct time_span time;
    size_t size_max;
    part_list *parts;
    const text_list *keys; /* of the labels that samples keep */
};

static const struct filters no_filters = {.all_frames = true};

void part_free(struct part *part)
{
    free(TAKE(part->series));
    buffer_free(&part->body);
}

void part_list_free(part_list *parts)
{
    vector_for_each (part, parts)
        part_free(part);
    vector_free(parts);
}

static void digest_free(struct digest *digest)
{
    tally_free(&digest->tally);
    stack_memo_free(&digest->stacks);
    vector_free(&digest->innermost);
    importer_free(&digest->importer);
    profile_free(digest->profile);
}

/* The server joins names and units with ":" to identify a kind of profile, and refuses a "-". */
static void add_type(struct profile *profile, const struct profile *source, type_id id)
{
    const struct event_type *type = &source->types.items[id];
    AUTO_FREE char *name = copy_string(type->name);
    AUTO_FREE char *unit = copy_string(type->unit);
    if (!(type->attributes & TYPE_CPU_TIME))
        keep_to_plain_characters(name, "");
    keep_to_plain_characters(unit, "");
    profile_add_type(profile, &(struct event_type){.name = name,
                                                   .unit = unit,
                                                   .period = type->period,
                                                   .attributes = type->attributes});
    AUTO_FREE char *old_key = format_string(PROPERTY_PERIOD_TYPE "%s", type->name);
    AUTO_FREE char *key = format_string(PROPERTY_PERIOD_TYPE "%s", name);
    AUTO_FREE char *period_type = copy_string(profile_property(source, old_key) ?: "");
    keep_to_plain_characters(period_type, " ");
    if (*period_type)
        profile_add_property(profile, key, period_type);
}

/*
 * Each value of a sample's label becomes a series, of which a server keeps only a few thousand. So
 * only the name of the process stays, and of "kworker/3:1" only what all its kind share.
 */
static thread_id coarse_thread(struct digest *digest, thread_id thread)
{
    const char *whole = process_of_thread(digest->importer.source, thread)->name;
    AUTO_FREE char *name = format_string("%.*s", (int)min_u64(strcspn(whole, "/"), 255), whole);
    process_id process = profile_add_process(
        digest->profile, &(struct process){.pid = -1, .parent_pid = -1, .name = name});
    return profile_add_thread(digest->profile, &(struct thread){.process = process, .tid = -1});
}

/* The server would silently drop the innermost frames, where the time is spent. */
static stack_id shallow_stack(struct digest *digest, stack_id deep)
{
    struct profile *profile = digest->profile;
    for (size_t depth = 0;; deep = profile->stacks.items[deep].caller) {
        depth += frame_level_count(profile, profile->stacks.items[deep].frame);
        if (depth >= DEPTH_MAX)
            break;
        vector_push(&digest->innermost, profile->stacks.items[deep].frame);
    }
    struct function cut = {.name = CUT_NAME};
    stack_id stack = profile_add_stack(profile, 0, profile_add_bare_frame(profile, &cut));
    while (digest->innermost.count)
        stack =
            profile_add_stack(profile, stack, digest->innermost.items[--digest->innermost.count]);
    return stack;
}

static frame_id import_frame(struct stack_memo *memo, level_list *levels)
{
    return import_levels(&CONTAINER_OF(memo, struct digest, stacks)->importer, levels);
}

static stack_id add_frame(struct stack_memo *memo, stack_id caller, frame_id frame)
{
    return profile_add_stack(CONTAINER_OF(memo, struct digest, stacks)->profile, caller, frame);
}

static void add_sum(struct sink *sink, const struct tally_entry *entry)
{
    struct event sum = sum_of_entry(0, entry);
    struct error impossible; /* these sums have all been added up before */
    sink->accept(sink, &sum, &impossible);
}

/* It has none of the source's properties: a command line can hold secrets. */
static void digest_init(struct digest *digest, const struct totals *source, type_id type,
                        const text_list *keys)
{
    struct profile *profile = profile_new();
    *digest = (struct digest){.profile = profile,
                              .importer = {.source = source->profile, .target = profile},
                              .stacks = {.step_of = import_frame, .extend = add_frame}};
    add_type(profile, source->profile, type);
    profile_add_number(profile, PROPERTY_WALL_OFFSET, 0);
    tally_init(&digest->tally, profile);
    vector_for_each (entry, &tally_of_type(source->tally, type)->entries) {
        if (!entry->measures.weight)
            continue;
        struct tally_entry copy = *entry;
        copy.thread = coarse_thread(digest, entry->thread);
        copy.labels =
            add_pushed_labels(profile, keys, &source->profile->label_sets.items[entry->labels]);
        copy.stack = stack_memo_find(&digest->stacks, source->profile, entry->stack);
        if (stack_memo_depth(&digest->stacks, entry->stack) > DEPTH_MAX)
            copy.stack = shallow_stack(digest, copy.stack);
        add_sum(&digest->tally.sink, &copy);
    }
    digest->totals = totals_of_type(&digest->tally, &no_filters, 0);
}

static bool encode(struct digest *digest, const struct tally_entry *entries, size_t count,
                   struct time_span time, struct buffer *body, struct error *error)
{
    profile_add_number(digest->profile, PROPERTY_START, time.from);
    digest->totals.duration = time.until - time.from;
    struct stream stream = {.descriptor = -1, .name = "a profile"};
    CLEANUP(remark_list_free) remark_list warnings = {0};
    struct writing writing = {.name = stream.name,
                              .profile = digest->profile,
                              .stream = &stream,
                              .filters = &no_filters,
                              .options = &(struct writer_options){0},
                              .warnings = &warnings,
                              .totals = &digest->totals};
    struct event_writer *writer = pprof_writer_new(&writing);
    for (size_t i = 0; i < count; i++)
        add_sum(&writer->sink, &entries[i]);
    bool written = writer->finish(writer, error);
    writer->free(writer);
    *body = stream.pending;
    return written;
}

/* It ends every gzip file. */
static size_t uncompressed_size(const struct buffer *gzip)
{
    struct cursor whole = cursor_over(gzip->bytes, gzip->size);
    return (size_t)cursor_number_at(&whole, gzip->size - sizeof(uint32_t), sizeof(uint32_t));
}

/*
 * Of the profiles with the same labels and millisecond, the server counts only one. So each part
 * has a share of the time of its own, which a further split divides again.
 */
static struct time_span share_of(struct time_span whole, size_t first, size_t count, size_t total)
{
    if (count == total)
        return whole;
    uint64_t step = min_u64(whole.until - whole.from, PARTS_SPREAD) / total;
    return (struct time_span){whole.from + first * step, whole.from + (first + count) * step};
}

/* Names take most of the room, so only a trial tells how many samples fit. */
static bool pack(struct digest *digest, const struct packing *packing, struct error *error)
{
    const struct event_tally *event = digest->totals.event;
    size_t count = SAMPLES_MAX;
    for (size_t done = 0; done < event->entries.count;) {
        count = min_u64(count, event->entries.count - done);
        CLEANUP(buffer_free) struct buffer body = {0};
        struct time_span time = share_of(packing->time, done, count, event->entries.count);
        if (!encode(digest, event->entries.items + done, count, time, &body, error))
            return false;
        if (uncompressed_size(&body) > packing->size_max && count > 1) {
            count = (count + 1) / 2;
            continue;
        }
        struct part part = {copy_string(packing->series), time, {0}};
        buffer_add(&part.body, body.bytes, body.size);
        vector_push(packing->parts, part);
        done += count;
    }
    return true;
}

static bool pack_events(const struct totals *totals, const struct packing *packing,
                        struct error *error)
{
    const char *chosen = totals->filters->event;
    for (type_id type = 0; type < totals->profile->types.count; type++) {
        if (chosen && strcmp(totals->profile->types.items[type].name, chosen) != 0)
            continue;
        CLEANUP(digest_free) struct digest digest;
        digest_init(&digest, totals, type, packing->keys);
        if (!pack(&digest, packing, error))
            return false;
    }
    return true;
}

bool parts_of_totals(const struct totals *totals, const char *series, struct time_span time,
                     part_list *parts, struct error *error)
{
    AUTO_FREE text_list left_out = {0};
    AUTO_FREE text_list keys = choose_pushed_keys(totals, series, &left_out);
    return pack_events(totals, &(struct packing){series, time, PART_SIZE_MAX, parts, &keys}, error);
}

bool part_split(const struct part *part, part_list *parts)
{
    struct error ignored;
    AUTO_CLOSE int file = memfd_create("part", MFD_CLOEXEC);
    if (part->body.size < sizeof(uint32_t) || uncompressed_size(&part->body) < SPLIT_SIZE_MIN ||
        file < 0 || !write_all(file, part->body.bytes, part->body.size))
        return false;
    CLEANUP(conversion_free)
    struct conversion conversion = {&no_filters, .label_flags = VIEW_LABELS};
    const struct totals *totals = totals_of_file(&conversion, file, &ignored);
    if (!totals)
        return false;
    AUTO_FREE text_list keys = {0};
    AUTO_FREE label_key_list own = profile_label_keys(totals->profile);
    vector_for_each (key, &own)
        vector_push(&keys, key->name);
    size_t before = parts->count;
    struct packing packing = {part->series, part->time, uncompressed_size(&part->body) * 3 / 4,
                              parts, &keys};
    return pack_events(totals, &packing, &ignored) && parts->count - before > 1;
}

const struct totals *totals_of_file(struct conversion *conversion, int file, struct error *error)
{
    lseek(file, 0, SEEK_SET);
    return conversion_read_descriptor(conversion, file, "a profile", error)
               ? conversion_sum_up(conversion, error)
               : NULL;
}

#include "formats/perf_script/known_heads.h"

enum {
    HEADS_MAX = 1 << 16, /* beyond this, all are forgotten */
    HEAD_SIZE_MAX = 256,
};

struct known_head {
    struct head_parts parts; /* over a copy of the line */
    struct head_meaning meaning;
};

void known_heads_free(struct known_heads *heads)
{
    vector_free(&heads->list);
    hash_index_free(&heads->index);
    arena_free(&heads->texts);
}

static const char *after_blanks(const char *next)
{
    while (*next == ' ')
        next++;
    return next;
}

static bool is_digit(char character)
{
    return character >= '0' && character <= '9';
}

static bool find_time_column(struct word line, struct head_parts *parts)
{
    const char *end = line.start + min_u64(word_length(line), HEAD_SIZE_MAX);
    for (const char *colon = line.start; (colon = memchr(colon, ':', (size_t)(end - colon)));) {
        const char *start = memrchr(line.start, ' ', (size_t)(colon - line.start));
        parts->time_column = (struct word){start ? start + 1 : line.start, ++colon};
        if (*colon == ' ' && word_as_time(parts->time_column, &parts->time))
            return true;
    }
    return false;
}

bool head_parts_find(struct word line, struct head_parts *parts)
{
    if (!find_time_column(line, parts))
        return false;
    parts->before_time = (struct word){line.start, parts->time_column.start};
    struct word period = {after_blanks(parts->time_column.end), NULL};
    for (period.end = period.start; is_digit(*period.end);)
        period.end++;
    parts->has_period = *period.end == ' ' && word_as_decimal(period, &parts->period);
    const char *column = parts->has_period ? period.end : parts->time_column.end;
    const char *event = after_blanks(column);
    parts->event_column =
        (struct word){column, memchr(event, ' ', (size_t)(line.end - event)) ?: line.end};
    return parts->event_column.end[-1] == ':';
}

static uint64_t hash_of(const struct head_parts *parts)
{
    return seeded_mix(seeded_bytes(parts->before_time.start, word_length(parts->before_time)) +
                          word_length(parts->time_column),
                      seeded_bytes(parts->event_column.start, word_length(parts->event_column)));
}

const struct head_meaning *known_heads_find(const struct known_heads *heads,
                                            const struct head_parts *parts)
{
    hash_index_for_each (probe, &heads->index, hash_of(parts)) {
        const struct known_head *known = &heads->list.items[probe.row];
        if (words_are_equal(known->parts.before_time, parts->before_time) &&
            words_are_equal(known->parts.event_column, parts->event_column) &&
            word_length(known->parts.time_column) == word_length(parts->time_column) &&
            known->parts.has_period == parts->has_period)
            return &known->meaning;
    }
    return NULL;
}

/* A time that may be part of a thread's name counts only if no other follows. */
static bool agrees(struct word line, const struct head_parts *parts,
                   const struct sample_line *sample)
{
    return sample->has_time && sample->time == parts->time &&
           sample->has_period == parts->has_period && word_length(sample->event) &&
           sample->event.end + 1 == parts->event_column.end &&
           !may_be_in_name(line.start, parts->time_column);
}

void known_heads_add(struct known_heads *heads, struct word line, const struct sample_line *sample,
                     struct head_meaning meaning)
{
    struct known_head added = {.meaning = meaning};
    if (!head_parts_find(line, &added.parts) || !agrees(line, &added.parts, sample) ||
        known_heads_find(heads, &added.parts))
        return;
    size_t size = (size_t)(added.parts.event_column.end - line.start);
    if (size > HEAD_SIZE_MAX)
        return;
    if (heads->list.count == HEADS_MAX)
        known_heads_free(heads);
    const char *copy = arena_copy(&heads->texts, line.start, size);
    head_parts_find((struct word){copy, copy + size}, &added.parts);
    hash_index_add(&heads->index, hash_of(&added.parts), (uint32_t)heads->list.count);
    vector_push(&heads->list, added);
}

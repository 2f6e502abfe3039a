#include "runtimes/dotnet/method_lines.h"

enum {
    /* A line gets a stretch if it has four fifths of the work. */
    SHARE_OF_OTHERS_INVERSE = 5,
    /* Less work than this, as that of `i++`, casts no doubt on a neighbor. */
    DOUBTFUL_WORK_MIN = 4,
    CALLS_SEARCHED_MAX = 256,
};

/*
 * The statements that may be in the code for one IL offset. Those from `own` up to `joined_end`
 * are. The others have no code of their own: they were moved into a neighbor, or dropped.
 */
struct span {
    uint64_t il_offset;
    size_t first, own, joined_end, end;
    struct source_line sampled, calling;
};

struct stretch {
    uint64_t start;
    const struct span *span; /* or NULL */
};

struct method_lines {
    struct statements statements;
    VECTOR(struct span) spans;
    VECTOR(struct stretch) stretches;
    struct source_line only_line; /* if all statements are on one */
};

static const struct source_line no_line;

static bool same_line(struct source_line a, struct source_line b)
{
    return a.line == b.line && a.file == b.file;
}

static struct source_line line_with_the_work(const struct statement *list, const struct span *span)
{
    const struct statement *heaviest = &list[span->own];
    for (size_t i = span->own; i < span->joined_end; i++)
        heaviest = list[i].work > heaviest->work ? &list[i] : heaviest;
    uint64_t total = 0;
    uint64_t of_others = 0;
    for (size_t i = span->own; i < span->joined_end; i++) {
        total += list[i].work;
        of_others += same_line(list[i].place, heaviest->place) ? 0 : list[i].work;
    }
    for (size_t i = span->first; i < span->end; i++)
        if (list[i].own_work >= DOUBTFUL_WORK_MIN && list[i].own_work > total &&
            !same_line(list[i].place, heaviest->place))
            return no_line;
    return of_others * SHARE_OF_OTHERS_INVERSE > total ? no_line : heaviest->place;
}

static struct source_line line_with_the_calls(const struct statement *list, const struct span *span)
{
    const struct statement *calling = NULL;
    bool is_own = false;
    for (size_t i = span->first; i < span->end; i++) {
        if (!list[i].has_calls)
            continue;
        if (calling && !same_line(calling->place, list[i].place))
            return no_line;
        calling = &list[i];
        is_own |= i >= span->own && i < span->joined_end;
    }
    return !calling ? span->sampled : is_own ? calling->place : no_line;
}

/* Each span has its IL offset. */
static void fill_spans(struct method_lines *lines)
{
    const struct statements *statements = &lines->statements;
    const struct statement *list = statements->list.items;
    size_t placed = 0; /* the statements before this one are known to be in an earlier span */
    vector_for_each (span, &lines->spans) {
        span->own = vector_count_up_to(&statements->list, start, span->il_offset) - 1;
        span->end = span == vector_last(&lines->spans)
                        ? statements->list.count
                        : vector_count_up_to(&statements->list, start, span[1].il_offset - 1);
        span->joined_end = span->own + 1;
        while (span->joined_end < span->end && list[span->joined_end].is_joined)
            span->joined_end++;
        /* A value is moved only to a use in its own block. */
        span->first = span->own;
        while (span->first > placed && !list[span->first].starts_block)
            span->first--;
        placed = span->joined_end;
        span->sampled = line_with_the_work(list, span);
        span->calling = line_with_the_calls(list, span);
    }
}

static int compare_by_il(const void *a, const void *b)
{
    int32_t first = ((const struct il_mapping *)a)->il_offset;
    int32_t second = ((const struct il_mapping *)b)->il_offset;
    return (first > second) - (first < second);
}

/* Of several at one address, all but the last are empty. */
static int compare_by_start(const void *a, const void *b)
{
    return compare_u64(((const struct il_mapping *)a)->start, ((const struct il_mapping *)b)->start)
               ?: compare_by_il(a, b);
}

static void read_map(struct method_lines *lines, il_map *map)
{
    int64_t first_offset = (int64_t)lines->statements.list.items[0].start;
    vector_sort(map, compare_by_il);
    vector_for_each (mapping, map)
        if (mapping->il_offset >= first_offset &&
            (mapping == map->items || mapping[-1].il_offset != mapping->il_offset))
            vector_push(&lines->spans, (struct span){.il_offset = (uint64_t)mapping->il_offset});
    fill_spans(lines);
    vector_sort(map, compare_by_start);
    vector_for_each (mapping, map) {
        size_t after =
            mapping->il_offset < first_offset
                ? 0
                : vector_count_up_to(&lines->spans, il_offset, (uint64_t)mapping->il_offset);
        vector_push(
            &lines->stretches,
            (struct stretch){mapping->start, after ? &lines->spans.items[after - 1] : NULL});
    }
}

struct method_lines *method_lines_new(struct statements statements, il_map *map)
{
    struct method_lines *lines = allocate(1, sizeof *lines);
    lines->statements = statements;
    if (!statements.list.count)
        return lines;
    lines->only_line = statements.list.items[0].place;
    vector_for_each (statement, &statements.list)
        if (!same_line(statement->place, lines->only_line))
            lines->only_line = no_line;
    read_map(lines, map);
    return lines;
}

void method_lines_free(struct method_lines *lines)
{
    statements_free(&lines->statements);
    vector_free(&lines->spans);
    vector_free(&lines->stretches);
    free(lines);
}

static const struct span *span_at(const struct method_lines *lines, uint64_t offset)
{
    size_t after = vector_count_up_to(&lines->stretches, start, offset);
    return after && !lines->only_line.line ? lines->stretches.items[after - 1].span : NULL;
}

struct source_line method_lines_find(const struct method_lines *lines, uint64_t offset)
{
    const struct span *span = span_at(lines, offset);
    return span ? span->sampled : lines->only_line;
}

struct source_line method_lines_find_call(const struct method_lines *lines, uint64_t offset,
                                          const char *callee)
{
    const struct span *span = span_at(lines, offset);
    if (!span)
        return lines->only_line;
    if (!callee || span->first + 1 == span->end)
        return span->calling;
    const struct statements *statements = &lines->statements;
    size_t first =
        span->first ? vector_count_up_to(&statements->calls, statement, span->first - 1) : 0;
    size_t end = vector_count_up_to(&statements->calls, statement, span->end - 1);
    uint64_t name = callee_key(callee);
    const struct source_line *found = NULL;
    for (size_t i = first; i < end && end - first <= CALLS_SEARCHED_MAX; i++) {
        const struct il_call *call = &statements->calls.items[i];
        const struct source_line *place = &statements->list.items[call->statement].place;
        if (call->name != name)
            continue;
        if (found && !same_line(*found, *place))
            return no_line;
        found = place;
    }
    return found ? *found : span->calling;
}

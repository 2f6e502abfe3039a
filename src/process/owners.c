#include "process/owners.h"

#include "base/system.h"
#include "process/procfs.h"
#include "profile/renewal.h"

#include <inttypes.h>
#include <unistd.h>

#define UNKNOWN_OWNER "?"

static bool parse_description(const char *text, struct owner *owner)
{
    char *next;
    owner->identity.user = (uid_t)strtoul(text, &next, 10);
    if (next == text || *next != ':')
        return false;
    owner->identity.group = (gid_t)strtoul(next + 1, &next, 10);
    if (*next != ':')
        return false;
    do {
        const char *number = next + 1;
        gid_t group = (gid_t)strtoul(number, &next, 10);
        if (next != number)
            vector_push(&owner->identity.groups, group);
    } while (*next == ',');
    if (*next != ':')
        return false;
    owner->root = strtoull(next + 1, &next, 16);
    return !*next;
}

/* The position of the owner with this description, which is added if it is new. */
static size_t intern_owner(struct owner_table *table, const char *text, size_t length)
{
    const char *description = string_pool_add(&table->descriptions, text, length);
    for (size_t i = 0; i < table->owners.count; i++)
        if (table->owners.items[i].description == description)
            return i;
    struct owner owner = {.description = description};
    owner.is_known = parse_description(description, &owner);
    vector_push(&table->owners, owner);
    return table->owners.count - 1;
}

static bool is_superuser(const struct owner *owner)
{
    return owner->is_known && owner->identity.user == 0 && !owner->root;
}

static void read_property(struct owner_table *table, const char *value)
{
    enum {
        OWNERS_MAX = 4096
    };
    size_t length = strcspn(value, " ");
    size_t position = table->owners.count < OWNERS_MAX ? intern_owner(table, value, length) : 0;
    struct owner *owner = &table->owners.items[position];
    char *end;
    for (const char *next = value + length;; next = end) {
        int32_t pid = (int32_t)strtol(next, &end, 10);
        if (end == next)
            return;
        vector_push(&owner->pids, pid);
        if (!is_superuser(owner) || !map_find(&table->by_pid, (uint32_t)pid))
            map_insert(&table->by_pid, (uint32_t)pid)->number = position;
    }
}

struct owner_table owner_table_of(const struct profile *profile)
{
    struct owner_table table = {0};
    intern_owner(&table, UNKNOWN_OWNER, SIZE_MAX);
    property_for_each (property, profile, PROPERTY_OWNER)
        read_property(&table, property->value);
    return table;
}

void owner_table_free(struct owner_table *table)
{
    vector_for_each (owner, &table->owners) {
        identity_free(&owner->identity);
        vector_free(&owner->pids);
    }
    vector_free(&table->owners);
    map_free(&table->by_pid);
    string_pool_free(&table->descriptions);
    *table = (struct owner_table){0};
}

void owners_keep_latest(struct profile *profile, size_t count)
{
    profile_trim_properties(profile, PROPERTY_OWNER, 0, count);
}

#define RECHECK_INTERVAL (50 * MILLISECOND)

struct watched_process {
    bool is_active, is_written;
    uid_t user;
    uint64_t root;
    uint64_t looked_at;  /* 0 if it has never been found */
    uint64_t changed_at; /* by an exec, or because the pid went to a new process */
};

static struct watched_process *watched_process_of(struct owner_log *log, int32_t pid)
{
    return map_find_or_add(&log->processes, (uint32_t)pid, sizeof(struct watched_process));
}

static bool watch(struct sink *sink, const struct event *event, struct error *error)
{
    struct owner_log *log = CONTAINER_OF(sink, struct owner_log, sink);
    int32_t pid = process_of_thread(log->profile, event->thread)->pid;
    bool changes =
        event->kind == EVENT_EXEC || (event->kind == EVENT_FORK && event->fork.parent_pid != pid);
    struct watched_process *known = changes ? map_pointer(&log->processes, (uint32_t)pid) : NULL;
    if (known)
        known->changed_at = event->time;
    bool has_stack = event_has_measures(event) || event->kind == EVENT_ENTER;
    if (has_stack && pid > 0 && !(log->active.count && *vector_last(&log->active) == pid)) {
        struct watched_process *watched = watched_process_of(log, pid);
        if (!watched->is_active)
            vector_push(&log->active, pid);
        watched->is_active = true;
    }
    return log->next->accept(log->next, event, error);
}

void owner_log_init(struct owner_log *log, struct profile *profile, struct sink *next)
{
    *log = (struct owner_log){.sink.accept = watch, .next = next, .profile = profile};
    AUTO_FREE char *folder = getcwd(NULL, 0);
    if (folder)
        profile_add_property(profile, PROPERTY_FOLDER, folder);
}

void owner_log_forget(struct owner_log *log)
{
    map_free_with_values(&log->processes);
}

void owner_log_free(struct owner_log *log)
{
    owner_log_forget(log);
    vector_free(&log->active);
    owner_table_free(&log->unwritten);
}

static void note(struct owner_log *log, const char *description, int32_t pid)
{
    size_t position = intern_owner(&log->unwritten, description, SIZE_MAX);
    vector_push(&log->unwritten.owners.items[position].pids, pid);
}

static bool note_identity(struct owner_log *log, int32_t pid, uint64_t root)
{
    CLEANUP(identity_free) struct identity identity = {0};
    if (!identity_of_process(pid, &identity))
        return false;
    CLEANUP(buffer_free) struct buffer text = {0};
    buffer_printf(&text, "%u:%u:", identity.user, identity.group);
    vector_for_each (group, &identity.groups)
        buffer_printf(&text, "%s%u", group == identity.groups.items ? "" : ",", *group);
    buffer_printf(&text, ":%" PRIx64, root);
    note(log, buffer_text(&text), pid);
    return true;
}

/* It is asked often, so the status file is read only when something else shows a change. */
static bool find_process(struct owner_log *log, int32_t pid, struct watched_process *watched)
{
    struct stat status;
    if (stat(proc_path(pid, "").path, &status) != 0)
        return false;
    struct root *seen = root_of_folder(proc_path(pid, "root").path); /* a zombie has none */
    if (!seen && !watched->looked_at)
        return false;
    uint64_t root = !seen ? watched->root : seen->is_ours ? 0 : seen->fingerprint;
    root_release(seen);
    if (watched->is_written && watched->user == status.st_uid && watched->root == root)
        return true;
    watched->user = status.st_uid;
    watched->root = root;
    watched->is_written = note_identity(log, pid, root);
    return watched->is_written;
}

void owner_log_check(struct owner_log *log, int32_t pid, uint64_t now, bool is_last_chance)
{
    struct watched_process *watched = watched_process_of(log, pid);
    bool is_fresh =
        watched->changed_at < watched->looked_at && now - watched->looked_at < RECHECK_INTERVAL;
    if (is_fresh && !is_last_chance)
        return;
    if (find_process(log, pid, watched)) {
        watched->looked_at = now;
    } else if (watched->looked_at && watched->changed_at > watched->looked_at) {
        note(log, UNKNOWN_OWNER, pid);
        *watched = (struct watched_process){0};
    }
}

void owner_log_update(struct owner_log *log, uint64_t now, bool must_write)
{
    vector_for_each (pid, &log->active) {
        owner_log_check(log, *pid, now, false);
        watched_process_of(log, *pid)->is_active = false;
    }
    log->active.count = 0;
    if (!must_write && now < log->written_at + SECOND)
        return;
    vector_for_each (owner, &log->unwritten.owners) {
        CLEANUP(buffer_free) struct buffer text = {0};
        buffer_add_string(&text, owner->description);
        vector_for_each (pid, &owner->pids)
            buffer_printf(&text, " %d", *pid);
        profile_add_property(log->profile, PROPERTY_OWNER, buffer_text(&text));
        log->written_at = now;
    }
    owner_table_free(&log->unwritten);
}

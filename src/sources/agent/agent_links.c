#include "sources/agent/agent_links.h"

#include "base/system.h"
#include "runtimes/python/interpreter.h"

static void tell_interpreter(const struct agent_link *link, struct known_interpreter interpreter)
{
    struct python_process python = known_python_of(interpreter).process;
    if (!link || !python.runtime)
        return;
    link->agent.memory->python = python;
    link->agent.memory->has_python = true;
}

static void update_process(struct process_listener *listener, int32_t pid,
                           struct known_interpreter interpreter)
{
    const struct agent_links *links = CONTAINER_OF(listener, struct agent_links, listener);
    tell_interpreter(map_pointer(&links->by_pid, (uint32_t)pid), interpreter);
}

static void remove_process(struct process_listener *listener, int32_t pid)
{
    const struct agent_links *links = CONTAINER_OF(listener, struct agent_links, listener);
    struct agent_link *link = map_pointer(&links->by_pid, (uint32_t)pid);
    if (link && !procfs_live_thread(pid))
        link->has_ended = true;
}

static void forget_codes(struct process_listener *listener)
{
    struct agent_links *links = CONTAINER_OF(listener, struct agent_links, listener);
    links->key_salt++;
    map_for_each (entry, &links->by_pid)
        ((struct agent_link *)entry->value.pointer)->agent.memory->key_salt = links->key_salt;
}

bool agent_links_open(struct agent_links *links, const struct source_request *request,
                      uint64_t period, size_t memory_size, struct error *error)
{
    raise_descriptor_limit();
    links->set = request->set;
    links->listener = (struct process_listener){update_process, remove_process, forget_codes, NULL};
    links->context.profile = request->profile;
    links->context.follows_tasks = !(request->set->gives & GIVES_PROCESSES);
    bool opened = agent_socket_open(&links->server, period, memory_size, error);
    links->server.takes_maps = true;
    return opened;
}

void agent_links_stop(struct agent_links *links)
{
    if (links->set && links->set->task_agents == links)
        links->set->task_agents = NULL;
    map_for_each (entry, &links->by_pid)
        merge_remove(&links->set->merge, &((struct agent_link *)entry->value.pointer)->queue);
}

void agent_links_close(struct agent_links *links)
{
    agent_links_stop(links);
    map_for_each (entry, &links->by_pid)
        agent_link_free(entry->value.pointer);
    map_free(&links->by_pid);
    agent_socket_close(&links->server);
    buffer_free(&links->context.record);
}

void agent_links_start(struct agent_links *links, struct resolver *resolver)
{
    links->context.resolver = resolver;
    if (links->context.follows_tasks)
        links->set->task_agents = links;
    resolver_add_listener(resolver, &links->listener);
}

static void maintain(const struct agent_links *links, struct agent_link *link)
{
    agent_link_maintain(link);
    links->maintain(link);
}

static void drop(struct agent_links *links, struct agent_link *link, bool is_replaced)
{
    links->leave(link, is_replaced);
    merge_remove(&links->set->merge, &link->queue);
    map_remove(&links->by_pid, (uint32_t)link->agent.pid);
    agent_link_free(link);
}

/*
 * What the earlier program of the same process has left is read first, with its own mappings. So is
 * the exec, if another source reports it.
 */
static void admit(struct agent_links *links, const struct agent_arrival *arrival)
{
    struct agent_link *earlier = map_pointer(&links->by_pid, (uint32_t)arrival->pid);
    if (earlier)
        earlier->has_ended = true;
    if (earlier || !links->context.follows_tasks)
        source_set_merge(links->set, kernel_clock());
    if (earlier) {
        maintain(links, earlier);
        drop(links, earlier, true);
    }
    /* Another source's last samples of a process that is gone need the mappings that it has told.
     */
    CLEANUP(mapping_list_free) struct mapping_list list = {0};
    bool is_there = agent_read_mappings(arrival, AGENT_MEMORY_NAME, &list);
    if (!is_there && links->set->gives & GIVES_BLOCKS)
        source_set_merge(links->set, kernel_clock());
    struct agent_link *link = agent_link_new(&links->context, arrival);
    map_insert(&links->by_pid, (uint32_t)arrival->pid)->pointer = link;
    vector_push(&links->set->merge.queues, &link->queue);
    link->agent.memory->key_salt = links->key_salt;
    agent_link_introduce(link, is_there ? &list : NULL);
    tell_interpreter(link, resolver_interpreter(links->context.resolver, arrival->pid));
    links->arrive(link);
    link->agent.memory->known_libraries = link->libraries;
}

/* A fork that is told late would undo the mappings of the program that has followed it. */
static void admit_callers(struct agent_links *links)
{
    for (struct agent_arrival arrival; agent_socket_admit(&links->server, &arrival);) {
        if (links->set->task_agents && links->set->task_agents != links)
            admit_callers(links->set->task_agents);
        admit(links, &arrival);
    }
}

void agent_links_update(struct agent_links *links)
{
    CLEANUP(id_list_free) struct id_list ended = {0};
    map_for_each (entry, &links->by_pid) {
        struct agent_link *link = entry->value.pointer;
        /* One more drain after the end is noticed, for what it wrote just before. */
        if (link->has_ended && link->drains_since_end++)
            vector_push(&ended.ids, link->agent.pid);
        maintain(links, link);
    }
    vector_for_each (pid, &ended.ids)
        drop(links, map_pointer(&links->by_pid, (uint32_t)*pid), false);
    admit_callers(links);
}

void agent_links_catch_up(struct agent_links *links)
{
    source_set_merge(links->set, kernel_clock());
    agent_links_update(links);
}

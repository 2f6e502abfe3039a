#include "formats/ctf/lttng/packets.h"

#include "base/hash.h"

enum {
    SOFTIRQ_NET_RX = 3,
    ETHERNET_HEADER_SIZE = 14,
    /* One that leaves the machine is never received. */
    IN_FLIGHT_MAX = 1 << 16,
};

/* A thread's sending of a packet. Its time keeps the numbers of two machines' traces apart. */
struct origin {
    uint64_t number; /* 0 if it is not known */
    uint64_t time;
};

struct packet {
    struct origin origin;
    uint64_t size, device;
};

/* What a CPU is doing in NET_RX. */
struct reception {
    bool is_active;
    uint64_t address;
    struct origin origin;
};

void lttng_packets_free(struct lttng_packets *packets)
{
    map_free_with_values(&packets->in_flight);
    map_free_with_values(&packets->cpus);
}

static struct reception *reception_on(struct lttng_packets *packets, int32_t cpu)
{
    return map_find_or_add(&packets->cpus, (uint32_t)cpu, sizeof(struct reception));
}

void lttng_packets_softirq(struct lttng_packets *packets, int32_t cpu, uint64_t vector, bool enters)
{
    *reception_on(packets, cpu) =
        (struct reception){.is_active = enters && vector == SOFTIRQ_NET_RX};
}

static void write_end(struct ctf_trace *trace, const char *name, struct origin origin, int32_t cpu,
                      uint64_t time)
{
    struct ctf_fields *fields = ctf_begin_event(trace, ctf_kind_named(name), cpu, time);
    ctf_number(fields, CTF_U64, "seq", origin.number);
    ctf_number(fields, CTF_U64, "ack_seq", origin.time);
    ctf_number(fields, CTF_U32, "flags", 0);
}

static uint64_t device_of(struct cursor name)
{
    return name.size ? hash_bytes(name.bytes, strnlen((const char *)name.bytes, name.size)) : 0;
}

/* One that is sent in NET_RX is forwarded or answers another, and so has that one's origin. */
void lttng_packets_send(struct lttng_packets *packets, struct ctf_trace *trace,
                        const struct packet_event *event)
{
    const struct reception *reception = reception_on(packets, event->cpu);
    struct origin origin = reception->origin;
    if (!reception->is_active) {
        origin = (struct origin){++packets->count, event->time};
        write_end(trace, "inet_sock_local_out", origin, event->cpu, event->time);
    }
    if (packets->in_flight.count == IN_FLIGHT_MAX)
        map_free_with_values(&packets->in_flight);
    *(struct packet *)map_find_or_add(&packets->in_flight, event->address, sizeof(struct packet)) =
        (struct packet){origin, event->size, device_of(event->device)};
}

/* A packet from a network card can have the address of one that has left through it. */
static bool is_same_packet(const struct packet *sent, const struct packet_event *received)
{
    uint64_t device = device_of(received->device);
    return (sent->size == received->size || sent->size == received->size + ETHERNET_HEADER_SIZE) &&
           (sent->device != device || device == hash_bytes("lo", strlen("lo")));
}

void lttng_packets_receive(struct lttng_packets *packets, const struct packet_event *event)
{
    struct reception *reception = reception_on(packets, event->cpu);
    AUTO_FREE struct packet *sent = map_pointer(&packets->in_flight, event->address);
    map_remove(&packets->in_flight, event->address);
    /* A bridge receives a packet a second time. */
    if (!reception->is_active || (!sent && reception->address == event->address))
        return;
    reception->address = event->address;
    reception->origin = sent && is_same_packet(sent, event) ? sent->origin : (struct origin){0};
}

/* Trace Compass uses a pair for the next wake-up on its CPU, so none is written without one. */
void lttng_packets_wake_up(struct lttng_packets *packets, struct ctf_trace *trace, int32_t cpu,
                           uint64_t time)
{
    struct reception *reception = reception_on(packets, cpu);
    if (reception->origin.number)
        write_end(trace, "inet_sock_local_in", reception->origin, cpu, time);
    reception->origin = (struct origin){0};
}

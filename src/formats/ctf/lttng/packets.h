/*
 * Lets a critical path cross a socket, where both of its ends are on the recorded machine.
 *
 * A packet wakes its reader from the softirq NET_RX, so the waker is not its sender. Trace Compass
 * links the two if it finds a pair of events with the same TCP numbers. The tracepoints have no
 * such numbers, so this follows each packet by its address in the kernel, and makes some up.
 */
#pragma once

#include "formats/ctf/trace.h"

/* A zeroed one is ready. */
struct lttng_packets {
    struct map in_flight; /* of struct packet, by address */
    struct map cpus;      /* of struct reception */
    uint64_t count;
};

/* The fields of net_dev_queue and netif_receive_skb, and where they fired. */
struct packet_event {
    int32_t cpu;
    uint64_t time;
    uint64_t address, size;
    struct cursor device;
};

void lttng_packets_free(struct lttng_packets *packets);

/* Call these just before the event itself is written. */
void lttng_packets_softirq(struct lttng_packets *packets, int32_t cpu, uint64_t vector,
                           bool enters);
void lttng_packets_send(struct lttng_packets *packets, struct ctf_trace *trace,
                        const struct packet_event *event);
void lttng_packets_receive(struct lttng_packets *packets, const struct packet_event *event);
void lttng_packets_wake_up(struct lttng_packets *packets, struct ctf_trace *trace, int32_t cpu,
                           uint64_t time);

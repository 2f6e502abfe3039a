"""Recordings of the kernel's tracepoints, as any machine would make them."""

import struct

from support.timeline import ADDRESS, SIGNED, STRING, Timeline, field

NET_RX = 3
LONG = "long"
# The fields of each tracepoint after common_pid, as the letters of `struct`.
FORMATS = {
    "sched:sched_switch": {
        "prev_pid": "i",
        "prev_prio": "i",
        "prev_state": LONG,
        "next_comm": "16s",
        "next_pid": "i",
    },
    "sched:sched_waking": {"pid": "i", "target_cpu": "i"},
    "sched:sched_process_fork": {"parent_pid": "i", "child_comm": "16s", "child_pid": "i"},
    "irq:softirq_entry": {"vec": "I"},
    "irq:softirq_exit": {"vec": "I"},
    "net:net_dev_queue": {"skbaddr": "Q", "len": "I", "name": "16s"},
    "net:netif_receive_skb": {"skbaddr": "Q", "len": "I", "name": "16s"},
    "raw_syscalls:sys_enter": {"id": LONG},
    "raw_syscalls:sys_exit": {"id": LONG, "ret": LONG},
    "syscalls:sys_enter_read": {"fd": "I"},
    "block:block_rq_issue": {"dev": "I", "sector": "Q", "nr_sector": "I", "rwbs": "8s"},
    "kmem:mm_page_alloc": {"pfn": "Q", "order": "I"},
}


class Kernel(Timeline):
    """Each event comes a microsecond after the one before."""

    def __init__(self, machine="x86_64", release="6.1.0", long="q", order="<"):
        super().__init__()
        self.property("architecture", machine)
        self.property("kernel", release)
        self.long, self.order, self.count = long, order, 0

    def now(self):
        self.count += 1
        return self.count / 1e6

    def fire(self, name, task, *values, kernel_id=None):
        """`task` is the pid and the tid."""
        letters = {"common_pid": "i"} | FORMATS[name]
        letters = {key: self.long if one == LONG else one for key, one in letters.items()}
        fields, offset = [], 0
        for key, letter in letters.items():
            size = struct.calcsize(f"<{letter}")
            bits = SIGNED if letter in "iq" else ADDRESS if key == "skbaddr" else 0
            fields.append(field(key, offset, size, *[STRING] * letter.endswith("s"), bits=bits))
            offset += size
        kind = self.tracepoint_type(name, *fields, big_endian=self.order == ">")
        running = task[1] if kernel_id is None else kernel_id
        payload = struct.pack(self.order + "".join(letters.values()), running, *values)
        self.tracepoint(self.now(), self.row(task), kind, payload)

    def row(self, task):
        return self.thread(task[0], f"p{task[0]}", task[1], f"t{task[1]}")

    def switch(self, task, state, following):
        self.fire("sched:sched_switch", task, task[1], 120, state, b"next", following)

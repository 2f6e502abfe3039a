"""Each command that `doctor` gives is run as it is printed, and then unlocks what it says."""

import json
import re
import shlex
import shutil

import pytest

from support.folded import parse_folded
from support.paths import PROGRAMS, ROOT
from vm.recording import AS_NOBODY, succeed

pytestmark = pytest.mark.machines("amd64-6.12")
# There BPF's maps also count as locked memory.
also_on_5_10 = pytest.mark.machines("amd64-5.10", "amd64-6.12")

PROGRAM = "/tmp/installed/stackwell"
READ = "dd if=/dev/zero of=/dev/null bs=4k count=30000"
TWO_CAPABILITIES = "--cap-add BPF --cap-add PERFMON"
DEBIAN = {"perf_event_paranoid": 3}
UBUNTU = {"perf_event_paranoid": 4, "kptr_restrict": 1, "yama.ptrace_scope": 1}
UPSTREAM = {"perf_event_paranoid": 2}
USUAL = {"perf_event_paranoid": 3, "kptr_restrict": 0, "yama.ptrace_scope": 0}


class Host:
    """The guest with a distribution's settings, and with the program freshly installed."""

    def __init__(self, guest, build):
        self.guest = guest
        self.sandbox = build.program("record/sandbox.c")
        self.docker = shutil.copy(PROGRAMS / "record" / "docker.sh", guest.scratch)
        self.settings = {}

    def reset(self, settings=None):
        self.settings = self.settings if settings is None else settings
        values = " ".join(f"kernel.{k}={v}" for k, v in (USUAL | self.settings).items())
        built = self.guest.machine.stackwell
        succeed(
            self.guest,
            f"""sysctl -q {values}; rm -rf installed; mkdir installed
            cp {built} {built.parent}/libstackwell.so installed""",
        )

    def run(self, command):
        """As root. There is no Docker, so a script gives a command the rights that it would."""
        tools = f'sudo() {{ "$@"; }}; docker() {{ sh {self.docker} {self.sandbox} "$@"; }}'
        return succeed(self.guest, f"{tools}; {command}")

    def examine(self, prefix):
        found = json.loads(self.run(f"{prefix} {PROGRAM} doctor --json").stdout)
        return found["samplers"] | found["features"]

    def check_sampler(self, prefix, sampler, *frames):
        record = f"record --sampler {sampler} -F 499 -o - --to folded -- {READ}"
        result = self.run(f"{prefix} {PROGRAM} {record}")
        assert parse_folded(result.stdout).through("dd", "__libc_start_main", *frames), (
            result.stderr
        )

    def check_bpf(self, prefix):
        self.check_sampler(prefix, "bpf", "ksys_read_[k]")

    def apply(self, command):
        """Returns what to put before the program from now on."""
        self.reset()
        if command.startswith(f"sudo {PROGRAM} "):
            return ""
        if command.startswith("docker run"):
            return command
        self.run(command)
        return AS_NOBODY


@pytest.fixture
def host(guest, build):
    host = Host(guest, build)
    yield host
    host.reset({})


def sysctl_in(notes):
    return re.search(r"sudo sysctl \S+=\d", " ".join(notes))[0]


@pytest.mark.parametrize(
    "settings",
    [pytest.param(DEBIAN, marks=[pytest.mark.quick, also_on_5_10]), UBUNTU, UPSTREAM],
    ids=["debian", "ubuntu", "upstream"],
)
def test_a_user_gets_each_sampler(host, settings):
    host.reset(settings)
    found = host.examine(AS_NOBODY)
    assert found["bpf"]["summary"] == "BPF is not permitted without CAP_BPF and CAP_PERFMON"
    assert len(found["bpf"]["commands"]) == 2
    for command in found["bpf"]["commands"]:
        host.check_bpf(host.apply(command))
    assert found["perf"]["works"] == (settings is UPSTREAM)
    assert found["perf"]["works"] or found["perf"]["commands"]
    for command in found["perf"]["commands"]:
        host.check_sampler(host.apply(command), "perf")


def test_a_user_of_perf_gets_the_kernel_and_the_machine(host):
    host.reset(UPSTREAM)
    found = host.examine(AS_NOBODY)
    host.check_sampler(host.apply(sysctl_in(found["perf"]["notes"])), "perf", "ksys_read_[k]")
    host.reset()
    [command] = found["machine"]["commands"]
    host.run(f"{command} -d 0.2 -o /dev/null")
    assert "with sudo" in found["tracepoints"]["notes"][0]
    host.run(f"sudo {PROGRAM} record --sched -o /dev/null true")


def test_capabilities_alone_are_said_not_to_be_enough_on_debian(host):
    host.reset(DEBIAN)
    host.run(f"setcap cap_bpf,cap_perfmon,cap_syslog,cap_sys_resource+ep {PROGRAM}")
    finding = host.examine(AS_NOBODY)["bpf"]
    assert (
        "perf_event_paranoid is 3, at which this kernel wants CAP_SYS_ADMIN" in finding["summary"]
    )
    host.check_bpf(host.apply(finding["commands"][-1]))


def test_hidden_kernel_addresses(host):
    host.reset({"kptr_restrict": 2})
    host.run(sysctl_in(host.examine("")["bpf"]["notes"]))
    host.check_bpf("")


def test_yama(host):
    host.reset(UBUNTU)
    found = host.examine(AS_NOBODY)
    for feature, action in {"dump": "dump", "attach": "record -d 0.3 -o /dev/null"}.items():
        assert len(found[feature]["commands"]) == 2
        for command in found[feature]["commands"]:
            start = f"{AS_NOBODY} sleep 100 & trap 'kill $!' EXIT; sleep 0.5"
            prefix = host.apply(command)
            assert prefix or command == f"sudo {PROGRAM} {action.split()[0]} -p PID"
            host.run(f"{start}; {prefix} {PROGRAM} {action} -p $!")


@also_on_5_10
@pytest.mark.parametrize(
    ("settings", "flags"),
    [(DEBIAN, "--user nobody"), (DEBIAN, TWO_CAPABILITIES), (UPSTREAM, TWO_CAPABILITIES)],
    ids=["default", "debian", "upstream"],
)
def test_a_container_gets_bpf(host, settings, flags):
    host.reset(settings)
    found = host.examine(f"docker run {flags} IMAGE")
    assert found["bpf"]["works"] == (settings is UPSTREAM and host.guest.machine.linux != "5.10")
    if found["bpf"]["works"]:
        assert "CAP_SYSLOG" in found["bpf"]["notes"][0]
        host.check_bpf(f"docker run {flags} --cap-add SYSLOG IMAGE")
        return
    [command] = found["bpf"]["commands"]
    host.check_bpf(host.apply(command))
    for command in found["perf"]["commands"]:
        host.check_sampler(host.apply(command), "perf")


def test_a_container_gets_tracepoints(host):
    host.reset(UPSTREAM)
    container = f"docker run {TWO_CAPABILITIES}"
    [note] = host.examine(f"{container} IMAGE")["tracepoints"]["notes"]
    capability, volume = re.search(r"capability (\w+), or give docker run: (.*)", note).groups()
    for flags in (f"--cap-add {capability}", volume):
        host.run(f"{container} {flags} IMAGE {PROGRAM} record --sched -o /dev/null true")


@also_on_5_10
def test_the_manual_gives_the_rights_that_bpf_needs(host):
    host.reset(UBUNTU)
    text = (ROOT / "docs/reference/installing.md").read_text()
    block = re.search(r"## BPF without root\n.*?```sh\n(.*?)```", text, re.DOTALL)[1]
    for line in block.splitlines():
        host.run(
            shlex.join(shlex.split(line, comments=True)).replace("/usr/local/bin/", "installed/")
        )
    host.check_bpf(AS_NOBODY)

"""The share of a thread's time that the ptrace sampler takes, measured as in signal_cost.py."""

from signal_cost import measure

if __name__ == "__main__":
    measure("ptrace")

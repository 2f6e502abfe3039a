/* The signal that the timers send, while signals.h has borrowed one. Otherwise 0. */
#pragma once

extern _Atomic int sampling_signal;

#include "sampler/timing/sampling_signal.h"

_Atomic int sampling_signal;

# 32-bit ARMv7 with hardware floating point: a Raspberry Pi 2 or later.
set(CMAKE_SYSTEM_PROCESSOR armv7l)
set(triplet arm-linux-gnueabihf)
include(${CMAKE_CURRENT_LIST_DIR}/debian.cmake)

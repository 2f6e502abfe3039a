# What depends on the architecture: trims `core_sources`, and sets `machine_libraries` and
# `bpf_architecture`. The compiler is asked, since a 32-bit system can run on a 64-bit kernel.
include(CheckSymbolExists)
check_symbol_exists(__x86_64__ "" MACHINE_X86_64)
check_symbol_exists(__aarch64__ "" MACHINE_AARCH64)

if(MACHINE_X86_64)
  find_library(ZYDIS_LIBRARY Zydis)
  require(ZYDIS_LIBRARY libZydis)
  set(machine_libraries ${ZYDIS_LIBRARY})
  set(bpf_architecture x86)
else()
  list(FILTER core_sources EXCLUDE REGEX "/unwind/x86/(flow|path)\\.c$")
endif()
if(MACHINE_AARCH64)
  set(bpf_architecture arm64)
endif()

if(bpf_architecture)
  list(FILTER core_sources EXCLUDE REGEX "/bpf_unavailable\\.c$")
else()
  list(FILTER core_sources EXCLUDE REGEX "/bpf_program\\.c$")
endif()

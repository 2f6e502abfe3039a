# What the architecture allows: sets `bpf_architecture`, `with_bpf` and `with_zydis`. The compiler
# is asked, since a 32-bit system can run on a 64-bit kernel.
include(CheckSymbolExists)
check_symbol_exists(__x86_64__ "" MACHINE_X86_64)
check_symbol_exists(__aarch64__ "" MACHINE_AARCH64)

if(MACHINE_X86_64)
  set(bpf_architecture x86)
  set(with_zydis ${STACKWELL_ZYDIS})
elseif(MACHINE_AARCH64)
  set(bpf_architecture arm64)
endif()
if(bpf_architecture)
  set(with_bpf ${STACKWELL_BPF})
endif()

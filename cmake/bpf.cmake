# Compiles the BPF program, and makes the header that embeds it: generated/sampler.skeleton.h.
set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
file(GLOB bpf_inputs CONFIGURE_DEPENDS src/abi/*.h src/sources/kernel/bpf/*)

# `gen object` drops the DWARF, and keeps the BTF that relocation needs.
add_custom_command(
  OUTPUT ${generated}/sampler.skeleton.h
  COMMAND ${CLANG} -target bpf -mcpu=v3 -O2 -g -ffreestanding -Wall -Wextra
          $<$<BOOL:${STACKWELL_WERROR}>:-Werror>
          -D__TARGET_ARCH_${bpf_architecture}
          -ffile-prefix-map=${PROJECT_SOURCE_DIR}=. -I ${PROJECT_SOURCE_DIR}/src
          ${bpf_header_flags}
          -idirafter ${CMAKE_SYSROOT}/usr/include/${CMAKE_LIBRARY_ARCHITECTURE}
          -idirafter ${CMAKE_SYSROOT}/usr/include -nostdlibinc
          -c ${PROJECT_SOURCE_DIR}/src/sources/kernel/bpf/sampler.bpf.c -o sampler.compiled.o
  COMMAND ${BPFTOOL} gen object sampler.bpf.o sampler.compiled.o
  COMMAND ${BPFTOOL} gen skeleton sampler.bpf.o name sampler_bpf > sampler.skeleton.new
  COMMAND ${CMAKE_COMMAND} -E rename sampler.skeleton.new sampler.skeleton.h
  WORKING_DIRECTORY ${generated}
  DEPENDS ${bpf_inputs}
  COMMENT "Building the BPF program"
  COMMAND_EXPAND_LISTS)
target_sources(stackwell_core PRIVATE ${generated}/sampler.skeleton.h)
target_include_directories(stackwell_core SYSTEM PRIVATE ${generated})

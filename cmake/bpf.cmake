# Compiles the BPF program, and makes the header that embeds it: generated/sampler.skeleton.h.
file(GLOB bpf_inputs CONFIGURE_DEPENDS src/abi/*.h src/sources/kernel/bpf/*)

# `gen object` drops the DWARF, and keeps the BTF that relocation needs.
function(add_bpf_program target clang folder)
  file(MAKE_DIRECTORY ${folder})
  add_custom_command(
    OUTPUT ${folder}/sampler.skeleton.h
    COMMAND ${clang} -target bpf -mcpu=v3 -O2 -g -ffreestanding -Wall -Wextra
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
    WORKING_DIRECTORY ${folder}
    DEPENDS ${bpf_inputs}
    COMMENT "Building the BPF program with ${clang}"
    COMMAND_EXPAND_LISTS)
  target_sources(${target} PRIVATE ${folder}/sampler.skeleton.h)
  target_include_directories(${target} SYSTEM PRIVATE ${folder})
endfunction()

add_bpf_program(stackwell_core ${CLANG} ${PROJECT_BINARY_DIR}/generated)

# For the tests: the same program, but for the one file that embeds what clang has made.
if(STACKWELL_NEW_CLANG)
  add_executable(stackwell-new-clang EXCLUDE_FROM_ALL src/cli/main.c
                                                      src/sources/kernel/bpf_program.c)
  target_link_libraries(stackwell-new-clang PRIVATE stackwell_core)
  add_bpf_program(stackwell-new-clang ${STACKWELL_NEW_CLANG} ${PROJECT_BINARY_DIR}/new-clang)
endif()

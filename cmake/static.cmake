# STACKWELL_STATIC: one file for an old 32-bit ARM board, with the signal sampler's library inside.
if(NOT CMAKE_LIBRARY_ARCHITECTURE STREQUAL arm-linux-gnueabihf)
  message(FATAL_ERROR "STACKWELL_STATIC is for armhf alone. Run: ./dev cross armhf --static")
endif()

# That library runs on the board's own glibc. Linked against empty stand-ins, it asks for no symbol
# version, and for the libraries that were apart from libc before 2.34.
file(CONFIGURE OUTPUT stand_ins/empty.c CONTENT "")
foreach(name libc.so.6 libpthread.so.0 libdl.so.2)
  add_library(stand_in_${name} MODULE ${PROJECT_BINARY_DIR}/stand_ins/empty.c)
  target_link_options(stand_in_${name} PRIVATE -nostdlib LINKER:-soname,${name})
  set_target_properties(stand_in_${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY stand_ins)
  list(APPEND stand_ins stand_in_${name})
  list(APPEND stand_in_files $<TARGET_FILE:stand_in_${name}>)
endforeach()

add_library(carried_library MODULE agent/old_glibc/functions.c)
add_dependencies(carried_library ${stand_ins})
target_link_libraries(carried_library PRIVATE agent_sampler -nodefaultlibs -Wl,-z,undefs gcc)
target_link_options(carried_library PRIVATE LINKER:--strip-debug,--no-as-needed ${stand_in_files})
set_target_properties(carried_library PROPERTIES C_VISIBILITY_PRESET hidden)

add_dependencies(stackwell_core carried_library)
set(carried_file ${PROJECT_BINARY_DIR}/libcarried_library.so)
set_source_files_properties(src/sources/target/carried_library.c PROPERTIES OBJECT_DEPENDS ${carried_file}
                            COMPILE_DEFINITIONS CARRIED_FILE="${carried_file}")

target_link_options(stackwell PRIVATE -static LINKER:--strip-debug,--gc-sections)

# Takes the target `libraries` from STACKWELL_UNPACKED, a folder with Debian 12's -dev packages and
# no C library. They all go into the program, which then needs only the glibc of its compiler.
set(triplet ${CMAKE_SYSTEM_PROCESSOR}-linux-gnu)
set(archives ${STACKWELL_UNPACKED}/usr/lib/${triplet})

# For every target, since they hold the kernel's headers too.
set(headers ${STACKWELL_UNPACKED}/usr/include ${STACKWELL_UNPACKED}/usr/include/${triplet})
include_directories(SYSTEM ${headers})
list(TRANSFORM headers PREPEND -isystem OUTPUT_VARIABLE bpf_header_flags)
set(capstone_HEADERS ${STACKWELL_UNPACKED}/usr/include)

foreach(name bpf dw elf zstd z lzma bz2 deflate iberty yajl_s ncursesw tinfo)
  target_link_libraries(libraries INTERFACE ${archives}/lib${name}.a)
endforeach()

if(with_zydis)
  set(zydis ${archives}/libZydis.so)
  add_library(carried_zydis STATIC packaging/carried_zydis.c)
  set_source_files_properties(packaging/carried_zydis.c PROPERTIES OBJECT_DEPENDS ${zydis}
                              COMPILE_DEFINITIONS ZYDIS_FILE="${zydis}")
  target_link_libraries(libraries INTERFACE carried_zydis)
endif()

if(SKBUILD)
  install(DIRECTORY ${STACKWELL_UNPACKED}/licenses DESTINATION .)
else()
  install(DIRECTORY ${STACKWELL_UNPACKED}/licenses DESTINATION ${CMAKE_INSTALL_DOCDIR})
endif()

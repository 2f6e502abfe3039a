# What an installation has beside the program and its libraries, and the Debian package.

# The page is made from what the program prints, so it has to run here.
if(NOT CMAKE_CROSSCOMPILING AND NOT STACKWELL_SANITIZE)
  set(manual_inputs ${PROJECT_SOURCE_DIR}/packaging/manual.sh $<TARGET_FILE:stackwell>
                    ${PROJECT_SOURCE_DIR}/packaging/stackwell.1.in)
  add_custom_command(OUTPUT stackwell.1 COMMAND sh ${manual_inputs} > stackwell.1
                     DEPENDS ${manual_inputs} COMMENT "Making the manual page")
  add_custom_target(manual ALL DEPENDS stackwell.1)
  install(FILES ${PROJECT_BINARY_DIR}/stackwell.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()
install(FILES packaging/completion.bash RENAME stackwell
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
# Debian's zsh looks in the first under /usr, and in the second under /usr/local as others do.
foreach(folder vendor-completions site-functions)
  install(FILES packaging/completion.zsh RENAME _stackwell
          DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/${folder})
endforeach()
if(SKBUILD)
  return()
endif()
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES README.md CHANGELOG.md CONTRIBUTING.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY python/stackwell DESTINATION lib/python3/dist-packages
        PATTERN __pycache__ EXCLUDE)

set(CPACK_GENERATOR DEB)
# So that the systemd unit gets the final paths, and not those of the staging folder.
set(CPACK_SET_DESTDIR ON)
set(CPACK_INSTALL_PREFIX /usr)
set(CPACK_PACKAGE_CONTACT "The Stackwell maintainers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "profiler for kernel, native, Python and .NET code")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "Samples or traces unmodified programs, and reads and writes
the files of perf, pprof, gperftools, gprof, KCachegrind and Trace Compass.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# These are loaded only when they are needed. Capstone must have the version of its header.
file(STRINGS ${capstone_HEADERS}/capstone/capstone.h capstone_major REGEX "^#define CS_API_MAJOR ")
string(REGEX MATCH "[0-9]+" capstone_major "${capstone_major}")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS
    "ca-certificates, libcapstone${capstone_major}, libcurl4, libdebuginfod1")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "python3 (>= 3.8)")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${PROJECT_SOURCE_DIR}/packaging/prerm)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)

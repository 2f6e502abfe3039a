# The wheel holds all that `cmake --install` installs, under stackwell/native. This adds the
# `stackwell` command and the shared libraries. Other builds compile the launcher only to check it.
add_executable(launcher python/launcher.c)
if(NOT SKBUILD)
  return()
endif()
install(PROGRAMS $<TARGET_FILE:launcher> DESTINATION "${SKBUILD_SCRIPTS_DIR}" RENAME stackwell)

# Unlike a RUNPATH, an RPATH also serves the libraries' own needs, so they are copied unchanged.
# They have a folder of their own, where no program that links libstackwell.so comes upon them.
set_target_properties(stackwell PROPERTIES INSTALL_RPATH "$ORIGIN/../lib/bundled")
target_link_options(stackwell PRIVATE LINKER:--disable-new-dtags)
install(CODE "set(program [[$<TARGET_FILE:stackwell>]])
              set(static_libraries [[${IBERTY_LIBRARY}]])")
install(SCRIPT cmake/bundle.cmake)

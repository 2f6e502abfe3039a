# Each NAME.c is a program through which the scenario tests call one layer directly.
file(GLOB driver_sources CONFIGURE_DEPENDS *.c)
foreach(source ${driver_sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE stackwell_core)
endforeach()

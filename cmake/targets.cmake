# lockstep_library(NAME [FOLDER dir] [USES target...]) makes a library of a folder's sources, less
# its main.cc.
function(lockstep_library name)
  cmake_parse_arguments(ARG "" "FOLDER" "USES" ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/${ARG_FOLDER}/*.cc)
  list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_compile_options(${name} PRIVATE ${LOCKSTEP_WARNINGS})
  target_link_libraries(${name} PUBLIC ${ARG_USES})
endfunction()

# lockstep_program(NAME USES target...) makes build/bin/NAME of the folder's main.cc.
function(lockstep_program name)
  cmake_parse_arguments(ARG "" "" "USES" ${ARGN})
  add_executable(${name} main.cc)
  target_compile_options(${name} PRIVATE ${LOCKSTEP_WARNINGS})
  target_link_libraries(${name} PRIVATE ${ARG_USES} $<TARGET_OBJECTS:lockstep_portable>)
  target_link_options(${name} PRIVATE LINKER:--wrap=arc4random,--wrap=_dl_find_object)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
endfunction()

# Always compiled, for the lint. Only `tests/sanitize thread` links it.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(thread_annotations OBJECT ${sources})
target_include_directories(thread_annotations PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(thread_annotations PRIVATE ${LOCKSTEP_WARNINGS})

if(CMAKE_CXX_FLAGS MATCHES -fsanitize=thread)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${sources})
  foreach(source IN LISTS sources)
    file(READ ${source} text)
    string(REGEX MATCHALL "__wrap_[A-Za-z0-9_]+" wraps "${text}")
    list(TRANSFORM wraps REPLACE "^__wrap_" "LINKER:--wrap=")
    set_property(TARGET static::absl APPEND PROPERTY INTERFACE_LINK_OPTIONS ${wraps})
  endforeach()
  set_property(TARGET static::absl APPEND PROPERTY
    INTERFACE_LINK_LIBRARIES $<TARGET_OBJECTS:thread_annotations>)
endif()

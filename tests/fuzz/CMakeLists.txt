# With LOCKSTEP_LIBFUZZER, `tests/sanitize fuzz` makes these real fuzzers. Without, they are tests.
option(LOCKSTEP_LIBFUZZER "Link the fuzz targets with libFuzzer" OFF)

add_library(fuzz_driver OBJECT driver.cc)
target_link_libraries(fuzz_driver
  PUBLIC lockstep_sim lockstep_bmc lockstep_cli_fleet lockstep_web)
target_compile_options(fuzz_driver PUBLIC ${LOCKSTEP_WARNINGS})
if(LOCKSTEP_LIBFUZZER)
  target_compile_definitions(fuzz_driver PRIVATE LOCKSTEP_LIBFUZZER)
  target_link_options(fuzz_driver PUBLIC -fsanitize=fuzzer)
endif()

foreach(name manifests values documents machine bmc agent_messages)
  add_executable(fuzz_${name} ${name}.cc)
  target_link_libraries(fuzz_${name} PRIVATE fuzz_driver)
  if(NOT LOCKSTEP_LIBFUZZER)
    add_test(NAME FuzzSeeds.${name} COMMAND fuzz_${name})
  endif()
endforeach()

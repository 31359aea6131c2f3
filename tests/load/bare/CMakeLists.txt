add_executable(lockstep-bare main.cc)
target_compile_options(lockstep-bare PRIVATE ${LOCKSTEP_WARNINGS})
target_include_directories(lockstep-bare PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(lockstep-bare PRIVATE lockstep_pki lockstep_transport)

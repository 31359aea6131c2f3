add_library(faulty_disk MODULE faulty_disk.cc)
target_compile_options(faulty_disk PRIVATE ${LOCKSTEP_WARNINGS} -fno-sanitize=all)

include(GNUInstallDirs)
set(share ${PROJECT_BINARY_DIR}/share)
file(MAKE_DIRECTORY ${share})

# print_into(NAME PROGRAM ARGUMENT...) makes build/share/NAME of what the program prints.
function(print_into name program)
  add_custom_command(OUTPUT ${share}/${name} DEPENDS ${program} ${share}/schema.pb VERBATIM
    COMMAND ${program} ${ARGN} > ${share}/${name}.new
    COMMAND ${CMAKE_COMMAND} -E rename ${share}/${name}.new ${share}/${name})
  set(printed ${printed} ${share}/${name} PARENT_SCOPE)
endfunction()

file(GLOB reference_sources CONFIGURE_DEPENDS reference/*.cc)
add_executable(lockstep-reference ${reference_sources})
target_compile_options(lockstep-reference PRIVATE ${LOCKSTEP_WARNINGS})
target_link_libraries(lockstep-reference PRIVATE lockstep_manifest lockstep_program)
file(GLOB protos ${PROJECT_SOURCE_DIR}/proto/*.proto)
add_custom_command(OUTPUT ${share}/schema.pb DEPENDS ${protos}
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
  COMMAND ${PROTOC} --include_imports --include_source_info --descriptor_set_out=${share}/schema.pb
    proto/manifest.proto proto/fleet.proto)
print_into(manifest.schema.json lockstep-reference json-schema ${share}/schema.pb)
print_into(lockstep-manifest.5 lockstep-reference man ${share}/schema.pb)
print_into(reference.md lockstep-reference markdown ${share}/schema.pb)

# Each program is a component, and so a package, of its own name.
foreach(program lockstep lockstep-agent lockstep-controller)
  print_into(${program}.1 ${program} --generate man)
  foreach(form markdown bash zsh fish)
    print_into(${program}.${form} ${program} --generate ${form})
  endforeach()
  set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME ${program})
  install(TARGETS ${program})
  install(FILES ${share}/${program}.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
  install(FILES ${share}/${program}.bash RENAME ${program}
    DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
  install(FILES ${share}/${program}.fish
    DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
  # Debian's zsh reads the first, and the others' the second.
  foreach(folder vendor-completions site-functions)
    install(FILES ${share}/${program}.zsh RENAME _${program}
      DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/${folder})
  endforeach()
endforeach()
add_custom_target(manuals ALL DEPENDS ${printed})

install(FILES systemd/lockstep-agent.service DESTINATION lib/systemd/system COMPONENT lockstep-agent)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME lockstep-controller)
install(FILES systemd/lockstep-controller.service DESTINATION lib/systemd/system)
install(FILES sysusers/lockstep-controller.conf DESTINATION lib/sysusers.d)
install(DIRECTORY monitoring DESTINATION ${CMAKE_INSTALL_DATADIR}/lockstep PATTERN *.test.yaml EXCLUDE)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME lockstep)
install(FILES ${share}/lockstep-manifest.5 DESTINATION ${CMAKE_INSTALL_MANDIR}/man5)
install(FILES ${share}/manifest.schema.json DESTINATION ${CMAKE_INSTALL_DATADIR}/lockstep)
install(PROGRAMS slurm/lockstep-health-check DESTINATION ${CMAKE_INSTALL_DATADIR}/lockstep)
install(DIRECTORY ../catalog ../manifests DESTINATION ${CMAKE_INSTALL_DATADIR}/lockstep)
install(FILES ../README.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY ../docs DESTINATION ${CMAKE_INSTALL_DOCDIR})

include(packages.cmake)

# What deploy/package asks of CPack.
set(CPACK_PACKAGE_CONTACT "Lockstep maintainers")
set(CPACK_PACKAGE_VENDOR Lockstep)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Keeps GPU servers exactly as declared")
set(CPACK_PACKAGE_FILE_NAME lockstep-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

set(CPACK_RPM_COMPONENT_INSTALL ON)
set(CPACK_RPM_FILE_NAME RPM-DEFAULT)
set(CPACK_RPM_PACKAGE_RELOCATABLE OFF)
set(CPACK_RPM_SPEC_MORE_DEFINE "%define _build_id_links none\n%define __brp_compress %{nil}")
# These belong to other packages.
set(CPACK_RPM_EXCLUDE_FROM_AUTO_FILELIST_ADDITION
  /usr/lib/systemd /usr/lib/systemd/system /usr/lib/sysusers.d
  /usr/share/man /usr/share/man/man1 /usr/share/man/man5)

# describe(PROGRAM TEXT [SCRIPTS]): both formats run the same two scripts of deploy/scripts.
macro(describe program text)
  string(TOUPPER ${program} part)
  set(CPACK_DEBIAN_${part}_PACKAGE_NAME ${program})
  set(CPACK_RPM_${part}_PACKAGE_NAME ${program})
  set(CPACK_DEBIAN_${part}_DESCRIPTION ${text})
  set(CPACK_RPM_${part}_PACKAGE_DESCRIPTION ${text})
  if(${ARGC} GREATER 2)
    set(scripts ${CMAKE_CURRENT_SOURCE_DIR}/scripts/${program})
    set(CPACK_DEBIAN_${part}_PACKAGE_CONTROL_EXTRA ${scripts}/postinst ${scripts}/prerm)
    set(CPACK_DEBIAN_${part}_PACKAGE_DEPENDS systemd)
    set(CPACK_RPM_${part}_PACKAGE_REQUIRES systemd)
    set(CPACK_RPM_${part}_POST_INSTALL_SCRIPT_FILE ${scripts}/postinst)
    set(CPACK_RPM_${part}_PRE_UNINSTALL_SCRIPT_FILE ${scripts}/prerm)
  endif()
endmacro()
describe(lockstep "The command, with the manual and the ready manifests.")
describe(lockstep-agent "The agent, which keeps a node at its manifest." SCRIPTS)
describe(lockstep-controller "The controller, which holds manifests and history." SCRIPTS)

# libcurl is loaded only for BMCs, Kubernetes and the webhook, and tzdata for maintenance windows.
set(CPACK_DEBIAN_LOCKSTEP_PACKAGE_RECOMMENDS "libcurl4, tzdata")
set(CPACK_DEBIAN_LOCKSTEP-AGENT_PACKAGE_RECOMMENDS lockstep)
set(CPACK_DEBIAN_LOCKSTEP-CONTROLLER_PACKAGE_RECOMMENDS "lockstep, libcurl4, tzdata")

include(CPack)

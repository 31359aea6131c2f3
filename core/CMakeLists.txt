lockstep_library(lockstep_base FOLDER base
  USES lockstep_proto static::absl OpenSSL::Crypto PkgConfig::systemd)
set_source_files_properties(base/release.cc PROPERTIES
  COMPILE_DEFINITIONS LOCKSTEP_RELEASE="${PROJECT_VERSION}")

lockstep_library(lockstep_portable FOLDER portable)
lockstep_library(lockstep_catalog FOLDER catalog USES lockstep_base)
lockstep_library(lockstep_manifest FOLDER manifest USES lockstep_catalog static::yaml)
lockstep_library(lockstep_report FOLDER report USES lockstep_base nlohmann_json::nlohmann_json)
lockstep_library(lockstep_program FOLDER program USES lockstep_report CLI11::CLI11)
# SQLite reads rpm's database. It is linked statically, since a minimal Debian does not have it.
static_archives(static::sqlite sqlite3)
lockstep_library(lockstep_host FOLDER host
  USES lockstep_catalog static::sqlite nlohmann_json::nlohmann_json)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS host/dnf_bridge.py)
file(READ host/dnf_bridge.py dnf_bridge)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/host/dnf_bridge.inc
  CONTENT "R\"python(@dnf_bridge@)python\"\n" @ONLY)
lockstep_library(lockstep_stack FOLDER stack USES lockstep_host lockstep_manifest nlohmann_json::nlohmann_json)
lockstep_library(lockstep_resources FOLDER resources USES lockstep_stack lockstep_report)
lockstep_library(lockstep_engine FOLDER engine USES lockstep_pki lockstep_resources)
# It takes only libcurl's headers, and loads the library on first use.
lockstep_library(lockstep_http FOLDER http USES lockstep_base ${CMAKE_DL_LIBS})
target_include_directories(lockstep_http SYSTEM PUBLIC ${CURL_INCLUDE_DIR})
lockstep_library(lockstep_redfish FOLDER redfish USES lockstep_resources lockstep_http)
lockstep_library(lockstep_pki FOLDER pki USES lockstep_base)
lockstep_library(lockstep_evidence FOLDER evidence
  USES lockstep_manifest lockstep_pki lockstep_report)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS evidence/html_style.css)
file(READ evidence/html_style.css html_style)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/evidence/html_style.inc
  CONTENT "R\"css(@html_style@)css\"\n" @ONLY)
lockstep_library(lockstep_transport FOLDER transport
  USES lockstep_pki lockstep_manifest lockstep_proto_grpc)

# The built-in catalogue becomes string literals, so that the programs need no file beside them.
file(GLOB catalog_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/catalog/*.yaml)
foreach(catalog_file IN LISTS catalog_files)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${catalog_file})
  get_filename_component(name ${catalog_file} NAME_WE)
  file(READ ${catalog_file} catalog)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/catalog/${name}.inc
    CONTENT "R\"yaml(@catalog@)yaml\"\n" @ONLY)
endforeach()
lockstep_library(lockstep_matrix FOLDER matrix USES lockstep_manifest)

# dtl 1.20 has an error in a member that nothing uses, which Clang would otherwise insist on.
set_source_files_properties(report/diff.cc PROPERTIES
  COMPILE_OPTIONS $<$<CXX_COMPILER_ID:Clang>:-fdelayed-template-parsing>)

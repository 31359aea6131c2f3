// Debian 12's static libraries call two functions that glibc 2.34 lacks. The linker sends those
// calls here, so that one build also runs on RHEL 9 and Ubuntu 22.04.

#include <dlfcn.h>
#include <link.h>
#include <sys/random.h>

#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <span>

// NOLINTBEGIN(*-reserved-identifier,cert-dcl*,*-identifier-naming,*-reinterpret-cast,*-int-to-ptr)

extern "C" uint32_t __wrap_arc4random() {
  uint32_t value = 0;
  while (getrandom(&value, sizeof value, 0) != sizeof value) {
    if (errno != EINTR) std::abort();
  }
  return value;
}

#ifdef DLFO_EH_SEGMENT_TYPE
// Only libgcc's unwinder calls it, and reads only the address of the frames' table.
extern "C" int __wrap__dl_find_object(void* address, dl_find_object* result) {
  struct Search {
    uintptr_t address;
    dl_find_object* result;
  } search{reinterpret_cast<uintptr_t>(address), result};
  const auto visit = [](dl_phdr_info* object, size_t /*size*/, void* data) {
    const Search& wanted = *static_cast<Search*>(data);
    bool holds = false;
    uintptr_t table = 0;
    for (const auto& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
      const uintptr_t start = object->dlpi_addr + segment.p_vaddr;
      holds |= segment.p_type == PT_LOAD && wanted.address - start < segment.p_memsz;
      if (segment.p_type == DLFO_EH_SEGMENT_TYPE) table = start;
    }
    if (holds) *wanted.result = {.dlfo_eh_frame = reinterpret_cast<void*>(table)};
    return holds ? 1 : 0;
  };
  return dl_iterate_phdr(visit, &search) == 1 ? 0 : -1;
}
#endif

// NOLINTEND(*-reserved-identifier,cert-dcl*,*-identifier-naming,*-reinterpret-cast,*-int-to-ptr)

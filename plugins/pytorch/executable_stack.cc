#include "plugins/pytorch/executable_stack.h"

#include <elf.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "core/base/path.h"
#include "core/base/status.h"
#include "core/catalog/version.h"

namespace lockstep::pytorch {
namespace {

constexpr const char* kClearLowestBit = R"(
import os, shutil, sys
library, offset = sys.argv[1], int(sys.argv[2])
copy = shutil.copyfile(library, library + ".lockstep")
with open(copy, "r+b", buffering=0) as file:
    flags = os.pread(file.fileno(), 1, offset)[0]
    os.pwrite(file.fileno(), bytes([flags & ~1]), offset)
    os.fsync(file)
shutil.copymode(library, copy)
os.replace(copy, library)
)";
static_assert(PF_X == 1);

// All zero if `bytes` ends too soon.
template <typename Record>
Record RecordAt(string_view bytes, uint64_t offset) {
  Record record{};
  if (offset <= bytes.size() && bytes.size() - offset >= sizeof record)
    std::memcpy(&record, bytes.data() + offset, sizeof record);
  return record;
}

}  // namespace

absl::StatusOr<std::optional<StackRequest>> FindStackRequest(const FileReader& files,
                                                             const Torch& torch) {
  ASSIGN_OR_RETURN(const std::string library,
                   files.Resolve(JoinPath(torch.site, "torch/lib/libtorch_cpu.so")));
  if (!files.Exists(library)) return std::nullopt;
  ASSIGN_OR_RETURN(const std::string start, files.ReadPart(library, 0, sizeof(Elf64_Ehdr)));
  const auto header = RecordAt<Elf64_Ehdr>(start, 0);
  if (!start.starts_with(ELFMAG) || header.e_ident[EI_CLASS] != ELFCLASS64 ||
      header.e_ident[EI_DATA] != ELFDATA2LSB) {
    return std::nullopt;
  }
  ASSIGN_OR_RETURN(const std::string segments,
                   files.ReadPart(library, header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr)));
  for (uint64_t offset = 0; offset < segments.size(); offset += sizeof(Elf64_Phdr)) {
    const auto segment = RecordAt<Elf64_Phdr>(segments, offset);
    if (segment.p_type == PT_GNU_STACK && (segment.p_flags & PF_X) != 0)
      return StackRequest{library, header.e_phoff + offset + offsetof(Elf64_Phdr, p_flags)};
  }
  return std::nullopt;
}

bool RefusesStackRequests(const PackageDatabase& packages) {
  return std::ranges::any_of(std::array{"libc6", "glibc"}, [&](const char* name) {
    const InstalledPackage* glibc = packages.Find(name);
    return glibc != nullptr && CompareVersions(UpstreamVersion(glibc->version), "2.41") >= 0;
  });
}

absl::Status Withdraw(const StackRequest& request, const Environment& environment,
                      const Owner& owner) {
  return owner.Require(
      owner.Command({JoinPath(environment.path, "bin/python"), "-I", "-S", "-c", kClearLowestBit,
                     request.library, absl::StrCat(request.offset)}));
}

}  // namespace lockstep::pytorch

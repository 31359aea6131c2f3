#include "controller/metrics/process.h"

#include <sys/resource.h>

#include <filesystem>

#include "core/base/release.h"
#include "core/base/resident.h"

namespace lockstep {

// A figure that cannot be read is left out.
void WriteProcess(absl::Time started, Exposition& page) {
  page.Metric("lockstep_build_info", "The controller's release.")
      .Sample({{"version", Release()}}, 1);
  page.Metric("process_start_time_seconds", "When the process started.")
      .Sample(static_cast<double>(absl::ToUnixSeconds(started)));
  if (rusage usage{}; getrusage(RUSAGE_SELF, &usage) == 0) {
    page.Metric("process_cpu_seconds_total", "User and system CPU time.")
        .Sample(absl::ToDoubleSeconds(absl::DurationFromTimeval(usage.ru_utime) +
                                      absl::DurationFromTimeval(usage.ru_stime)));
  }
  if (const int64_t bytes = ResidentBytes(); bytes > 0) {
    page.Metric("process_resident_memory_bytes", "Resident memory.")
        .Sample(static_cast<double>(bytes));
  }
  std::error_code error;
  if (const std::filesystem::directory_iterator open("/proc/self/fd", error); !error) {
    page.Metric("process_open_fds", "Open file descriptors; each connected node takes one.")
        .Sample(static_cast<double>(std::ranges::distance(open)));
  }
  if (rlimit limit{}; getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    page.Metric("process_max_fds", "The limit on those.")
        .Sample(static_cast<double>(limit.rlim_cur));
  }
}

void WriteDisk(const std::string& database, Exposition& page) {
  std::error_code error;
  uintmax_t bytes = 0;
  for (const std::string& path : {database, database + "-wal"}) {
    if (const uintmax_t size = std::filesystem::file_size(path, error); !error) bytes += size;
  }
  page.Metric("lockstep_store_size_bytes", "The size of the database's files.")
      .Sample(static_cast<double>(bytes));
  if (const auto space = std::filesystem::space(database, error); !error) {
    page.Metric("lockstep_store_free_bytes", "The room that is left on their file system.")
        .Sample(static_cast<double>(space.available));
  }
}

}  // namespace lockstep

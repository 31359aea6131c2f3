#include "core/stack/uptime.h"

#include <unistd.h>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "core/base/status.h"

namespace lockstep {

absl::StatusOr<absl::Duration> Uptime(const FileReader& files) {
  ASSIGN_OR_RETURN(const std::string text, files.Read("/proc/uptime"));
  absl::Duration uptime;
  if (absl::ParseDuration(text.substr(0, text.find(' ')) + "s", &uptime)) return uptime;
  return absl::UnknownError("cannot understand /proc/uptime");
}

std::optional<absl::Time> BootTime(const FileReader& files) {
  const std::string statistics = files.Read("/proc/stat").value_or("");
  for (string_view line : Lines(statistics)) {
    int64_t seconds = 0;
    if (absl::ConsumePrefix(&line, "btime ") && absl::SimpleAtoi(line, &seconds))
      return absl::FromUnixSeconds(seconds);
  }
  return std::nullopt;
}

std::optional<ProcessStart> ReadProcessStart(const FileReader& files, int64_t process) {
  const std::string stat = files.Read(absl::StrCat("/proc/", process, "/stat")).value_or("");
  const size_t open = stat.find('(');
  const size_t close = stat.rfind(')');
  if (close == std::string::npos || open > close) return std::nullopt;
  ProcessStart start{.name = stat.substr(open + 1, close - open - 1)};
  // After the name, the parent is the second field and the start the twentieth.
  const std::vector<string_view> fields = Words(string_view(stat).substr(close + 1));
  int64_t ticks = 0;
  if (fields.size() < 20 || !absl::SimpleAtoi(fields[1], &start.parent) ||
      !absl::SimpleAtoi(fields[19], &ticks))
    return std::nullopt;
  start.uptime = absl::Seconds(ticks) / sysconf(_SC_CLK_TCK);
  return start;
}

}  // namespace lockstep
